"""Lints for every text of an object: a literal credential, which output masks, or a stray placeholder."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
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
    _collect(written, (), suspects)
    findings = []
    for path, text, is_credential in suspects:
        if text and (placeholder := bare_placeholder(path, text.strip(), declared)):
            findings.append(placeholder)
        elif is_credential:
            findings.append(
                Finding("literal-credential", path, "this looks like a credential in plain text", _HINT)
            )
    return findings


def _collect(block: Any, path: KeyPath, suspects: list[_Suspect]) -> None:
    is_free = not FREE_SETTINGS.isdisjoint(path)
    for key, value in block.items() if type(block) is dict else enumerate(block):
        if isinstance(value, str):
            is_credential = _holds_credential(key, value) or (is_free and hide_settings(value) != value)
            if is_credential or "$" in value or "%" in value or "{" in value:
                suspects.append(((*path, key), value, is_credential))
        elif type(value) is list and holds_arguments(key) and all(isinstance(word, str) for word in value):
            parts = enumerate(zip(named_values(value), hide_arguments(value), strict=True))
            suspects += [((*path, key, at), text, shown != value[at]) for at, ((_, text), shown) in parts]
        elif type(value) is dict or type(value) is list:
            _collect(value, (*path, key), suspects)


@lru_cache(maxsize=4096)  # templates and environments repeat most texts
def _holds_credential(key: str | int, text: str) -> bool:
    if holds_command(key):
        return hide_command(text) != text
    return hide_literals(key, text) != text and not re.fullmatch(_ONLY_PLACEHOLDER, plain_references(text))
