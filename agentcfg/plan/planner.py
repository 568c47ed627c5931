"""The steps from desired objects to a plan: select, check, compare, order and gate. Nothing here writes."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic, Finding, Severity
from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.fields import identical, same
from agentcfg.diff.model import Change, Risk
from agentcfg.diff.risks.on_request import with_requested_risks
from agentcfg.errors import RefusedError
from agentcfg.ledger.forms import named_form, paths_holding, with_marks
from agentcfg.ledger.records import Cause, Gates
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import Key
from agentcfg.plan import drift, gates, live
from agentcfg.plan.checks.policies import StoreChange
from agentcfg.plan.checks.references import check_references, unchecked_references, unlisted_users
from agentcfg.plan.checks.serving import check_models, check_providers
from agentcfg.plan.checks.unusable import check_usable
from agentcfg.plan.digests import plan_id
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.locked_tools import lost_tools, with_lock_changes, with_other_tools
from agentcfg.plan.model import Basis, HeldBack, Plan, PlannedWrite, Private, Recording, Request, with_loss
from agentcfg.plan.order.ordering import order_writes
from agentcfg.plan.order.parking import is_stopgap, route_outages
from agentcfg.plan.placing import placed, with_sources
from agentcfg.plan.refreshes import owed_refreshes, plan_refreshes
from agentcfg.plan.scope import PlanScope
from agentcfg.plan.without_secrets import stored_names, with_stored_secrets
from agentcfg.rules.fleet import breaches
from agentcfg.store.protocol import Stored, Write
from agentcfg.text import names, quote

_Sides = dict[Key, tuple[Stored | None, Wire | None]]
"""For each object that differs, what is stored and what is wanted."""


class Draft:
    """A plan in the making. A request calls `select`, `check`, `compare`, `order` and `gate`, in that order.

    `wanted` are the gates that the ledger is to remember. `only` limits the plan to these objects, so that
    a plan that is made again touches no others.
    """

    def __init__(self, scope: PlanScope, wanted: Gates, only: Collection[Key] | None) -> None:
        self.scope, self.wanted, self._only = scope, wanted, only
        self.in_force = gates.stricter(scope.state.gates, wanted)
        self.undefined = scope.undefined(self.in_force.globs)
        self.final = FinalState(scope, {})
        self.unchanged: list[Key] = []
        self.held_back: list[HeldBack] = []
        self.warnings: list[Diagnostic] = []
        self.changes: list[Change] = []
        self.shown: list[Change] = []
        """The changes, with those of the lock file. A request may add risks to them."""
        self.writes: list[Write] = []
        self.left_out: frozenset[Key] = frozenset()
        """Changes made in the store that the sources take over, but not in this plan."""
        self._sides: _Sides = {}

    def covers(self, key: Key) -> bool:
        """Whether `only` lets the plan touch the object."""
        return self._only is None or key in self._only

    def select(self) -> None:
        """Find the objects to write and to delete. One that can't be overwritten is held back."""
        scope, stored = self.scope, self.scope.state.existing.objects
        sides = _differing(scope)
        self.unchanged = [key for key in scope.selected if key not in sides]
        sides |= {key: (stored[key].normalized(), None) for key in self.undefined.deletes}
        for key, (old, new) in sorted(sides.items()):
            if old and old.unwritable and not old.read_only:
                message = f"the change of {key} is left out: {old.unwritable}"
                hint = "writing it could lose data; upgrade agentcfg, or correct the object in the store"
                self.held_back.append(HeldBack.of(key, "unwritable", message, hint))
            elif self.covers(key):
                self._sides[key] = old, new
        self.final = FinalState(scope, {key: new for key, (_, new) in self._sides.items()})

    def check(self, further: Iterable[Diagnostic] = (), missing_tools: Severity = "error") -> None:
        """Collect the warnings, or raise a `RefusedError` with every error, the `further` ones last."""
        scope, final, deletes = self.scope, self.final, self.final.deleted
        found = [*live.check_version(final), *check_references(final), *unlisted_users(final)]
        found += live.check_a2a_writes(final)
        found += [*live.check_tools(final, missing_tools), *lost_tools(final, missing_tools)]
        found += [*check_models(final), *check_providers(final)]
        if deletes:
            files = {key: scope.state.of(key).file for key in deletes if not is_stopgap(key)}
            found += [*scope.desired.check_deletions(files), *scope.misspelt_protection(deletes)]
        found += further
        errors = [each for each in found if each.severity == "error"]
        if problems := [*_guards(final), *_store_rules(final), *errors]:
            raise RefusedError.of(problems)
        # Where the store lacks an id too, the plan's own warning says more than that of the sources.
        lacking = any(each.rule in ("deleted-route", "missing-reference") for each in found)
        own = (each for each in scope.desired.warnings if not lacking or each.rule != "undefined-reference")
        self.warnings = [*own, *found, *check_usable(final)]

    def store_breaches(self, answers_for: Iterable[Key] = ()) -> Iterator[Diagnostic]:
        """What the store's policies say. What is written must comply, and so must `answers_for`."""
        if self.wanted.store_policies:
            yield from StoreChange.of(self.final, {*self.final.written, *answers_for}).check(self.wanted)

    def compare(self) -> None:
        """Give each change its fields and risks, from the live, the desired and the last applied object."""
        scope, sides = self.scope, _before_and_after(self._sides, self.scope)
        changes = [drift.with_drift(change, scope) for change in compare(*sides, scope.desired.catalog)]
        self.writes = [Write(change.key, change.action, self._sides[change.key][1]) for change in changes]
        taken = drift.taken_over(scope, self.unchanged)
        accepted = {key: last for key, last in taken.items() if scope.reaches(key) and self.covers(key)}
        named = gates.named_risks(self.in_force.approval, scope.desired.environment.settings.approval)
        self.changes = with_requested_risks(drift.with_accepted(changes, accepted, sides, scope), named)
        self.unchanged = [key for key in self.unchanged if key not in taken]
        self.left_out = frozenset(taken.keys() - accepted.keys())

    def order(self) -> None:
        """Order a gateway's writes, and settle what the plan shows."""
        if self.scope.store.gateway:
            self._order_for_gateway()
        self.shown = with_lock_changes(self.changes, self.final)

    def _order_for_gateway(self) -> None:
        """Put the writes in an order that it takes, and say what each does to live work."""
        existing = self.scope.state.existing
        self.writes = order_writes(self.writes, existing)
        effects: dict[Key, dict[str, None]] = {write.key: {} for write in self.writes}
        for key, effect in route_outages(self.writes, existing):
            effects[key][effect] = None
        for write in self.writes:
            effects[write.key] |= dict.fromkeys(live.effects(write, existing.objects.get(write.key)))
        self.changes = [
            with_loss(replace(each, effects=(*each.renaming, *effects[each.key])))
            if each.key in effects
            else each
            for each in self.changes
        ]

    def gate(
        self,
        request: Request,
        cause: Cause,
        record: Callable[[], Recording],
        gate_risks: tuple[Risk, ...] = (),
        notices: Iterable[str] = (),
    ) -> Plan:
        """Decide whether an approval is needed, and give the finished plan."""
        scope, store, changes = self.scope, self.scope.store, self.shown
        state, desired, environment = scope.state, scope.desired, request.environment
        in_force = self.in_force
        if gate_risks:
            in_force = gates.in_force_for(in_force, self.wanted, changes_objects=bool(changes))
        approval = gates.approval_in_force(in_force, environment)
        elsewhere = {change.key for change in self.changes} - {write.key for write in self.writes}
        elsewhere |= with_other_tools(scope) & {change.key for change in changes}
        refreshes = plan_refreshes(
            store, state.existing, self.writes, elsewhere, owed_refreshes(scope, self.writes)
        )
        said = [*self._notices(), *refreshes.notices, *notices]
        if self.wanted != state.gates and not gate_risks:
            said.append("An apply records today's `approval`, `protect` and policies in the ledger.")
        if unknown := self.undefined.unrecorded if store.gateway else ():
            project = quote(environment.project)
            said.append(
                f"This plan can't see deletions: its ledger has no record of project {project} on this "
                f"gateway. The project may own {names(unknown)}, which the sources do not define. "
                "If applies use another ledger, name it with `ledger` or --ledger."
            )
        # `in_force` stays the same when a held plan has tightened the ledger's gates, and so does the id.
        loosened = [self.in_force.as_data(), self.wanted.as_data(), [risk.identity for risk in gate_risks]]
        context = [environment.name, store.identity, cause.command, loosened if gate_risks else None]
        context += [desired.catalog.digest()] if desired.catalog else []
        return Plan(
            id=plan_id(context, changes, desired.objects, state),
            project=environment.project,
            environment=environment.name,
            store=store.identity,
            changes=tuple(with_sources(changes, desired.objects)),
            unchanged=len({*self.unchanged} - {change.key for change in changes}),
            leftovers=tuple(self.undefined.leftovers),
            gate_risks=gate_risks,
            notices=tuple(said),
            warnings=tuple(self.warnings),
            needs_approval=gates.needs_approval(approval, changes, gate_risks),
            writes=tuple(PlannedWrite(write.key, write.action, write.parks) for write in self.writes),
            held_back=tuple(self.held_back),
            deletions_unknown=bool(unknown),
            prunes=scope.prunes,
            secrets_uncompared=not desired.secrets_read
            and any(item.secret_paths for item in desired.objects.values()),
            refreshes=refreshes.agents,
            private=Private(
                Basis(request, state, cause, self.wanted, tuple(self.writes), approval, record, refreshes)
            ),
        )

    def _notices(self) -> Iterator[str]:
        scope = self.scope
        yield from scope.state.existing.notices
        yield from self.undefined.notices
        yield from scope.ownership_notices(self.final.written)
        yield from unchecked_references(self.final)
        yield from scope.overruled_notices()
        if not scope.store.gateway and scope.desired.environment.ledger_given:
            yield "--ledger is not used: it is for a gateway, and this store is its own ledger."


