"""The lint for a stdio service's command, which the gateway starts as one program, with no shell."""

import re
from collections.abc import Iterator, Sequence

from agentcfg.diagnostics import Finding

_RULE = "unstartable-command"
_CONTROL = r"[\x00-\x1f\x7f\x85\u2028\u2029]"
_ESCAPES = (
    "this holds a control character, as a backslash gives inside double quotes",
    "put a Windows path in single quotes, or write it with `/`",
)
_RUNNER = r"(?:node|npx|bunx?|deno|python[\d.]*|uvx?|pipx|docker|podman|java|ruby|php|env|(?:ba|z)?sh)"
_SHELL = r"(?i)(?:.*[/\\])?(?:(?:ba|da|z|fi|s)?sh|cmd|wsl|pwsh|powershell)(?:\.exe)?"
"""A program that hands its arguments to a shell."""
_UNEXPANDED = r"(?:--?[\w-]+=)?(?:~(?:$|[/\\])|(?:\$[A-Z_]+|%\w+%)[/\\])"
_WHOLE_PATH = "write the whole path on the gateway's host"
_FAULTS = (
    (rf"^[A-Za-z]:.*{_CONTROL}|(?![\t\n]){_CONTROL}", *_ESCAPES),
    (
        r"""^["']|^\w+=|[|;<>`*]|&&""",
        "`command` has a shell's syntax, and the gateway starts it with no shell",
        "write only the program, without quotes; its arguments go in `args`, and its variables in `env`",
    ),
    (
        # A path may hold spaces, so there must be another sign of arguments.
        rf"^[^/\\\s]+\s|\s(?:--?\w|[.~]*/|@)|[/\\]{_RUNNER}(?:\.exe|\.cmd)?\s"
        r"|\s(?:[^/\\]*\.(?:py|[cm]?js|ts|jar)|stdio|serve|start|run|mcp)$",
        "`command` has arguments, and the gateway takes all of it as the name of one program",
        "keep the program here, and make each other word an item of `args`",
    ),
    (
        r"^~|(?:^|[/\\])(?:\$[A-Z_]+|%\w+%)[/\\]",
        "no shell expands the `~` or the variable in `command`",
        _WHOLE_PATH,
    ),
    (_CONTROL, *_ESCAPES),
)
"""A pattern, a message and a hint. The first that fits is reported."""


def unstartable(command: str, args: Sequence[str]) -> Iterator[Finding]:
    """Findings for a command, or an argument, that only a shell could read. None quotes it."""
    if fault := next((fault for pattern, *fault in _FAULTS if re.search(pattern, command)), None):
        yield Finding(_RULE, ("command",), fault[0], fault[1])
    has_shell = any(re.fullmatch(_SHELL, word) for word in (command, *args))
    for index, word in enumerate(args):
        if re.match(rf"(?:--?[\w-]+=)?[A-Za-z]:(?:\\.*)?{_CONTROL}", word):
            yield Finding(_RULE, ("args", index), *_ESCAPES)
        elif re.match(r"--?[A-Za-z][\w-]* \S", word):
            message = "the program gets this flag and its value as one argument"
            yield Finding(_RULE, ("args", index), message, "make each an item of its own")
        elif word in ("&&", "||", "2>&1", "2>/dev/null"):
            message = "the program gets this as an argument, since no shell reads it"
            yield Finding(_RULE, ("args", index), message, "remove it, or start a script that has it")
        elif re.match(_UNEXPANDED, word) and not has_shell:
            message = "no shell expands the `~` or the variable, so the program gets it as it is written"
            yield Finding(_RULE, ("args", index), message, _WHOLE_PATH)
