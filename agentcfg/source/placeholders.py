"""Other tools' placeholders, which agentcfg does not fill in, and which a gateway would store as text."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.secrets.marks import REFERENCE

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_SCOPE = r"(?:[A-Z]?[a-z]+(?:Env)?|ENV(?=:[A-Z]))[.:](?=[A-Za-z_])"
_BRACED = rf"\$\{{\{{?\s*(?:{_SCOPE})*({_NAME})[^{{}}\n]{{0,500}}\}}"
"""`${env:X}`, `${input:x}`, `${X:-d}` or `${{ secrets.X }}`."""
_BARE = (
    rf"(?:(?:Bearer|Basic) |--?[\w-]+=)?(?:\$(?:[Ee]nv:)?({_NAME})|\$\(({_NAME})\)|%({_NAME})%"
    rf"|\{{(?:env[.:]|\$)({_NAME})\}}|\{{\{{\s*(?:\.?[A-Za-z]*\.)*({_NAME})\s*\}}\}})"
)
"""`$X`, `$env:X`, `$(X)`, `%X%`, `{env:X}`, `{$X}` or `{{ X }}`, as a whole value."""
_IN_URL = re.compile(rf"\$({_NAME})\b(?!=)")
"""`$X`, but not the name of a query's parameter, as in `?$top=5`."""


def braced_placeholders(
    path: KeyPath, text: str, declared: Container[str], *, prose: bool
) -> Iterator[Finding]:
    """A finding for each `${...}` that is neither a variable nor escaped. Prose may quote code freely."""
    if "${" in (rest := REFERENCE.sub("x", text)):
        for name in dict.fromkeys(re.findall(_BRACED, rest)):
            if name in declared or not prose:
                found = _finding(path, name, declared)
                yield found._replace(hint=f"{found.hint}; write `$${{` for a literal `${{`")


def bare_placeholder(path: KeyPath, text: str, declared: Container[str]) -> Finding | None:
    """The finding for a value that is wholly a placeholder, or for a URL with a declared name as `$X`.

    `$word` may be a password, so is not quoted.
    """
    if "$" in text and re.fullmatch(r"[\w+]+://\S+", text):
        names = (name for name in _IN_URL.findall(text) if name in declared)
        return next((_finding(path, name, declared) for name in names), None)
    name = _bare_name(text) if text[-1:] in "%}" or "$" in text else ""
    return (
        _finding(path, name, declared)
        if name and (name in declared or name.isupper() or "}" in text)
        else None
    )


@lru_cache(maxsize=1024)
def _bare_name(text: str) -> str:
    found = re.fullmatch(_BARE, text)
    return found[found.lastindex or 0] if found else ""


def _finding(path: KeyPath, name: str, declared: Container[str]) -> Finding:
    """Only a declared name is shown, since any other may be a part of a credential."""
    if name in declared:
        message = (
            f"{name} is not filled in when it is written this way, so the placeholder itself would be used"
        )
        return Finding("unfilled-placeholder", path, message, f"write `${{{name}}}`")
    message = "this is another tool's placeholder, which is not filled in, and would be used as text"
    return Finding(
        "foreign-placeholder", path, message, "write `${NAME}`, with NAME under `secrets` or `vars`"
    )
