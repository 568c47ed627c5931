"""One object as source files: its document, and the long texts that it includes."""

import re
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from agentcfg.data.trees import Wire, item_name
from agentcfg.model.agent import Agent
from agentcfg.model.derived import derived_lists
from agentcfg.model.kinds import AGENT_KINDS, FREE_MAPS, Key
from agentcfg.model.versions import GatewayVersion
from agentcfg.rewrite.importing.names import Names, safe_stem
from agentcfg.rewrite.scaffold import schema_line
from agentcfg.secrets.marks import MARK_START, spell
from agentcfg.yamledit.writer import dump_yaml

_TEXT_FOLDERS = {"docs": "docs", "skills": "skills"}
_ALWAYS_WRITTEN = ("id", "enabled", "auth_policy")
"""Kept although they may be defaults, so that no reader guesses."""
_LONG_CHARACTERS, _LONG_LINES = 200, 4
# `$file` drops a BOM, turns CR into LF and expands no secret; git takes control characters for binary.
_NOT_FOR_A_FILE = re.compile(
    f"[\x00-\x08\x0b-\x1f\x85\u2028\u2029\ufeff{MARK_START}]|<<<<<<< |^version https://git-lfs"
)


class Documents:
    """Lays objects out in files whose names never clash."""

    def __init__(self, version: GatewayVersion) -> None:
        self._version = version
        self._names = Names("-")

    def files(self, key: Key, marked: Wire) -> dict[str, str]:
        """The object's files, as text by file name. The document comes first."""
        stem = self._names.take(f"{key.spec.folder}/{safe_stem(key.id)}")
        name = f"{stem}.yaml"
        texts: dict[str, str] = {}
        plain = key.spec.as_document(_without_defaults(key, marked, self._version))
        document = self._as_source(plain, "", "prompts", [stem.partition("/")[2]], texts)
        return {name: schema_line(name) + dump_yaml(document), **texts}

    def _as_source(
        self, value: Any, field: str, folder: str, owners: list[str], texts: dict[str, str]
    ) -> Any:
        """The value as a source writes it. Long text goes into `texts`, named after its `owners`."""
        if isinstance(value, list):
            folder, inner = _TEXT_FOLDERS.get(field, folder), field if field in FREE_MAPS else ""
            return [
                self._as_source(item, inner, folder, [*owners, *_stem(field, item)], texts) for item in value
            ]
        if isinstance(value, dict):
            return {
                name: self._as_source(item, field if field in FREE_MAPS else name, folder, owners, texts)
                for name, item in value.items()
            }
        if not isinstance(value, str):
            return value
        if field not in ("system_prompt", "content") or not _suits_a_file(value):
            return spell(value.replace("${", "$${"))
        name = self._names.take("/".join([folder, *owners])) + ".md"
        # A prompt is trimmed, so its file may end in a newline. Other content is kept to the byte.
        texts[name] = value + "\n" if field == "system_prompt" else value
        return {"$file": f"../{name}"}


def _stem(field: str, item: object) -> list[str]:
    name = item_name(field, item)
    return [safe_stem(name.removesuffix(".md"))] if name else []


def _suits_a_file(text: str) -> bool:
    is_long = len(text) > _LONG_CHARACTERS or text.rstrip().count("\n") >= _LONG_LINES
    return is_long and not _NOT_FOR_A_FILE.search(text)


def normalized(key: Key, data: Wire, version: GatewayVersion) -> Wire:
    """The object as that version of the gateway would store it."""
    return key.spec.model.model_validate(data).in_dialect(version).to_wire()


def _without_defaults(key: Key, wire: Wire, version: GatewayVersion) -> Wire:
    """The object less what normalization fills in. `permission_mode` stays, so that no reader guesses."""
    if key.kind not in AGENT_KINDS:
        tidy, whole = deepcopy(wire), normalized(key, wire, version)
        _drop_needless(tidy, lambda: normalized(key, tidy, version) == whole)
        return tidy
    if key.kind == "agent_route":
        return _without(wire, kind="agent", protocol="agent", disabled=False, match_policy={})
    tidy = dict(wire)
    for (block, name), ids in derived_lists(Agent.model_validate(wire)):
        tidy[block] = _without(wire.get(block, {}), **{name: list(ids)})
    tidy = _without(tidy, routes={}, resources={}, policy={}, disabled=False)
    runtime = tidy.get("runtime", {})
    if builtin := runtime.get("builtin"):
        tidy["runtime"] = {**runtime, "builtin": _without(builtin, topology={"kind": "single"})}
    if acp := runtime.get("acp"):
        tidy["runtime"] = {**runtime, "acp": _without(acp, allowed_roots=[acp["cwd"]])}
    return tidy


def _drop_needless(block: Wire, is_same: Callable[[], bool]) -> None:
    """Take each key out of the block, at any depth, if the object is the same without it."""
    for name, value in list(block.items()):
        del block[name]
        if name in _ALWAYS_WRITTEN or not is_same():
            block[name] = value
            if isinstance(value, dict) and name not in (*FREE_MAPS, *_ALWAYS_WRITTEN):
                _drop_needless(value, is_same)


def _without(block: Wire, **defaults: object) -> Wire:
    return {name: value for name, value in block.items() if name not in defaults or value != defaults[name]}
