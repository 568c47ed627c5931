"""An outline as a tree for the terminal, in Graphviz's DOT language, and as a Mermaid flowchart."""

import html
import re
from collections.abc import Iterator

from agentcfg.render.graph.outline import Box, Fact, Tone
from agentcfg.render.lines import Line
from agentcfg.text import printable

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


def graph_tree(root: Box) -> Iterator[Line]:
    """A line for each box, with its facts below it."""
    return _branch(root, "", "")


def _branch(box: Box, lead: str, indent: str) -> Iterator[Line]:
    step = f"{box.step}. " if box.step else ""
    yield [(lead, "dim"), step, (box.name, "bold"), " ", (f"({box.caption})", "cyan")]
    margin = indent + ("│ " if box.children else "  ")
    for fact in box.facts:
        for index, line in enumerate(_fact_lines(fact, _TREE_WIDTH - len(margin))):
            yield [(margin, "dim"), "  " if index else "", (line, _TREE_STYLES[fact.tone])]
    for child in box.children:
        last = child is box.children[-1]
        yield from _branch(
            child, indent + ("└── " if last else "├── "), indent + ("    " if last else "│   ")
        )


def graph_dot(root: Box) -> list[str]:
    """The lines of a DOT graph of the boxes."""
    lines = list(_DOT_HEADER)
    for name, box, parent in _numbered(root):
        lines.append(f"  {name} [label=<{_dot_label(box)}>]")
        if parent:
            lines.append(f"  {parent} -> {name}" + (f" [label={box.step}]" if box.step else ""))
    return [*lines, "}"]


def _dot_label(box: Box) -> str:
    rows = [f"<b>{_dot_text(box.name)}</b>", f"<i>{_dot_text(box.caption)}</i>"]
    for fact in box.facts:
        colour = _DOT_COLOURS[fact.tone]
        rows += [f'<font color="{colour}">{_dot_text(line)}</font>' for line in _fact_lines(fact, _DOT_WIDTH)]
    cells = "".join(f'<tr><td align="left">{row}</td></tr>' for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="1">{cells}</table>'


def _dot_text(text: str) -> str:
    text = printable(text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}...")
    # Graphviz puts the node's id in place of \N, and the like, in HTML labels too.
    return html.escape(text.translate(_NONCHARACTERS).replace("\\", "\\\\")) or " "


def graph_mermaid(root: Box) -> list[str]:
    """The lines of a Mermaid flowchart of the boxes."""
    lines = ["flowchart LR"]
    for name, box, parent in _numbered(root):
        lines.append(f'  {name}["{_mermaid_label(box)}"]' + (f":::{box.status}" if box.status else ""))
        if parent:
            arrow = "-.->" if box.status == "removed" else f"-->|{box.step}|" if box.step else "-->"
            lines.append(f"  {parent} {arrow} {name}")
    used = {box.status for box in root.walk()}
    return lines + [f"  classDef {status} {style}" for status, style in _CLASSES.items() if status in used]


def _mermaid_label(box: Box) -> str:
    title = f"<b>{_mermaid_text(box.name)}</b>" + (f" ({box.status})" if box.status else "")
    facts = [_mermaid_text(line) for fact in box.facts for line in _fact_lines(fact, _MERMAID_WIDTH)]
    return "<br>".join([title, f"<i>{_mermaid_text(box.caption)}</i>", *facts])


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


def _numbered(root: Box) -> Iterator[tuple[str, Box, str | None]]:
    """Each box with an id of our own making, and its parent's. Users' names never serve as ids."""
    parents: dict[int, str] = {}
    for number, box in enumerate(root.walk()):
        parents.update({id(child): f"n{number}" for child in box.children})
        yield f"n{number}", box, parents.get(id(box))
