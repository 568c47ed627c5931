"""Boxes and arrows, drawn as a tree, in DOT or in Mermaid."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agentcfg.render.lines import Line
from agentcfg.text import printable, shortened

Tone = Literal["plain", "asks", "unasked"]
BoxStatus = Literal["", "new", "changed", "removed"]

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


@dataclass(eq=False)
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
    column: str = ""
    """DOT puts the boxes of one column below one another."""

    @property
    def caption(self) -> str:
        """The kind with the details: `loop, up to 3 rounds`."""
        return ", ".join(filter(None, [self.kind, *self.details]))


class Arrow(NamedTuple):
    """An arrow that comes from another box."""

    start: Box
    label: str
    colour: str = ""


Picture = dict[Box, list[Arrow]]
"""What DOT and Mermaid draw: each box, with the arrows that lead to it."""


def tree_picture(box: Box, *arrows: Arrow) -> Picture:
    """A box and all below it."""
    picture = {box: list(arrows)}
    for child in box.children:
        picture |= tree_picture(child, Arrow(box, child.step))
    return picture


def graph_tree(box: Box, lead: str = "", indent: str = "") -> Iterator[Line]:
    """A line for each box, with its facts below it."""
    step = f"{box.step}. " if box.step else ""
    yield [(lead, "dim"), step, (box.name, "bold"), (box.caption and f" ({box.caption})", "cyan")]
    margin = indent + ("│ " if box.children else "  ")
    for fact in box.facts:
        for index, line in enumerate(_fact_lines(fact, _TREE_WIDTH - len(margin))):
            yield [(margin, "dim"), "  " if index else "", (line, _TREE_STYLES[fact.tone])]
    for child in box.children:
        fork, trunk = ("└── ", "    ") if child is box.children[-1] else ("├── ", "│   ")
        yield from graph_tree(child, indent + fork, indent + trunk)


def graph_dot(picture: Picture) -> list[str]:
    """The lines of a DOT graph of the boxes."""
    ids, columns = _ids(picture), dict.fromkeys(box.column for box in picture if box.column)
    lines = [*_DOT_HEADER, *(_DOT_COLUMNS if columns else ())]
    for box, arrows in picture.items():
        fill = f', fillcolor="{box.fill}"' if box.fill else ""
        lines.append(f"  {ids[box]} [label=<{_dot_label(box)}>{fill}]")
        for start, label, colour in arrows:
            settings = {"label": label, "color": colour, "fontcolor": colour}
            given = ", ".join(f'{setting}="{value}"' for setting, value in settings.items() if value)
            lines.append(f"  {ids[start]} -> {ids[box]}" + (given and f" [{given}]"))
    for column in columns:
        lines.append(f"  {{rank=same; {'; '.join(ids[box] for box in picture if box.column == column)}}}")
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
    ids, lines = _ids(picture), ["flowchart LR"]
    for box, arrows in picture.items():
        lines.append(f'  {ids[box]}["{_mermaid_label(box)}"]' + (f":::{box.status}" if box.status else ""))
        lines += [f"  style {ids[box]} fill:{box.fill},color:#1f2328"] if box.fill else []
        for start, label, _ in arrows:
            arrow = "-.->" if box.status == "removed" else f"-->|{label}|" if label else "-->"
            lines.append(f"  {ids[start]} {arrow} {ids[box]}")
    used = {box.status for box in picture}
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


def _ids(picture: Picture) -> dict[Box, str]:
    """An id of our own making for each box, since a name may hold anything."""
    return {box: f"n{number}" for number, box in enumerate(picture)}
