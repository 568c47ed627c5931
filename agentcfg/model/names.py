"""Which texts of a document define a name or use one. It works on any data, be that faulty or composed."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from agentcfg.data.trees import ANY, KeyPath, all_texts, children, value_at
from agentcfg.model.documents import (
    BUNDLE,
    COMPANIONS,
    MERGE_DIRECTIVES,
    PROJECT,
    TOOL_LISTS,
    written_objects,
)
from agentcfg.model.globs import split
from agentcfg.model.kinds import BY_DOCUMENT, FREE_MAPS, KINDS
from agentcfg.secrets.marks import REFERENCE
from agentcfg.text import replace_word

Shape = tuple[str, ...]
"""A key path without list indexes and directives."""


class Symbol(NamedTuple):
    """Something that has a name."""

    kind: str
    """A kind of object, `template`, `var`, `environment`, `file` or `tool`.

    A use can also have `route`, for a route of any kind, and `object`, for a selector without a kind.
    """
    name: str
    """An id or a name. A tool's is `SERVICE/NAME`, and a file's is its absolute path."""

    def may_be(self, kind: str) -> bool:
        """Whether this can stand for something of that kind."""
        spec = next((spec for spec in KINDS.values() if spec.name == kind), None)
        return self.kind in ((kind, spec.id_space, "object") if spec else (kind,))


class Mention(NamedTuple):
    """A symbol in the text at a key path."""

    symbol: Symbol
    path: KeyPath
    offset: int
    text: str
    """The characters from `offset` on. They may be a part of the name, as a tool's is in a selection."""
    defines: bool = False
    at_key: bool = False
    is_glob: bool = False
    """Whether the place takes a glob. The name itself may still have no wildcard."""


_NODE_USES = {("model", "llm_route_id"): "llm_route", ("tools", "mcp_service_id"): "mcp_service"}
_USES: dict[str, dict[Shape, str]] = {
    spec.document: {
        tuple(part for part in each.path if part != ANY): "route" if each.any_route else each.target
        for each in spec.references
    }
    for spec in KINDS.values()
}
"""For each kind of document, what the texts at these ends of a shape name."""
_USES["Agent"] |= _NODE_USES | {("permissions", "auto_approve_tools"): "tool", ("extends",): "template"}
_USES["LLMRoute"] |= {("target_policy", "provider_id"): "provider"}
_USES["Template"] = _USES["Agent"]
_USES["Test"] = {("agent",): "agent", ("approve",): "tool", ("script", "call"): "tool"}
_USES["Test"] |= {("expect", key): "tool" for key in TOOL_LISTS} | {("calls_with", "tool"): "tool"}
_USES["Policy"] = {("agents",): "agent", ("except",): "agent", ("forbid", "provider"): "provider"}
_USES["Policy"] |= {("forbid", "tool"): "tool", ("forbid", "together"): "tool"}
_USES[PROJECT] = {(key,): "object" for key in ("manage", "protect", "released", "external")}
_FREE_FORM = FREE_MAPS | {"arguments", "json_schema", "tool_results", "when", "require", "vars", "headers"}


def mentions(kind: str, data: Any) -> Iterator[Mention]:
    """Every definition and use in a document of this kind. A file's name is as it is written."""
    yield from _in_document(kind, data)
    for path, text in all_texts(data, ()):
        if path[-1:] in (("$file",), ("$skill",)):
            yield Mention(Symbol("file", text), path, 0, text)
        for found in REFERENCE.finditer(text) if "${" in text else ():
            if found[1]:
                yield Mention(Symbol("var", found[1]), path, found.start(1), found[1])


def _in_document(kind: str, data: Any) -> Iterator[Mention]:
    return (mention for each in written_objects(kind, data) for mention in _in_object(*each))


def _in_object(kind: str, base: KeyPath, data: dict[str, Any]) -> Iterator[Mention]:
    """The mentions in one of `written_objects`, without those in the others inside it."""
    yield from _definition(kind, data, base)
    for key, value in data.items():
        path = (*base, key)
        if key == "environments":
            for name in value if isinstance(value, dict) else ():
                yield _whole("environment", name, (*path, name), defines=kind == PROJECT, at_key=True)
        elif key == "only_in":
            yield from (_whole("environment", name, where) for where, name in all_texts(value, path))
        elif kind == PROJECT and key == "secrets":
            yield from (_whole("var", name, where, defines=True) for where, name in all_texts(value, path))
        elif kind == PROJECT and key == "vars" and isinstance(value, dict):
            yield from (_whole("var", name, (*path, name), defines=True, at_key=True) for name in value)
        elif kind == "Policy" and key in ("when", "require"):
            yield from _in_schema(str(data.get("applies_to") or "Agent"), value, path, ())
        elif key != COMPANIONS and kind != BUNDLE:
            yield from _in_value(kind, value, path, (key,), data)


