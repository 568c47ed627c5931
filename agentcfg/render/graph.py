"""An agent's topology as a picture: one outline of boxes, drawn as a tree, in DOT or in Mermaid."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agentcfg.data.trees import Wire
from agentcfg.errors import AgentcfgError
from agentcfg.model.agent import Acp, Agent
from agentcfg.model.builtin import ROLES
from agentcfg.model.catalog import NO_TOOLS, ToolCatalog
from agentcfg.model.desired import Desired
from agentcfg.model.inheritance import Node
from agentcfg.model.kinds import Key
from agentcfg.model.reading import read_object
from agentcfg.reach.tools import Power, powers_by_node
from agentcfg.render.lines import Line
from agentcfg.text import plural, printable, quote, shortened, suggest

Tone = Literal["plain", "asks", "unasked"]
BoxStatus = Literal["", "new", "changed", "removed"]

_ACP_MODES: dict[str, tuple[str, Tone]] = {
    "deny": ("all denied", "plain"),
    "interactive": ("asks first", "asks"),
    "auto_approve": ("granted without approval", "unasked"),
}
_TOOL_LABELS: dict[Tone, str] = {"unasked": "runs", "asks": "asks first", "plain": "may ask"}
_TREE_STYLES: dict[Tone, str] = {"plain": "", "asks": "green", "unasked": "yellow"}
_TREE_WIDTH = 90
_DOT_WIDTH = 48
_LONGEST_LINE = 1000
"""Graphviz refuses a string of more than 16 KiB."""
_DOT_COLOURS: dict[Tone, str] = {"plain": "#1f2328", "asks": "#1a7f37", "unasked": "#bc4c00"}
_DOT_HEADER = (
    "digraph agent {",
    "  rankdir=LR",
    '  node [shape=box, style="rounded,filled", fillcolor="#f6f8fa", fontname=Helvetica, fontsize=11]',
    "  edge [fontname=Helvetica, fontsize=10]",
)
_DOT_COLUMNS = ("  ranksep=1.1", "  edge [tailport=e, arrowsize=0.7]")
_NONCHARACTERS = {0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}
_MERMAID_WIDTH = 44
_CLASSES = {
    "new": "fill:#dafbe1,stroke:#1a7f37,color:#1f2328",
    "changed": "fill:#fff8c5,stroke:#9a6700,color:#1f2328",
    "removed": "fill:#ffebe9,stroke:#cf222e,color:#1f2328,stroke-dasharray:4",
}
# Mermaid reads Markdown, HTML, maths, icons and directives even inside quotes, and takes any line that
# holds "direction LR" for a statement. So all but the plainest characters are written by number.
_SPECIAL = re.compile(r"[^\w ,./():-]|:(?! |$)|(?<![^\W_])_|_(?![^\W_])|(?<=direction) |(?<=www)\.|^[\W\d]")
# Mermaid 11 looks for `$$`, `\n` and `fa:fa-` after decoding the numbers. An invisible character splits them.
_DECODED_LATE = re.compile(r"\$(?=\$)|\\(?=n)|:(?=fa-)")


class Fact(NamedTuple):
    """One line of a box."""

    label: str
    values: tuple[str, ...]
    tone: Tone = "plain"


@dataclass
class Box:
    """One node of the picture."""

    name: str
    kind: str
    details: list[str] = field(default_factory=list)
    """What is said after the kind, such as a limit on rounds."""
    facts: list[Fact] = field(default_factory=list)
    children: list["Box"] = field(default_factory=list)
    step: str = ""
    """The box's number among children that run in order."""
    status: BoxStatus = ""
    fill: str = ""
    """A colour that tells its kind."""

    @property
    def caption(self) -> str:
        """The kind with the details: `loop, up to 3 rounds`."""
        return ", ".join(filter(None, [self.kind, *self.details]))

    def walk(self) -> Iterator["Box"]:
        """This box and all below it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()


class Arrow(NamedTuple):
    """From one box to another."""

    start: Box
    end: Box
    label: str
    colour: str = ""


class Picture(NamedTuple):
    """What DOT and Mermaid draw."""

    boxes: list[Box]
    arrows: list[Arrow]
    columns: Sequence[list[Box]] = ()
    """The boxes that DOT is to put below one another."""


def tree_picture(root: Box) -> Picture:
    """A box and all below it."""
    boxes = [*root.walk()]
    return Picture(boxes, [Arrow(box, child, child.step) for box in boxes for child in box.children])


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


def agent_outline(desired: Desired, agent_id: str) -> Box:
    """The boxes of an agent that the sources define. Any other id is an error."""
    found = desired.objects.get(Key("agent", agent_id))
    if found and (root := outline(found.masked(), desired.catalog)):
        return root
    raise no_such_agent(desired, agent_id)


def no_such_agent(desired: Desired, agent_id: str) -> AgentcfgError:
    """The error for an id or a glob that fits no agent."""
    known = [agent.id for agent in desired.agents]
    return AgentcfgError(
        f"there is no agent {quote(agent_id)} in environment {quote(desired.environment.name)}",
        hint=suggest(agent_id, known) if known else "the sources define no agent there",
        rule="agent-not-found",
    )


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
    model = node.model
    text = f"{model.model or 'default'} on {model.llm_route_id or 'no route'}"
    own = node.spec is not None and node.model_path == (*node.path, "model")
    return text if own else f"{text} (inherited)"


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
    for each in box.walk():
        each.status = status


def graph_tree(root: Box) -> Iterator[Line]:
    """A line for each box, with its facts below it."""
    return _branch(root, "", "")


def _branch(box: Box, lead: str, indent: str) -> Iterator[Line]:
    step = f"{box.step}. " if box.step else ""
    yield [(lead, "dim"), step, (box.name, "bold"), (box.caption and f" ({box.caption})", "cyan")]
    margin = indent + ("│ " if box.children else "  ")
    for fact in box.facts:
        for index, line in enumerate(_fact_lines(fact, _TREE_WIDTH - len(margin))):
            yield [(margin, "dim"), "  " if index else "", (line, _TREE_STYLES[fact.tone])]
    for child in box.children:
        last = child is box.children[-1]
        yield from _branch(
            child, indent + ("└── " if last else "├── "), indent + ("    " if last else "│   ")
        )


def graph_dot(picture: Picture) -> list[str]:
    """The lines of a DOT graph of the boxes."""
    lines = [*_DOT_HEADER, *(_DOT_COLUMNS if picture.columns else ())]
    for name, box, arrows in _numbered(picture):
        fill = f', fillcolor="{box.fill}"' if box.fill else ""
        lines.append(f"  {name} [label=<{_dot_label(box)}>{fill}]")
        for start, arrow in arrows:
            settings = {"label": arrow.label, "color": arrow.colour, "fontcolor": arrow.colour}
            given = ", ".join(f'{setting}="{value}"' for setting, value in settings.items() if value)
            lines.append(f"  {start} -> {name}" + (given and f" [{given}]"))
    names = {id(box): name for name, box, _ in _numbered(picture)}
    lines += [f"  {{rank=same; {'; '.join(names[id(box)] for box in column)}}}" for column in picture.columns]
    return [*lines, "}"]


def _dot_label(box: Box) -> str:
    rows = [f"<b>{_dot_text(box.name)}</b>", *([f"<i>{_dot_text(box.caption)}</i>"] if box.caption else [])]
    for fact in box.facts:
        colour = _DOT_COLOURS[fact.tone]
        rows += [f'<font color="{colour}">{_dot_text(line)}</font>' for line in _fact_lines(fact, _DOT_WIDTH)]
    cells = "".join(f'<tr><td align="left">{row}</td></tr>' for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="1">{cells}</table>'


def _dot_text(text: str) -> str:
    text = printable(shortened(text, _LONGEST_LINE))
    # Graphviz puts the node's id in place of \N, and the like, in HTML labels too.
    return html.escape(text.translate(_NONCHARACTERS).replace("\\", "\\\\")) or " "


def graph_mermaid(picture: Picture) -> list[str]:
    """The lines of a Mermaid flowchart of the boxes."""
    lines = ["flowchart LR"]
    for name, box, arrows in _numbered(picture):
        lines.append(f'  {name}["{_mermaid_label(box)}"]' + (f":::{box.status}" if box.status else ""))
        lines += [f"  style {name} fill:{box.fill},color:#1f2328"] if box.fill else []
        for start, (_, _, label, _) in arrows:
            arrow = "-.->" if box.status == "removed" else f"-->|{label}|" if label else "-->"
            lines.append(f"  {start} {arrow} {name}")
    used = {box.status for box in picture.boxes}
    return lines + [f"  classDef {status} {style}" for status, style in _CLASSES.items() if status in used]


def _mermaid_label(box: Box) -> str:
    title = f"<b>{_mermaid_text(box.name)}</b>" + (f" ({box.status})" if box.status else "")
    facts = [_mermaid_text(line) for fact in box.facts for line in _fact_lines(fact, _MERMAID_WIDTH)]
    return "<br>".join([title, *([f"<i>{_mermaid_text(box.caption)}</i>"] if box.caption else []), *facts])


def _mermaid_text(text: str) -> str:
    text = _DECODED_LATE.sub("\\g<0>\u2060", printable(text))
    return _SPECIAL.sub(lambda match: f"#{ord(match[0])};", text)


def _fact_lines(fact: Fact, width: int) -> list[str]:
    """The fact as `label: a, b`, wrapped between values."""
    lines = [f"{fact.label}:"]
    for index, value in enumerate(fact.values):
        word = value if index == len(fact.values) - 1 else f"{value},"
        if index and len(lines[-1]) + len(word) >= width:
            lines.append(word)
        else:
            lines[-1] += f" {word}"
    return lines


def _numbered(picture: Picture) -> Iterator[tuple[str, Box, list[tuple[str, Arrow]]]]:
    """Each box with an id of our own making, and each arrow to it with the id of its start."""
    names = {id(box): f"n{number}" for number, box in enumerate(picture.boxes)}
    arrows: dict[int, list[tuple[str, Arrow]]] = {}
    for arrow in picture.arrows:
        arrows.setdefault(id(arrow.end), []).append((names[id(arrow.start)], arrow))
    return ((names[id(box)], box, arrows.get(id(box), [])) for box in picture.boxes)
