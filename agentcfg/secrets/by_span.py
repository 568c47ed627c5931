"""Masking a line of source by where its private values stand. Stars replace them, so columns stay true."""

import re
from collections.abc import Iterable
from functools import lru_cache

from agentcfg.secrets.by_value import SENSITIVE, TOKEN, hide_url_credentials, holds_token
from agentcfg.secrets.marks import VARIABLE
from agentcfg.secrets.names import is_credential_name

SHOWN_SECTIONS = ("apiVersion", "kind", "agents", "agentRoutes", "acpServices", "acpRoutes")
"""The sections of a bundle that may be shown. Any other may hold a provider's key."""

# `env` and its likely misspellings: the finding may be about that very key.
_PRIVATE_KEY = (
    r"(?i)\s*(?:[env]{2,4}s?|env[_-]?var\w*|envi?ron?(?:ment)?|(?:extra[_-]?)?headers?|virtual_key"
    r"|\w+_(?:args|command)|config_overrides|proxy(?:[_-]?url)?)\s*"
)
_MAY_BE_PRIVATE = (
    r"(?i)\benv\b|GatewayBundle|\b(?-i:Provider|MCPService|VirtualKey)\b"
    r"|(?:auth|[_-]key|headers|proxy_url)[\"']?\s*[:=]"
)
"""The signs of a private value, besides a private key."""
_KEY = r"(?<![\w-])([\w-]+)[\"']?\s*[:=]"
_LONGEST_SEARCH = 2**20
_LEADING_KEY = r"[\s-]*(?:\"?[\w.$-]+\"?:)?"
_WORD = rf"""(?:{VARIABLE}|(?!:(?: |$))[^\s"'\[\]{{}}])+"""
"""All but the punctuation that a syntax error is about."""
_HIDEABLE = rf"({VARIABLE})|\S"


@lru_cache(maxsize=256)
def is_private_key(key: str) -> bool:
    """Whether the value under this key must not be shown."""
    return bool(re.fullmatch(_PRIVATE_KEY, key) or is_credential_name(key))


def may_hold_private_values(text: str) -> bool:
    """Whether a file that can't be parsed shows signs of a private value, or is too long to search."""
    if len(text) > _LONGEST_SEARCH or re.search(_MAY_BE_PRIVATE, text):
        return True
    return any(map(is_private_key, re.findall(_KEY, text)))


def star(text: str) -> str:
    """The text with stars for everything but spaces and `${NAME}`."""
    return re.sub(_HIDEABLE, lambda match: match[1] or "*", text)


def star_spans(line: str, spans: Iterable[tuple[int, int]]) -> str:
    """The line with stars in these ranges of columns, for credentials in URLs, and for well-known tokens."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            pieces += [line[done:start], star(line[max(start, done) : end])]
            done = end
    line = hide_url_credentials("".join((*pieces, line[done:])), stars=True)
    return re.sub(TOKEN, lambda token: star(token[0]), line) if holds_token(line) else line


def star_values(line: str) -> str:
    """The line with stars for every word after its key, for a file in which any value may be private."""
    line = line[:_LONGEST_SEARCH]
    key = re.match(_LEADING_KEY, line)
    words = re.compile(_WORD).finditer(line, key.end() if key else 0)
    return star_spans(line, (word.span() for word in words))


def collapse_stars(line: str, starred: str) -> str:
    """The starred line with one `(sensitive)` from its first star to its last, so that no length shows."""
    hidden = [at for at, (real, shown) in enumerate(zip(line, starred, strict=False)) if real != shown]
    return starred[: hidden[0]] + SENSITIVE + starred[hidden[-1] + 1 :] if hidden else starred
