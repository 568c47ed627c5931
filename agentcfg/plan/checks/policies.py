"""Holding a plan to the policies in the ledger: those of the whole store and, in a rollback, its own."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from agentcfg.compose.all_projects import other_projects
from agentcfg.data.trees import KeyPath, Wire, format_path, value_at
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.ledger.records import Gates
from agentcfg.ledger.state import State
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.kinds import BY_DOCUMENT, ROUTE_KINDS, Key, Kind
from agentcfg.model.policy import Policy
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.scope import PlanScope
from agentcfg.reach.fleet import Reach
from agentcfg.rules.policies import ReadyPolicy, prepare_policy
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import names, quote, series, shortened

_RULE = "breaks-policy"
_HINT = "choose another entry, or other objects with --target; `agentcfg disable` switches objects off"
_LONGEST_CHECKS = 400

_Breaches = dict[tuple[Key, str], KeyPath]
"""For the object that holds an offending value and the way in which it offends, the value's path."""


def policy_kinds(gates: Gates) -> frozenset[Kind]:
    """The kinds that must be read from a gateway to judge the policies of the whole store."""
    kinds: set[Kind] = set()
    for policy in filter(None, map(Policy.from_checks, gates.store_policies.values())):
        kinds.add(BY_DOCUMENT[policy.applies_to].name)
        kinds.update((*ROUTE_KINDS, "provider", "mcp_service") if policy.forbid else ())
    return frozenset(kinds)


def broken_policies(final: FinalState) -> Iterator[Diagnostic]:
    """For a rollback: an error for each of the project's objects that would newly break its own policies."""
    scope, project = final.scope, final.scope.desired.environment.project
    old, new = _as_enabled(final)
    before = Reach(old, known=(), catalog=scope.state.catalog(project))
    after = Reach(new, known=(), catalog=scope.desired.catalog)
    keys = [key for key in final.wires if key in scope.desired.objects or scope.our_record(key)]
    for name, checks in sorted(scope.state.gates.policies.get(project, {}).items()):
        if (project, name) in scope.state.gates.store_policies:
            continue
        if not (ready := _prepared(checks)):
            yield _unknown(name)
            continue
        for key in sorted(filter(ready.covers, keys)):
            if breach := _first_new(_breaches(ready, key, after), ready, key, before):
                message = f"{key} would break policy {quote(name)}{_place(key, *breach)}"
                yield Diagnostic(_RULE, "error", message, _HINT, objects=(key.id,))


@dataclass(frozen=True)
class StoreChange:
    """A store before and after a plan, to be judged by the policies with `scope: store`."""

    state: State
    before: Mapping[Key, Wire]
    after: Mapping[Key, Wire]
    answers_for: Collection[Key]
    """The objects that must comply afterwards. Any other may go on breaking a policy as it does now."""
    scope: PlanScope | None = None

    @classmethod
    def of(cls, final: FinalState, answers_for: Collection[Key]) -> "StoreChange":
        """For an apply or a rollback."""
        return cls(final.scope.state, *_as_enabled(final), answers_for, final.scope)

    def check(self, gates: Gates) -> Iterator[Diagnostic]:
        """An error for each breach, and for the policy's own project a warning of those that are left."""
        for (project, name), checks in gates.store_policies.items():
            if not (ready := _prepared(checks)):
                yield _unknown(name)
                continue
            before, after = self._reaches(project)
            left, unread = [], bool(self.scope and not self.scope.desired.secrets_read)
            for key in sorted(filter(ready.covers, self.after)):
                if not (found := _breaches(ready, key, after, secrets_unread=unread)):
                    continue
                if new := _first_new(found, ready, key, before, self.answers_for):
                    yield self._error(ready.policy, project, key, *new)
                else:
                    left.append(key)
            if left and self.scope and project == self.scope.desired.environment.project:
                message = f"policy {quote(name)} is already broken by {names(left)}"
                hint = "their projects must comply in their next plan; `agentcfg disable` switches them off"
                yield Diagnostic(_RULE, "warning", message, hint, objects=tuple(key.id for key in left))

    def _reaches(self, project: str) -> tuple[Reach, Reach]:
        """Before and after. A service's tools are as the policy's project has locked them, or its owner."""
        scope, applied, owners = self.scope, self.state.catalog(project), self.state.owners_catalog()
        old, new = owners | applied, owners | applied
        if scope:
            locked, is_own = scope.desired.catalog, project == scope.desired.environment.project
            for key in (key for key in scope.selected if key.kind == "mcp_service"):
                if (scope.options.adopt or not scope.other_owner(key)) and (is_own or key.id not in applied):
                    new.pop(key.id, None)
                    new |= {key.id: locked[key.id]} if key.id in locked else {}
            new |= locked if is_own else {}
        return (
            Reach(self.before, {"agent_route"}, catalog=ToolCatalog(old)),
            Reach(self.after, {"agent_route"}, catalog=ToolCatalog(new)),
        )

    def _error(self, policy: Policy, project: str, key: Key, where: Key, path: KeyPath) -> Diagnostic:
        """The ledger lacks a policy's message, so the hint has its checks. No object's value is quoted."""
        message = f"{key} would break policy {quote(policy.id)} of project {quote(project)}"
        message += _place(key, where, path)
        checks = json.loads(policy.checks())
        asks = json.dumps({name: checks[name] for name in ("when", "forbid", "require") if name in checks})
        asks = shortened(asks, _LONGEST_CHECKS)
        hint = f"it holds for the whole store, and only that project can loosen it: {asks}"
        item = self.scope and self.scope.desired.objects.get(where)
        location = item.diagnose(Finding(_RULE, path, message, hint), "error").location if item else None
        return Diagnostic(_RULE, "error", message, hint, location, objects=(key.id,))