def _whole(kind: str, text: str, path: KeyPath, offset: int = 0, **facts: bool) -> Mention:
    name = text.strip()
    return Mention(Symbol(kind, name), path, offset + text.index(name), name, **facts)


def _definition(kind: str, data: dict[str, Any], base: KeyPath) -> Iterator[Mention]:
    spec, name, defines = BY_DOCUMENT.get(kind), data.get("id"), "$remove" not in data
    if isinstance(name, str) and (spec or kind == "Template"):
        own = spec.name if spec else "agent" if base else "template"
        yield _whole(own, name, (*base, "id"), defines=defines)
    elif kind == "ManagedModel":
        yield from (found._replace(defines=defines) for found in _model(data, base))


def _model(data: dict[str, Any], path: KeyPath) -> Iterator[Mention]:
    provider, model = data.get("provider_id"), data.get("upstream_model")
    if isinstance(provider, str) and isinstance(model, str):
        found = _whole("managed_model", model, (*path, "upstream_model"))
        yield found._replace(symbol=Symbol("managed_model", f"{provider.strip()}/{found.text}"))


def _in_value(kind: str, value: Any, path: KeyPath, shape: Shape, holder: Any) -> Iterator[Mention]:
    """The uses at or below a key. `holder` is the mapping that has the last key of the shape."""
    if shape[-1] in _FREE_FORM:
        for name in value if shape[-1] == "tool_results" and isinstance(value, dict) else ():
            yield from _tool(name, (*path, name), at_key=True)
    elif not isinstance(value, str):
        if shape[-1] == "candidates" and isinstance(value, dict):
            yield from _model(value, path)
        for step, item in children(value):
            below = (
                (shape, holder)
                if isinstance(step, int) or step in MERGE_DIRECTIVES
                else ((*shape, step), value)
            )
            yield from _in_value(kind, item, (*path, step), *below)
    elif shape[-2:] == ("tools", "tools") and isinstance(
        service := value_at(holder, ("mcp_service_id",)), str
    ):
        found = _whole("tool", value, path, is_glob=True)
        yield found._replace(symbol=Symbol("tool", f"{service.strip()}/{found.text}"))
    elif target := next(
        (name for end, name in _USES.get(kind, {}).items() if shape[-len(end) :] == end), None
    ):
        if target == "tool":
            yield from _tool(value, path, service_glob=kind == "Policy")
        elif target == "object":
            selected, glob = split(value)
            yield _whole(selected or target, glob, path, len(value) - len(glob), is_glob=True)
        else:
            yield _whole(target, value, path, is_glob=kind in ("Policy", "Test"))


def _tool(text: str, path: KeyPath, *, at_key: bool = False, service_glob: bool = False) -> Iterator[Mention]:
    """The service and the tool in `SERVICE/NAME`."""
    service, slash, name = text.partition("/")
    if slash:
        yield _whole("mcp_service", service, path, at_key=at_key, is_glob=service_glob)
    if slash or service_glob:
        found = _whole("tool", name if slash else text, path, len(service) + 1 if slash else 0)
        yield found._replace(symbol=Symbol("tool", text.strip()), at_key=at_key, is_glob=True)


def _in_schema(kind: str, schema: Any, path: KeyPath, shape: Shape) -> Iterator[Mention]:
    """The ids that a policy's schema names with `const` or `enum`, for a field that holds such ids."""
    for step, item in children(schema):
        if step == "properties" and isinstance(item, dict):
            for key, below in item.items():
                yield from _in_schema(kind, below, (*path, step, key), (*shape, key))
        elif step not in ("const", "enum"):
            yield from _in_schema(kind, item, (*path, step), shape)
        elif shape == ("id",) and kind in BY_DOCUMENT:
            own = BY_DOCUMENT[kind].name
            yield from (_whole(own, text, where) for where, text in all_texts(item, (*path, step)))
        elif shape:
            yield from _in_value(kind, item, (*path, step), shape, None)


def possible_mentions(policy: Mapping[str, Any], name: str) -> Iterator[KeyPath]:
    """Where a policy's schemas may mean this id. Behind a `$ref` or in a `pattern`, that can't be known."""
    for path, text in all_texts({key: policy.get(key) for key in ("when", "require")}):
        is_value = {"const", "enum", "pattern"} & {*path} and text.partition("/")[0] == name
        if is_value or (path[-1] == "pattern" and replace_word(text, name, "") != text):
            yield path


def renamed(kind: str, data: dict[str, Any], moves: Mapping[Symbol, str]) -> dict[str, Any]:
    """A document with the new id wherever it spells out an old one. The same object if it has none."""
    result = data
    for each in _in_document(kind, data):
        new = next(
            (moves[old] for old in moves if old.name == each.text and each.symbol.may_be(old.kind)), None
        )
        if new and each.text == each.symbol.name and not each.at_key:
            result = deepcopy(data) if result is data else result
            holder, key = value_at(result, each.path[:-1]), each.path[-1]
            holder[key] = holder[key][: each.offset] + new + holder[key][each.offset + len(each.text) :]
    return result
