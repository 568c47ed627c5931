# Copy to .github/workflows/. Replace YOUR-ORG/agentcfg with your copy of agentcfg, pinned to a commit.
name: Check agents for drift

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        environment: [staging, prod]
    environment: ${{ matrix.environment }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: drift
          environment: ${{ matrix.environment }}
        env:
          STORE_URL: ${{ secrets.STORE_URL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

  # Fails when an MCP server's tools differ from agentcfg.lock. It starts the services' programs, so it is a job of
  # its own: under `env`, give it only the secrets of your MCP services.
  tools:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        environment: [staging, prod]
    environment: ${{ matrix.environment }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/agentcfg@main
        with:
          command: lock
          environment: ${{ matrix.environment }}
