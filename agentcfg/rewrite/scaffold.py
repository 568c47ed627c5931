"""`init`: a small project that works at once. No existing file is changed."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from string import Template

from agentcfg.data.system_text import from_system
from agentcfg.errors import UsageError
from agentcfg.files import checkout_root, create_file
from agentcfg.interrupts import undone_on_failure
from agentcfg.model.project import PROJECT_FILE
from agentcfg.schema.files import file_name, schema_text
from agentcfg.source.quoting import inline

SCHEMA_FOLDER = ".schemas"
"""Hidden, so that its files are not sources. Unlike the store's folder, it is meant to be committed."""
_HOOKS_FILE = ".pre-commit-config.yaml"
_SOURCES = "agents"
_SAMPLES = ("base.yaml", "assistant.yaml", "assistant.test.yaml", "services.yaml", "prompts/assistant.md")
SAMPLE_SERVER = "tickets_server.py"
Create = Callable[[Path, str], bool]
"""Creates a file and its folders. Returns False if the name is taken."""


@contextmanager
def all_or_none() -> Iterator[Create]:
    """Yields a function that creates files. If the block fails or is interrupted, they are removed."""
    new: list[Path] = []

    def create(path: Path, text: str) -> bool:
        # Noted first, since a signal may come just after the file is made.
        missing = list(takewhile(lambda part: not os.path.lexists(part), (path, *path.parents)))
        new.extend(reversed(missing))
        created = create_file(path, text)
        if missing and not created:
            new.pop()  # someone else made it meanwhile
        return created

    def remove() -> None:
        for path in reversed(new):
            with suppress(OSError):
                (path.rmdir if path.is_dir() else path.unlink)()

    with undone_on_failure(remove):
        yield create


@dataclass
class Scaffold:
    """What `init` did, in paths relative to the project."""

    root: Path
    create_file: Create
    created: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    to_add: dict[str, str] = field(default_factory=dict)
    """The text that a file which was left alone still needs."""

    def create(self, name: str, text: str) -> bool:
        """Create the file, unless there is one. Returns whether it was created."""
        created = self.create_file(self.root / name, text)
        (self.created if created else self.kept).append(name)
        return created


def starter_text(file: str, **values: str) -> str:
    """A file of `starter/` with these values in it. Its `.txt` keeps it from being read as a source."""
    template = Template((Path(__file__).parent / "starter" / f"{file}.txt").read_text("utf-8"))
    return template.safe_substitute({name: inline(value) for name, value in values.items()})


def schema_line(name: str) -> str:
    """The comment that gives an editor the schema of one document. `name` is relative to the project."""
    schema = file_name("project" if name == PROJECT_FILE else "source")
    path = posixpath.relpath(f"/{SCHEMA_FOLDER}/{schema}", posixpath.dirname(f"/{name}"))
    return f"# yaml-language-server: $schema={path}\n"


def _with_schema_lines(name: str, text: str) -> str:
    return "---\n".join(schema_line(name) + document for document in text.split("---\n"))


def editor_schemas() -> Iterator[tuple[str, str]]:
    """The files that `schema_line` points at, and their text."""
    for name in ("project", "source"):
        yield f"{SCHEMA_FOLDER}/{file_name(name)}", schema_text(name)


def init_project(root: Path) -> Scaffold:
    """Write whichever of a project's files are missing, all of them or none."""
    folders = (root, root / _SOURCES, root / SCHEMA_FOLDER)
    if blocker := next((path for path in folders if os.path.lexists(path) and not path.is_dir()), None):
        raise UsageError(f"{blocker} is not a folder", hint="move it away, or name another folder")
    with all_or_none() as create:
        scaffold = Scaffold(root, create)
        _add_project(scaffold)
        _add_hooks(scaffold)
    return scaffold


def _add_project(scaffold: Scaffold) -> None:
    root = scaffold.root
    name = re.sub(r"[^\w.-]+", "-", from_system(root.resolve().name)).strip("-.") or "agents"
    is_new = scaffold.create(PROJECT_FILE, schema_line(PROJECT_FILE) + starter_text(PROJECT_FILE, name=name))
    # A sample among someone's own agents would go out with their next apply.
    if is_new and not any((root / _SOURCES).glob("[!.]*")):
        for path in (f"{_SOURCES}/{sample}" for sample in _SAMPLES):
            text = starter_text(path)
            scaffold.create(path, _with_schema_lines(path, text) if path.endswith(".yaml") else text)
        scaffold.create(SAMPLE_SERVER, starter_text(SAMPLE_SERVER))
    for path, text in editor_schemas():
        scaffold.create(path, text)
    scaffold.create(".gitignore", starter_text("gitignore"))
    entries = re.findall(r"#.*\n(?:[^#].*\n)+", starter_text("gitignore"))
    patterns = (r"^/?\.agentcfg\b", r"^[*/]*\.env\*?\s*$")
    if lacking := [
        text
        for text, pattern in zip(entries, patterns, strict=True)
        if not _has(root / ".gitignore", pattern)
    ]:
        scaffold.to_add[".gitignore"] = "".join(lacking)


def _add_hooks(scaffold: Scaffold) -> None:
    """Add the hooks at the top of the repository: pre-commit reads its file, and runs them, only there.

    Validation always runs, since deleting a file or editing a prompt can break the sources too.
    """
    root = scaffold.root.resolve()
    top = checkout_root(root)
    option = f" --project {shlex.quote(root.relative_to(top).as_posix())}" if top != root else ""
    commands = {name: f"agentcfg {name} --tracked{option}" for name in ("validate", "fmt")}
    hooks = starter_text("pre-commit-hooks.yaml", **commands)
    if top == root and scaffold.create(_HOOKS_FILE, "repos:\n" + hooks):
        return
    if not _has(top / _HOOKS_FILE, re.escape(option.strip()) or "agentcfg"):
        name = Path(os.path.relpath(top / _HOOKS_FILE, root)).as_posix()
        scaffold.to_add[name] = hooks if _has(top / _HOOKS_FILE, "^repos:") else "repos:\n" + hooks


def _has(path: Path, pattern: str) -> bool:
    return path.is_file() and bool(re.search(pattern, path.read_text("utf-8", "replace"), re.MULTILINE))
