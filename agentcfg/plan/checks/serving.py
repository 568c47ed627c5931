"""Whether agents could answer after a plan: their models, and on a gateway their providers."""

from collections.abc import Iterator

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Diagnostic, Finding, Listed, Severity
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import Key
from agentcfg.model.provider import type_name
from agentcfg.model.switching import is_off
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.placing import Found, placed
from agentcfg.reach.fleet import Reach
from agentcfg.rules.catalog import RULES
from agentcfg.rules.fleet import Conflict
from agentcfg.rules.models import logical_routes, model_faults
from agentcfg.store.protocol import Gateway
from agentcfg.text import Message, quote, series


def check_models(final: FinalState) -> list[Diagnostic]:
    """Errors for the model calls that the plan breaks or writes broken, and warnings for the others."""
    if not (logical_routes(final.wires) and (faults := _faults(final))):
        return []
    ours, defined = final.scope.selected, final.scope.desired.objects
    earlier = {(each.key, each.finding.message) for each in _faults(FinalState(final.scope, {}))}
    found = []
    for key, finding, route, _ in faults:
        is_new, is_on = (key, finding.message) not in earlier, not is_off(final.wires[key])
        is_error = RULES[finding.rule].fixed and (is_new or (is_on and key in final.written))
        severity: Severity = "error" if is_error else "warning"
        if key not in ours and is_new:
            message = f"this plan breaks {key}: {finding.message}"
            hint = f"{key} {final.scope.why_it_stays(key)}"
            found.append(Diagnostic(finding.rule, severity, message, hint, objects=(key.id,)))
        elif key in ours and (is_error or (is_on and route not in defined)):  # the route has its own findings
            found += placed([(ours[key], finding._replace(related=()))], severity)
    return found


def _faults(final: FinalState) -> list[Conflict]:
    """The faults in the masked objects, so that no message holds a secret."""
    scope = final.scope
    shown = {
        key: key.spec.mask(wire, paths) if (paths := scope.sensitive_paths(key)) else wire
        for key, wire in final.wires.items()
        if key.kind in ("agent", "llm_route", "managed_model", "provider")
    }
    return list(
        model_faults(Reach(shown, ["managed_model"] if final.knows("managed_model", "llm_route") else []))
    )


def check_providers(final: FinalState) -> list[Diagnostic]:
    """Errors for the types that a gateway would refuse, and warnings for providers that it would not call."""
    if not (gateway := final.scope.store.gateway):
        return []
    return [
        *placed(_refused_types(final, gateway), "error"),
        *placed(_without_key(final, gateway), "warning"),
    ]


def _refused_types(final: FinalState, gateway: Gateway) -> Iterator[Found]:
    selected = final.scope.selected
    written = [item for key, item in selected.items() if key.kind == "provider" and key in final.written]
    if not written or (types := gateway.provider_types()) is None:
        return
    usable = series([quote(name) for name in sorted(types) if types[name]]) or "no type"
    for item in written:
        if not types.get(name := type_name(item.wire["provider_type"])):
            state = "has switched off" if name in types else "does not have"
            message = Message("the gateway {} the type of {}", state, item.key)
            hint = f"it takes {usable}; the types are set in its startup configuration"
            yield item, Finding("provider-type-off", ("provider_type",), message, hint)


def _without_key(final: FinalState, gateway: Gateway) -> Iterator[Found]:
    """One finding for each such provider: in its own source, or else where the sources first lead to it."""
    keyless = {
        key
        for key, wire in final.wires.items()
        if key.kind == "provider" and not is_off(wire) and not str(wire.get("api_key") or "").strip()
    }
    if not keyless:
        return
    selected = final.scope.selected
    places: dict[Key, tuple[DesiredObject, KeyPath]] = {
        key: (item, ("id",)) for key, item in selected.items() if key in keyless
    }
    reach = Reach({**final.wires, **{key: item.marked for key, item in selected.items()}})
    for item in sorted(selected.values(), key=lambda item: item.key.kind == "agent"):
        uses = []
        if item.key.kind == "llm_route":
            uses = [(ref.keys(name)[0], path) for ref, path, name in item.key.spec.referenced(item.marked)]
        elif item.key.kind == "agent":
            uses = [
                (Key("provider", name), use.path)
                for use in reach.model_uses(item.key.id)
                for name in use.providers or ()
            ]
        for key, path in uses if not is_off(item.wire) else ():
            if key in keyless:
                places.setdefault(key, (item, path))
    stored = gateway.providers_with_credentials() if places else None
    lack = "the gateway's credentials can't be read" if stored is None else "no stored credential"
    for key, (item, path) in places.items():
        if key.id.lower() not in (stored or ()):
            hint = "the gateway answers 502 without one: set `api_key`; for Ollama any text will do"
            listed = Listed(f"providers have no `api_key`, and {lack}", "provider", key.id)
            message = Message("{} has no `api_key`, and {}", key, lack)
            yield item, Finding("no-credential", path, message, hint, listed=listed)
