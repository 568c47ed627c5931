"""What a plan may touch: narrowing, what is kept off or released, ownership, and the guards on deleting."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic
from agentcfg.ledger.forms import named_form
from agentcfg.ledger.state import State
from agentcfg.ledger.states import NOBODY, KeptOff, ObjectState
from agentcfg.model.desired import Desired, DesiredObject, is_targeted
from agentcfg.model.globs import matches, respelt, split
from agentcfg.model.kinds import Key
from agentcfg.model.switching import switched_off
from agentcfg.plan.model import PlanOptions
from agentcfg.plan.order.parking import is_stopgap
from agentcfg.secrets.by_path import SecretPath
from agentcfg.store.protocol import Store
from agentcfg.text import did_you_mean, names, plural, quote, series, suggest


class Words(NamedTuple):
    """How a plan's messages speak of where the desired objects come from."""

    keeps: str
    says: str
    names: str
    remedy: str
    """What to do about a missing object."""
    released: str = ""
    stays: str = ""
    """Why any object is not changed, if there is one reason for all."""


def selected_objects(desired: Desired, options: PlanOptions) -> dict[Key, DesiredObject]:
    """The desired objects that PATHS and `--target` leave in."""
    return {
        key: item
        for key, item in desired.objects.items()
        if (desired.selected is None or key in desired.selected)
        and is_targeted(key, item.companion_of, options.targets)
    }


def unmatched(selectors: Sequence[str], keys: Sequence[Key], fault: str) -> Iterator[Diagnostic]:
    """An error for each selector that fits none of the objects. It takes the place of `{}` in `fault`."""
    for glob in selectors:
        if not any(matches(key, [glob]) for key in keys):
            ids = [f"{key.kind}/{key.id}" if split(glob)[0] else key.id for key in keys]
            hint = suggest(glob, ids, "a target is an id, a glob such as 'support-*', or KIND/GLOB")
            hint = did_you_mean(glob, meant) if (meant := respelt(glob)) else hint
            yield Diagnostic("unknown-target", "error", fault.replace("{}", quote(glob), 1), hint)


@dataclass
class Undefined:
    """The stored objects that the sources do not define, as far as they concern the project."""

    deletes: list[Key] = field(default_factory=list)
    leftovers: list[Key] = field(default_factory=list)
    unprotected: list[Key] = field(default_factory=list)
    """The leftovers that pruning would delete."""
    notices: list[str] = field(default_factory=list)
    unrecorded: list[Key] = field(default_factory=list)
    """If the plan prunes and the ledger has no record of the project: those that have no owner."""


