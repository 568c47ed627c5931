"""Objects that a project gives up, and objects that no project owns."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from agentcfg.data.trees import Wire, value_at
from agentcfg.diff.model import Risk
from agentcfg.ledger.records import Gates
from agentcfg.ledger.states import NOBODY, ObjectState
from agentcfg.model.kinds import ROUTE_KINDS, Key
from agentcfg.model.switching import is_off
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.scope import PlanScope
from agentcfg.text import Message, names, plural, quote, series


def given_up(scope: PlanScope) -> dict[Key, tuple[str, str]]:
    """What an apply passes on or releases, each with its next project and environment."""
    state = scope.state
    return {
        key: scope.heir(key) or (NOBODY, "")
        for key in sorted(state.records.keys() & state.existing.objects.keys() - scope.desired.objects.keys())
        if scope.our_record(key) and scope.lets_go(key) and scope.reaches(key)
    }


def with_handovers(
    final: dict[Key, ObjectState], in_step: Collection[Key], leftovers: Collection[Key], scope: PlanScope
) -> dict[Key, ObjectState]:
    """An apply's final states, with the new owners of what it gives up, and with who defines what."""
    state, environment, going = scope.state, scope.desired.environment, given_up(scope)
    project, dropped = environment.project, {key for key in leftovers if scope.our_record(key)}
    noted = {key for key, last in state.last.items() if last.defined_by or last.dropped_by}
    shared = {key for key in in_step if final[key].project != project}
    for key in sorted(going.keys() | dropped | noted | shared):
        new = final.get(key, state.of(key))
        defined_by, dropped_by = dict(new.defined_by), new.dropped_by
        is_defined = key in scope.desired.objects
        if key in shared:
            defined_by[project] = environment.name
        elif new.project == project or not is_defined:
            defined_by.pop(project, None)
        if key in going:
            new = replace(new, project=going[key][0], environment=going[key][1])
            defined_by.pop(going[key][0], None)
        if key in dropped:
            dropped_by = project
        elif new.project != dropped_by or (dropped_by == project and is_defined):
            dropped_by = ""
        final[key] = replace(new, defined_by=defined_by, dropped_by=dropped_by)
    return final


def escaped_policies(scope: PlanScope, wanted: Gates) -> tuple[Risk, ...]:
    """A risk for each object that passes out of the reach of its owner's error policies."""
    project, state = scope.desired.environment.project, scope.state
    moves = {key: project for key in scope.selected if scope.inherits(key)}
    moves |= {key: heir for key, (heir, _) in given_up(scope).items()}
    risks = []
    for key, heir in moves.items():
        owner = state.of(key).project or ""
        old, new = state.gates.policies.get(owner, {}), wanted.policies.get(heir, {})
        local = (name for name in sorted(old) if (owner, name) not in wanted.store_policies)
        if lost := [quote(name) for name in local if new.get(name) != old[name]]:
            where = Message("is released") if heir == NOBODY else Message("passes to project {}", quote(heir))
            message = Message("{} {}, out of the reach of policy {}", key, where, series(lost))
            risks.append(Risk("gate-loosened", message))
    return tuple(risks)


def handover_notices(final: FinalState) -> Iterator[str]:
    """What a plan says of the objects that it gives up, and of those that then have no owner."""
    scope, groups = final.scope, dict[str, list[Key]]()
    going = given_up(scope)
    for key, (project, _) in going.items():
        groups.setdefault(project, []).append(key)
    for project, keys in groups.items():
        if project == NOBODY:
            yield f"An apply releases {names(keys)}: ownership ends, and nothing is deleted."
        else:
            yield f"An apply passes {names(keys)} to project {quote(project)}, which defines them."
    unowned = {key for key in scope.state.existing.objects if _is_unowned(key, scope)}
    unowned |= {key for key, (project, _) in going.items() if project == NOBODY}
    if unowned:
        yield f"No project owns {plural(len(unowned), 'object')} in the {final.place}."
        if opened := sorted(_with_open_routes(final.wires, unowned)):
            yield f"Owned by no project, and open without a key: {series(opened, limit=len(opened))}."


def _is_unowned(key: Key, scope: PlanScope) -> bool:
    """Only the kinds that the project uses count, so that every kind of store gives the same number."""
    record = scope.state.records.get(key)
    if key in scope.desired.objects or (record and record.project != NOBODY):
        return False
    return key.kind in scope.desired.kinds_in_use and (scope.lets_go(key) or not scope.owns(key))


def _with_open_routes(wires: dict[Key, Wire], unowned: set[Key]) -> Iterator[str]:
    """Each unowned object behind a route that needs no key, and each other such route that is unowned."""
    for key, wire in wires.items():
        keyed = value_at(wire, ("auth_policy", "require_virtual_key"))
        if key.kind not in ROUTE_KINDS or keyed or is_off(wire):
            continue
        targets = {Key(reference.target, name) for reference, _, name in key.spec.referenced(wire)}
        if behind := targets & unowned:
            yield from (f"{target} (through {key})" for target in behind)
        elif key in unowned:
            yield str(key)
