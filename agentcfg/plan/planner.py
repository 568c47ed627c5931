"""Making a plan from the desired objects and what a store holds. Nothing here writes."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.fields import identical, same
from agentcfg.diff.model import Change
from agentcfg.errors import RefusedError
from agentcfg.ledger.state import State
from agentcfg.model.desired import Desired, DesiredObject
from agentcfg.model.kinds import KINDS, Key
from agentcfg.plan import drift, gates, live
from agentcfg.plan.checks.ledger import ledger_fault, unknown_deletions, unknown_deletions_notice
from agentcfg.plan.checks.references import check_references
from agentcfg.plan.checks.unkept_secrets import unkept_secrets
from agentcfg.plan.checks.unlisted import unchecked_references, unlisted_users
from agentcfg.plan.checks.unusable import check_usable
from agentcfg.plan.digests import plan_id
from agentcfg.plan.handover import escaped_policies, handover_notices
from agentcfg.plan.model import Basis, HeldBack, Plan, PlannedWrite, PlanOptions, keep_basis, with_loss
from agentcfg.plan.older_commit import with_older_commit
from agentcfg.plan.order.ordering import order_writes
from agentcfg.plan.order.parking import route_outages
from agentcfg.plan.outcome import Outcome
from agentcfg.plan.overruled import overruled, overruled_notices
from agentcfg.plan.placing import placed
from agentcfg.plan.risk_sources import with_sources
from agentcfg.plan.scope import PlanScope, selected_objects
from agentcfg.plan.without_secrets import stored_names, with_stored_secrets
from agentcfg.rules.fleet import breaches
from agentcfg.store.dialect import in_dialect
from agentcfg.store.protocol import Existing, Store, Stored, Write
from agentcfg.text import plural, series

_Sides = dict[Key, tuple[Stored | None, Wire | None]]
"""For each object that differs, what is stored and what is wanted."""


def make_plan(
    desired: Desired, store: Store, state: State, options: PlanOptions, only: Collection[Key] | None = None
) -> Plan:
    """The plan, or a `RefusedError` with every guard that it fails.

    `only` limits it to these objects, so that a plan that is made again touches no others.
    """
    desired = overruled(desired, state)
    environment, stored = desired.environment, state.existing.objects
    scope, selected = PlanScope(desired, options, state), selected_objects(desired, options)
    keys = [item.key for item in selected]
    wanted = gates.wanted_gates(
        environment, state.gates, scope.succeeded_projects(set(keys)), desired.policies
    )
    in_force = gates.stricter(state.gates, wanted)
    wanted = wanted if desired.from_sources else in_force
    undefined = scope.undefined(in_force.globs)
    if "managed_model" not in state.kinds and any(key.kind == "provider" for key in undefined.deletes):
        kinds = state.kinds | {KINDS["managed_model"].name}  # a provider's models would go with it
        existing = in_dialect(store.read(kinds), store, environment)
        return make_plan(desired, store, replace(state, existing=existing, kinds=kinds), options, only)

    sides = _differing(selected, scope)
    unchanged = [key for key in keys if key not in sides]
    sides |= {key: (stored[key].normalized(), None) for key in undefined.deletes}
    held = {key: old for key, (old, _) in sides.items() if old and old.unwritable and not old.read_only}
    sides = {key: sides[key] for key in sorted(sides) if key not in held and (only is None or key in only)}
    outcome = Outcome(scope, {key: new for key, (_, new) in sides.items()})
    deletes = [key for key, (_, new) in sides.items() if new is None]
    found = live.check_version([item for item in selected if item.key in sides], deletes, state.existing)
    found += [*check_references(selected, outcome), *unlisted_users(outcome), *live.check_a2a_writes(outcome)]
    if deletes:
        found += [*desired.check_deletions(deletes), *scope.misspelt_protection(deletes)]
    errors = [each for each in found if each.severity == "error"]
    if problems := [*_guards(scope, sides), *_final_state(outcome), *errors, *_policies(outcome)]:
        raise RefusedError(problems[0].message, rule=problems[0].rule, diagnostics=problems)
    warnings = [*found, *check_usable(selected, outcome)]
    if options.check_tools:
        warnings += live.check_tools(selected, store)

    compared = _before_and_after(sides, scope)
    changes = [drift.with_drift(change, scope) for change in compare(*compared)]
    writes = [Write(change.key, change.action, sides[change.key][1]) for change in changes]
    warnings += unkept_secrets(desired, store, writes)
    if not store.transactional:
        writes = order_writes(writes, state.existing)
        changes = _with_effects(changes, writes, state.existing)
        changes = [with_loss(change) for change in changes]  # only a gateway holds a key's secret
    taken = drift.taken_over(scope, unchanged)
    accepted = {
        key: taken[key] for key in taken if drift.in_plan(key, scope) and (only is None or key in only)
    }
    changes = drift.with_accepted(changes, accepted, compared, scope)
    unchanged = [key for key in unchanged if key not in taken]

    escaped = escaped_policies(scope, keys, wanted)
    loosened = (*gates.loosenings(state.gates, wanted), *escaped)
    changes, loosened = with_older_commit(changes, loosened, environment.root, state.history)
    if loosened:
        in_force = gates.in_force_for(in_force, wanted, changes_objects=bool(changes))
    approval = gates.approval_in_force(in_force, environment)
    notices = [*state.existing.notices, *undefined.notices, *scope.ownership_notices(keys, list(sides))]
    notices += [*unchecked_references(selected, outcome), *_source_notices(desired, selected)]
    notices += [*overruled_notices(desired, state, keys), *handover_notices(outcome)]
    if store.holds_ledger and environment.ledger_given:
        notices.append("--ledger is not used: it is for a gateway, and this store is its own ledger.")
    if wanted != state.gates and not loosened:
        notices.append("An apply records today's `approval`, `protect` and policies in the ledger.")
    if fault := ledger_fault(scope, store, gated=approval is not None):
        notices.append(f"An apply will be refused: {fault}.")
    if unknown := unknown_deletions(scope, store, undefined.unrecorded):
        notices.append(unknown_deletions_notice(unknown))
    in_step = (*unchanged, *(change.key for change in changes if change.action != "delete"))
    gate_change = (state.gates, wanted) if loosened else None
    # Format 1 saw no change in what is taken over without a snapshot, and its plan ids must stay.
    identifying = [change for change in changes if accepted.get(change.key, True)] or changes
    return Plan(
        id=plan_id(
            environment.name, store.identity, identifying, desired.objects, state, gate_change, escaped
        ),
        project=environment.project,
        environment=environment.name,
        store=store.identity,
        changes=tuple(with_sources(changes, desired.objects)),
        unchanged=len(unchanged),
        leftovers=tuple(undefined.leftovers),
        gate_risks=loosened,
        notices=tuple(notices),
        warnings=(*desired.warnings, *warnings),
        needs_approval=gates.needs_approval(approval, changes, loosened),
        writes=tuple(PlannedWrite(write.key, write.action, write.parks) for write in writes),
        held_back=tuple(map(_held_back, held.values())),
        deletions_unknown=unknown,
        prunes=scope.prunes,
        secrets_uncompared=not desired.secrets_read and any(o.secret_paths for o in desired.objects.values()),
        handle=keep_basis(
            Basis(
                desired,
                options,
                state,
                in_step,
                wanted,
                tuple(writes),
                approval,
                frozenset(taken.keys() - accepted.keys()),
            )
        ),
    )


def _differing(selected: list[DesiredObject], scope: PlanScope) -> _Sides:
    stored, secrets_read = scope.state.existing.objects, scope.desired.secrets_read
    sides: _Sides = {}
    for item in selected:
        old = stored.get(item.key)
        if old and identical(old.wire, item.value.to_wire()):  # `item.wire` would stay in memory
            continue
        old, new = old and old.normalized(), item.wire
        if old and item.secret_paths and not secrets_read:
            new = with_stored_secrets(item, old.wire, scope)
        if not (old and same(old.wire, new)):
            sides[item.key] = (old, new)
    return sides


def _before_and_after(sides: _Sides, scope: PlanScope) -> tuple[dict[Key, Compared], dict[Key, Compared]]:
    """All that the store holds now, and all that it would hold after the plan."""
    stored, desired = scope.state.existing.objects, scope.desired.objects
    before = {
        key: Compared(wire, scope.sensitive_paths(key)) for key, wire in Outcome(scope, {}).wires.items()
    }
    after = {key: item for key, item in before.items() if key not in sides}
    for key, (old, new) in sides.items():
        if old:
            named = stored_names(key, old.wire, scope) if before[key].secret_paths else None
            before[key] = replace(before[key], wire=old.wire, value=stored[key].value, named=named)
        if new:
            value = desired[key].value if new is desired[key].wire else None
            after[key] = Compared(new, scope.sensitive_paths(key), value, desired[key].marked_wire)
    return before, after


def _guards(scope: PlanScope, sides: _Sides) -> Iterator[Diagnostic]:
    yield from scope.unmatched_targets()
    yield from scope.ownership_errors(list(sides))
    yield from scope.mass_deletion([key for key, (_, new) in sides.items() if new is None])
    for key, (old, new) in sides.items():
        if old and old.read_only:
            message = f"{key} can't be {'changed' if new else 'deleted'}: {old.unwritable}"
            hint = "change it in the gateway's own configuration"
            yield Diagnostic("read-only", "error", message, hint if new else f"{hint}, or `protect` its id")
    yield from _empty_secrets([scope.desired.objects[key] for key, (_, new) in sides.items() if new])


def _policies(outcome: Outcome) -> Iterator[Diagnostic]:
    """The compiler has held sources to their policies. The code is loaded only if needed."""
    desired, remembered = outcome.scope.desired, outcome.scope.state.gates.policies
    if not desired.from_sources and outcome.written and remembered.get(desired.environment.project):
        from agentcfg.plan.checks.policies import broken_policies

        yield from broken_policies(outcome)


def _empty_secrets(written: list[DesiredObject]) -> Iterator[Diagnostic]:
    """One error for each empty secret that would be written, placed at its first use."""
    uses: dict[str, dict[Key, tuple[DesiredObject, Finding]]] = {}
    for item in written:
        for finding in item.empty_secrets:
            uses.setdefault(finding.message, {}).setdefault(item.key, (item, finding))
    for message, users in uses.items():
        item, finding = next(iter(users.values()))
        yield replace(
            item.diagnose(finding, "error"),
            message=f"{message}, and the plan would write it into {series([*map(str, users)], limit=3)}",
            hint=f"{finding.hint}; if it is meant to be empty, set `rules: {{empty-secret: off}}`",
            objects=tuple(key.id for key in users),
        )


def _final_state(outcome: Outcome) -> Iterator[Diagnostic]:
    scope, objects = outcome.scope, outcome.scope.desired.objects
    written = {key: objects[key].value if new else None for key, new in outcome.written.items()}
    in_sources = []
    for key, finding, other in breaches(outcome.wires, written, scope.state.existing.version):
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


def _held_back(stored: Stored) -> HeldBack:
    message = f"the change of {stored.key} is left out: {stored.unwritable}"
    hint = "writing it could lose data; upgrade agentcfg, or correct the object in the store"
    return HeldBack("unwritable", "error", message, hint, objects=(stored.key.id,), key=stored.key)


def _with_effects(changes: list[Change], writes: list[Write], existing: Existing) -> list[Change]:
    effects: dict[Key, dict[str, None]] = {write.key: {} for write in writes}
    for key, effect in route_outages(writes, existing):
        effects[key][effect] = None
    for write in writes:
        effects[write.key] |= dict.fromkeys(live.effects(write, existing.objects.get(write.key)))
    return [replace(change, effects=tuple(effects[change.key])) for change in changes]


def _source_notices(desired: Desired, selected: list[DesiredObject]) -> Iterator[str]:
    if not desired.secrets_read:
        fields = plural(sum(len(item.secret_paths) for item in selected), "field")
        yield f"Secrets were not read (--no-secrets): secret values are not compared, in {fields}."
