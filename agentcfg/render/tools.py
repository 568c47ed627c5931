"""The locked tools, as a table, CSV or JSON."""

from collections.abc import Iterator, Sequence

from agentcfg.diff.words import visible
from agentcfg.outputs.objects import ToolsOutput
from agentcfg.queries.tools import ToolRow
from agentcfg.render.csv import csv_text
from agentcfg.render.lines import Line, Span, table
from agentcfg.text import series, shortened

_COLOURS = {"read-only": "green", "writing": "yellow", "destructive": "red"}
_SHOWN = 60
"""The characters of a description that the table has."""


def tools_table(rows: Sequence[ToolRow]) -> Iterator[Line]:
    """A row for each tool, with the start of its description."""
    return table(("TOOL", "EFFECT", "AGENTS", "DESCRIPTION"), [*map(_cells, rows)])


def _cells(row: ToolRow) -> list[Span]:
    tool, text = row.tool, " ".join(row.tool.description.split())
    agents = series(row.agents, limit=3) or ("none" if tool.first_page else "none (on a later page)", "dim")
    return [visible(row.name), (tool.effect, _COLOURS[tool.effect]), agents, visible(shortened(text, _SHOWN))]


def tools_csv(rows: Sequence[ToolRow]) -> str:
    """The rows of the table, with every agent and the whole description on one line."""
    cells = (
        [visible(name), tool.effect, ", ".join(agents), visible(" ".join(tool.description.split()))]
        for name, tool, agents in rows
    )
    return csv_text(("tool", "effect", "agents", "description"), cells)


def tools_json(rows: Sequence[ToolRow]) -> ToolsOutput:
    """What `tools --format json` prints."""
    return {
        "format_version": 1,
        "tools": [
            {
                "tool": name,
                "description": tool.description,
                "read_only": tool.read_only,
                "destructive": tool.destructive,
                "open_world": tool.open_world,
                "agents": agents,
            }
            for name, tool, agents in rows
        ],
    }
