"""Plan files. A file holds nothing to write: `apply` plans again, and checks that the plans agree."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

from pydantic import TypeAdapter, ValidationError

from agentcfg.compose.project import Options, declared_version
from agentcfg.data.hashes import digest
from agentcfg.errors import AgentcfgError, RefusedError, StalePlanError
from agentcfg.ledger.state import State
from agentcfg.ledger.target import Target
from agentcfg.model.kinds import Key
from agentcfg.model.project import Settings
from agentcfg.model.versions import parse_version
from agentcfg.outputs.plan import PlanFile, PlanOutput
from agentcfg.plan.digests import objects_digest
from agentcfg.plan.model import Plan, PlanOptions
from agentcfg.plan.scope import selected_objects
from agentcfg.plan.sources import SourcesRequest
from agentcfg.text import names, quote

_AGAIN = "make a new plan, and review it"
_FORMAT: Final = 3
_SHAPING_FLAGS = ("prune", "adopt", "store_moved")
_ALLOWING_FLAGS = ("allow_mass_delete", "allow_older_commit", "allow_undo_rollback", "allow_overwrite_drift")
"""These change no plan, so `apply` may add them."""


def plan_file(plan: Plan, shown: PlanOutput, given: Options) -> PlanFile:
    """The content of a plan's file. `shown` is the plan's JSON form, for reviewers."""
    request, state = plan.basis.request, plan.basis.state
    assert isinstance(request, SourcesRequest) and request.desired.secrets_read
    options = request.options
    keys = [change.key for change in plan.changes]
    saved: PlanFile = {
        **shown,
        "format_version": _FORMAT,
        "kind": "AgentcfgPlan",
        "options": {
            **{name: getattr(options, name) for name in (*_SHAPING_FLAGS, *_ALLOWING_FLAGS)},  # type: ignore[typeddict-item]
            "targets": list(options.targets),
        },
        "sources_digest": _sources_digest(request),
        "versions": [
            {"kind": key.kind, "id": key.id, "updated_at": state.content_version(key)} for key in keys
        ],
        "checksum": "",
    }
    if given.gateway_version is not None:
        saved["options"]["gateway_version"] = given.gateway_version
    saved["checksum"] = digest(saved)
    return saved


def _sources_digest(request: SourcesRequest) -> str:
    catalog = request.desired.catalog
    return objects_digest(
        selected_objects(request.desired, request.options).values(), {}, catalog.digest() if catalog else None
    )


def write_plan_file(path: Path, saved: PlanFile) -> None:
    """Save a plan. A write that is cut short leaves a file that `read_plan_file` refuses."""
    try:
        if _start(path).strip() and not looks_like_a_plan(path):  # it may be a source file, or the store
            raise RefusedError(
                f"{path} exists and is not a plan", hint="give --out another name, or remove it"
            )
        path.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        reason = (error.strerror or "the system refused").lower()
        message = f"can't save the plan as {path}: {reason}"
        raise AgentcfgError(
            message, hint="give --out a file in a folder that exists", rule="system-error"
        ) from None


def looks_like_a_plan(path: Path) -> bool:
    """Whether the file starts as a plan does."""
    return b'"plan_id"' in (start := _start(path)) and b'"format_version"' in start


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(200)


def read_plan_file(path: Path) -> PlanFile:
    """The saved plan in a file. Raises `RefusedError` if it holds none, or was changed."""

    def invalid(problem: str, hint: str = "save one with `agentcfg plan --out FILE`") -> RefusedError:
        return RefusedError(f"{path} {problem}", hint=hint, rule="invalid-plan-file")

    try:
        data: Any = json.loads(path.read_bytes())
    except OSError as error:
        raise invalid(f"can't be read: {(error.strerror or 'the system refused').lower()}") from None
    except (ValueError, RecursionError):
        raise invalid("is not a saved plan: it is not JSON, or is cut short") from None
    if not isinstance(data, dict) or data.get("kind") != "AgentcfgPlan":
        raise invalid("is not a saved plan")
    if type(version := data.get("format_version")) is int and version > _FORMAT:
        known = f"this agentcfg knows none after {_FORMAT}"
        raise invalid(f"has format version {version}, and {known}", "upgrade agentcfg")
    try:
        if data.get("checksum") == digest(data | {"checksum": ""}):
            return TypeAdapter(PlanFile).validate_python(data, strict=True)
    except ValidationError:  # skipping a kind here would carry out a part of the plan
        raise invalid(
            "holds a kind or a value that this agentcfg does not know", "upgrade agentcfg"
        ) from None
    except RecursionError:
        pass
    raise invalid("was edited or damaged after it was saved", _AGAIN)


def saved_sources(saved: PlanFile, given: Options) -> Options:
    """The options that choose the sources, with the plan's `--env` and `--gateway-version`."""
    version = saved["options"].get("gateway_version")
    if (
        version
        and given.gateway_version
        and declared_version(given.gateway_version, Settings()) != parse_version(version)
    ):
        message = f"the saved plan was made with --gateway-version {version}"
        raise StalePlanError(message, hint="leave --gateway-version out")
    env = saved["environment"] if given.env is None else given.env
    return replace(given, env=env, gateway_version=version or given.gateway_version)