def _prepared(checks: str) -> ReadyPolicy | None:
    ready = (policy := Policy.from_checks(checks)) and prepare_policy(policy)
    return ready if isinstance(ready, ReadyPolicy) else None


def _unknown(name: str) -> Diagnostic:
    message = f"policy {quote(name)} can't be checked: this agentcfg does not know its keys"
    return Diagnostic(_RULE, "error", message, "upgrade agentcfg")


def _place(key: Key, where: Key, path: KeyPath) -> str:
    return f", at `{format_path(path)}`{'' if where == key else f' of {where}'}" if path else ""


def _as_enabled(final: FinalState) -> tuple[dict[Key, Wire], dict[Key, Wire]]:
    """The objects before and after, as `enable` would leave them, so that `disable` hides no breach."""
    state = final.scope.state
    before, after = (
        wires | {key: each.enabled(key, wires[key]) for key, each in state.kept_off.items() if key in wires}
        for wires in (state.existing.known_wires, final.wires)
    )
    return before, after


def _breaches(ready: ReadyPolicy, key: Key, reach: Reach, *, secrets_unread: bool = False) -> _Breaches:
    """How the object breaks the policy, or where that can't be decided.

    A mark passes only in a plan that read no secrets. In one that can be applied, it is text like any other.
    """
    if not (value := reach.model(key)):
        return {}
    wire = value.to_wire()

    def lacks_secret(finding: Finding) -> bool:
        return secrets_unread and isinstance(text := value_at(wire, finding.path), str) and MARK_START in text

    found = ready.breaches(key, wire, reach, lacks_secret)
    return {(where, str(each.hint)): each.path for where, each in found}


def _first_new(
    found: _Breaches, ready: ReadyPolicy, key: Key, before: Reach, answers_for: Collection[Key] = ()
) -> tuple[Key, KeyPath] | None:
    """The place of the first breach that is new, or that lies in an object which must comply."""
    known = _breaches(ready, key, before) if found and key not in answers_for else {}
    new = (each for each in found if each not in known or each[0] in answers_for)
    return next(((each[0], found[each]) for each in new), None)


def borrowed_name(scope: PlanScope, wanted: Gates) -> Iterator[Diagnostic]:
    """An error if the plan loosens a store's policy, and these may not be the sources of its project.

    Else a project could shed those policies by taking the name of theirs.
    """
    ours, state, defined = scope.desired.environment, scope.state, scope.desired.objects
    if not (lost := [quote(name) for name in _loosened(scope, wanted)]):
        return
    owned = [key for key in state.existing.objects if scope.our_record(key) and not state.of(key).dropped_by]
    if twins := [other for other in other_projects(ours.root) if other.model.name == ours.project]:
        why = f"the project in {quote(os.path.relpath(twins[0].root), 200)} has the same name"
    elif owned and defined.keys().isdisjoint(owned):
        why = f"these sources define none of its objects, such as {min(owned)}"
    elif theirs := [
        key for key in defined if scope.other_owner(key) and ours.project not in state.of(key).defined_by
    ]:
        why = f"these sources newly define {names(theirs)} of another project"
    else:
        return
    message = f"only project {quote(ours.project)} can loosen policy {series(lost)}, and {why}"
    hint = (
        "give each project its own `name`; "
        "if this is that project, change the policy or the lock file in an apply by itself"
    )
    yield Diagnostic("owned-elsewhere", "error", message, hint)


def _loosened(scope: PlanScope, wanted: Gates) -> Iterator[str]:
    """The policies that the plan edits or removes, or whose project it lets lock more tools as harmless."""
    ours, locked = scope.desired.environment.project, scope.desired.catalog
    applied = scope.state.catalog(ours)
    tools = ((service, name) for service, names in locked.items() for name in names)
    relocks = any(applied.is_destructive(*tool) and not locked.is_destructive(*tool) for tool in tools)
    for (project, name), checks in scope.state.gates.store_policies.items():
        forbid = (policy := Policy.from_checks(checks)) and policy.forbid
        rests_on_lock = project == ours and forbid and forbid.destructive
        if wanted.store_policies.get((project, name)) != checks or (relocks and rests_on_lock):
            yield name
