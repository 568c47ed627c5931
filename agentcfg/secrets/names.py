"""How surely the name of a setting, a flag or a header says that its value is a credential."""

import re
from enum import IntEnum
from functools import lru_cache


class Certainty(IntEnum):
    """How surely a name is that of a credential. Each grade includes those after it."""

    POSSIBLE = 1
    """A word such as `key` is somewhere in the name. `import --from` makes a secret of any such value."""
    VAGUE = 2
    """It is one if the value looks like one: `--auth oauth` and `sortKey=name` hold none."""
    IN_ARGUMENTS = 3
    """It is one in a program's arguments and free settings. As a variable, `PWD` is a folder."""
    SURE = 4


_PATTERNS = {
    Certainty.SURE: (
        r"(?i)(?:secret|token|password|passwd|credentials?|authorization|basic_auth"
        r"|(?:api|access|private|secret|license|signing)[_-]?key|(?-i:_KEY|_PASS|_PWD))$"
    ),
    Certainty.IN_ARGUMENTS: r"(?i)(?:cookie|passphrase|pwd|bearer)$",
    Certainty.VAGUE: (
        r"(?:(?:^|[_.-])(?i:key|auth|pass|pw|pat|jwt|session)|[a-z](?:Key|Auth|Pass)"
        r"|(?i:keys|tokens|secrets))$"
    ),
    Certainty.POSSIBLE: r"(?i)key|token|secret|pass|pwd|auth|cred|cookie|session|dsn|bearer|jwt|webhook"
    r"|(?<![a-z])(?:pat|pw)\b",
}


@lru_cache(maxsize=4096)
def is_credential_name(name: str, least: Certainty = Certainty.SURE) -> bool:
    """Whether the name has this grade, or a higher one."""
    return any(re.search(pattern, name.strip()) for grade, pattern in _PATTERNS.items() if grade >= least)
