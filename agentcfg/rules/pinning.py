"""The lint `unpinned-server`: a command that fetches the newest release of a server at each start."""

import re
from collections.abc import Iterator, Sequence

from agentcfg.diagnostics import Finding
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import Message, quote

_AROUND_PROGRAM = re.compile(r"(?i)^.*[/\\]|\.(?:exe|cmd)$")
_BEFORE_PROGRAM = re.compile(r"/\w$|-|\w+=")
"""The switches and variables in `cmd /c npx`, as on Windows, and in `env A=1 npx`."""
_LOCAL = re.compile(r"[./~]|file:|[A-Za-z]:[\\/]")
_REF = r"(?:[0-9a-f]{7,}|v?\d[\w.-]*)"
_NPM = re.compile(rf".@v?\d+\.\d+\.\d+[\w.+-]*$|#{_REF}$|\.tgz$")
_PYTHON = re.compile(rf"==\s*\d[\w.+!-]*$|@{_REF}(?:#.*)?$|\.whl$")
_IMAGE = re.compile(r"@sha256:|:[\w.-]*\d[\w.-]*$")
_RUNNERS = {
    **dict.fromkeys(("npx", "bunx", "pnpm dlx", "yarn dlx"), (_NPM, "NAME@1.2.3")),
    **dict.fromkeys(("uvx", "uv tool run", "pipx run"), (_PYTHON, "NAME==1.2.3")),
    **dict.fromkeys(("docker run", "docker container run", "podman run"), (_IMAGE, "NAME:1.2.3")),
}
"""For each command, what a pinned package or image looks like, and an example."""
_TAKES_VALUE = re.compile(
    r"-[cfipw]|--(?:call|registry|cache|prefix|userconfig|python|with(?:-.+)?|(?:default-|extra-)?index(?:-url)?"
    r"|find-links|constraints?|overrides?|env-file|directory|project|cache-dir|exclude-newer|prerelease|pip-args)"
)
"""Of a package runner's flags, those with a value."""
_SWITCH = re.compile(
    r"-[itdqP]+|--(?:rm|interactive|tty|init|detach|privileged|read-only|quiet|no-healthcheck)"
)
"""Of the flags of `docker run`, those without a value."""


def unpinned_server(command: str, args: Sequence[str]) -> Iterator[Finding]:
    """A warning if the command runs a package or an image that has no exact version."""
    words = [_AROUND_PROGRAM.sub("", command), *args]
    first = 0
    if words[0] in ("cmd", "env"):
        first = next((at for at, word in enumerate(args, 1) if not _BEFORE_PROGRAM.match(word)), 0)
        words[first] = _AROUND_PROGRAM.sub("", words[first])
    for runner, (pinned, example) in _RUNNERS.items():
        if words[first : (start := first + runner.count(" ") + 1)] != runner.split():
            continue
        index, name = _package(words, start, pinned)
        if name and not (pinned.search(name) or _LOCAL.match(name) or MARK_START in name):
            message = Message("`{}` runs whichever release of {} is the newest", runner, quote(name))
            yield Finding(
                "unpinned-server", ("args", index - 1), message, f"give an exact version: {example}"
            )


def _package(words: list[str], start: int, pinned: re.Pattern[str]) -> tuple[int, str]:
    """The place and the name of what is fetched: a flag's package, or else the first word that is no flag."""
    naming = ("-p", "--package") if pinned is _NPM else ("--from", "--spec") if pinned is _PYTHON else ()
    rest = enumerate(words[start:], start)
    for index, word in rest:
        flag, equals, value = word.partition("=")
        if flag in naming:
            return (index, value) if equals else next(rest, (index, ""))
        if word in ("--no", "--no-install"):  # npx then runs only what is installed
            break
        if not word.startswith("-"):
            return index, word
        if pinned is _IMAGE:
            has_value = not _SWITCH.fullmatch(word) and (word.startswith("--") or len(word) == 2)
        else:
            has_value = bool(_TAKES_VALUE.fullmatch(word))
        if has_value and not equals:
            next(rest, None)
    return 0, ""
