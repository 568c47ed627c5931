"""Keys that may use every route are compared once, and not for each route."""

import cProfile

from agentcfg.diff.compare import Compared, compare
from agentcfg.model.kinds import Key


def fleet(count, provider):
    wires = {Key("virtual_key", f"k{n}"): {} for n in range(count)}
    for n in range(count):
        wires[Key("llm_route", f"l{n}")] = {
            "protocol": "openai",
            "match_policy": {"path_prefix": f"/{n}/"},
            "auth_policy": {"require_virtual_key": True},
            "target_policy": {"provider_target": {"provider_id": provider}},
        }
        wires[Key("agent_route", f"{provider}{n}")] = {
            "agent_id": "a",
            "match_policy": {"path_prefix": f"/{provider}/{n}/"},
            "auth_policy": {"require_virtual_key": True},
        }
    models = {key: key.spec.model.model_validate({"id": key.id, **wire}) for key, wire in wires.items()}
    return {key: Compared(model.to_wire(), frozenset()) for key, model in models.items()}


def calls(count):
    sides = fleet(count, "near"), fleet(count, "far")
    with cProfile.Profile() as profile:
        changes = list(compare(*sides))
    said = [risk.message for change in changes for risk in change.risks]
    assert sum(f'the keys "k0", "k1", "k10" and {count - 3} more' in text for text in said) == 2 * count
    return sum(entry.callcount for entry in profile.getstats())


def test_ten_times_the_keys_and_routes_take_ten_times_the_calls():
    assert calls(200) < 12 * calls(20)
