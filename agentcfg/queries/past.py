"""What past applies changed, field by field, from the ledger's snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentcfg.data.trees import Wire
from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.model import Change, Risk
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.records import HistoryEntry, OwnerChange
from agentcfg.ledger.rollback_point import numbered
from agentcfg.ledger.snapshots import PastChange, changes_of
from agentcfg.model.globs import matches
from agentcfg.model.kinds import Key
from agentcfg.secrets.by_path import marked_paths


@dataclass(frozen=True, kw_only=True)
class PastApply(HistoryEntry):
    """A history entry with what it changed, masked."""

    details: tuple[Change, ...]
    """Where the ledger lacks a side of a change, `before` and `after` are None and there are no fields."""
    gate_risks: tuple[Risk, ...]
    chosen_owners: tuple[OwnerChange, ...]
    """The changes of owner of the objects that were asked for."""


def chosen_entries(
    ledger: Ledger, selector: str | None, number: int | None, limit: int | None
) -> list[HistoryEntry]:
    """The entries that have this number and changed what the selector fits, the newest first."""
    entries = ledger.history()
    entries = entries if number is None else [numbered(entries, number)]
    return [entry for entry in entries if selector is None or entry.touches(selector)][:limit]


def with_details(ledger: Ledger, entries: Sequence[HistoryEntry], selector: str | None) -> list[PastApply]:
    """The entries with their changes of the objects that the selector fits."""
    return [
        _past_apply(entry, changes, selector)
        for entry, changes in zip(entries, changes_of(ledger, *entries), strict=True)
    ]


def _past_apply(entry: HistoryEntry, changes: Sequence[PastChange], selector: str | None) -> PastApply:
    def chosen(key: Key) -> bool:
        return selector is None or matches(key, [selector])

    risks: dict[tuple[str, str], tuple[Risk, ...]] = {}
    for kind, name, rule, message in entry.shown_risks:
        risks[kind, name] = (*risks.get((kind, name), ()), Risk(rule, message))
    details = [
        replace(_change(each, entry), risks=risks.get(each.key, ())) for each in changes if chosen(each.key)
    ]
    owners = tuple(each for each in entry.owners if chosen(Key(each.kind, each.id)))
    return PastApply(
        **vars(entry), details=tuple(details), gate_risks=risks.get(("", ""), ()), chosen_owners=owners
    )


def _change(past: PastChange, entry: HistoryEntry) -> Change:
    key, action, before, after = past
    old = before.wire if before and action != "create" else None
    if not (entry.has_snapshots and after and (old or action == "create")):
        return Change(key, action, None, None, ())
    if found := compare(_side(key, old), _side(key, after.wire)):
        # A switch changes no text, but a later apply may have learnt the names of the secrets in one.
        switch = entry.command in ("disable", "enable")
        fields = tuple(each for each in found[0].fields if not switch or each.before != each.after)
        return replace(found[0], action=action, fields=fields)
    shown = old and key.spec.mask(old, marked_paths(old))
    return Change(key, action, shown, shown, ())


def _side(key: Key, wire: Wire | None) -> dict[Key, Compared]:
    return {key: Compared(wire, frozenset(marked_paths(wire)))} if wire else {}