def saved_options(saved: PlanFile, given: PlanOptions) -> PlanOptions:
    """The flags that the plan was made with. They may be repeated, but not changed."""
    flags = saved["options"]
    if given.targets and set(given.targets) != set(flags["targets"]):
        raise StalePlanError("the saved plan was made with another --target", hint="leave --target out")
    kept = {name: bool(flags.get(name)) for name in _SHAPING_FLAGS}
    for flag in (f"--{name}".replace("_", "-") for name in kept if getattr(given, name) > kept[name]):
        raise StalePlanError(f"the saved plan was made without {flag}", hint=f"leave {flag} out")
    allowed: dict[str, Any] = {name: flags.get(name) or getattr(given, name) for name in _ALLOWING_FLAGS}
    return replace(given, targets=tuple(flags["targets"]), **allowed | kept)


def restore_plan(saved: PlanFile, request: SourcesRequest, target: Target) -> Plan:
    """The saved plan with its secrets, if it still is what the sources and the store give."""
    if saved["format_version"] != _FORMAT:
        counts = "{create:,} to create, {update:,} to update, {delete:,} to delete".format_map(
            saved["summary"]
        )
        raise StalePlanError(
            f"the saved plan ({counts}) is stale: an earlier agentcfg made it, which had other checks",
            hint="plan again, and review the new plan",
        )
    environment, store, state = request.environment, target.store, request.read(target)
    for what, then, now in (
        ("project", saved["project"], environment.project),
        ("environment", saved["environment"], environment.name),
        ("store", saved["store"], store.identity),
    ):
        if then != now:
            hint = "give apply the --project, --env and --store that plan had"
            if what == "store":
                hint += f"; if it has them, the store's identity changed since, so {_AGAIN}"
            message = f"the saved plan is for {what} {quote(then, 200)}, not {quote(now, 200)}"
            raise StalePlanError(message, hint=hint)
    if saved["sources_digest"] != _sources_digest(request):
        raise StalePlanError(
            "the saved plan is stale: the sources now compile differently",
            hint=f"give apply the PATHS and --var values that plan had, or {_AGAIN}",
        )
    versions = {Key(entry["kind"], entry["id"]): entry["updated_at"] for entry in saved["versions"]}
    refuse_moved(versions, state)
    plan = request.plan(target, state, only=versions)
    if plan.id != saved["plan_id"] or saved["needs_approval"] > plan.needs_approval:
        raise StalePlanError(
            "the saved plan is stale: the gates, the ownership, `prune` or a secret's value changed since",
            hint=_AGAIN,
        )
    return plan


def refuse_moved(versions: dict[Key, str | None], state: State) -> None:
    """Refuse if an object no longer has the version that a plan saw. None is an absent object."""
    if moved := [key for key, then in versions.items() if then != state.content_version(key)]:
        message = f"the plan is stale: {names(moved)} changed in the store since it was made"
        raise StalePlanError(message, hint=_AGAIN)
