"""What `lock` prints: the programs that it would start, and how each list of tools differs."""

import shlex
from collections.abc import Iterable, Iterator

from agentcfg.model.kinds import KINDS
from agentcfg.model.lock import LockedTool
from agentcfg.model.mcp import MCPService
from agentcfg.render.lines import Line
from agentcfg.secrets.by_name import without_literals
from agentcfg.secrets.marks import spell
from agentcfg.servers.locking import Outcome
from agentcfg.text import escape_hidden, plural, series

_CLASSES = ("read-only", "writing", "destructive")
_PARTS = {"description": "description", "input_schema": "input schema", "first_page": "page"}


def command_line(marked: MCPService) -> str:
    """A stdio service's variables, program and arguments, with secrets as names and credentials masked."""
    wire = marked.to_wire()
    shown = without_literals(wire, KINDS["mcp_service"].mask(wire))
    variables = (f"{shlex.quote(name)}={spell(value)}" for name, value in shown.get("env", {}).items())
    words = (shlex.quote(spell(word)) for word in (shown["command"], *shown.get("args", ())))
    return escape_hidden(" ".join((*variables, *words)))


def programs_text(services: Iterable[tuple[str, MCPService | None]]) -> Iterator[Line]:
    """A line for each program that connecting to these labelled services would start."""
    for label, marked in services:
        if marked and marked.transport == "stdio":
            yield f"  {label}: {command_line(marked)}"


def outcomes_text(outcomes: Iterable[Outcome], dropped: Iterable[str]) -> Iterator[Line]:
    """A line for each service, and below it one for each tool that differs from the lock file."""
    for label, before, after in outcomes:
        counts = [f"{sum(tool.effect == word for tool in after.tools)} {word}" for word in _CLASSES]
        classes = ", ".join(count for count in counts if not count.startswith("0 "))
        detail = "through the gateway, so without hints" if after.through_gateway else classes
        state = "new" if before is None else "unchanged" if before == after else "changed"
        if before and before.settings != after.settings:
            state = "new settings"
        yield [(label, "bold"), f": {state}, {plural(len(after.tools), 'tool')}", detail and f" ({detail})"]
        if before:
            yield from _differences(*({tool.name: tool for tool in each.tools} for each in (before, after)))
    for name in dropped:
        yield [(name, "bold"), ": dropped, as the sources no longer have it"]


def _differences(old: dict[str, LockedTool], new: dict[str, LockedTool]) -> Iterator[Line]:
    for name in sorted(old.keys() | new.keys()):
        if name not in old:
            yield [(f"  + {name} ({new[name].effect})", "green")]
        elif name not in new:
            yield [(f"  - {name}", "red")]
        elif changed := [key for key, value in new[name] if value != getattr(old[name], key)]:
            parts = list(dict.fromkeys(_PARTS.get(key, "hints") for key in changed))
            now = "" if old[name].effect == new[name].effect else f"; now {new[name].effect}"
            yield [(f"  ~ {name}: {series(parts)}{now}", "yellow")]
