"""The real tools of one agent, for the length of a conversation."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from agentcfg.compiler.services import Service
from agentcfg.data.trees import Wire
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.lock import LockedTool
from agentcfg.servers.client import Connection, connect
from agentcfg.servers.entries import list_entry
from agentcfg.text import quote, series, suggest


class Toolbox:
    """Open connections, and their tools as the servers describe them now."""

    def __init__(self, locked: ToolCatalog) -> None:
        self.catalog = ToolCatalog()
        """A tool is read-only here only if the lock file and its server both say so."""
        self.notes: list[str] = []
        self._locked = locked
        self._connections: dict[str, Connection] = {}

    async def open(self, stack: AsyncExitStack, service: Service, folder: Path, named: list[str]) -> None:
        """Connect until the stack closes. The service must have the `named` tools, as on a gateway."""
        assert service.value
        connection = await stack.enter_async_context(connect(service.value, folder, service.secrets))
        entry = await list_entry(connection, service, "its list of tools can't be used")
        live = {tool.name: tool for tool in entry.tools if tool.first_page or tool.name in named}
        for name in (name for name in named if name not in live):
            hint = suggest(name, live, "run `agentcfg lock`, and take the tool from the agent")
            raise connection.error(f"it has no tool {quote(name)}, which the agent names", hint)
        locked: Mapping[str, LockedTool] = self._locked.get(service.id, {})
        if changed := [quote(name) for name in named if name in locked and locked[name] != live[name]]:
            self.notes.append(f"{quote(service.id)} differs from the lock file in {series(changed)}")
        self._connections[service.id] = connection
        self.catalog[service.id] = {
            name: tool
            if name in locked and locked[name].read_only
            else tool.model_copy(update={"read_only": False})
            for name, tool in live.items()
        }

    async def call(self, name: str, arguments: Wire) -> tuple[str, bool]:
        """Run `service/tool`."""
        service, _, tool = name.partition("/")
        return await self._connections[service].call_tool(tool, arguments)
