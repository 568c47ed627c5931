"""Reading `agentcfg.lock`, and the text that is written to it."""

import json
import math
import re
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from agentcfg.data.trees import Wire, format_path
from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.lock import LOCK_VERSION, Lock
from agentcfg.source.cache import Cache
from agentcfg.source.discover import SourceTree
from agentcfg.source.events import SourceError
from agentcfg.text import escape_hidden, quote

_DEEPEST = 128
"""More levels than `agentcfg lock` ever writes, and few enough for every later stage."""
_CONFLICT = re.compile(r"^(?:<{7}|={7}|>{7})", re.MULTILINE)
_RESTORE = "restore it from git, or delete it and run `agentcfg lock`"


def read_lock(tree: SourceTree, root: Path, cache: Cache | None = None) -> Lock | None:
    """The lock file in a project's folder. None only if there is none: any fault is an error."""
    path = root / LOCK_FILE
    if not tree.files.exists(path, follow_links=False):
        return None
    name = tree.name(path)
    try:
        text = tree.own_text(path)
    except SourceError as error:
        _refuse(name, f"can't be used: {error.message}", error.hint if error.rule == "bad-link" else _RESTORE)
    return (cache or Cache()).get(("lock", text), lambda: parse_lock(text, name))


def parse_lock(text: str, name: str = LOCK_FILE) -> Lock:
    """The lock in a file's text. Raises `InvalidSourcesError`."""
    try:
        data = json.loads(
            text, object_pairs_hook=_without_repeats, parse_constant=_finite, parse_float=_finite
        )
        version = data.get("format_version") if isinstance(data, dict) else None
        if type(version) is not int:
            _refuse(name, "is damaged: it has no `format_version`")
        if version > LOCK_VERSION:
            _refuse(name, f"has format {version}, from a newer agentcfg", "upgrade agentcfg")
        if _is_too_deep(data):
            raise RecursionError
        return Lock.model_validate(data)
    except json.JSONDecodeError as error:
        if conflict := _CONFLICT.search(text):
            hint = f"take one side, as with `git checkout --ours {LOCK_FILE}`, and run `agentcfg lock`"
            _refuse(name, "holds a merge conflict", hint, text.count("\n", 0, conflict.start()) + 1)
        _refuse(name, f"is damaged: it is not valid JSON ({error.msg.lower()})", line=error.lineno)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        _refuse(name, f"is damaged at {quote(format_path(first['loc']))}: {cause[0].lower()}{cause[1:]}")
    except ValueError as error:
        _refuse(name, f"is damaged: {error}")
    except RecursionError:
        _refuse(name, "is damaged: it nests too deeply")


def lock_text(lock: Lock) -> str:
    """The file's text: the same for the same tools, and with an escape for each hidden character."""
    services = {
        service: [
            _by_key(entry.model_dump(exclude={"tools"}, exclude_defaults=True))
            | {"tools": [dict(tool) | {"input_schema": _by_key(tool.input_schema)} for tool in entry.tools]}
            for entry in entries
        ]
        for service, entries in lock.services.items()
    }
    text = json.dumps({"format_version": LOCK_VERSION, "services": services}, indent=2, ensure_ascii=False)
    lines = (escape_hidden(line, lambda character: json.dumps(character)[1:-1]) for line in text.split("\n"))
    return "\n".join(lines) + "\n"


def _by_key(value: Wire) -> Wire:
    """A copy with the keys sorted at every depth."""
    ordered: Wire = json.loads(json.dumps(value, sort_keys=True, allow_nan=False))
    return ordered


def _without_repeats(pairs: list[tuple[str, Any]]) -> Wire:
    """A JSON object. A key that is there twice, as after a bad merge, would hide one value from review."""
    if len(mapping := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {quote(next(key for key in keys if keys.count(key) > 1))} is given twice")
    return mapping


def _finite(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise ValueError(f"{quote(word)} is no finite number")
    return number


def _is_too_deep(data: Wire) -> bool:
    level: list[Any] = [data]
    for _ in range(_DEEPEST):
        inner = (item for part in level for item in (part.values() if type(part) is dict else part))
        level = [item for item in inner if type(item) in (dict, list)]
    return bool(level)


def _refuse(name: str, what: str, hint: str = _RESTORE, line: int | None = None) -> NoReturn:
    message = f"the lock file {what}"
    found = Diagnostic("bad-lock", "error", message, hint, Location(name, line, line and 1))
    raise InvalidSourcesError(message, hint=hint, rule=found.rule, diagnostics=[found]) from None
