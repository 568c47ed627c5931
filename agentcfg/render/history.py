"""A store's history, as a table, in full and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agentcfg.diff.model import Change
from agentcfg.ledger.records import HistoryEntry
from agentcfg.model.kinds import AGENT_KINDS
from agentcfg.outputs.plan import HistoryEntryOutput, HistoryOutput, PastChangeOutput
from agentcfg.queries.past import PastApply
from agentcfg.render.lines import SIGNS, Line, Span, commit_text, narrow_table, paragraphs, section, utc_text
from agentcfg.render.plan.changes import COLOURS, alike, group_lines
from agentcfg.render.plan.json import change_json, risks_json
from agentcfg.text import plural, quote

_MOST_NAMED = 3


def history_table(entries: Sequence[HistoryEntry]) -> Iterator[Line]:
    """A table with a row for each apply."""
    header = ("#", "TIME (UTC)", "BY", "APPROVED BY", "PROJECT", "COMMIT", "OUTCOME", "CHANGES")
    return narrow_table(header, [_row(entry) for entry in entries])


def _row(entry: HistoryEntry) -> list[Span]:
    return [
        str(entry.number),
        utc_text(entry.time, seconds=False),
        entry.actor,
        entry.approved_by or "-",
        f"{entry.project}/{entry.environment}",
        commit_text(entry.commit, entry.dirty) or "-",
        (entry.outcome, "" if entry.outcome == "applied" else "red"),
        (_summary(entry), "red" if entry.emergency else ""),
    ]


def _command(entry: HistoryEntry) -> str:
    back = "" if entry.rolled_back_to is None else f" to {entry.rolled_back_to}"
    return f"{'EMERGENCY ' if entry.emergency else ''}{entry.command}{back}"


def _summary(entry: HistoryEntry) -> str:
    command = "" if entry.command == "apply" else f"{_command(entry)}: "
    return command + ", ".join(_changes(entry)) + (f" for {quote(entry.reason)}" if entry.reason else "")


def _changes(entry: HistoryEntry) -> Iterator[str]:
    if len(entry.changes) <= _MOST_NAMED:
        for kind, name, action in entry.changes:
            yield SIGNS[action] + (name if kind in AGENT_KINDS else f"{kind}/{name}")
    else:
        counts = Counter(str(change.action) for change in entry.changes)
        yield from (f"{counts[action]:,} {action}d" for action in SIGNS if counts[action])
    if entry.refreshed:
        yield f"{entry.refreshed:,} refreshed"
    if entry.claimed:
        yield f"{entry.claimed:,} claimed"
    if given := _given_up(entry):
        yield f"{given:,} given up"
    if entry.gates_changed:
        yield "gates loosened" if "gate-loosened" in entry.risks else "gates set"


def recorded_text(entry: HistoryEntry) -> Iterator[Line]:
    """What an apply that changed no object put in the ledger, if anything."""
    facts = []
    if entry.claimed:
        facts.append(f"project {quote(entry.project)} now owns {plural(entry.claimed, 'more object')}")
    if given := _given_up(entry):
        facts.append(f"project {quote(entry.project)} gave up {plural(given, 'object')}")
    if entry.gates_changed:
        facts.append("today's `approval`, `protect` and policies are in force")
    if facts:
        yield f"Recorded in the ledger: {'; '.join(facts)}."


def _given_up(entry: HistoryEntry) -> int:
    return sum(owner.after != entry.project for owner in entry.owners)


def history_text(entries: Sequence[PastApply]) -> Iterator[Line]:
    """Each apply with its risks, changes of owner and changed fields."""
    return paragraphs(map(_entry_text, entries))


def _entry_text(entry: PastApply) -> Iterator[Line]:
    title = f"Entry {entry.number}: {_command(entry)} by {entry.actor}"
    yield [(title, "bold red" if entry.emergency else "bold")]
    facts = {
        "Time": f"{utc_text(entry.time)} UTC",
        "Project": f"{entry.project}/{entry.environment}",
        "Commit": commit_text(entry.commit, entry.dirty),
        "Also fits": entry.matched_commit and f"commit {entry.matched_commit.id[:8]}, applied later",
        "Plan id": entry.plan_id,
        "Approved by": entry.approved_by,
        "Reason": entry.reason,
        "Outcome": f"{entry.outcome} ({', '.join(_changes(entry))})",
    }
    yield from (f"  {name + ':':13}{value}" for name, value in facts.items() if value)
    yield from section("Risks", _risks(entry))
    yield from section("Owners", _owners(entry))
    yield from section("Found in the store, changed by someone else", _details(entry, entry.found))
    yield from section("Changes", _details(entry, entry.details))


def _risks(entry: PastApply) -> Iterator[Line]:
    risks = [*entry.gate_risks, *(risk for change in entry.details for risk in change.risks)]
    for risk in sorted(risks, key=lambda risk: risk.gravity):
        yield [(f"  ! {risk.rule}", "bold red"), f"  {risk.message}"]
    if not entry.shown_risks:
        yield from ([(f"  ! {rule}", "bold red")] for rule in entry.risks)


def _owners(entry: PastApply) -> Iterator[Line]:
    for kind, name, *projects in entry.chosen_owners:
        before, after = (f"project {quote(each)}" if each else "no project" for each in projects)
        yield f"  {kind}/{name}: {before} -> {after}"


def _details(entry: PastApply, changes: Sequence[Change]) -> Iterator[Line]:
    for group in alike(changes):
        for change in group:
            sign = SIGNS[change.action]
            yield [(f"  {sign} {change.key}", f"bold {COLOURS[sign]}")]
        if group[0].fields:
            yield from group_lines(group)
        else:
            yield [(f"      {_why_no_fields(entry, group[0])}", "dim")]


def _why_no_fields(entry: PastApply, change: Change) -> str:
    if not entry.has_states:
        return "The ledger kept no fields for this entry."
    if entry.command == "rotate" and entry.outcome == "applied":
        return "It got a new secret."
    if entry.command in ("disable", "enable") and entry.outcome in ("applied", "partial"):
        return f"The ledger {'keeps' if entry.command == 'disable' else 'no longer keeps'} it off."
    if any(risk.rule.startswith("tool-") for risk in change.risks) and change.key.kind == "mcp_service":
        return "Its locked tools changed."
    if change.before:
        return "No field differs: a sensitive value changed, or the store was already as wanted."
    return "The write did not last, or the ledger lacks the object as it was before."


def history_json(store: str, entries: Sequence[HistoryEntry]) -> HistoryOutput:
    """What `history --format json` prints."""
    return {"format_version": 1, "store": store, "applies": [_entry(entry) for entry in entries]}


def _entry(entry: HistoryEntry) -> HistoryEntryOutput:
    owners = entry.chosen_owners if isinstance(entry, PastApply) else entry.owners
    output: HistoryEntryOutput = {
        "number": entry.number,
        "started_at": entry.time,
        "actor": entry.actor,
        "approved_by": entry.approved_by,
        "project": entry.project,
        "environment": entry.environment,
        "plan_id": entry.plan_id,
        "commit": entry.commit,
        "dirty": entry.dirty,
        "outcome": entry.outcome,
        "changes": [{"kind": item.kind, "id": item.id, "action": item.action} for item in entry.changes],
        "risk_rules": list(entry.risks),
        "claimed": entry.claimed,
        "gates_changed": entry.gates_changed,
        "command": entry.command,
        "reason": entry.reason,
        "emergency": entry.emergency,
        "rolled_back_to": entry.rolled_back_to,
        "owners": [
            {"kind": kind, "id": name, "before": old, "after": new} for kind, name, old, new in owners
        ],
    }
    if isinstance(entry, PastApply):
        output["changes"] = [_change(change) for change in entry.details]
        output["found"] = [_change(change) for change in entry.found]
        output["gate_risks"] = risks_json(entry.gate_risks)
    return output


def _change(change: Change) -> PastChangeOutput:
    return {
        "kind": change.key.kind,
        "id": change.key.id,
        "action": change.action,
        "fields": change_json(change)["fields"] if change.before or change.after else None,
        "risks": risks_json(change.risks),
    }
