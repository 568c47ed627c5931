"""The inventory of `get --wide`, as a table and as CSV."""

from collections.abc import Iterator

from agentcfg.data.trees import ANY, texts_at
from agentcfg.model.kinds import KINDS, Key
from agentcfg.queries.inventory import Inventory
from agentcfg.render.access import callers_cell, callers_in_full
from agentcfg.render.csv import csv_text
from agentcfg.render.lines import Line, Span, commit_text, narrow_table
from agentcfg.render.objects import OVERVIEWS, object_row
from agentcfg.text import series

_OF_AGENTS = ("MODELS", "PROVIDERS", "TOOLS", "CALLERS")
_LAST_CHANGE = ("UPDATED (UTC)", "LAST APPLY", "APPLIED BY", "COMMIT")


def inventory_table(inventory: Inventory) -> Iterator[Line]:
    """A row for each object, in which a long list is cut short."""
    header, rows = _rows(inventory, in_full=False)
    return narrow_table(header, [[cell or "-" for cell in row] for row in rows])


def inventory_csv(inventory: Inventory) -> str:
    """The same rows, with every list in full."""
    header, rows = _rows(inventory, in_full=True)
    return csv_text([heading.removesuffix(" (UTC)").lower().replace(" ", "_") for heading in header], rows)


def _rows(inventory: Inventory, *, in_full: bool) -> tuple[list[str], list[list[Span]]]:
    kind, rows = inventory.kind, [_row(inventory, key, in_full) for key in inventory.listing.objects]
    header = [KINDS[kind].noun.upper(), *OVERVIEWS[kind].columns, "STATUS", "PROJECT"]
    header += [*(_OF_AGENTS if kind == "agent" else ()), *_LAST_CHANGE]
    header += ["SECRET"] if any("SECRET" in row for row in rows) else []
    return header, [[row.get(heading, "") for heading in header] for row in rows]


def _row(inventory: Inventory, key: Key, in_full: bool) -> dict[str, Span]:
    row = object_row(inventory.listing, key)
    row["PROJECT"] = row["OWNER"]
    if entry := inventory.last_changes.get(key):
        commit = commit_text(entry.commit, entry.dirty)
        row |= {"LAST APPLY": str(entry.number), "APPLIED BY": entry.actor, "COMMIT": commit}
    if facts := inventory.agents.get(key):
        lists = (facts.models, facts.providers, facts.tools)
        cells = [", ".join(each) if in_full else series(each, limit=3) for each in lists]
        callers = callers_in_full(facts.entrances) if in_full else callers_cell(facts.entrances)
        row |= dict(zip(_OF_AGENTS, [*cells, callers], strict=True))
    elif in_full and (routes := [*texts_at(inventory.listing.objects[key], ("allowed_route_ids", ANY))]):
        row["ROUTES"] = ", ".join(name for _, name in routes)
    return row
