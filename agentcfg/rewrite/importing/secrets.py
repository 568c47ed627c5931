"""Taking the secrets out of stored objects, leaving a mark for each."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from agentcfg.data.trees import KeyPath, Wire, map_leaves, texts_at, value_at
from agentcfg.model.kinds import Key
from agentcfg.rewrite.importing.names import Names, variable_name
from agentcfg.secrets.by_path import SecretPath, mask_paths
from agentcfg.secrets.by_value import (
    SENSITIVE,
    TOKEN,
    hide_credentials,
    hide_url_credentials,
)
from agentcfg.secrets.in_arguments import FREE_SETTINGS
from agentcfg.secrets.marks import mark
from agentcfg.secrets.names import is_credential_name


class Secrets:
    """Gives each secret a variable's name, and notes where it goes. No method returns a value of one."""

    def __init__(self, objects: Iterable[tuple[Key, Wire]], names: Names) -> None:
        self._names = names
        self._users = Counter(
            (path[-1], text)
            for key, wire in objects
            for pattern in key.spec.sensitive
            for path, text in texts_at(wire, pattern)
        )
        self._by_value: dict[tuple[Key | None, str, str], str] = {}
        self.uses: dict[Key, list[tuple[str, KeyPath]]] = {}
        """For each object, the names of its secrets and their places."""

    def marked(self, key: Key, wire: Wire, remembered: Iterable[SecretPath]) -> Wire:
        """A copy with marks for sensitive values, credentials and what was secret at the last apply."""
        self.uses[key], paths = [], (*key.spec.sensitive, *remembered)
        masked = mask_paths(wire, paths, _hide_proxy_login, in_arguments=True)
        marked: Wire = map_leaves(
            wire, lambda path, value: self._marked(key, path, value, value_at(masked, path))
        )
        return marked

    def _marked(self, key: Key, path: KeyPath, value: object, masked: object) -> object:
        """A value that is masked in any part becomes one secret. Others are searched for credentials."""
        if not isinstance(value, str) or not value or path in key.spec.id_paths(has_id=True):
            return value
        is_named = FREE_SETTINGS.intersection(path[:-1]) and is_credential_name(str(path[-1]))
        whole = is_named or masked != value or masked == SENSITIVE
        spans = [(0, len(value))] if whole else _credential_spans(value)
        text, end = "", 0
        for start, stop in spans:
            text += value[end:start] + mark(self._name(key, path, value[start:stop]))
            end = stop
        return text + value[end:]

    def _name(self, key: Key, path: KeyPath, value: str) -> str:
        field = next(part for part in reversed(path) if isinstance(part, str))
        # Two hundred agents with one API key should not need two hundred secrets.
        sensitive = key.spec.is_sensitive(path)
        shared = sensitive and self._users[field, value] > 1
        identity = (None if shared else key, field if sensitive else "", value)
        if identity not in self._by_value:
            self._by_value[identity] = self._names.take(variable_name("shared" if shared else key.id, field))
        self.uses[key].append((self._by_value[identity], path))
        return self._by_value[identity]


def _hide_proxy_login(key: str | None, text: str) -> str:
    return hide_credentials(key, text) if key == "proxy_url" else text


def _credential_spans(text: str) -> list[tuple[int, int]]:
    """The parts to replace by marks: in prose the credentials alone, and otherwise the whole value."""
    spans = sorted(_credentials(text))
    if not spans:
        return []
    is_prose = len(text.split()) > 1 and "PRIVATE KEY-----" not in text
    # `$` before a reference would escape it.
    apart = all(
        start >= previous and text[start - 1 : start] != "$"
        for (start, _), (_, previous) in zip(spans, [(0, 0), *spans], strict=False)
    )
    return spans if is_prose and apart else [(0, len(text))]


def _credentials(text: str) -> Iterator[tuple[int, int]]:
    starred = hide_url_credentials(text, stars=True)
    if starred != text:
        yield from (run.span() for run in re.finditer(r"\*+", starred) if run[0] != text[slice(*run.span())])
    yield from (token.span() for token in re.finditer(TOKEN, starred))
