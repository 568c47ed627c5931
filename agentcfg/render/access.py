"""Who can make which tool run, as a table, CSV or JSON."""

from collections.abc import Iterator, Sequence

from agentcfg.outputs.objects import AccessOutput, AccessRowOutput, SinceOutput
from agentcfg.reach.access import Access
from agentcfg.reach.fleet import UNKNOWN_KEY, Caller, Entrance
from agentcfg.render.csv import csv_text
from agentcfg.render.lines import Line, Span, narrow_table, utc_text
from agentcfg.text import series

_SHOWN = 3
_MOST_UNRESTRICTED = 100
"""More keys for every route are counted in CSV and not named, since every row would repeat them."""


def access_table(rows: Sequence[Access]) -> Iterator[Line]:
    """A table with a row for each tool of each node."""
    header = ("AGENT", "NODE", "TOOL", "ASKS", "CALLERS", "SINCE (UTC)", "BY", "APPROVED BY")
    return narrow_table(header, [_cells(row) for row in rows])


def _cells(row: Access) -> list[Span]:
    asks = ("yes", "green") if row.asks else ("no", "yellow")
    past = ["-"] * 3
    if since := row.since:
        time = utc_text(since.time, seconds=False)
        past = [f"#{since.number} {time}", since.actor, since.approved_by or "nobody"]
    return [row.agent or "(MCP route)", row.node or "-", row.tool, asks, callers_cell(row.entrances), *past]


def callers_cell(entrances: Sequence[Entrance]) -> Span:
    """The first few callers in words, open routes first."""
    ranked = sorted(entrances, key=lambda each: not each.is_open)
    names = [_caller(caller) for each in ranked[:_SHOWN] for caller in each.callers(_SHOWN)][:_SHOWN]
    more = sum(each.size for each in ranked) - len(names)
    text = series([*names, f"{more:,} more"] if more else names)
    return (text, "red" if ranked[0].is_open else "") if ranked else ("none known", "dim")


def callers_in_full(entrances: Sequence[Entrance]) -> str:
    """Every caller in words, open routes first."""
    names: list[str] = []
    for each in sorted(entrances, key=lambda each: not each.is_open):
        if (count := len(each.unrestricted)) > _MOST_UNRESTRICTED:
            names.append(f"all {count} keys without allowed_route_ids via {each.route}")
            each = each._replace(unrestricted=())
        names += map(_caller, each.callers())
    return ", ".join(names)


def _caller(caller: Caller) -> str:
    who = {None: "anyone", UNKNOWN_KEY: "a key"}.get(caller.key, f"key {caller.key}")
    return f"{who} via {caller.route}"


def access_csv(rows: Sequence[Access]) -> str:
    """The rows of the table, with every caller."""
    header = ("agent", "node", "tool", "asks", "callers", "since", "since_time", "applied_by", "approved_by")
    return csv_text(header, map(_csv_cells, rows))


def _csv_cells(row: Access) -> list[str]:
    past = [str(each or "") for each in row.since or [None] * 4]
    asks = "yes" if row.asks else "no"
    return [row.agent or "", row.node or "", row.tool, asks, callers_in_full(row.entrances), *past]


def access_json(rows: Sequence[Access]) -> AccessOutput:
    """What `access --format json` prints."""
    return {"format_version": 1, "access": [_row(row) for row in rows]}


def _row(row: Access) -> AccessRowOutput:
    since: SinceOutput | None = None
    if row.since:
        number, time, actor, approved_by = row.since
        since = {"number": number, "time": time, "actor": actor, "approved_by": approved_by}
    return {
        "agent": row.agent,
        "node": row.node,
        "tool": row.tool,
        "asks": row.asks,
        "callers": [{"route": route, "key": key} for route, key in row.callers],
        "since": since,
    }
