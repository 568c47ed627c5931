"""The changes, with their risks, that lead from one set of objects to another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from agentcfg.data.trees import Wire
from agentcfg.diff.fields import field_changes, same
from agentcfg.diff.model import Change, FieldChange
from agentcfg.diff.risks import object_risks
from agentcfg.diff.risks.fleet import with_fleet_risks
from agentcfg.diff.risks.wording import RiskWriter
from agentcfg.diff.secrets import SecretTexts
from agentcfg.model.base import GatewayObject
from agentcfg.model.kinds import Action, Key
from agentcfg.secrets.by_path import SecretPath, marked_paths


@dataclass(frozen=True, slots=True)
class Compared:
    """One object on one side of a comparison, normalized and with its real values."""

    wire: Wire = field(repr=False)
    secret_paths: frozenset[SecretPath] = frozenset()
    """Where it may hold a secret. These paths are masked on both sides."""
    value: GatewayObject | None = field(default=None, repr=False)
    """`wire` as a model, if the caller has it. That saves decoding it again."""
    named: Wire | None = field(default=None, repr=False)
    """The object with a mark for each secret, if known. A `wire` without their values needs none."""

    @property
    def forms(self) -> tuple[Wire, Wire | None]:
        """The object as it is, and with its secrets as names."""
        by_name = self.named is None and (not self.secret_paths or any(marked_paths(self.wire)))
        return self.wire, self.wire if by_name else self.named


def compare(before: Mapping[Key, Compared], after: Mapping[Key, Compared]) -> list[Change]:
    """A masked change for each object that differs, sorted by key. One that `after` lacks is deleted.

    Some risks depend on objects that do not change, so both sides should hold all that is known.
    """
    pairs = ((key, before.get(key), after.get(key)) for key in sorted({*before, *after}))
    changes = [
        _change(key, old, new)
        for key, old, new in pairs
        if not (old and new and (old is new or same(old.wire, new.wire)))
    ]

    @cache
    def writer_of(key: Key) -> RiskWriter:
        old, new = before.get(key), after.get(key)
        paths = {path for side in (old, new) if side for path in side.secret_paths}
        return RiskWriter(key, old.wire if old else None, new.wire if new else None, paths)

    sides = ({key: item.value or item.wire for key, item in side.items()} for side in (before, after))
    return with_fleet_risks(changes, next(sides), next(sides), writer_of)


def _change(key: Key, old: Compared | None, new: Compared | None) -> Change:
    paths = {path for side in (old, new) if side for path in side.secret_paths}
    before, after = (side.wire if side else None for side in (old, new))
    secrets = SecretTexts(key, paths, *(side.forms if side else None for side in (old, new)))
    shown_before, shown_after = secrets.shown()
    if before and after and shown_before and shown_after:
        fields = field_changes(before, after, shown_before, shown_after)
    else:
        fields = (FieldChange("", "", shown_before, shown_after),)
    action: Action = "create" if old is None else "delete" if new is None else "update"
    risks = object_risks(key, before, after, paths, old.value if old else None, new.value if new else None)
    return Change(key, action, shown_before, shown_after, fields, (*risks, *secrets.risks()))