@dataclass(frozen=True)
class PlanScope:
    """What one project owns in one store, and what a plan with these options may change there."""

    as_written: Desired
    options: PlanOptions
    store: Store
    state: State
    words: Words

    @cached_property
    def desired(self) -> Desired:
        """The desired objects that are not released, with those switched off that `disable` keeps off."""
        released, kept_off = self.as_written.environment.settings.released, self.state.kept_off
        objects = {
            key: _off(item) if key in kept_off else item
            for key, item in self.as_written.objects.items()
            if not matches(key, released)
        }
        return replace(self.as_written, objects=objects)

    @cached_property
    def selected(self) -> dict[Key, DesiredObject]:
        """The desired objects that PATHS and `--target` leave in."""
        return selected_objects(self.desired, self.options)

    def reaches(self, key: Key) -> bool:
        """Whether an object is desired or, if it is not, would be deleted despite PATHS and `--target`."""
        targets, narrowed = self.options.targets, self.desired.selected is not None
        return key in self.desired.objects or not (narrowed or (targets and not matches(key, targets)))

    def named_form(self, key: Key) -> Wire | None:
        """A desired object as the ledger would keep it. None if it is not desired."""
        item = self.desired.objects.get(key)
        return named_form(key, item.marked_wire, ()) if item else None

    def overruled_notices(self) -> Iterator[str]:
        """What the plan says of the objects that it keeps off, or leaves out as released."""
        yield from kept_off_notices(self.state, self.selected)
        if left_out := sorted(self.as_written.objects.keys() - self.desired.objects.keys()):
            yield f"`released` leaves out {names(left_out)}{self.words.released}."

    def sensitive_paths(self, key: Key) -> frozenset[SecretPath]:
        """Where the object may hold a secret, by the sources or the ledger."""
        return self.state.sensitive_paths(key, self.desired.objects.get(key))

    def our_record(self, key: Key) -> ObjectState | None:
        """The ledger's record of the object, if this project made it."""
        record = self.state.records.get(key)
        return record if record and record.project == self.desired.environment.project else None

    def other_owner(self, key: Key) -> str | None:
        """The other project to which the ledger gives an object that exists."""
        record = self.state.records.get(key) if key in self.state.existing.objects else None
        return record.project if record and record.project != NOBODY and not self.our_record(key) else None

    def heir(self, key: Key) -> tuple[str, str] | None:
        """The first other project whose apply has defined the object, and its environment."""
        others = self.state.of(key).defined_by
        return next((each for each in others.items() if each[0] != self.desired.environment.project), None)

    def lets_go(self, key: Key) -> bool:
        """Whether an object that the sources lack is left to others, and so is never deleted."""
        return bool(self.heir(key)) or matches(key, self.desired.environment.settings.released)

    def inherits(self, key: Key) -> bool:
        """Whether the project defines a stored object that its owner released, or no longer defines."""
        record = self.state.records.get(key)
        if not record or self.our_record(key) or key not in self.state.existing.objects:
            return False
        return key in self.desired.objects and record.project in (NOBODY, record.dropped_by)

    def owns(self, key: Key) -> bool:
        """Whether the project may delete a stored object."""
        managed = matches(key, self.desired.environment.settings.manage)
        if self.other_owner(key):
            return managed and self.options.adopt
        return managed or bool(self.our_record(key))

    @property
    def prunes(self) -> bool:
        """Whether the flag or the project file asks for deletions."""
        return self.options.prune or self.desired.environment.settings.prune

    def undefined(self, protect: Sequence[str]) -> Undefined:
        """Sort what the sources no longer define into what goes and what stays."""
        found, targets = Undefined(), self.options.targets
        keys = sorted(self.state.existing.objects.keys() - self.desired.objects.keys())
        keys = [key for key in keys if is_targeted(key, None, targets) and not self.lets_go(key)]
        owned = [key for key in keys if self.owns(key)]
        if self.desired.selected is not None:
            if owned and self.prunes:
                found.notices.append("PATHS narrow this plan, so it deletes nothing.")
            return found
        protected = [key for key in owned if matches(key, protect)]
        needed = kept_with_protected(self.state.existing.wires, self.desired.objects, owned, protect)
        for key in owned:
            if is_stopgap(key) or (self.prunes and key not in protected and key not in needed):
                found.deletes.append(key)
            else:
                found.leftovers.append(key)
        found.unprotected = [key for key in found.leftovers if key not in protected and key not in needed]
        if protected and self.prunes:
            found.notices.append(f"`protect` keeps {names(protected)} from being deleted.")
        if needed and self.prunes:
            kept = series([f"{key} with protected {root}" for key, root in needed.items()], limit=6)
            found.notices.append(f"The plan keeps {kept}.")
        if self.prunes and not any(map(self.our_record, self.state.records)):
            ours = (key for key in keys if key.kind in self.desired.kinds_in_use)
            found.unrecorded = [key for key in ours if not self.owns(key) and not self.other_owner(key)]
        manage = self.desired.environment.settings.manage
        if theirs := [key for key in keys if not self.owns(key) and matches(key, manage)]:
            found.notices.append(
                f"`manage` matches {names(theirs)} of another project: left without --adopt."
            )
        return found

    def why_it_stays(self, key: Key) -> str:
        """Why the plan does not change a stored object, and what to do. It follows the object's name."""
        stored = self.state.existing.objects.get(key)
        if stored and stored.unwritable:
            return "can't be changed by agentcfg: change it in the store"
        if self.words.stays:
            return self.words.stays
        if key not in self.desired.objects and (self.lets_go(key) or not self.owns(key)):
            return "is in the store and is not this project's: change it there, or add it to the sources"
        if key not in self.desired.objects and not self.prunes:
            return "is gone from the sources but still in the store: delete it with --prune"
        return "stays as it is: bring it into the plan, if PATHS, --target or `protect` keep it out"

    def misspelt_protection(self, deletes: Sequence[Key]) -> Iterator[Diagnostic]:
        """An error for each `protect` selector that would stop a deletion, if its kind were spelt right."""
        for selector in self.desired.environment.settings.protect:
            meant = respelt(selector)
            keys = [key for key in deletes if meant and matches(key, [meant])]
            if meant and keys:
                message = f"{quote(selector)} in `protect` names no kind, so it does not keep {names(keys)}"
                yield Diagnostic("misspelt-kind", "error", message, did_you_mean(selector, meant))

    def succeeded_projects(self) -> set[str]:
        """The projects of which `--adopt` takes over everything, as when a project is renamed.

        One with a policy for the whole store is never among them, or any project could drop that policy.
        """
        if not self.options.adopt:
            return set()
        gates, stored, records = self.state.gates, self.state.existing.objects, self.state.records
        untaken = records.keys() - self.selected.keys()
        released = [key for key in untaken if key in stored and records[key].project == NOBODY]
        remaining = {self.other_owner(key) for key in untaken}
        remaining |= {
            name for name, globs in gates.protect.items() if any(matches(key, globs) for key in released)
        }
        remaining |= {project for project, _ in gates.store_policies}
        return {*gates.protect, *gates.policies, *gates.safeguards} - remaining

    def unmatched_targets(self) -> Iterator[Diagnostic]:
        """An error for each `--target` that matches nothing: a typo must not pass for "No changes"."""
        keys = [*self.desired.objects, *self.state.existing.objects]
        return unmatched(self.options.targets, keys, "--target {} matches nothing")

    def ownership_errors(self, changed: Collection[Key]) -> Iterator[Diagnostic]:
        """An error for each other project whose objects the plan would change."""
        if self.options.adopt:
            return
        for owner, keys in self._by_other_owner(changed).items():
            message = f"the plan would change {names(keys)}, which the ledger gives to project {quote(owner)}"
            hint = "use another id, have that project list it in `released`, or take over with --adopt"
            yield Diagnostic("owned-elsewhere", "error", message, hint)

    def ownership_notices(self, changed: Collection[Key]) -> Iterator[str]:
        """What the plan should say of objects that someone else applied last."""
        for owner, keys in self._by_other_owner(dict.fromkeys([*self.selected, *changed])).items():
            if self.options.adopt:
                yield f"--adopt takes {names(keys)} over from project {quote(owner)}."
                continue
            if passed := [key for key in keys if self.inherits(key)]:
                yield f"An apply takes {names(passed)} over: project {quote(owner)} no longer defines them."
            if kept := [key for key in keys if not self.inherits(key)]:
                yield f"Project {quote(owner)} owns {names(kept)}; a change would need --adopt."
        environment = self.desired.environment
        records = filter(None, map(self.our_record, changed))
        if others := {record.environment for record in records} - {environment.name}:
            which = series([quote(name) for name in sorted(others)])
            yield f"This plan changes objects that were last applied from environment {which}."

    def _by_other_owner(self, keys: Iterable[Key]) -> dict[str, list[Key]]:
        groups: dict[str, list[Key]] = {}
        for key in keys:
            if owner := self.other_owner(key):
                groups.setdefault(owner, []).append(key)
        return groups

    def mass_deletion(self, deletes: Sequence[Key]) -> Iterator[Diagnostic]:
        """An error if the deletions are so many that they may be a mistake."""
        if not deletes or self.options.allow_mass_delete:
            return
        limit = self.desired.environment.settings.max_deletes
        owned = {key for key in self.state.existing.objects if self.owns(key)}
        agents = {key for key in owned if key.kind == "agent"}
        if agents and agents.issubset(deletes):
            what = f"every agent that the project owns ({len(agents):,})"
        elif owned and owned.issubset(deletes):
            what = f"every object that the project owns ({len(owned):,})"
        elif len(deletes) > limit:
            what = f"{plural(len(deletes), 'object')}, and `max_deletes` is {limit:,}"
        elif empty := self.desired.empty_sources:
            folders = series([quote(name) for name in empty])
            what = f"{plural(len(deletes), 'object')}, and there is no source file in {folders}"
        else:
            return
        message = f"the plan would delete {what}: {names(deletes)}"
        yield Diagnostic("mass-delete", "error", message, "if that is meant, pass --allow-mass-delete")


