# Copy to .github/workflows/. Replace YOUR-ORG/agentcfg with your copy of agentcfg, pinned to a commit.
name: Apply agents

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

# The action refuses a commit that is older than the last one applied, or that was rolled back.
# One run at a time, and never one cancelled halfway.
concurrency:
  group: agents-apply
  cancel-in-progress: false

jobs:
  # The behaviour tests, on the mock engine. A project without any fails here.
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        environment: [staging, prod]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: test
          environment: ${{ matrix.environment }}

  staging:
    needs: test
    runs-on: ubuntu-latest
    environment: staging
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: apply
          environment: staging
        env:
          STORE_URL: ${{ secrets.STORE_URL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

  prod:
    needs: staging
    runs-on: ubuntu-latest
    environment: prod
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: apply
        uses: YOUR-ORG/agentcfg@main
        with:
          command: apply
          environment: prod
        env:
          STORE_URL: ${{ secrets.STORE_URL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      # agentcfg exits 3 while a plan waits for approval, and the job is red until it is run again.
      # This is the place to tell your team.
      - if: failure() && steps.apply.outputs.result == 'waiting'
        run: echo "Answer with agentcfg approvals approve --env prod, then run the job of the newest commit." >> "$GITHUB_STEP_SUMMARY"
