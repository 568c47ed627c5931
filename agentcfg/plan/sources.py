"""The request of `plan`, `apply` and `sync`: make the store match the sources."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self

from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.diagnostics import Diagnostic
from agentcfg.diff.fields import same
from agentcfg.diff.model import Change
from agentcfg.ledger.provenance import Commit, is_dirty, read_commit
from agentcfg.ledger.records import Cause, Gates
from agentcfg.ledger.state import State, read_state
from agentcfg.ledger.states import ObjectState
from agentcfg.ledger.target import Target
from agentcfg.model.desired import Desired
from agentcfg.model.globs import named_kinds
from agentcfg.model.kinds import Key, Kind
from agentcfg.model.switching import switched_off
from agentcfg.plan import gates
from agentcfg.plan.checks.deletions import serving_leftovers, slipped_deletions
from agentcfg.plan.checks.ledger import check_ledger
from agentcfg.plan.checks.policies import borrowed_name, policy_kinds
from agentcfg.plan.checks.unusable import new_ties
from agentcfg.plan.handover import escaped_policies, handover_notices, with_handovers
from agentcfg.plan.model import Plan, PlanOptions, Recording, Request
from agentcfg.plan.older_commit import is_behind, with_older_commit
from agentcfg.plan.order.parking import is_stopgap
from agentcfg.plan.planner import Draft
from agentcfg.plan.recording import Recorder
from agentcfg.plan.safeguards import disarmed_policies
from agentcfg.plan.scope import PlanScope, Words
from agentcfg.plan.undone_rollback import with_undone_rollback
from agentcfg.rules.models import listed_routes, logical_routes
from agentcfg.text import names, plural

_WORDS = Words(
    keeps="the sources keep",
    says="the sources say",
    names="the sources name",
    remedy="define it in the sources",
    released=", which the sources still define",
)


@dataclass(frozen=True, kw_only=True)
class SourcesRequest(Request):
    """Compiled sources, with the flags of the command."""

    desired: Desired
    repairs_drift: bool = False
    """Whether it comes from `sync`, whose repairs are no change for a rollback to take back."""

    @classmethod
    def of(cls, desired: Desired, options: PlanOptions) -> Self:
        """The request for sources that are compiled already."""
        return cls(desired.environment, options, desired=desired)

    @classmethod
    def compiled(
        cls,
        options: Options,
        flags: PlanOptions,
        *,
        read_secrets: bool = True,
        warnings_per_rule: int | None = None,
        repairs_drift: bool = False,
    ) -> Self:
        """Compile the sources, for a plan with these flags."""
        desired = compile_sources(
            options,
            read_secrets=read_secrets,
            allow_empty=flags.allow_mass_delete,
            targets=flags.targets,
            warnings_per_rule=warnings_per_rule,
        )
        flags = replace(flags, allow_overwrite_drift=True) if repairs_drift else flags
        return cls(desired.environment, flags, desired=desired, repairs_drift=repairs_drift)

    @property
    def is_whole(self) -> bool:
        return super().is_whole and self.desired.selected is None

    def read(self, target: Target) -> State:
        """A gateway is asked for the kinds that the project has."""

        def needs(last: Mapping[Key, ObjectState]) -> frozenset[Kind]:
            policies = target.ledger.gates().policies | {self.environment.project: {**self.desired.policies}}
            return self._kinds(last) | policy_kinds(Gates(policies=policies))

        state = read_state(target, needs)
        if "managed_model" not in state.kinds and self._relies_on_models(state):
            kinds: frozenset[Kind] = state.kinds | {"managed_model"}
            state = read_state(target, lambda _: kinds, skip_closed=True)
        return state.in_dialect(target.store, self.environment)

    def _relies_on_models(self, state: State) -> bool:
        """Whether the sources define or call a logical LLM route."""
        values = {key: item.value for key, item in self.desired.objects.items()}
        logical = logical_routes({**state.existing.known_wires, **values})
        return bool(logical) and any(
            key in logical or logical & listed_routes(value) for key, value in values.items()
        )

    def _kinds(self, last: Mapping[Key, ObjectState]) -> frozenset[Kind]:
        settings = self.environment.settings
        owned = [
            key for key, each in last.items() if each.project == self.environment.project and each.exists
        ]
        dropped = {key.kind for key in owned if key not in self.desired.objects}
        dropped |= named_kinds(settings.manage)
        kinds = self.desired.kinds_in_use | dropped
        if "provider" in dropped and (self.options.prune or settings.prune):
            return kinds | {"managed_model"}  # a gateway deletes a provider's models with it
        return kinds

    def plan(self, target: Target, state: State, only: Collection[Key] | None = None) -> Plan:
        check_ledger(self.environment, state, target)
        scope = PlanScope(self.desired, self.options, target.store, state, _WORDS)
        succeeded = scope.succeeded_projects()
        wanted = gates.wanted_gates(self.environment, state.gates, succeeded, self.desired.policies)
        draft = Draft(scope, wanted, only)
        draft.select()
        deletes = [key for key in draft.final.deleted if not is_stopgap(key)]
        further = [*_unowned(draft), *_serving_leftovers(draft), *slipped_deletions(scope, deletes)]
        further += [*borrowed_name(scope, wanted), *new_ties(draft.final)]
        undefined = state.existing.objects.keys() - scope.desired.objects.keys()
        ours = chain(scope.selected, (key for key in undefined if scope.owns(key) and scope.reaches(key)))
        draft.check([*further, *draft.store_breaches(ours)])
        draft.compare()
        draft.order()
        loosened = (*gates.loosenings(state.gates, wanted, draft.changes), *escaped_policies(scope, wanted))
        dropped = [key for key in draft.undefined.leftovers if not state.of(key).dropped_by]
        loosened += (*disarmed_policies(wanted, [*dropped, *draft.undefined.deletes]),)
        draft.shown = [with_undone_rollback(change, scope) for change in draft.shown]
        draft.shown, loosened = with_older_commit(draft.shown, loosened, scope, target.ledger)
        cause = Cause(
            repair=bool(draft.shown) and all(self._is_repair(each, scope) for each in draft.shown),
            behind=not self.is_whole and is_behind(self.environment, target.ledger),
        )
        return draft.gate(self, cause, partial(_recording, draft), loosened, _notices(draft, target))

    def _is_repair(self, change: Change, scope: PlanScope) -> bool:
        """Whether the change only finishes a `disable` or, for `sync`, puts back what was last applied."""
        key, last = change.key, scope.state.last_applied(change.key)
        if last is None or not (self.repairs_drift if change.drift else key in scope.state.kept_off):
            return False
        wanted = scope.named_form(key)
        if change.drift:
            return wanted is not None and same(last, wanted)
        return wanted is not None and not same(last, wanted) and same(switched_off(key.kind, last), wanted)

    def commit(self) -> tuple[Commit | None, bool]:
        commit = read_commit(root := self.environment.root)
        return commit, commit is not None and is_dirty(root, self.desired.files, self.desired.shared)


def _unowned(draft: Draft) -> Iterator[Diagnostic]:
    """An error if the plan changes objects that neither the ledger nor `manage` gives to a project."""
    scope, state = draft.scope, draft.scope.state
    stored = (key for key in draft.final.written if key in state.existing.objects)
    if not scope.options.adopt and (
        keys := [key for key in stored if key not in state.records and not scope.owns(key)]
    ):
        message = f"the plan would overwrite {names(keys)}, which no project owns"
        hint = "`agentcfg get` shows what would be lost; to replace it with the sources, pass --adopt"
        yield Diagnostic("unowned-object", "error", message, hint, objects=tuple(key.id for key in keys))


def _serving_leftovers(draft: Draft) -> Iterator[Diagnostic]:
    """An error if routes or keys that the sources have dropped would go on letting callers in."""
    scope = draft.scope
    if scope.options.targets or not scope.desired.environment.in_project:
        return
    left = {key: scope.state.existing.objects[key].wire for key in draft.undefined.unprotected}
    hint = "delete that with --prune or `prune: true`; to keep it, list it in `protect` or `released`"
    yield from serving_leftovers(left, hint)


def _notices(draft: Draft, target: Target) -> Iterator[str]:
    if target.has_moved:
        yield f"An apply carries the ledger's rows of all projects over from {target.ledger.address}."
    if not draft.scope.desired.secrets_read:
        fields = plural(sum(len(item.secret_paths) for item in draft.scope.selected.values()), "field")
        yield f"Secrets were not read (--no-secrets): secret values are not compared, in {fields}."
    yield from handover_notices(draft.final)


def _recording(draft: Draft) -> Recording:
    """Besides contents and owners, an apply records who defines what, and that it follows a rollback."""
    scope, recorder = draft.scope, Recorder(draft)
    final = with_handovers(recorder.final_states(), recorder.in_step, draft.undefined.leftovers, scope)
    for key, last in scope.state.last.items():
        if last.rolled_back and (state := final.get(key, last)).project == scope.desired.environment.project:
            dropped = not state.exists and key not in scope.desired.objects and scope.reaches(key)
            if dropped or key in recorder.in_step:
                final[key] = replace(state, rolled_back=())
    return recorder.recording(final)
