"""`python -m agentcfg`."""

from agentcfg.cli.main import run

run()
