"""The request of `rollback`: make a project's objects as they were at a point of the history."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from agentcfg.data.trees import Wire, format_path, leaves
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import RefusedError, UsageError
from agentcfg.ledger.records import Cause
from agentcfg.ledger.state import State, read_state
from agentcfg.ledger.states import UNSEEN, ObjectState
from agentcfg.ledger.target import Target
from agentcfg.model.desired import Desired
from agentcfg.model.globs import matches
from agentcfg.model.kinds import AGENT_KINDS, Key, Kind
from agentcfg.model.lock import same_server
from agentcfg.plan import gates
from agentcfg.plan.checks.ledger import check_ledger
from agentcfg.plan.checks.policies import broken_policies, policy_kinds
from agentcfg.plan.model import HeldBack, Plan, Recording, Request
from agentcfg.plan.planner import Draft
from agentcfg.plan.recording import Recorder
from agentcfg.plan.restoring import Restored, restore
from agentcfg.plan.rollback_point import History, Past, Point
from agentcfg.plan.scope import PlanScope, Words, unmatched
from agentcfg.secrets.marks import MARK
from agentcfg.text import names, series

_WORDS = Words(
    keeps="the rollback keeps",
    says="the rollback would make it",
    names="others name",
    remedy="choose other objects with --target",
    stays="stays as it is in this rollback: change it first, or choose other objects with --target",
)
_FROM_SOURCES = "the ledger keeps no literal sensitive value: apply the object from the sources"


@dataclass(frozen=True, kw_only=True)
class RollbackRequest(Request):
    """A rollback to the point after entry `number` or, without one, to that before the last change."""

    number: int | None = None
    emergency: str | None = None
    """The reason for skipping the approval."""
    seen: tuple[Point, int] | None = None
    """For a plan that is made again: the first plan's point, and the newest apply that it knew of."""
    ended: int = 0
    """For such a plan: the last entry that had ended. A rollback since then may set an earlier point."""

    def __post_init__(self) -> None:
        if self.emergency is not None and not self.emergency.strip():
            raise UsageError(
                "the reason for the emergency is blank", hint="say why; it goes into the history"
            )

    def read(self, target: Target) -> State:
        """A gateway is asked for the kinds that the project has, or has had."""

        def kinds(last: Mapping[Key, ObjectState]) -> frozenset[Kind]:
            had = {key.kind for key, each in last.items() if each.project == self.environment.project}
            return AGENT_KINDS | had | policy_kinds(target.ledger.gates())

        return read_state(target, kinds).in_dialect(target.store, self.environment)

    def plan(self, target: Target, state: State, only: Collection[Key] | None = None) -> Plan:
        """The plan, which deletes only objects created since the point. `only` can't narrow a rollback."""
        check_ledger(self.environment, state, target)
        with target.ledger.database.reading():
            history = History(target.ledger, state, self.environment.project)
            point, newest = self._point(history)
            past = self._narrowed(history.at(point), state)
        restored = {
            key: restore(key, then, state, self.environment.secret) for key, then in past.objects.items()
        }
        held = _held_back(restored, state)
        restored = {key: each for key, each in restored.items() if key not in held}
        if unset := list(_unset_secrets(restored)):
            raise RefusedError.of(unset)
        draft = self._draft(restored, past, target, state)
        draft.select()
        try:
            broken = [*broken_policies(draft.final), *draft.store_breaches()] if draft.final.written else []
            draft.check(broken, missing_tools="warning")
        except RefusedError as error:  # what is held back may be the cause
            error.diagnostics = (*held.values(), *error.diagnostics)
            raise
        draft.compare()
        draft.order()
        draft.held_back += [*held.values(), *_out_of_reach(point, past, restored, draft)]
        stay = self._changed_servers(past, draft)
        if point.takes_back and not draft.changes:  # other tools or secrets are all there is to take back
            draft.held_back += [*stay, *_kept_secrets(point, past, state)]
        cause = Cause(
            command="rollback",
            reason=self.emergency,
            emergency=self.emergency is not None,
            rolled_back_to=point.number,
            takes_back=point.takes_back,
            targets=self.options.targets,
        )
        running = [each.entry.number for each in state.open if each.entry.outcome == "unfinished"]
        again = replace(self, seen=(point, newest), ended=running[0] - 1 if running else state.last_number)
        plan = draft.gate(again, cause, partial(_recording, draft, past))
        notices = [*_notices(point, past, restored, state), *_shared_notices(past.created, draft.scope)]
        notices += [f"{each.message}." for each in stay if each not in draft.held_back]
        return replace(
            plan, notices=(*notices, *plan.notices), leftovers=(), compared_with=f"entry {point.number}"
        )

    def _point(self, history: History) -> tuple[Point, int]:
        """The point, and the newest apply's number. See `seen` and `ended` for a wait for the lock."""
        if self.number is not None:
            return history.after(self.number), 0
        last = next(history.changes(), None)
        newest = last.number if last and last.command == "apply" else 0
        if self.seen:
            theirs = last.rolled_back_to if last and last.number > self.ended and not last.targets else None
            if last and theirs is not None and theirs <= self.seen[0].number:
                return Point(theirs, last.takes_back), newest
            if newest <= self.seen[1]:
                return self.seen
        return history.before_last_change(self.options.targets), newest

    def _narrowed(self, past: Past, state: State) -> Past:
        """Only what `--target` matches, with the companions that those agents had then or have now."""
        if not (targets := self.options.targets):
            return past
        known = [*past.objects, *state.existing.objects]
        if problems := list(unmatched(targets, known, "--target {} matches nothing")):
            raise RefusedError.of(problems)

        def covered(key: Key) -> bool:
            agents = {each.companion_of for each in (past.objects.get(key, UNSEEN), state.of(key))} - {""}
            return any(matches(each, targets) for each in (key, *(Key("agent", name) for name in agents)))

        return replace(
            past,
            objects={key: then for key, then in past.objects.items() if covered(key)},
            created=set(filter(covered, past.created)),
            unknown=set(filter(covered, past.unknown)),
            taken_over=set(filter(covered, past.taken_over)),
            given_up=set(filter(covered, past.given_up)),
        )

    def _changed_servers(self, past: Past, draft: Draft) -> list[HeldBack]:
        """The services whose tools have changed since, and not through settings that are restored."""
        now, targets = draft.scope.desired.catalog, self.options.targets
        keys = (Key("mcp_service", name) for name, then in past.tools.items() if now.get(name, then) != then)
        wording = "{} keeps its new tools, since a rollback can't undo a change inside a server"
        hint = "`agentcfg disable` switches it off, and `rollback NUMBER` goes back further"
        covered = (key for key in keys if not targets or matches(key, targets))
        return [HeldBack.of(key, "value-not-kept", wording.format(key), hint) for key in covered]

    def _draft(self, restored: Mapping[Key, Restored], past: Past, target: Target, state: State) -> Draft:
        """A draft in which the restored objects are the desired ones."""
        objects = {key: each.item for key, each in sorted(restored.items()) if each.item}
        catalog = state.catalog(self.environment.project)
        for key in (key for key in objects if key.kind == "mcp_service" and key.id in past.tools):
            if not same_server(past.objects[key].wire, state.of(key).wire):
                catalog[key.id] = past.tools[key.id]
        desired = Desired(self.environment, objects, selected=None, secrets_read=True, catalog=catalog)
        scope = PlanScope(desired, replace(self.options, prune=True, targets=()), target.store, state, _WORDS)
        in_force = gates.without_sources(self.environment, state.gates)
        return Draft(scope, in_force, only={*restored, *past.created})


