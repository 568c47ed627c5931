# Copy to .github/workflows/. Replace YOUR-ORG/agentcfg with your copy of agentcfg, pinned to a commit.
name: Review agents

on: pull_request

permissions:
  contents: read

# Without this, a slow run for an older commit could write the last comment.
concurrency:
  group: agents-review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: validate
          args: --strict

  # For every pull request. A fork's token can't comment, so its report is in the job's summary.
  diff:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: diff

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

  # Optional. The job's summary shows what only a store can tell, such as drift and missing references.
  plan:
    needs: validate
    # Forks and Dependabot get no credentials for the store.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        environment: [staging, prod]
    # These GitHub environments hold credentials that can only read.
    environment: ${{ matrix.environment }}-plan
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: plan
          environment: ${{ matrix.environment }}
          no-secrets: true
          comment: false
        env:
          STORE_URL: ${{ secrets.STORE_URL }}
