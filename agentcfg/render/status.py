"""The status of each environment, as a table and as JSON."""

from collections.abc import Iterator, Sequence, Sized

from agentcfg.outputs.plan import StatusOutput
from agentcfg.queries.status import EnvironmentStatus
from agentcfg.render.lines import Line, Span, commit_text, table
from agentcfg.text import series


def status_table(rows: Sequence[EnvironmentStatus]) -> Iterator[Line]:
    """A row for each environment, and below the table what its counts stand for."""
    header = ("ENVIRONMENT", "COMMIT", "BEHIND", "CHANGES", "DRIFT", "WAITING", "DISABLED")
    yield from table(header, [*map(_cells, rows)])
    if details := [line for row in rows for line in _details(row)]:
        yield from ("", *details)


def _cells(row: EnvironmentStatus) -> list[Span]:
    no_commit = "?" if row.waiting is None else "-"  # `waiting` is None if the ledger could not be read
    commit = commit_text(row.commit, row.dirty) if row.commit else no_commit
    counts = (row.changes, *map(_count, (row.drift, row.waiting, row.disabled)))
    cells = [("?", "red") if count is None else (str(count), "yellow" if count else "") for count in counts]
    return [row.environment, commit, "-" if row.behind is None else str(row.behind), *cells]


def _details(row: EnvironmentStatus) -> Iterator[Line]:
    plans = [f"plan {plan_id[:12]}" for plan_id in row.waiting or ()]
    lists = {"changed in the store": row.drift, "waiting for approval": plans, "kept off": row.disabled}
    for label, items in lists.items():
        if items:
            yield f"{row.environment}: {label}: {series([*map(str, items)], limit=5)}"
    if row.error:
        yield [f"{row.environment}: ", (f"error[{row.error.rule}]", "red"), f": {row.error}"]
        yield from [f"  hint: {row.error.hint}"] if row.error.hint else []


def _count(items: Sized | None) -> int | None:
    return None if items is None else len(items)


def status_json(rows: Sequence[EnvironmentStatus]) -> StatusOutput:
    """What `status --format json` prints."""
    return {
        "format_version": 1,
        "environments": [
            {
                "environment": row.environment,
                "commit": row.commit,
                "dirty": row.dirty,
                "behind": row.behind,
                "changes": row.changes,
                "drift": _count(row.drift),
                "waiting": _count(row.waiting),
                "disabled": _count(row.disabled),
                "error": str(row.error) if row.error else None,
            }
            for row in rows
        ],
    }
