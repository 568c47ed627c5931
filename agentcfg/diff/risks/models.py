"""The providers and models that callers gain through a new or edited LLM route."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from agentcfg.diff.model import ForAnyNumber, Risk
from agentcfg.diff.risks.wording import Callers, all_named, callers_name, named
from agentcfg.model.kinds import Key
from agentcfg.model.llm_route import LLMRoute
from agentcfg.reach.fleet import UNKNOWN_KEY, Reach
from agentcfg.text import Message

_EVERY_MODEL = ""
_Models = dict[str, set[str]]
"""The names of models, by their provider."""


def models_gained(old: Reach, new: Reach, changed: Collection[Key]) -> Iterator[tuple[Key, Risk]]:
    """A risk for each provider, or further models of one, that a caller reached through no route before."""
    routes = [new.routing.routes[key] for key in changed if key.kind == "llm_route" and new.model(key)]
    if not routes:
        return
    had, unrestricted = _reached(old), _unrestricted(old, new)
    for route in routes:
        # More callers for what the route offered already are `route-opened`, `enabled` or `key-widened`.
        offered = _offered(was) if (was := old.model(route.key)) else {}
        named_keys = new.entrance(route).keys
        groups: list[Callers] = [[key] for key in named_keys if key is None or _is_in(key, old)]
        if route.needs_key:
            groups = sorted((*groups, *unrestricted), key=lambda group: str(group[0]))
            groups += [[UNKNOWN_KEY]] if was and "virtual_key" not in new.known else []
        for provider, models in sorted(_offered(new.model(route.key)).items()):
            gains: dict[tuple[str, ...], list[Callers]] = defaultdict(list)
            for group in groups:
                sides = offered, had.get(None, {}), had.get(group[0], {})
                before = {name for side in sides for name in side.get(provider, ())}
                if _EVERY_MODEL not in before and not models <= before:
                    gains[tuple(sorted(models - before)) if before else ()].append(group)
            for names, gainers in gains.items():
                what = Message("provider {}", named(provider))
                if names:
                    which = Message("every model") if _EVERY_MODEL in names else all_named(names)
                    what = Message("{} of {}", which, what)
                predicate = ForAnyNumber("can now take {} to {}", callers_name(gainers), what)
                rule = "route-opened" if names else "provider-added"
                targets = route.key.spec.referenced(new.model(route.key))
                path = next((at for _, at, name in targets if name == provider), ("target_policy",))
                yield route.key, Risk.about(route.key, rule, predicate, path[:1] if names else path)


def _is_in(key: str, reach: Reach) -> bool:
    return Key("virtual_key", key) in reach.objects


def _unrestricted(old: Reach, new: Reach) -> list[Callers]:
    """The existing keys that may now use every route. Those that could before are one group."""
    keys, were = [key for key in new.unrestricted_keys if _is_in(key, old)], set(old.unrestricted_keys)
    widened: list[Callers] = [[key] for key in keys if key not in were]
    return [*widened, stayed] if (stayed := [key for key in keys if key in were]) else widened


def _offered(route: LLMRoute) -> _Models:
    policy = route.target_policy
    models = {policy.provider_target.provider_id: {_EVERY_MODEL}} if policy.provider_target else {}
    for candidate in (each for target in policy.model_targets for each in target.candidates):
        models.setdefault(candidate.provider_id, set()).add(candidate.upstream_model)
    return models


def _reached(reach: Reach) -> dict[str | None, _Models]:
    """The models of each caller. A route that is disabled, or wins no request, gives none."""
    found: dict[str | None, _Models] = defaultdict(lambda: defaultdict(set))
    of_unrestricted: _Models = defaultdict(set)
    for key, route in reach.routing.routes.items():
        if key.kind == "llm_route" and not reach.model(key).disabled and reach.routing.wins_any(route):
            for provider, models in _offered(reach.model(key)).items():
                for caller in reach.entrance(route).keys:
                    found[caller][provider] |= models
                if route.needs_key:
                    of_unrestricted[provider] |= models
    # Where keys are not known, each route may have other ones.
    return found | {key: of_unrestricted for key in reach.unrestricted_keys if key != UNKNOWN_KEY}