def _differing(scope: PlanScope) -> _Sides:
    stored, secrets_read = scope.state.existing.objects, scope.desired.secrets_read
    sides: _Sides = {}
    for key, item in scope.selected.items():
        old = stored.get(key)
        if old and identical(old.wire, item.value.to_wire()):  # `item.wire` would stay in memory
            continue
        old, new = old and old.normalized(), item.wire
        if old and item.secret_paths and not secrets_read:
            new = with_stored_secrets(item, old.wire, scope)
        if not (old and same(old.wire, new)):
            sides[key] = (old, new)
    return sides


def _before_and_after(sides: _Sides, scope: PlanScope) -> tuple[dict[Key, Compared], dict[Key, Compared]]:
    """All that the store holds now, and all that it would hold after the plan."""
    stored, desired, secrets = scope.state.existing.objects, scope.desired.objects, scope.state.secrets
    known = scope.state.existing.known_wires
    before = {key: Compared(wire, scope.sensitive_paths(key)) for key, wire in known.items()}
    after = {key: item for key, item in before.items() if key not in sides}
    for key, (old, new) in sides.items():
        if old:
            named = stored_names(key, old.wire, scope) if before[key].secret_paths else None
            named = named and with_marks(named, (), None, secrets)
            is_unknown = key not in scope.state.records
            before[key] = Compared(old.wire, before[key].secret_paths, stored[key].value, named, is_unknown)
        if new:
            value = desired[key].value if new is desired[key].wire else None
            named = desired[key].marked_wire
            if pasted := paths_holding(named, secrets):
                named = named_form(key, named, pasted)
            after[key] = Compared(new, scope.sensitive_paths(key) | pasted, value, named)
    return before, after


