"""Whether the models that builtin agents ask of logical LLM routes can answer. A direct route takes any."""

from collections.abc import Iterator, Mapping

from agentcfg.data.trees import ANY, Wire, text_at, texts_at
from agentcfg.diagnostics import Finding
from agentcfg.model.base import GatewayObject
from agentcfg.model.inheritance import Node, resolve_nodes
from agentcfg.model.kinds import Key
from agentcfg.model.llm_route import LOGICAL, ModelTarget, TargetPolicy
from agentcfg.reach.fleet import Reach
from agentcfg.rules.fleet import Conflict
from agentcfg.secrets.by_value import is_hidden
from agentcfg.text import Message, quote, series, suggest


def logical_routes(objects: Mapping[Key, GatewayObject | Wire]) -> set[Key]:
    """The LLM routes that offer named models."""
    routes = (key for key in objects if key.kind == "llm_route")
    return {key for key in routes if text_at(objects[key], "target_policy", "type") == LOGICAL}


def listed_routes(agent: GatewayObject | Wire) -> set[Key]:
    """The LLM routes that an agent may call."""
    return {Key("llm_route", name) for _, name in texts_at(agent, ("routes", "llm_route_ids", ANY))}


def model_faults(reach: Reach) -> Iterator[Conflict]:
    """Each model call that fails on every turn. `other` is the route. What a secret hides is passed over."""
    logical = logical_routes(reach.objects)
    for key, value in reach.objects.items() if logical else ():
        if key.kind != "agent" or logical.isdisjoint(listed_routes(value)) or not reach.model(key):
            continue
        found: dict[Finding, Key] = {}
        for node in resolve_nodes(reach.model(key)):
            route = Key("llm_route", node.model.llm_route_id)
            if node.calls_model and not node.in_custom and route in logical and reach.model(route):
                found |= dict.fromkeys(_faults(node, route, reach), route)
        yield from (Conflict(key, finding, route) for finding, route in found.items())


def _faults(node: Node, route: Key, reach: Reach) -> Iterator[Finding]:
    policy: TargetPolicy = reach.model(route).target_policy
    targets = [target.name for target in policy.model_targets]
    name = node.model.model or policy.default_model
    path = (*node.model_path, "model" if node.model.model else "llm_route_id")
    if (target := policy.target(name)) and not is_hidden(name):
        if fault := _candidates_fault(target, bool(node.tools), route, reach):
            yield Finding(fault[0], path, *fault[1:])
    elif targets and not any(map(is_hidden, [name, *targets])):
        hint = f"it offers {series([quote(each) for each in targets], limit=6)}"
        related = ((("target_policy", "model_targets"), "the route's models"),)
        if not name:
            message = Message("no model is named, and the {} has no `default_model`", route)
            yield Finding("unknown-model", path, message, f"set `model`: {hint}", related=related)
        elif node.model.model:
            message = Message("the {} does not offer the model {}", route, quote(name))
            yield Finding("unknown-model", path, message, suggest(name, targets, hint), related=related)


def _candidates_fault(
    target: ModelTarget, has_tools: bool, route: Key, reach: Reach
) -> tuple[str, str, str] | None:
    """The rule, message and hint if the gateway would skip every candidate.

    A disabled provider gives only the warning, so that the sources can always switch one off.
    """

    def lacks_tools(key: Key) -> bool:  # one that is not known may serve
        overrides = has_tools and (model := reach.model(key)) and model.capability_overrides
        return bool(overrides and not overrides.tools)

    if not target.candidates or not all(lacks_tools(each.managed_model) for each in reach.candidates(target)):
        return None
    asked = Message("the model {} of the {}", quote(target.name), route)
    enabled = [each.managed_model for each in target.candidates if reach.is_on(each.managed_model)]
    if enabled and all(map(lacks_tools, enabled)):
        names = series([str(key) for key in enabled], "or", limit=3)
        hint = f"add `tools: true` to the `capability_overrides` of {names}, or choose another model"
        return "model-without-tools", Message("the agent has tools, and {} can't call any", asked), hint
    needed = (
        key for each in target.candidates for key in (Key("provider", each.provider_id), each.managed_model)
    )
    off = dict.fromkeys(str(key) for key in needed if not reach.is_on(key))
    message = Message("{} has no enabled candidate that can serve the agent", asked)
    return "unusable-model", message, f"define and enable {series([*off], 'or', limit=3)}"
