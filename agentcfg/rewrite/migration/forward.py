"""Working out, on plain data, which keys of a source change between v0.5 and a later version."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agentcfg.data.trees import ANY, KeyPath, format_path, leaves, value_at
from agentcfg.diagnostics import Finding
from agentcfg.model.documents import (
    document_kind,
    written_objects,
    written_values,
)
from agentcfg.model.kinds import BY_DOCUMENT, Kind
from agentcfg.model.llm_route import LOGICAL
from agentcfg.model.versions import GatewayVersion
from agentcfg.rewrite.changes import Changes

REVIEW = "review-migration"


class VersionStep(NamedTuple):
    """The versions between which sources move."""

    start: GatewayVersion
    target: GatewayVersion

    def gains(self, feature: str) -> bool:
        """Whether this attribute of `GatewayVersion` holds only after the step."""
        return bool(getattr(self.target, feature) and not getattr(self.start, feature))


@dataclass
class Survey(Changes):
    """The edits that one document needs, and what there is to say about them."""

    findings: list[Finding] = field(default_factory=list)
    """What needs a person."""
    notes: list[str] = field(default_factory=list)

    def review(self, path: KeyPath, message: str, hint: str) -> None:
        """Record something that stays as it is written, but means something else afterwards."""
        self.findings.append(Finding(REVIEW, path, message, hint))

    def refuse(self, path: KeyPath, message: str, hint: str, other: KeyPath | None = None) -> None:
        """Record something that can't be converted."""
        related = ((other, "also here"),) if other else ()
        self.findings.append(Finding("cannot-migrate", path, message, hint, related=related))


class _Layer(NamedTuple):
    """An object, or the part of one that a template or an environment block gives."""

    kind: Kind
    path: KeyPath
    body: dict[str, Any]
    overrides: bool
    """Whether the layer may lie over another, so that a null in it removes a value."""


def survey_step(data: Any, step: VersionStep) -> Survey:
    """What a source document needs for the step's target."""
    changes = Survey()
    for layer in _layers(data):
        if layer.kind == "agent":
            _change_agent(layer, step, changes)
        elif layer.kind == "agent_route" and step.gains("has_a2a_routes"):
            _change_protocol(layer, changes)
        elif layer.kind == "llm_route":
            _rename_token(layer, changes)
            if step.target.refuses_outer_provider_id:
                _move_provider_id(layer, changes)
    removed = [(*path, "budget") if path[-1] == "policy" else path for path in changes.removals]
    changes.notes = [
        *(f"`{format_path(path)}` is now `{value or 'null'}`" for path, value in changes.values.items()),
        *(f"`{format_path(path)}` moves into `provider_target`" for path in changes.moves),
        *(f"`{format_path(path)}` is removed" for path in removed),
    ]
    return changes


def _layers(data: Any) -> Iterator[_Layer]:
    for kind, path, body in written_objects(document_kind(data), data):
        if spec := BY_DOCUMENT.get("Agent" if kind == "Template" else kind):
            yield _Layer(spec.name, path, body, bool(data.get("extends")) or path[:1] == ("environments",))


def _change_agent(layer: _Layer, step: VersionStep, changes: Survey) -> None:
    for path, policy in written_values(layer.body, layer.path, "policy"):
        if step.target.refuses_budget and isinstance(policy, dict) and "budget" in policy:
            alone = len(policy) == 1 and path[-1] == "policy" and len(layer.body) > 1
            changes.remove(path if alone else (*path, "budget"))
    for path, value in written_values(layer.body, layer.path, "runtime", "http", "auth_ref"):
        if value and step.gains("runs_http_agents"):
            hint = "it needs a credential with the scope `http-agent:<id>`, which only v0.7.3 can store"
            changes.review(path, "`auth_ref` was ignored, and now takes effect", hint)
    for path, value in leaves(layer.body.get("runtime"), (*layer.path, "runtime")):
        if value and path[-1] == "max_total_bytes" and step.gains("cuts_agent_docs"):
            message = "from v0.7.2 this is a hard cap: the document that crosses it is cut"
            changes.review(path, message, "raise it if that document must stay whole")


def _change_protocol(layer: _Layer, changes: Survey) -> None:
    for path, value in written_values(layer.body, layer.path, "protocol"):
        if not isinstance(value, str) or value.strip() in ("", "agent"):
            continue
        if value.strip() == "a2a" or "${" in value:
            hint = "an `a2a` route has no /turn, and its card is public; write `agent` to keep it as it was"
            changes.review(path, "`protocol` was ignored, and now takes effect", hint)
        else:
            changes.values[path] = "agent"


def _rename_token(layer: _Layer, changes: Survey) -> None:
    types = dict(written_values(layer.body, layer.path, "target_policy", "credential_type_order", ANY))
    for path in (path for path, name in types.items() if name == "cliauth_token"):
        if "oauth_token" in types.values():
            changes.remove(path)
        else:
            changes.values[path] = "oauth_token"


def _move_provider_id(layer: _Layer, changes: Survey) -> None:
    """Move the outer `provider_id` into `provider_target`. Two that differ stay, for a person to choose."""
    for path, policy in written_values(layer.body, layer.path, "target_policy"):
        if not isinstance(policy, dict) or "provider_id" not in policy:
            continue
        old, outer = (*path, "provider_id"), policy["provider_id"]
        where, block = next(
            written_values(policy, path, "provider_target"), ((*path, "provider_target"), None)
        )
        inner = value_at(block, ("provider_id",))
        if not outer or outer == inner or policy.get("type") == LOGICAL:
            changes.remove(old)
            if not outer and layer.overrides and "provider_target" not in policy:
                changes.values[where] = None  # it unset the id of an earlier layer, which has moved
        elif not inner and isinstance(block, dict | None):
            changes.moves[old] = (*where, "provider_id")
