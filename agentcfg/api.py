"""`validate`, `compile`, `access`, `plan` and `apply` as functions. They print nothing and ask nothing."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from agentcfg.apply.run import Applied
from agentcfg.apply.sequence import (
    DISABLE_LOCK_TIMEOUT,
    LOCK_TIMEOUT,
    ApplyOptions,
    AwaitingApproval,
    Callbacks,
    apply,
    carry_out,
)
from agentcfg.approval.answers import refusal
from agentcfg.compiler import compile_sources, load_environment, validate_sources
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_connection
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import StoreError
from agentcfg.ledger.provenance import actor_name
from agentcfg.ledger.target import open_target
from agentcfg.model.desired import Desired
from agentcfg.model.environment import Environment
from agentcfg.plan.model import Plan, PlanOptions
from agentcfg.plan.rollback import RollbackRequest
from agentcfg.plan.sources import SourcesRequest
from agentcfg.plan.switching import SwitchRequest
from agentcfg.queries.access import find_access
from agentcfg.queries.past import PastApply, chosen_entries, with_details
from agentcfg.reach.access import Access, Filters
from agentcfg.render.approvals import request_wording
from agentcfg.source.host import Host
from agentcfg.source.secret_files import read_env_file

StrPath = str | os.PathLike[str]


def _several(names: Iterable[str]) -> tuple[str, ...]:
    """The names as a tuple. A string is one name: letter by letter, `old-*` would match everything."""
    return (names,) if isinstance(names, str) else tuple(names)


def _options(
    project: StrPath | None,
    env: str | None,
    variables: Mapping[str, str] | None,
    store: StrPath | None = None,
    ledger: StrPath | None = None,
    env_file: StrPath | None = None,
    *,
    paths: Iterable[StrPath] = (),
    factories: Iterable[str] = (),
    version: str | None = None,
) -> Options:
    return Options(
        paths=tuple(map(Path, paths)),
        project=None if project is None else Path(project),
        env=env,
        vars=dict(variables or {}),
        factories=_several(factories),
        gateway_version=version,
        store=None if store is None else os.fspath(store),
        ledger=None if ledger is None else os.fspath(ledger),
        host=Host(env_files=() if env_file is None else (read_env_file(Path(env_file)),)),
    )


def validate_project(
    *paths: StrPath,
    project: StrPath | None = None,
    env: str | None = None,
    vars: Mapping[str, str] | None = None,
    factories: Iterable[str] = (),
    gateway_version: str | None = None,
) -> list[Diagnostic]:
    """Every finding, in every environment unless `env` names one."""
    options = _options(project, env, vars, paths=paths, factories=factories, version=gateway_version)
    return list(validate_sources(options).diagnostics)


def compile_project(
    *paths: StrPath,
    project: StrPath | None = None,
    env: str | None = None,
    vars: Mapping[str, str] | None = None,
    factories: Iterable[str] = (),
    gateway_version: str | None = None,
    store: StrPath | None = None,
    ledger: StrPath | None = None,
    env_file: StrPath | None = None,
    read_secrets: bool = True,
    allow_empty: bool = False,
) -> Desired:
    """The desired state of one environment, or an `InvalidSourcesError` with every finding."""
    options = _options(
        project, env, vars, store, ledger, env_file, paths=paths, factories=factories, version=gateway_version
    )
    return compile_sources(options, read_secrets=read_secrets, allow_empty=allow_empty)


def project_access(
    *paths: StrPath,
    project: StrPath | None = None,
    env: str | None = None,
    vars: Mapping[str, str] | None = None,
    factories: Iterable[str] = (),
    gateway_version: str | None = None,
    store: StrPath | None = None,
    ledger: StrPath | None = None,
    env_file: StrPath | None = None,
    tool: str | None = None,
    agent: str | None = None,
    caller: str | None = None,
    unasked: bool = False,
    destructive: bool = False,
    from_store: bool = False,
) -> list[Access]:
    """Who can make which tool run. A filter that names nothing is an `AgentcfgError`."""
    options = _options(
        project, env, vars, store, ledger, env_file, paths=paths, factories=factories, version=gateway_version
    )
    origin = "store" if from_store else "sources"
    return find_access(options, Filters(tool, agent, caller, unasked, destructive), origin).rows


def plan_project(
    desired: Desired,
    *,
    prune: bool = False,
    targets: Iterable[str] = (),
    allow_mass_delete: bool = False,
    adopt: bool = False,
    allow_older_commit: bool = False,
    allow_undo_rollback: bool = False,
    allow_overwrite_drift: bool = False,
    store_moved: bool = False,
) -> Plan:
    """What an apply would do, or a `RefusedError` if a guard says no. Writes nothing."""
    options = PlanOptions(
        prune=prune,
        targets=_several(targets),
        allow_mass_delete=allow_mass_delete,
        adopt=adopt,
        allow_older_commit=allow_older_commit,
        allow_undo_rollback=allow_undo_rollback,
        allow_overwrite_drift=allow_overwrite_drift,
        store_moved=store_moved,
    )
    request = SourcesRequest.of(desired, options)
    with request.open() as target:
        return request.make_plan(target)


def apply_plan(
    plan: Plan, *, actor: str | None = None, wait: bool = False, lock_timeout: float = LOCK_TIMEOUT
) -> Applied:
    """Carry out exactly this plan. Raises `StalePlanError` or `ApprovalRequiredError` before any write.

    A plan that needs approval gets a request in the ledger. With `wait`, the call blocks until that ends.
    """
    environment = plan.basis.request.environment
    with plan.basis.request.open() as target:
        options = ApplyOptions(actor_name(actor, environment.root), wait, lock_timeout)
        return _applied(apply(plan, target, options, Callbacks(request_wording)))


def disable_objects(
    *selectors: str,
    reason: str,
    project: StrPath | None = None,
    env: str | None = None,
    vars: Mapping[str, str] | None = None,
    store: StrPath | None = None,
    ledger: StrPath | None = None,
    env_file: StrPath | None = None,
    actor: str | None = None,
    lock_timeout: float = DISABLE_LOCK_TIMEOUT,
) -> Applied:
    """Switch objects off, and keep them off. If the ledger could not record it, the plan's notices say so."""
    environment = load_connection(_options(project, env, vars, store, ledger, env_file))
    how = ApplyOptions(actor_name(actor, environment.root), False, lock_timeout)
    return _switch(environment, selectors, reason, how, on=False)


