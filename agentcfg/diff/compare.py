"""The changes, with their risks, that lead from one set of objects to another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from agentcfg.data.trees import Wire
from agentcfg.diff.fields import field_changes, same
from agentcfg.diff.model import Change, FieldChange, Risk
from agentcfg.diff.renames import as_renamed, find_renames, told_as_renamed
from agentcfg.diff.risks import object_risks
from agentcfg.diff.risks.fleet import fleet_risks
from agentcfg.diff.secrets import (
    exposures,
    secret_texts,
    told_by_name,
    with_names,
    with_stand_ins,
    without_own_texts,
)
from agentcfg.model.base import GatewayObject
from agentcfg.model.catalog import NO_TOOLS, ToolCatalog
from agentcfg.model.kinds import Action, Key
from agentcfg.secrets.by_path import SecretPath, marked_paths


@dataclass(frozen=True, slots=True)
class Compared:
    """One object on one side of a comparison, normalized and with its real values."""

    wire: Wire = field(repr=False)
    secret_paths: frozenset[SecretPath] = frozenset()
    """Where the object may hold a secret. These paths are masked on both sides."""
    value: GatewayObject | None = field(default=None, repr=False)
    """`wire` as a model, if the caller has one, which saves decoding the object again."""
    named: Wire | None = field(default=None, repr=False)
    """The object with a mark for each secret, if known. Not needed if `wire` has the marks."""
    is_unknown: bool = False
    """Nothing says where this live object holds secrets, so it shows only texts that the other side has."""

    @property
    def named_form(self) -> Wire | None:
        """The object with its secrets as names, if that is known."""
        by_name = self.named is None and (not self.secret_paths or any(marked_paths(self.wire)))
        return self.wire if by_name else self.named


def compare(
    before: Mapping[Key, Compared], after: Mapping[Key, Compared], catalog: ToolCatalog = NO_TOOLS
) -> list[Change]:
    """A masked change for each object that differs, sorted by key. One that `after` lacks is deleted.

    Some risks depend on objects that do not change, so both sides should hold all that is known.
    The `catalog` tells which of the tools that agents gain are destructive.
    """
    changes = _compare(before, after, catalog)
    if renames := find_renames(before, after):
        return told_as_renamed(changes, _compare(as_renamed(before, renames, after), after, catalog), renames)
    return changes


def _compare(
    before: Mapping[Key, Compared], after: Mapping[Key, Compared], catalog: ToolCatalog
) -> list[Change]:
    pairs = ((key, before.get(key), after.get(key)) for key in sorted({*before, *after}))
    changes = [
        _change(key, old, new, catalog)
        for key, old, new in pairs
        if not (old and new and (old is new or same(old.wire, new.wire)))
    ]
    risks = dict(_fleet_risks(changes, before, after))
    return [replace(change, risks=(*change.risks, *risks.get(change.key, ()))) for change in changes]


def _secret_paths(*sides: Compared | None) -> set[SecretPath]:
    return {path for side in sides if side for path in side.secret_paths}


def _change(key: Key, old: Compared | None, new: Compared | None, catalog: ToolCatalog) -> Change:
    paths = _secret_paths(old, new)
    before, after = real = [side.wire if side else None for side in (old, new)]
    was, now = (secret_texts(key, s.wire, s.named_form, paths) if s and paths else {} for s in (old, new))
    shown_before = before and with_names(key, key.spec.mask(before, paths), was, now)
    if old and old.is_unknown and shown_before:
        shown_before = without_own_texts(shown_before, after)
    shown_after = after and with_names(key, key.spec.mask(after, paths), now, was)
    if before and after and shown_before and shown_after:
        fields = field_changes(before, after, shown_before, shown_after)
    else:
        fields = (FieldChange("", "", shown_before, shown_after),)
    risks = object_risks(key, before, after, old.value if old else None, new.value if new else None, catalog)
    if risks and (shown := [shown_before, shown_after]) != real:
        before, after = with_stand_ins(key, real, shown)
        risks = [*told_by_name(key, risks, object_risks(key, before, after, catalog=catalog))]
    action: Action = "create" if old is None else "delete" if new is None else "update"
    return Change(key, action, shown_before, shown_after, fields, (*risks, *exposures(key, was, now)))


def _fleet_risks(
    changes: list[Change], before: Mapping[Key, Compared], after: Mapping[Key, Compared]
) -> Iterator[tuple[Key, list[Risk]]]:
    old, new = ({key: item.value or item.wire for key, item in side.items()} for side in (before, after))
    found = by_name = fleet_risks(changes, old, new)
    paths = {key: _secret_paths(before.get(key), after.get(key)) for key in {*old, *new}} if found else {}
    unknown = {key for key in paths if key in before and before[key].is_unknown}
    if secret := [key for key in paths if key in unknown or not all(map(key.spec.is_sensitive, paths[key]))]:
        for key in secret:
            real = [side[key].wire if key in side else None for side in (before, after)]
            masked = [wire and key.spec.mask(wire, paths[key]) for wire in real]
            if key in unknown and masked[0]:
                masked[0] = without_own_texts(masked[0], real[1])
            for side, wire in zip((old, new), with_stand_ins(key, real, masked), strict=True):
                side.update({key: wire} if wire else {})
        by_name = fleet_risks(changes, old, new)
    for key, risks in found.items():
        yield key, [*told_by_name(key, risks, by_name.get(key, ()))]