def _recording(draft: Draft, past: Past) -> Recording:
    """Each object keeps what was taken back from it, for the risk `undoes-rollback`."""
    recorder, state = Recorder(draft, keeps_literals=True), draft.scope.state
    final = recorder.final_states()
    for key, new in final.items():
        old = state.of(key)
        taken: list[Wire | None] = [*old.rolled_back, *([old.wire] if old.known else [])]
        taken += [past.unreached[key]] if key in past.unreached else []
        forms = [new.wire, *taken]
        if old.kept_off:
            forms = [wire and old.kept_off.enabled(key, wire) for wire in forms]
        others = (wire for index, wire in enumerate(forms) if wire not in forms[:index])
        final[key] = replace(new, rolled_back=tuple(others)[1:])
    return recorder.recording(final)


def _out_of_reach(
    point: Point, past: Past, restored: Mapping[Key, Restored], draft: Draft
) -> Iterator[HeldBack]:
    """An error for each further object that the rollback can't make as it was."""
    for key in sorted(past.unknown):
        message = f"{key} is not rolled back: the ledger does not have it as it was {point}"
        yield HeldBack.of(
            key, "value-not-kept", message, "check out the sources that you want, and apply them"
        )
    for key in sorted(past.created.intersection(draft.undefined.leftovers)):
        message = f"{key} is not deleted, since `protect` keeps it, though it did not exist {point}"
        yield HeldBack.of(key, "protected", message, "`agentcfg disable` switches it off")
    for key, each in restored.items():
        if why := _replaced_literals(key, each.live, draft.scope.state, point):
            yield HeldBack.of(key, "value-not-kept", f"{key} {why}", _FROM_SOURCES)


