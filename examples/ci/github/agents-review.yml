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
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: validate
          args: --strict

  plan:
    needs: validate
    # A pull request from a fork gets no credentials for the store.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        environment: [staging, prod]
    # These GitHub environments hold credentials that can only read.
    environment: ${{ matrix.environment }}-plan
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: plan
          environment: ${{ matrix.environment }}
          no-secrets: true
        env:
          STORE_URL: ${{ secrets.STORE_URL }}
