"""Masking the credentials in a program's arguments, which may hold headers, JSON or a whole command line."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from agentcfg.secrets.by_value import (
    NO_CREDENTIAL,
    SENSITIVE,
    hide_literals,
    holds_token,
    is_named_credential,
)
from agentcfg.secrets.marks import MARK_START
from agentcfg.secrets.names import Certainty, is_credential_name

FREE_SETTINGS = frozenset({"config_overrides", "options"})
"""Maps of settings that go to another program. A value there may hold JSON or further settings."""

_HEADER = r"([\w-]+): (.+)"
_SCRIPT = r"-[eil]*c (?:export |env )?[A-Z_][A-Z0-9_]*=\S*\s"
"""A shell's command line that sets a variable first. The command is no part of that value."""
_NAME = r"""(?x) (?<=://) [^\s"';?]{0,500}\?[^\s"';]* | (?<![\w.?-])(?<![\w/]/)(?:
        (?P<setting>[\w.-]+) (?:\\*["'])? \s*[:=]\s*
        | (?P<flag>-[\w.-]+ | (?i:bearer)) (?: \s+ | \\*["']\s*,\s* ) (?![\s-])
    )"""
"""What leads to a value: `name=`, `"name":`, `--flag ` or `"--flag",`. A part of a URL or a path does not."""
_VALUE = r"""(?xs) (?P<quote>\\*["']) (?P<quoted>.*?) (?: (?<!\\)(?P=quote) | \Z )
    | [\[{].*
    | (?:(?i:bearer|basic|token|bot|apikey)\s+)? (?:(?![;,&][\w -]+=)(?!\\+["'])[^\s"'])+"""
_REST_OF_HEADER = r"""(?!\\*["'])(?:(?!\\*["']).)+"""
_LONG_HEADER = "(?i)(?:cookie|authorization)$"
_RANDOM = r"(?=.*[0-9])(?=.*[A-Za-z])(?!.*\.[a-z]{3,4}$).{12,}"
_REFERENCE = r"(?:\w+[ :])?\$(?:\{[\w:]+\}|[A-Z_][A-Z0-9_]*)"
"""A variable that the program or its shell fills in."""
_EXPANSION = r"\$\{\w+:?(?:[-=]([^{}]*)|\?[A-Za-z_ ]*)\}"
"""A shell's `${NAME:-default}` or `${NAME:?message}`."""
_LOGIN = r"""((?:^|\s)(?:-u|--user)[ =]["']?[^\s:]+:)([^\s"']{8,})|([\w.-]:)([^\s:/]+)(?=@(?:tcp|unix)\()"""
"""The password in `--user ann:PASSWORD`, and in Go's `ann:PASSWORD@tcp(host)/db`."""


def holds_arguments(key: object) -> bool:
    """Whether the list under this key is a program's arguments."""
    return key in ("args", "adapter_args", "app_server_args")


def holds_command(key: object) -> bool:
    """Whether the text under this key names a program."""
    return key in ("command", "adapter_command", "app_server_command")


def hide_command(command: str) -> str:
    """The command without its credentials, since a whole command line may have been written there."""
    return hide_argument("", command)


def hide_arguments(words: Sequence[str]) -> list[str]:
    """The arguments without each credential that is written in them. Marks stay."""
    return [hide_argument(_flag(before, word), word) for before, word in pairwise(("", *words))]


def named_values(words: Sequence[str]) -> list[tuple[str, str]]:
    """For each argument, the flag or name that it is the value of, and the end of it that is that value."""
    return [_named_value(_flag(before, word), word) for before, word in pairwise(("", *words))]


def _flag(before: str, word: str) -> str:
    return before if re.fullmatch(r"-[\w.-]+", before) and not word.startswith("-") else ""


def _named_value(flag: str, word: str) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if is_named_credential(flag, word) or re.match(_SCRIPT, f"{flag} {word}"):
        return flag, word
    if header := re.fullmatch(_HEADER, word):
        return header[1], header[2]
    return (name, value) if equals and "://" not in name and not holds_token(name) else (flag, word)


@lru_cache(maxsize=4096)  # templates and environments repeat most arguments
def hide_argument(flag: str, word: str) -> str:
    """One argument without its credentials. `flag` is the one that it follows, if any."""
    name, value = _named_value(flag, word)
    if not re.fullmatch(_REFERENCE, plain_references(value)):
        word = word.removesuffix(value) + hide_literals(name, value)
    return hide_settings(f"{flag} {word}").removeprefix(f"{flag} ")


@lru_cache(maxsize=256)  # and their settings, which may be long
def hide_settings(text: str) -> str:
    """The text without each value whose name says that it is a credential."""
    shown, done, original, text = "", 0, text, plain_references(text)
    for lead in re.finditer(_NAME, text):
        name, at = lead["setting"] or lead["flag"] or "", lead.end()
        if at < done or not is_credential_name(name, Certainty.VAGUE):
            continue
        is_named = is_credential_name(name, Certainty.IN_ARGUMENTS)
        header = re.search(_LONG_HEADER, name) and re.compile(_REST_OF_HEADER).match(text, at)
        found = header if header and MARK_START not in header[0] else re.compile(_VALUE).match(text, at)
        if found:
            start, end = found.span("quoted" if found.groupdict().get("quote") else 0)
            if _is_literal(value := text[start:end]) and (is_named or re.fullmatch(_RANDOM, value[:200])):
                shown, done = shown + original[done:start] + SENSITIVE, end
    return re.sub(_LOGIN, _without_password, shown + original[done:])


def plain_references(text: str) -> str:
    """The text with a plain `${___}` of the same length for each expansion whose default is no credential."""
    return re.sub(
        _EXPANSION,
        lambda found: found[0] if found[1] and _is_literal(found[1]) else f"${{{'_' * (len(found[0]) - 3)}}}",
        text,
    )


def _without_password(login: re.Match[str]) -> str:
    user, password = filter(None, login.groups())
    return user + SENSITIVE if _is_literal(password) else login[0]


def _is_literal(value: str) -> bool:
    return not (
        MARK_START in value or NO_CREDENTIAL.fullmatch(value.rstrip(",}")) or re.fullmatch(_REFERENCE, value)
    )
