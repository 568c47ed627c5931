"""Recognizing literal credentials, such as tokens and those of URLs, and masking them in any text."""

import re
from functools import lru_cache

from agentcfg.secrets.marks import MARK, MARK_START, VARIABLE, spell
from agentcfg.secrets.names import is_credential_name

NO_CREDENTIAL = re.compile(r"(?i)|0|1|true|false|none|[~.]?(?:/[\w.-]+){2,}")
"""A switch, or the path of a file that holds one."""
_WORDS = r"(?:-(?:[a-z]{1,14}|v?[0-9]{1,2}))+(?![\w-])"
"""The rest of an id such as `sk-customer-support-tier-2`."""

TOKEN = (
    rf"(?<![A-Za-z0-9])(?:sk(?!{_WORDS})"
    r"-(?=[\w-]{0,80}[0-9])[\w-]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}|AKIA[0-9A-Z]{16}|AIza[\w-]{35}|vk-[\w-]{43}(?![\w-]))"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
    r"(?:(?:(?!-----)[^\ufdd0])*-----END [A-Z ]{0,20}PRIVATE KEY-----|(?:\s+[A-Za-z0-9+/=]{16,})*)"
)
"""The forms that well-known services give their keys."""
_TOKEN_SIGNS = (
    *("sk-", "k_live_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "AKIA"),
    *("AIza", "vk-", "PRIVATE KEY"),
)
"""Every token holds one of these, and looking for them is many times faster."""
MASK_START = "(sensitive"
"""How every mask starts. In a lock file, a hash may follow."""
SENSITIVE = f"{MASK_START})"
# The first form is a password with a `/` that should have been escaped, told from a port by its letters.
_URL_USER = (
    r"(?<=://)(?:[\w.%-]{1,200}:(?![0-9]*[/?#]|\$)[^\s\"'<>@,]{1,200}/[^\s\"'<>@,]{0,200}|[^/\s\"'<>]+)(?=@)"
)
_NO_CREDENTIAL_USER = r"git|[^:]*[?#][^:]*"
"""Git's own account, or a query that holds a mail address."""
_URL_REST = r"://[^\s?]*(?:\?.*)?"
"""A URL from its host on. A query may hold spaces, so it goes to the end of the line."""
_URL_QUERY_SECRET = (
    r"(?i)([?&](?!(?:sort|order|group|filter|partition|primary|project|issue|cache|public)[_.-]?key=)"
    r"(?!(?:next|page|next[_-]?page)[_-]?token=)"
    r"[\w.-]{0,40}(?:password|passwd|secret|token|key|signature|sig)=)(?!=)([^&\s\"'#]+)"
)
_PROXY_USER = r"(?s)\A(\s*(?:[A-Za-z][A-Za-z0-9+.-]*://)?)(.*)(?=@)"
_ONLY_REFERENCES = f"(?:{VARIABLE}|:)+"


def is_hidden(text: str) -> bool:
    """Whether a mask or a secret's mark stands in the text, so that its value is not known."""
    return SENSITIVE in text or MARK_START in text


@lru_cache(maxsize=512)
def holds_token(text: str) -> bool:
    """Whether `TOKEN` is in the text. Agents share long prompts, so answers are remembered."""
    return any(map(text.__contains__, _TOKEN_SIGNS)) and re.search(TOKEN, text) is not None


def is_named_credential(name: object, text: str) -> bool:
    """Whether a setting's name says that its value is a credential, and the value is a literal one."""
    named = isinstance(name, str) and is_credential_name(name)
    return named and MARK_START not in text and not NO_CREDENTIAL.fullmatch(text)


def hide_url_credentials(text: str, *, stars: bool = False) -> str:
    """Mask the user, password and secret query values of every URL. With `stars`, lengths are kept."""
    if "://" not in text:
        return text

    def hidden(value: str) -> str:
        return "*" * len(value) if stars else SENSITIVE

    def user(found: re.Match[str]) -> str:
        is_login = text.endswith("ssh://", 0, found.start()) and ":" not in found[0]
        harmless = is_login or re.fullmatch(_NO_CREDENTIAL_USER, found[0]) or not _has_literal(found[0])
        return found[0] if harmless else hidden(found[0])

    def query(pair: re.Match[str]) -> str:
        value = pair[2].rstrip(").,;`>") or pair[2]
        if value == MASK_START:
            return pair[0]
        return pair[1] + (hidden(value) if _has_literal(value) else value) + pair[2][len(value) :]

    without_users = re.sub(_URL_USER, user, text)
    return re.sub(_URL_REST, lambda url: re.sub(_URL_QUERY_SECRET, query, url[0]), without_users)


def hide_literals(name: object, text: str) -> str:
    """The value of this key or flag without each credential that is written in it. Marks stay."""
    if is_named_credential(name, text):
        return SENSITIVE
    text = hide_credentials(name, text)
    return re.sub(TOKEN, SENSITIVE, text) if holds_token(text) else text


def hide_credentials(key: object, text: str) -> str:
    """As `hide_url_credentials`, for the value of this key.

    A proxy's address may lack its scheme or its escapes, so there all before the last `@` is masked.
    """
    if key == "proxy_url" and (found := re.match(_PROXY_USER, text)) and _has_literal(found[2]):
        text = found[1] + SENSITIVE + text[found.end() :]
    return hide_url_credentials(text)


def _has_literal(user: str) -> bool:
    """Whether a URL's user or query value may be a credential. `admin:${PASSWORD}` holds none."""
    name, colon, password = user.partition(":")
    if colon and MARK.fullmatch(password) and not holds_token(name):
        return False
    return bool(user) and not re.fullmatch(_ONLY_REFERENCES, spell(user))
