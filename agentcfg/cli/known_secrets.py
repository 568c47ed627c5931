"""What the sources add to the ledger's knowledge of secrets, for commands that only read a store."""

from collections.abc import Mapping

from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.errors import AgentcfgError
from agentcfg.model.desired import DesiredObject
from agentcfg.model.objects import Key


def defined_objects(options: Options) -> Mapping[Key, DesiredObject]:
    """The sources tell where secrets go even if another machine's ledger saw the apply. They are optional."""
    try:
        return compile_sources(options, read_secrets=False).objects
    except AgentcfgError:
        return {}