def _off(item: DesiredObject) -> DesiredObject:
    kind, model = item.key.kind, item.key.spec.model
    value = model.model_validate(switched_off(kind, item.wire))
    marked = (
        value if item.marked is item.value else model.model_validate(switched_off(kind, item.marked_wire))
    )
    return replace(item, value=value, marked=marked)


def kept_off_notices(state: State, keys: Collection[Key]) -> Iterator[str]:
    """A notice for each `disable` that keeps some of these objects off."""
    groups: dict[KeptOff, list[Key]] = {}
    for key in sorted(state.kept_off.keys() & keys):
        kept = state.kept_off[key]
        groups.setdefault(KeptOff(kept.actor, kept.time, kept.reason), []).append(key)
    for kept, some in groups.items():
        yield (
            f"Kept off until `agentcfg enable`: {names(some)}, "
            f"disabled by {quote(kept.actor)} at {kept.time} for {quote(kept.reason, 200)}."
        )


def kept_with_protected(
    stored: Mapping[Key, Wire], defined: Container[Key], dropped: Collection[Key], protect: Sequence[str]
) -> dict[Key, Key]:
    """Those of `dropped` that must stay, each with the protected object that needs it.

    An object needs what it names, an agent the routes that lead to it, and a route the keys that name it.
    """
    roots = {key: key for key in stored if key not in defined and matches(key, protect)}
    needs: dict[Key, list[Key]] = {}
    for key, wire in stored.items() if roots and dropped else ():
        for reference, _, name in key.spec.referenced(wire):
            for target in reference.keys(name):
                if not reference.any_route:
                    needs.setdefault(key, []).append(target)
                if reference.any_route or reference.required:
                    needs.setdefault(target, []).append(key)
    free, kept, queue = set(dropped) - roots.keys(), {}, list(roots.items())
    for key, root in queue:
        for needed in needs.get(key, ()):
            if needed in free and needed not in kept:
                kept[needed] = root
                queue.append((needed, root))
    return dict(sorted(kept.items()))
