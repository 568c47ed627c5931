"""Working out, on plain data, which keys of a source change between v0.5 and a later version."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agentcfg.data.trees import ANY, KeyPath, children, format_path, leaves, value_at
from agentcfg.diagnostics import Finding
from agentcfg.model.documents import BUNDLE, MERGE_DIRECTIVES
from agentcfg.model.kinds import BY_DOCUMENT, BY_SECTION, Kind
from agentcfg.model.llm_route import LOGICAL
from agentcfg.model.names import document_kind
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


def _find(value: Any, path: KeyPath, *keys: str) -> Iterator[tuple[KeyPath, Any]]:
    """The values under these keys, with their paths. Directives are looked through."""
    if isinstance(value, dict) and (name := next((name for name in MERGE_DIRECTIVES if name in value), None)):
        yield from _find(value[name], (*path, name), *keys)
    elif not keys:
        yield path, value
    else:
        for part, item in children(value):
            if keys[0] in (ANY, part):
                yield from _find(item, (*path, part), *keys[1:])


def _layers(data: Any) -> Iterator[_Layer]:
    if not isinstance(data, dict):
        return
    if document_kind(data) != BUNDLE:
        yield from _document_layers(data, (), overrides=False)
        return
    for section, spec in BY_SECTION.items():
        items = _find(data, (), section, ANY)
        yield from (_Layer(spec.name, path, item, False) for path, item in items if isinstance(item, dict))


def _document_layers(data: dict[str, Any], path: KeyPath, *, overrides: bool) -> Iterator[_Layer]:
    written = data.get("kind") or "Agent"
    if not (spec := BY_DOCUMENT.get("Agent" if written == "Template" else str(written))):
        return
    overrides = overrides or bool(data.get("extends"))
    for where, body in ((path, data), *_find(data, path, "environments", ANY)):
        if isinstance(body, dict):
            layer = _Layer(spec.name, where, body, overrides or where != path)
            yield layer
            for place, companion in _find(body, where, "companions", ANY):
                if isinstance(companion, dict):
                    yield from _document_layers(companion, place, overrides=layer.overrides)


def _change_agent(layer: _Layer, step: VersionStep, changes: Survey) -> None:
    for path, policy in _find(layer.body, layer.path, "policy"):
        if step.target.refuses_budget and isinstance(policy, dict) and "budget" in policy:
            alone = len(policy) == 1 and path[-1] == "policy" and len(layer.body) > 1
            changes.remove(path if alone else (*path, "budget"))
    for path, value in _find(layer.body, layer.path, "runtime", "http", "auth_ref"):
        if value and step.gains("runs_http_agents"):
            hint = "it needs a credential with the scope `http-agent:<id>`, which only v0.7.3 can store"
            changes.review(path, "`auth_ref` was ignored, and now takes effect", hint)
    for path, value in leaves(layer.body.get("runtime"), (*layer.path, "runtime")):
        if value and path[-1] == "max_total_bytes" and step.gains("cuts_agent_docs"):
            message = "from v0.7.2 this is a hard cap: the document that crosses it is cut"
            changes.review(path, message, "raise it if that document must stay whole")


def _change_protocol(layer: _Layer, changes: Survey) -> None:
    for path, value in _find(layer.body, layer.path, "protocol"):
        if not isinstance(value, str) or value.strip() in ("", "agent"):
            continue
        if value.strip() == "a2a" or "${" in value:
            hint = "an `a2a` route has no /turn, and its card is public; write `agent` to keep it as it was"
            changes.review(path, "`protocol` was ignored, and now takes effect", hint)
        else:
            changes.values[path] = "agent"


def _rename_token(layer: _Layer, changes: Survey) -> None:
    types = dict(_find(layer.body, layer.path, "target_policy", "credential_type_order", ANY))
    for path in (path for path, name in types.items() if name == "cliauth_token"):
        if "oauth_token" in types.values():
            changes.remove(path)
        else:
            changes.values[path] = "oauth_token"


def _move_provider_id(layer: _Layer, changes: Survey) -> None:
    """Move the outer `provider_id` into `provider_target`. Two that differ stay, for a person to choose."""
    for path, policy in _find(layer.body, layer.path, "target_policy"):
        if not isinstance(policy, dict) or "provider_id" not in policy:
            continue
        old, outer = (*path, "provider_id"), policy["provider_id"]
        where, block = next(_find(policy, path, "provider_target"), ((*path, "provider_target"), None))
        inner = value_at(block, ("provider_id",))
        if not outer or outer == inner or policy.get("type") == LOGICAL:
            changes.remove(old)
            if not outer and layer.overrides and "provider_target" not in policy:
                changes.values[where] = None  # it unset the id of an earlier layer, which has moved
        elif not inner and isinstance(block, dict | None):
            changes.moves[old] = (*where, "provider_id")
