"""Masking literal credentials, such as those of URLs, wherever they stand in a text."""

import re

from agentcfg.secrets.credentials import TOKEN, holds_token, is_named_credential
from agentcfg.secrets.marks import MARK, VARIABLE, spell

SENSITIVE = "(sensitive)"
# The long patterns are left for `re` to compile on first use, which many runs never reach.
# The first form is a password with a `/` that should have been escaped, told from a port by its letters.
_URL_USER = (
    r"(?<=://)(?:[\w.%-]{1,200}:(?![0-9]*[/?#]|\$)[^\s\"'<>@,]{1,200}/[^\s\"'<>@,]{0,200}|[^/\s\"'<>]+)(?=@)"
)
_NO_CREDENTIAL_USER = re.compile(r"git|[^:]*[?#][^:]*")
"""Git's own account, or a query that holds a mail address."""
_URL_REST = re.compile(r"://[^\s?]*(?:\?.*)?")
"""A URL from its host on. A query may hold spaces, so it goes to the end of the line."""
_URL_QUERY_SECRET = (
    r"(?i)([?&](?!(?:sort|order|group|filter|partition|primary|project|issue|cache|public)[_.-]?key=)"
    r"(?!(?:next|page|next[_-]?page)[_-]?token=)"
    r"[\w.-]{0,40}(?:password|passwd|secret|token|key|signature|sig)=)(?!=)([^&\s\"'#]+)"
)
_PROXY_USER = re.compile(r"(?s)\A(\s*(?:[A-Za-z][A-Za-z0-9+.-]*://)?)(.*)(?=@)")
_ONLY_REFERENCES = re.compile(f"(?:{VARIABLE}|:)+")


def hide_url_credentials(text: str, *, stars: bool = False) -> str:
    """Mask the user, password and secret query values of every URL. With `stars`, lengths are kept."""
    if "://" not in text:
        return text

    def hidden(value: str) -> str:
        return "*" * len(value) if stars else SENSITIVE

    def user(found: re.Match[str]) -> str:
        is_login = text.endswith("ssh://", 0, found.start()) and ":" not in found[0]
        harmless = is_login or _NO_CREDENTIAL_USER.fullmatch(found[0]) or not _has_literal(found[0])
        return found[0] if harmless else hidden(found[0])

    def query(pair: re.Match[str]) -> str:
        value = pair[2].rstrip(").,;`>") or pair[2]
        return pair[1] + (hidden(value) if _has_literal(value) else value) + pair[2][len(value) :]

    return _URL_REST.sub(lambda url: re.sub(_URL_QUERY_SECRET, query, url[0]), re.sub(_URL_USER, user, text))


def hide_literals(name: object, text: str) -> str:
    """The value of this key or flag without each credential that is written in it. Marks stay."""
    if is_named_credential(name, text):
        return SENSITIVE
    text = hide_credentials(name, text)
    return TOKEN.sub(SENSITIVE, text) if holds_token(text) else text


def hide_credentials(key: object, text: str) -> str:
    """As `hide_url_credentials`, for the value of this key.

    A proxy's address may lack its scheme or its escapes, so there all before the last `@` is masked.
    """
    if key == "proxy_url" and (found := _PROXY_USER.match(text)) and _has_literal(found[2]):
        text = found[1] + SENSITIVE + text[found.end() :]
    return hide_url_credentials(text)


def _has_literal(user: str) -> bool:
    """Whether a URL's user or query value may be a credential. `admin:${PASSWORD}` holds none."""
    name, colon, password = user.partition(":")
    if colon and MARK.fullmatch(password) and not holds_token(name):
        return False
    return bool(user) and not _ONLY_REFERENCES.fullmatch(spell(user))
