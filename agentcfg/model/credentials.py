"""Recognizing credentials, for the lint that finds them and the output that hides them."""

import json
import re
from base64 import b64encode
from functools import lru_cache
from urllib.parse import quote_from_bytes

SHORTEST_SECRET = 6
"""A shorter value is masked only as a whole word: `DEBUG=1` must not eat every number."""
_AS_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"}

CREDENTIAL_NAME = re.compile(
    r"(?i)(?:secret|token|password|passwd|credentials?|authorization|basic_auth"
    r"|(?:api|access|private|secret|license|signing)[_-]?key|(?-i:_KEY|_PASS|_PWD))$"
)
"""The end of a name whose value is probably a credential."""

TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:sk-(?=[\w-]{0,80}[0-9])[\w-]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}|AKIA[0-9A-Z]{16}|AIza[\w-]{35})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
)
"""The forms that well-known services give their keys."""
_TOKEN_SIGNS = (
    *("sk-", "k_live_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "AKIA"),
    *("AIza", "PRIVATE KEY"),
)
"""Every token holds one of these, and looking for them is many times faster in long text."""


@lru_cache(maxsize=512)
def holds_token(text: str) -> bool:
    """Whether `TOKEN` is in the text. Agents share long prompts, so answers are remembered."""
    return (len(text) < 200 or any(sign in text for sign in _TOKEN_SIGNS)) and TOKEN.search(text) is not None


def spellings(value: str) -> set[str]:
    """The forms in which a secret may come back from another program."""
    forms = {value, value.strip()}
    if len(value) >= SHORTEST_SECRET:
        raw = value.encode(errors="replace")
        forms |= {quote_from_bytes(raw, safe=""), b64encode(raw).decode().rstrip("=")}
    for _ in range(2):  # JSON may hold JSON text
        forms |= {json.dumps(form, ensure_ascii=only)[1:-1] for form in forms for only in (True, False)}
        forms |= {form.translate(_AS_GO_ESCAPES) for form in forms}
    return forms - {""}


def spelling_pattern(form: str) -> str:
    """A regular expression for one of those forms."""
    return re.escape(form) if len(form) >= SHORTEST_SECRET else rf"(?<!\w){re.escape(form)}(?!\w)"
