"""Rules for the names of an agent's tools, as a gateway gets them: after a lock file has replaced globs."""

from collections.abc import Callable, Container, Iterable, Iterator

from agentcfg.data.scalars import trim
from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.model.builtin import AUTO_APPROVED, Builtin
from agentcfg.model.globs import has_wildcard
from agentcfg.model.inheritance import Node
from agentcfg.model.tool import Tool
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import Message, quote, suggest


def name_findings(
    builtin: Builtin, nodes: list[Node], is_glob: Callable[[Tool], bool], clash_rule: str
) -> Iterator[tuple[str, Finding]]:
    """Each faulty item of a list of tools, with its finding. The paths are those of the normalized agent.

    `is_glob` says whether a name with a wildcard is a glob that no lock file has replaced.
    """
    globs = dict(_globs(nodes, is_glob))
    yield from ((glob.name, _needs_lock(path, glob)) for path, glob in globs.items())
    yield from dict.fromkeys(_clashes(nodes, clash_rule))
    if builtin.permissions and (entries := builtin.permissions.auto_approve_tools):
        yield from _auto_approved(entries, nodes, is_glob, {glob.service for glob in globs.values()})


def _globs(nodes: list[Node], is_glob: Callable[[Tool], bool]) -> Iterator[tuple[KeyPath, Tool]]:
    """Each glob that is left in a selection. A gateway would take it for a name."""
    for node in nodes:
        for path, selection in node.selections():
            for index, name in enumerate(selection.tools) if has_wildcard("".join(selection.tools)) else ():
                if has_wildcard(name) and is_glob(tool := Tool(selection.mcp_service_id, name)):
                    yield (*path, "tools", index), tool


def _needs_lock(path: KeyPath, glob: Tool) -> Finding:
    """The error for a glob. It holds whatever the value of a secret beside the wildcard is."""
    message = Message("the glob {} needs {} to be in the lock file", quote(glob.name), quote(glob.service))
    hint = "run `agentcfg lock`, or name the tools"
    return Finding("unknown-tool", path, message, hint, at_key=MARK_START in str(glob))


def _clashes(nodes: list[Node], rule: str) -> Iterator[tuple[str, Finding]]:
    """Each name that a node gets twice. Nodes that share their tools have the same finding."""
    for node in (node for node in nodes if len(node.tools) > 1 or node.middlewares):
        owners = {tool: f"the {name} middleware" for tool, name in node.added_tools().items()}
        names = [*owners, *(name for selection in node.tools for name in selection.tools)]
        for (service, name), path in node.granted().items() if len(set(names)) < len(names) else ():
            if name and (first := owners.setdefault(name, quote(service))) != quote(service):
                message = Message("the tool {} comes from both {} and {}", quote(name), first, quote(service))
                hint = "the model sees bare names: leave one out of `tools`, or give it to a sub-agent"
                yield name, Finding(rule, path, message, hint)


def _auto_approved(
    entries: tuple[str, ...], nodes: list[Node], is_glob: Callable[[Tool], bool], not_known: Container[str]
) -> Iterator[tuple[str, Finding]]:
    """Each entry names a tool that some node selects, even a node that can't use it.

    An entry for a service whose selected tools are `not_known` is passed over.
    """
    chosen = [selection for node in nodes if node.spec for selection in node.spec.tools]
    pairs = {(each.mcp_service_id, name): None for each in chosen for name in each.tools or [""]}
    for index, entry in enumerate(entries):
        service, _, name = entry.partition("/")
        tool, path = Tool(service, name), (*AUTO_APPROVED, index)
        if name and service in not_known:
            continue
        if not (trim(service) and trim(name) and tool.is_among(pairs)):
            known = [str(each) for each in map(Tool._make, pairs) if each.name]
            reads = tuple((*node.path, "tools") for node in nodes)
            yield entry, _not_selected(path, entry, known)._replace(reads=reads)
        elif has_wildcard(name) and is_glob(tool):
            yield entry, _needs_lock(path, tool)


def _not_selected(path: KeyPath, entry: str, known: Iterable[str]) -> Finding:
    service, _, tool = entry.partition("/")
    fault = "among the agent's tools" if trim(service) and trim(tool) else "of the form `service/tool`"
    hint = "name a service and a tool that a `tools` list selects; a glob of tools needs `agentcfg lock`"
    message = Message("{} is not {}", quote(entry), Message(fault))
    return Finding("bad-auto-approve", path, message, hint if "*" in entry else suggest(entry, known, hint))


def unknown_tool(path: KeyPath, service: str, name: str, known: Iterable[str], otherwise: str) -> Finding:
    """The error for a name, or a glob, that fits none of a service's `known` tools."""
    message = Message("the MCP service {} has no tool {}", quote(service), quote(name))
    return Finding("unknown-tool", path, message, suggest(name, known, otherwise))