def _guards(final: FinalState) -> Iterator[Diagnostic]:
    scope = final.scope
    yield from scope.unmatched_targets()
    yield from scope.ownership_errors(final.written)
    yield from scope.mass_deletion(final.deleted)
    for key, new in final.written.items():
        if (old := scope.state.existing.objects.get(key)) and old.read_only:
            message = f"{key} can't be {'changed' if new else 'deleted'}: {old.unwritable}"
            hint = "change it in the gateway's own configuration"
            yield Diagnostic("read-only", "error", message, hint if new else f"{hint}, or `protect` its id")
    yield from _faulty_secrets([scope.desired.objects[key] for key, new in final.written.items() if new])


def _faulty_secrets(written: list[DesiredObject]) -> Iterator[Diagnostic]:
    """One error for each empty or untrimmed secret that would be written, placed at its first use."""
    uses: dict[str, dict[Key, tuple[DesiredObject, Finding]]] = {}
    for item in written:
        for finding in item.faulty_secrets:
            if not item.diagnose(finding, "error").ignored:
                uses.setdefault(finding.message, {}).setdefault(item.key, (item, finding))
    for message, users in uses.items():
        item, finding = next(iter(users.values()))
        way_on = "; if it is meant to be empty, set `rules: {empty-secret: off}`"
        yield replace(
            item.diagnose(finding, "error"),
            message=f"{message}, and the plan would write it into {names(users, 3)}",
            hint=finding.hint + (way_on if finding.rule == "empty-secret" else ""),
            objects=tuple(key.id for key in users),
        )


def _store_rules(final: FinalState) -> Iterator[Diagnostic]:
    """The breaches of the rules that a store itself keeps among its objects."""
    scope, objects = final.scope, final.scope.desired.objects
    written = {key: objects[key].value if new else None for key, new in final.written.items()}
    in_sources = []
    for key, finding, other, _ in breaches(final.wires, written, scope.state.existing.version):
        paths = scope.sensitive_paths(key) | scope.sensitive_paths(other) if other and written[key] else ()
        if finding.rule == "route-conflict" and any(path[0] == "routes" for path in paths):
            finding = finding._replace(message=f"one of its routes already belongs to {other}")
        finding = finding._replace(related=())  # those places lie in the other object
        if other and other not in written:
            finding = finding._replace(hint=f"{other} {scope.why_it_stays(other)}")
        elif finding.rule == "unknown-agent":
            finding = finding._replace(hint="the agent is not in the store yet: bring it into the same plan")
        if written[key]:
            in_sources.append((objects[key], finding))
        else:
            yield Diagnostic(finding.rule, "error", finding.message, finding.hint)
    yield from placed(in_sources, "error")