def enable_objects(
    *selectors: str,
    reason: str | None = None,
    project: StrPath | None = None,
    env: str | None = None,
    vars: Mapping[str, str] | None = None,
    store: StrPath | None = None,
    ledger: StrPath | None = None,
    env_file: StrPath | None = None,
    actor: str | None = None,
    wait: bool = False,
    lock_timeout: float = LOCK_TIMEOUT,
) -> Applied:
    """End a `disable`. It meets the approval gate as `apply_plan` does."""
    environment = load_environment(_options(project, env, vars, store, ledger, env_file))
    how = ApplyOptions(actor_name(actor, environment.root), wait, lock_timeout)
    return _switch(environment, selectors, reason, how, on=True)


def rollback_project(
    number: int | None = None,
    *,
    emergency: str | None = None,
    targets: Iterable[str] = (),
    allow_mass_delete: bool = False,
    project: StrPath | None = None,
    env: str | None = None,
    vars: Mapping[str, str] | None = None,
    store: StrPath | None = None,
    ledger: StrPath | None = None,
    env_file: StrPath | None = None,
    actor: str | None = None,
    wait: bool = False,
    lock_timeout: float = LOCK_TIMEOUT,
) -> Applied:
    """Go back to a history entry. It meets the gate as `apply_plan` does, but for an allowed `emergency`."""
    environment = load_environment(_options(project, env, vars, store, ledger, env_file))
    flags = PlanOptions(targets=_several(targets), allow_mass_delete=allow_mass_delete)
    how = ApplyOptions(actor_name(actor, environment.root), wait, lock_timeout)
    request = RollbackRequest(environment, flags, number=number, emergency=emergency)
    return _applied(carry_out(request, how, Callbacks(request_wording)))


def project_history(
    selector: str | None = None,
    *,
    number: int | None = None,
    limit: int | None = None,
    project: StrPath | None = None,
    env: str | None = None,
    vars: Mapping[str, str] | None = None,
    store: StrPath | None = None,
    ledger: StrPath | None = None,
    env_file: StrPath | None = None,
) -> list[PastApply]:
    """The history of the project's store, the newest entry first, with masked field changes and risks."""
    environment = load_environment(_options(project, env, vars, store, ledger, env_file))
    with open_target(environment) as target:
        return with_details(target.ledger, chosen_entries(target.ledger, selector, number, limit), selector)


def _applied(result: Applied | AwaitingApproval) -> Applied:
    if not isinstance(result, Applied):
        raise refusal(result.request)
    return result


def _switch(
    environment: Environment, selectors: tuple[str, ...], reason: str | None, how: ApplyOptions, *, on: bool
) -> Applied:
    request = SwitchRequest(
        environment, PlanOptions(targets=selectors), on=on, actor=how.actor, reason=reason
    )
    result = _applied(carry_out(request, how, Callbacks(request_wording)))
    if failed := result.plan.held_back:
        raise StoreError(failed[0].message, diagnostics=failed)
    return result
