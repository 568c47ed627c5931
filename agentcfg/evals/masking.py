"""The values that `test` and `run` keep out of all that they print and save."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from agentcfg.data.trees import map_text
from agentcfg.model.agent import Agent
from agentcfg.model.desired import Desired
from agentcfg.model.kinds import Key
from agentcfg.secrets.marks import MARK, fill_marks, spell
from agentcfg.secrets.of_services import credentials
from agentcfg.secrets.redaction import SHORTEST_SECRET, Redactor


class Masks:
    """Gives the redactor for each agent's turns. `given` are the credentials that the engine has."""

    def __init__(self, desired: Desired, given: Iterable[str]) -> None:
        self._desired, self._redactor = desired, cache(Redactor)
        self._everywhere = frozenset([*given, *self._secrets(), *self._sensitive_values()])

    def of(self, agent: Agent) -> Redactor:
        """It also masks the agent's short `acp.env` values, and the `env` values of its services."""
        keys = (Key("mcp_service", name) for name in agent.resources.mcp_service_ids)
        services = (self._desired.objects[key].marked_wire for key in keys if key in self._desired.objects)
        theirs = (value for each in services for value in self._values(each.get("env")))
        own = self._acp_values(agent)
        return self._redactor(self._everywhere.union(own, _long(theirs)))

    def _secrets(self) -> Iterator[str]:
        """Each secret, declared or used, that this process has."""
        desired = self._desired
        documents = [item.marked_wire for item in desired.objects.values() if item.secret_paths]
        documents += [item.test.model_dump(mode="json") for item in desired.tests]
        used = MARK.findall(json.dumps(documents, ensure_ascii=False))
        return map(desired.environment.secret_to_mask, {*desired.environment.secret_names, *used})

    def _sensitive_values(self) -> Iterator[str]:
        """Every service's credentials, and all but the short `acp.env` values."""
        for agent in self._desired.agents:
            yield from _long(self._acp_values(agent))
        for service in self._desired.mcp_services:
            found = credentials(map_text(service.to_wire(), self._filled))
            yield from (spell(each) for each in found if not MARK.fullmatch(each))

    def _acp_values(self, agent: Agent) -> list[str]:
        return self._values(agent.runtime.acp.env) if agent.runtime.acp else []

    def _values(self, env: Mapping[str, str] | None) -> list[str]:
        """The values of a map of variables, as far as this process knows them."""
        return [spell(self._filled(value)) for value in (env or {}).values() if not MARK.fullmatch(value)]

    def _filled(self, text: str) -> str:
        return fill_marks(text, lambda name: self._desired.environment.secret_to_mask(name) or None)


def _long(values: Iterable[str]) -> Iterator[str]:
    return (value for value in values if len(value) >= SHORTEST_SECRET)
