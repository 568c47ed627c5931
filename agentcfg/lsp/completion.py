"""What can be written at a cursor."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from agentcfg.compose.companions import AGENT_ID
from agentcfg.data.system_text import from_system, to_system
from agentcfg.lsp.cursor import Cursor
from agentcfg.lsp.hover import tool_markdown
from agentcfg.lsp.workspace import OpenProject
from agentcfg.model.documents import COMPANION_KINDS, COMPANIONS, KIND_NAMES
from agentcfg.model.kinds import KINDS
from agentcfg.model.names import Symbol
from agentcfg.render.fields import allowed_values, field_summary
from agentcfg.rules.catalog import RULES
from agentcfg.schema.fields import Field

_DIRECTIVES = {"string": ("$file", "$join"), "skills": ("$skill",)}
_NOT_BY_ENVIRONMENT = ("kind", "extends", "only_in", "environments")


class Offer(NamedTuple):
    """A text for the cursor's word, with its description in Markdown."""

    text: str
    sort: Literal["key", "value", "name", "file"]
    description: str = ""
    starts_item: bool = False
    """Whether the key needs a dash before it, as the first of an item of a list."""


def offers(project: OpenProject, file: Path, cursor: Cursor) -> Iterator[Offer]:
    """Everything that fits the place. The editor narrows that by what is typed."""
    field, path = cursor.field, cursor.path
    if cursor.scope and cursor.scope.kind == "file":
        yield from _files(project, file, cursor.word)
    elif cursor.scope:
        names = (each for each in _names(project, file, cursor.scope) if each.text not in (cursor.keys or ()))
        yield from names if cursor.keys is None else (each._replace(sort="key") for each in names)
    elif cursor.keys is None and path[-1] == "kind" and (len(path) == 1 or path[-3:-2] == (COMPANIONS,)):
        yield from (Offer(name, "value") for name in (COMPANION_KINDS if path[1:] else KIND_NAMES))
    elif field and (cursor.keys is not None or (isinstance(path[-1], int) and field.children)):
        yield from (each for each in _keys(field, cursor) if each.text not in (cursor.keys or ()))
    elif field:
        values = ["true", "false"] if field.content.get("type") == "boolean" else allowed_values(field)
        yield from (Offer(str(value), "value") for value in values)


def _keys(field: Field, cursor: Cursor) -> Iterator[Offer]:
    is_list = field.schema.get("type") == "array"
    if cursor.path[-2:-1] == (COMPANIONS,) and "kind" not in (cursor.keys or ()):
        yield Offer("kind", "key")
    elif field.path == "project.rules":
        yield from (Offer(name, "key", rule.summary) for name, rule in RULES.items() if not rule.fixed)
    elif not field.is_map:
        barred = _NOT_BY_ENVIRONMENT if cursor.path[:-1] == ("environments",) else ()
        for name, child in field.children.items():
            if name not in barred:
                yield Offer(name, "key", field_summary(child), is_list)
        directives = _DIRECTIVES.get(field.name) or _DIRECTIVES.get(str(field.schema.get("type")), ())
        yield from (
            Offer(name, "key", "", is_list) for name in directives if not field.path.startswith("project")
        )


def _names(project: OpenProject, file: Path, scope: Symbol) -> Iterator[Offer]:
    if scope.kind == "tool":
        catalogs = (build.catalog.items() for build in project.builds)
        tools = {f"{service}/{name}": own[name] for each in catalogs for service, own in each for name in own}
        for name, tool in tools.items():
            if name.startswith(scope.name) and tool.first_page:
                yield Offer(name.removeprefix(scope.name), "name", tool_markdown(name, tool))
        return
    index, keys = project.index(), {key for build in project.builds for key in build.objects}
    if scope.kind == "object":
        names = {f"{key.kind}/{key.id}" for key in keys}
    else:  # the builds also have the ids that are made from others
        kinds = {kind for kind in KINDS if scope.may_be(kind)}
        names = {
            *(index.defined(scope.kind) if index else ()),
            *(key.id for key in keys if key.kind in kinds),
        }
    names |= {AGENT_ID} if scope.kind == "var" and file != project.file else set()
    yield from (
        Offer(name.removeprefix(scope.name), "name") for name in sorted(names) if name.startswith(scope.name)
    )


def _files(project: OpenProject, file: Path, word: str) -> Iterator[Offer]:
    """What the folder in the word holds, if that lies in the project."""
    start, files = word[: word.rfind("/") + 1], project.options.host.files
    folder = Path(files.real(file.parent / to_system(start)))
    with suppress(OSError):
        for item in files.items(folder) if project.holds(folder) else ():
            if not item.name.startswith("."):
                yield Offer(start + from_system(item.name) + "/" * item.is_folder, "file")
