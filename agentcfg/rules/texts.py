"""Lints for every text of an object: a literal credential, which output masks, or a stray placeholder."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import Any

from agentcfg.data.trees import KeyPath, all_texts
from agentcfg.diagnostics import Finding
from agentcfg.model.kinds import FREE_MAPS
from agentcfg.secrets.by_value import hide_literals
from agentcfg.secrets.in_arguments import (
    FREE_SETTINGS,
    hide_arguments,
    hide_command,
    hide_settings,
    holds_arguments,
    holds_command,
    named_values,
    plain_references,
)
from agentcfg.source.placeholders import bare_placeholder

_ONLY_PLACEHOLDER = r"(?:Bearer )?\$\{\{?[\w\s.:]+\}\}?"
_HINT = "write ${NAME} here, list NAME under `secrets`, and replace the credential: git keeps it for good"

_Suspect = tuple[KeyPath, str, bool]
"""A text's path, the part of it that could be a placeholder, and whether it holds a credential."""


def text_findings(written: dict[str, Any], declared: Container[str]) -> list[Finding]:
    """The findings for an object as it is written. `declared` has the names of the vars and secrets."""
    suspects: list[_Suspect] = []
    _collect(written.items(), (), suspects)
    findings = []
    for path, text, is_credential in suspects:
        if text and (placeholder := bare_placeholder(path, text.strip(), declared)):
            findings.append(placeholder)
        elif is_credential and not _is_plain_id(path, text):
            findings.append(
                Finding("literal-credential", path, "this looks like a credential in plain text", _HINT)
            )
    return findings


def _is_plain_id(path: KeyPath, text: str) -> bool:
    """Whether the text is an id, which no secret can give. A virtual key's secret is never one."""
    name = next(part for part in reversed(path) if isinstance(part, str))
    is_id = re.fullmatch(r"(?:\w+_)?ids?", name) and FREE_MAPS.isdisjoint(path)
    return bool(is_id) and not text.startswith("vk-")


def _collect(items: Iterable[tuple[Any, Any]], path: KeyPath, suspects: list[_Suspect]) -> None:
    """Add the suspects among the items of a mapping or a list. This runs on every value of a fleet."""
    for key, value in items:
        kind = type(value)
        if kind is dict:
            if key in FREE_SETTINGS:
                texts = all_texts(value, (*path, key))
                suspects += [(at, text, _holds_free_credential(at[-1], text)) for at, text in texts]
            else:
                _collect(value.items(), (*path, key), suspects)
        elif kind is str:
            if _is_suspect(key, value):
                suspects.append(((*path, key), value, _holds_credential(key, value)))
        elif kind is list and holds_arguments(key):
            parts = enumerate(zip(named_values(value), hide_arguments(value), strict=True))
            suspects += [((*path, key, at), text, shown != value[at]) for at, ((_, text), shown) in parts]
        elif kind is list:
            _collect(enumerate(value), (*path, key), suspects)


@lru_cache(maxsize=4096)  # templates and environments repeat most texts
def _is_suspect(key: str | int, text: str) -> bool:
    return "$" in text or "%" in text or "{" in text or _holds_credential(key, text)


def _holds_free_credential(key: str | int, text: str) -> bool:
    """As `_holds_credential`, for a free setting, whose text may hold further settings."""
    return _holds_credential(key, text) or hide_settings(text) != text


def _holds_credential(key: str | int, text: str) -> bool:
    if holds_command(key):
        return hide_command(text) != text
    return hide_literals(key, text) != text and not re.fullmatch(_ONLY_PLACEHOLDER, plain_references(text))
