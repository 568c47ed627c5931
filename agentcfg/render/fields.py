"""Fields for the terminal, and as the Markdown of the field reference."""

import textwrap
from collections.abc import Iterator

from agentcfg.data.scalars import DURATION_PATTERN, INT64_MIN
from agentcfg.render.lines import Line
from agentcfg.schema.fields import Field, blocks, documents
from agentcfg.schema.files import Schema
from agentcfg.text import series

_WIDTH = 96
_TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "true or false"}


def _type(schema: Schema) -> str:
    """A type in words."""
    kind = schema.get("type", "")
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "$ref" in schema or "properties" in schema:
        return "block"
    if schema.get("pattern") == DURATION_PATTERN:
        return "duration" if kind == "string" else "duration or nanoseconds"
    if schema.get("format") == "date-time":
        return "timestamp"
    if isinstance(kind, list):
        return " or ".join(_type({"type": each}) for each in kind)
    if kind in ("array", "object"):
        name, inner = ("list", "items") if kind == "array" else ("map", "additionalProperties")
        each = _type(schema[inner]) if isinstance(schema.get(inner), dict) else "any"
        each = f"({each})" if " or " in each else f"{each}s" if each in ("block", "map") else each
        return name if each == "any" else f"{name} of {each}"
    if schema.get("minimum", INT64_MIN) > INT64_MIN:
        return f"{_TYPES[kind]} from {schema['minimum']}"
    return "text" if isinstance(schema.get("const"), str) else _TYPES.get(kind, "any")


def allowed_values(field: Field) -> list[str]:
    """The values that the schema lists for a field."""
    content = field.content
    if "const" in content:
        return [str(content["const"]).lower() if content["const"] is True else content["const"]]
    return content.get("enum") or content.get("x-choices") or content.get("x-choices-any-case") or []


def field_summary(field: Field) -> str:
    """A field's name, type and meaning, in Markdown."""
    return f"`{field.name}` ({_type(field.schema)})\n\n{_meaning(field)}"


def _meaning(field: Field) -> str:
    """The field's description, with the schema's allowed values and whether the field is required."""
    text: str = field.schema["description"]
    values = allowed_values(field)
    if any(f"`{value}`" not in text for value in values):
        text += f" Takes {series([f'`{value}`' for value in values], 'or', len(values))}."
    if field.path.startswith("template."):  # it may leave out what an agent must have
        text = text.replace(" Required.", "")
    return f"{text} Required." if field.required and "Required" not in text else text


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def field_text(field: Field) -> Iterator[Line]:
    """A field and those directly inside it, as lines for the terminal."""
    yield [(field.path, "bold"), "  ", (_type(field.schema), "cyan")]
    yield from _wrapped(_meaning(field))
    if field.children:
        yield ""
    for name, child in field.children.items():
        yield ["  ", (name, "bold"), "  ", (_type(child.schema), "cyan")]
        yield from _wrapped(_meaning(child), " " * 6)


def field_markdown(field: Field) -> str:
    """A field with a table of those inside it, and then a section for each block further in."""
    document = field.path.partition(".")[0]
    own = {title: block for title, block in blocks(field).items() if block is not field}
    places = {title: f"#{block.path.replace('.', '').lower()}" for title, block in blocks(field).items()}
    if field.path == "template":  # its blocks are the agent's
        shared = blocks(documents()["agent"]).items()
        own, places = {}, {title: f"agent.md#{block.path.replace('.', '')}" for title, block in shared}
    heading = f"# `{field.path}`" + ("" if field.path == document else f" ({_type(field.schema)})")
    parts = [heading, _meaning(field), *_table(field, places)]
    for block in sorted(own.values(), key=lambda block: _position(field, block)):
        parts += [f"## `{block.path}`", _meaning(block), *_table(block, places)]
    return "\n\n".join(parts)


def _position(outer: Field, inner: Field) -> list[int]:
    """A key that sorts fields in the order in which a file has them."""
    for index, child in enumerate(outer.children.values()):
        if f"{inner.path}.".startswith(f"{child.path}."):
            return [index, *_position(child, inner)]
    return []


def _table(field: Field, places: dict[str, str]) -> Iterator[str]:
    rows = []
    for name, child in field.children.items():
        kind = _type(child.schema)
        cell = f"[{kind}]({places[child.content['title']]})" if child.children else kind
        meaning = _meaning(child).replace("|", r"\|")
        rows.append(f"| `{name}` | {cell} | {meaning} |")
    if rows:
        yield "\n".join(["| Field | Type | Meaning |", "|---|---|---|", *rows])
