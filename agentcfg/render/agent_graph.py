"""An agent's topology as a tree of boxes, and how that changes."""

from collections.abc import Iterator

from agentcfg.data.trees import Wire
from agentcfg.model.agent import Acp, Agent
from agentcfg.model.builtin import ROLES
from agentcfg.model.catalog import NO_TOOLS, ToolCatalog
from agentcfg.model.inheritance import Node
from agentcfg.model.reading import read_object
from agentcfg.reach.tools import Power, powers_by_node
from agentcfg.render.graph import Box, BoxStatus, Fact, Tone
from agentcfg.text import plural

_ACP_MODES: dict[str, tuple[str, Tone]] = {
    "deny": ("all denied", "plain"),
    "interactive": ("asks first", "asks"),
    "auto_approve": ("granted without approval", "unasked"),
}
_TOOL_LABELS: dict[Tone, str] = {"unasked": "runs", "asks": "asks first", "plain": "may ask"}


def outline(masked: Wire, catalog: ToolCatalog = NO_TOOLS) -> Box | None:
    """The boxes of a masked agent, or None if the agent can't be read."""
    agent = read_object("agent", masked).value
    if not isinstance(agent, Agent):
        return None
    runtime = agent.runtime
    if runtime.builtin:
        powers = powers_by_node(agent)
        root = _node_box(next(iter(powers)), powers, catalog)
    elif runtime.acp:
        root = Box("", "acp", [runtime.acp.agent_type], list(_acp_facts(runtime.acp)))
    else:
        root = Box("", runtime.type)
        if http := runtime.http:
            root.details += [http.protocol] if http.protocol else []
            settings = {"endpoint": http.endpoint, "card": http.card_url, "credential": http.auth_ref}
            root.facts = [Fact(label, (value,)) for label, value in settings.items() if value]
    root.name = agent.id
    root.details += ["disabled"] if agent.disabled else []
    return root


def _acp_facts(acp: Acp) -> Iterator[Fact]:
    yield Fact("model", (acp.default_model or "the process's default",))
    yield Fact("cwd", (acp.cwd,))
    yield Fact("roots", acp.allowed_roots)
    text, tone = _ACP_MODES.get(acp.permission_mode, (acp.permission_mode, "plain"))
    yield Fact("permissions", (text,), tone)
    if acp.env:
        yield Fact("env", tuple(acp.env))


def _node_box(node: Node, powers: dict[Node, list[Power]], catalog: ToolCatalog) -> Box:
    box = Box(
        node.name,
        *_kind_and_details(node),
        children=[_node_box(child, powers, catalog) for child in node.children],
    )
    if node.calls_model:
        box.facts.append(Fact("model", (_model(node),)))
    box.facts += _tool_facts(powers[node], catalog)
    if node.middlewares:
        box.facts.append(Fact("middlewares", node.middlewares))
    if node.kind in ("sequential", "loop"):
        for number, child in enumerate(box.children, 1):
            child.step = str(number)
    return box


def _kind_and_details(node: Node) -> tuple[str, list[str]]:
    if node.kind == "custom" and node.topology:
        return "custom", [f"factory {node.topology.factory}", "no approval gate"]
    if node.spec is None and node.kind not in ROLES:
        return "added by deep", []
    kind = "role" if node.kind in ROLES else node.kind
    if node.max_iterations:
        return kind, [f"up to {plural(node.max_iterations, 'round')}"]
    return kind, ["no round limit"] if kind == "loop" else []


def _model(node: Node) -> str:
    own = node.spec is not None and node.model_path == (*node.path, "model")
    return node.model_label if own else f"{node.model_label} (inherited)"


def _tool_facts(powers: list[Power], catalog: ToolCatalog) -> list[Fact]:
    groups: dict[Tone, list[str]] = {tone: [] for tone in _TOOL_LABELS}
    with_exempt = {power.tool.service for power in powers if power.tool.name and not power.asks}
    for power in powers:
        service, name = power.tool
        other = "other " if service in with_exempt and (power.asks or power.may_ask) else ""
        tone: Tone = "plain" if power.may_ask else "asks" if power.asks else "unasked"
        groups[tone].append(
            f"{power.tool}{catalog.label(service, name)}" if name else f"every {other}tool of {service}"
        )
    return [Fact(_TOOL_LABELS[tone], tuple(names), tone) for tone, names in groups.items() if names]


def shape(box: Box) -> tuple[object, ...]:
    """The topology alone: names, kinds and order, without models and tools."""
    return (box.name, box.kind, *map(shape, box.children))


def mark_changes(before: Box, after: Box) -> None:
    """Mark the boxes of `after` that are new or changed, and add the boxes that are gone as removed."""
    if (before.caption, before.facts, before.step) != (after.caption, after.facts, after.step):
        after.status = "changed"
    earlier = {child.name: child for child in before.children}
    for child in after.children:
        if child.name in earlier:
            mark_changes(earlier.pop(child.name), child)
        else:
            _mark_all(child, "new")
    for child in earlier.values():
        _mark_all(child, "removed")
        after.children.append(child)


def _mark_all(box: Box, status: BoxStatus) -> None:
    box.status = status
    for child in box.children:
        _mark_all(child, status)