def _replaced_literals(key: Key, live: list[str], state: State, point: Point) -> str | None:
    """Why the fields that keep their `live` values are not, or may not be, as at the point."""
    now = state.of(key)
    if paths := [path for path in live if now.replaced.get(path, 0) > point.number]:
        number = max(now.replaced[path] for path in paths)
        return f"is not wholly rolled back: entry {number} changed its {series(paths, limit=6)}"
    if live and (key in state.drifted or now.maybe_replaced > point.number):
        return f"may not be wholly rolled back: its {series(live, limit=6)} may have changed since"
    return None


def _held_back(restored: Mapping[Key, Restored], state: State) -> dict[Key, HeldBack]:
    """The objects that can't be made whole, and those that name one of them that is gone."""
    reasons = {
        key: f"neither the ledger nor the store has its {series(each.missing, limit=6)}"
        for key, each in restored.items()
        if each.missing
    }
    gone = [key for key in reasons if key not in state.existing.objects]
    for lost in gone:  # the list grows meanwhile
        for key, each in restored.items():
            named = key.spec.referenced(each.item.wire if each.item else None)
            if key not in reasons and any(lost in reference.keys(name) for reference, _, name in named):
                reasons[key] = f"it names {lost}, which can't be brought back"
                gone += [] if key in state.existing.objects else [key]
    return {
        key: HeldBack.of(key, "value-not-kept", f"{key} is not rolled back: {why}", _FROM_SOURCES)
        for key, why in reasons.items()
    }


def _unset_secrets(restored: Mapping[Key, Restored]) -> Iterator[Diagnostic]:
    uses = ((key, name) for key, each in restored.items() for name, live in each.unset.items() if not live)
    for name, keys in _grouped(uses).items():
        message = f"the secret {name} is not set, and there is no live value to keep in {keys}"
        yield Diagnostic("missing-secret", "error", message, f"set {name} or {name}_FILE, or pass --env-file")


def _notices(point: Point, past: Past, restored: Mapping[Key, Restored], state: State) -> Iterator[str]:
    undone = series(past.later, limit=6)
    yield f"This goes back to how things were {point}{undone and f', and takes back {undone}'}."
    touched = (key for key in restored if key in state.drifted or state.of(key) != past.objects[key])
    for path, keys in _grouped((key, path) for key in touched for path in restored[key].live).items():
        yield f"The ledger lacks {path} of {keys}: it stays as it is live."
    for name, keys in _grouped((key, name) for key, each in restored.items() for name in each.unset).items():
        yield f"The secret {name} is not set: in {keys} its value stays as it is live."
    rotated = ((key, name) for key, name, number in _rotated_secrets(past, state) if number > point.number)
    for name, keys in _grouped(rotated).items():
        yield f"The secret {name} has got another value since, in {keys}. To go back, set it to the old one."
    if past.taken_over:
        yield f"Still the project's, though taken over since then: {names(past.taken_over)}."
    if past.given_up:
        yield f"Left as it is, being no longer the project's: {names(past.given_up)}."
    for key in restored:
        if key.kind == "virtual_key" and (key in past.deleted or key not in state.existing.objects):
            yield (
                f"{key} was deleted, and its old secret does not come back. Its callers need the new one, "
                f"from `agentcfg get {key.kind}/{key.id} --show-secrets`."
            )


def _kept_secrets(point: Point, past: Past, state: State) -> Iterator[HeldBack]:
    """An error for each secret to which the change that is taken back gave the value that it still has."""
    kept = ((key, name) for key, name, number in _rotated_secrets(past, state) if number in point.takes_back)
    for key, name in dict.fromkeys(kept):
        if key not in state.drifted:
            message = f"{key} keeps the new value of the secret {name}, since the ledger has no old one"
            yield HeldBack.of(key, "value-not-kept", message, f"set {name} to the old value, and try again")


def _rotated_secrets(past: Past, state: State) -> Iterator[tuple[Key, str, int]]:
    """Each use of a secret that has got another value, with the last entry that gave it one."""
    for key, then in past.objects.items():
        replaced = state.of(key).replaced
        for path, text in leaves(then.wire) if replaced else ():
            if number := replaced.get(format_path(path)):
                yield from ((key, name, number) for name in MARK.findall(str(text)))


def _shared_notices(created: Iterable[Key], scope: PlanScope) -> Iterator[str]:
    if kept := [key for key in created if scope.lets_go(key)]:
        yield f"Not deleted, being released or defined by another project too: {names(kept)}."


def _grouped(pairs: Iterable[tuple[Key, str]]) -> dict[str, str]:
    """For each text, the names of the objects that have it."""
    groups: dict[str, set[Key]] = {}
    for key, text in pairs:
        groups.setdefault(text, set()).add(key)
    return {text: names(some) for text, some in groups.items()}
