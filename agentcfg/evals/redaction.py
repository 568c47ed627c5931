"""Keeping secrets out of what an agent said. A model may repeat anything, so this goes by value."""

import json
import os
import re
from collections.abc import Iterable, Iterator

from agentcfg.errors import AgentcfgError
from agentcfg.model.agent import Agent
from agentcfg.model.credentials import SHORTEST_SECRET, spelling_pattern, spellings
from agentcfg.model.desired import Desired
from agentcfg.model.scalars import well_formed
from agentcfg.model.secrets import MARK, spell
from agentcfg.text import SENSITIVE, hide_url_credentials


def reveal(text: str) -> str:
    """The text with its secrets' values, which must be set."""
    for name in MARK.findall(text):
        if not os.environ.get(name):
            hint = "the gateway engine needs the secrets that a check or a route uses"
            raise AgentcfgError(f"the secret {name} is not set", hint=hint, rule="missing-secret")
    return MARK.sub(lambda found: os.environ[found[1]], text)


def known_secrets(desired: Desired, declared: Iterable[str]) -> Iterator[str]:
    """Each secret, declared or used, that this process has, and all but the short `acp.env` values."""
    documents = [item.marked.to_wire() for item in desired.objects.values() if item.secret_paths]
    documents += [item.test.model_dump(mode="json") for item in desired.tests]
    for name in {*declared, *MARK.findall(json.dumps(documents, ensure_ascii=False))}:
        yield os.environ.get(name, "")
    for agent in desired.agents:
        yield from (value for value in env_values(agent) if len(value) >= SHORTEST_SECRET)


def env_values(agent: Agent) -> Iterator[str]:
    """The values of `acp.env`, as far as this process knows them."""
    for value in agent.runtime.acp.env.values() if agent.runtime.acp else ():
        if not MARK.fullmatch(value):
            yield MARK.sub(lambda found: os.environ.get(found[1]) or spell(found[0]), value)


class Redactor:
    """Masks the given values, in their usual encodings too, and credentials in URLs."""

    def __init__(self, values: Iterable[str]) -> None:
        forms = {form for value in values if value.strip() for form in spellings(well_formed(value))}
        self._forms = forms
        patterns = [spelling_pattern(form) for form in sorted(forms, key=len, reverse=True)]
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE) if patterns else None

    def text(self, text: str) -> str:
        """Safe to show. Cut text short only after this, or half of a secret would get through."""
        text = well_formed(text)
        return hide_url_credentials(spell(self._pattern.sub(SENSITIVE, text) if self._pattern else text))

    def cut_text(self, text: str) -> str:
        """For text that may have broken off in the middle of a secret."""
        text = self.text(text)
        starts = (form[:size] for form in self._forms for size in range(SHORTEST_SECRET, len(form)))
        start = max(filter(text.endswith, starts), key=len, default="")
        return text.removesuffix(start) + SENSITIVE if start else text
