"""What past applies changed, field by field, from the ledger's states."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from agentcfg.data.trees import Wire
from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.model import Change, Risk
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.records import HistoryEntry, OwnerChange
from agentcfg.ledger.states import UNSEEN, ObjectState, state_as_of, state_in_entry
from agentcfg.model.globs import matches
from agentcfg.model.kinds import Action, Key
from agentcfg.secrets.by_path import marked_paths


@dataclass(frozen=True, kw_only=True)
class PastApply(HistoryEntry):
    """A history entry with what it changed, masked."""

    details: tuple[Change, ...]
    """Where the ledger lacks a side of a change, `before` and `after` are None and there are no fields."""
    found: tuple[Change, ...]
    """What someone else had changed in the objects of `details`, since they were last written."""
    gate_risks: tuple[Risk, ...]
    chosen_owners: tuple[OwnerChange, ...]
    """The changes of owner of the objects that were asked for."""


def chosen_entries(
    ledger: Ledger, selector: str | None, number: int | None, limit: int | None
) -> list[HistoryEntry]:
    """The entries that have this number and changed what the selector fits, the newest first."""
    entries = ledger.history() if number is None else [ledger.entry(number)]
    chosen = (entry for entry in entries if selector is None or entry.touches(selector))
    return list(islice(chosen, limit and min(limit, sys.maxsize)))


def with_details(ledger: Ledger, entries: Iterable[HistoryEntry], selector: str | None) -> list[PastApply]:
    """The entries with their changes of the objects that the selector fits."""
    with ledger.database.reading():
        return [_past_apply(ledger, entry, selector) for entry in entries]


def _past_apply(ledger: Ledger, entry: HistoryEntry, selector: str | None) -> PastApply:
    def chosen(key: Key) -> bool:
        return selector is None or matches(key, [selector])

    risks: dict[tuple[str, str], tuple[Risk, ...]] = {}
    for kind, name, rule, message in entry.shown_risks:
        risks[kind, name] = (*risks.get((kind, name), ()), Risk(rule, message))
    details, found = [], []
    for kind, name, action in entry.changes:
        if chosen(key := Key(kind, name)):
            last = state_as_of(ledger, key, entry.number - 1) or UNSEEN
            met = state_in_entry(ledger, key, entry.number, "found")
            if met and last.wire and (edit := compare(_side(key, last.wire), _side(key, met.wire))):
                found.append(replace(edit[0], risks=()))
            before = met if met and not (last.wire and entry.command in ("disable", "enable")) else last
            change = _change(key, action, before, _after(ledger, key, entry), last.project is None)
            details.append(replace(change, risks=risks.get(key, ())))
    return PastApply(
        **vars(entry),
        details=tuple(details),
        found=tuple(found),
        gate_risks=risks.get(("", ""), ()),
        chosen_owners=tuple(each for each in entry.owners if chosen(Key(each.kind, each.id))),
    )


def _after(ledger: Ledger, key: Key, entry: HistoryEntry) -> ObjectState | None:
    """The object as the entry left it or, while the outcome is not known, as it set out to write it."""
    if not entry.has_states or entry.outcome == "undone":
        return None
    intended = (
        state_in_entry(ledger, key, entry.number, "intended") if entry.outcome == "unfinished" else None
    )
    return intended or state_in_entry(ledger, key, entry.number, "written")


def _change(
    key: Key, action: Action, before: ObjectState, after: ObjectState | None, is_unknown: bool
) -> Change:
    old = before.wire if action != "create" else None
    if not (after and after.known and (old or action == "create")):
        return Change(key, action, None, None, ())
    if differences := compare(_side(key, old, is_unknown), _side(key, after.wire)):
        return replace(differences[0], action=action)
    shown = old and key.spec.mask(old, marked_paths(old))
    return Change(key, action, shown, shown, ())


def _side(key: Key, wire: Wire | None, is_unknown: bool = False) -> dict[Key, Compared]:
    return {key: Compared(wire, frozenset(marked_paths(wire)), is_unknown=is_unknown)} if wire else {}
