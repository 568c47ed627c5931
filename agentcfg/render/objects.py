"""Objects as a table, YAML or JSON, and the origins of their values for `compile --explain`.

A stored object may have any shape, so no key is taken for granted.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from agentcfg.data.scalars import has_passed, parse_time
from agentcfg.data.trees import ANY, Wire, format_path, texts_at, value_at
from agentcfg.model.kinds import KINDS, Key, Kind
from agentcfg.model.switching import is_off
from agentcfg.outputs.objects import OriginOutput
from agentcfg.render.lines import Line, Span, paragraphs, table
from agentcfg.text import series, shortened
from agentcfg.yamledit.writer import dump_yaml

if TYPE_CHECKING:
    from agentcfg.compiler.explain import ValueOrigin
    from agentcfg.queries.listing import Listing
_VALUE_WIDTH = 29


def _at(value: Any, *path: str) -> str:
    return str(value_at(value, path) or "")


def _runtime(agent: Wire) -> str:
    runtime = agent.get("runtime")
    detail = _at(runtime, "builtin", "topology", "kind") or _at(runtime, "acp", "agent_type")
    return "/".join(filter(None, (_at(runtime, "type"), detail))) or "unknown"


def _match(route: Wire) -> str:
    return _at(route, "match_policy", "host") + (_at(route, "match_policy", "path_prefix") or "/")


def _access(route: Wire) -> Span:
    return "key" if _at(route, "auth_policy", "require_virtual_key") else ("open", "yellow")


class Overview(NamedTuple):
    """How the objects of one kind are shown briefly."""

    columns: Mapping[str, Callable[[Wire], Span]]
    """The cells of `get`'s table, by heading."""
    summary: Callable[[Wire], str]
    """A few words for a plan."""


def _column(*path: str) -> Callable[[Wire], str]:
    return lambda wire: _at(wire, *path)


def _providers(route: Wire) -> str:
    names = (name for each, _, name in KINDS["llm_route"].referenced(route) if each.target == "provider")
    return ",".join(dict.fromkeys(names))


def _address(service: Wire) -> str:
    return _at(service, "command" if service.get("transport") == "stdio" else "url")


def _allowed_routes(key: Wire) -> str:
    return series([name for _, name in texts_at(key, ("allowed_route_ids", ANY))], limit=3) or "every route"


def _expiry(key: Wire) -> str:
    return _time(_at(key, "expires_at")) or "never"


def _overrides(model: Wire) -> str:
    overrides = model.get("capability_overrides")
    return (",".join(overrides) or "no capability") if isinstance(overrides, dict) else ""


OVERVIEWS: dict[Kind, Overview] = {
    "provider": Overview(
        {"TYPE": _column("provider_type"), "ADDRESS": _column("base_url")}, _column("provider_type")
    ),
    "managed_model": Overview(
        {"OVERRIDES": _overrides}, lambda model: "enabled" if model.get("enabled") else "disabled"
    ),
    "llm_route": Overview(
        {"PROTOCOL": _column("protocol"), "PROVIDERS": _providers, "MATCH": _match, "ACCESS": _access},
        lambda route: f"{_match(route)} -> {_providers(route)}",
    ),
    "mcp_service": Overview({"TRANSPORT": _column("transport"), "SERVER": _address}, _address),
    "mcp_route": Overview(
        {"SERVICE": _column("service_id"), "MATCH": _match, "ACCESS": _access},
        lambda route: f"{_match(route)} -> {_at(route, 'service_id')}",
    ),
    "virtual_key": Overview({"ROUTES": _allowed_routes, "EXPIRES (UTC)": _expiry}, _allowed_routes),
    "agent": Overview(
        {"NAME": _column("name"), "RUNTIME": _runtime},
        lambda agent: f"{_at(agent, 'name')}, {_runtime(agent)}",
    ),
    "agent_route": Overview(
        {"AGENT": _column("agent_id"), "MATCH": _match, "ACCESS": _access},
        lambda route: f"{_match(route)} -> {_at(route, 'agent_id')}",
    ),
}


def objects_table(listing: "Listing") -> Iterator[Line]:
    """One table for each kind that has objects."""
    by_kind = groupby(listing.objects, lambda key: key.kind)
    return paragraphs(_table([object_row(listing, key) for key in keys]) for _, keys in by_kind)


def _table(rows: Sequence[Mapping[str, Span]]) -> Iterator[Line]:
    header = list(dict.fromkeys(heading for row in rows for heading in row))
    return table(header, [[row.get(heading) or "-" for heading in header] for row in rows])


def object_row(listing: "Listing", key: Key) -> dict[str, Span]:
    """An object's cells, by heading."""
    wire, stored = listing.objects[key], listing.state.existing.objects[key]
    record = listing.state.records.get(key)
    status = "disabled" if is_off(wire) else "expired" if has_passed(_at(wire, "expires_at")) else "enabled"
    status += (",read-only" if stored.read_only else "") + (",drift" if key in listing.state.drifted else "")
    return {
        key.spec.noun.upper(): key.id,
        **{heading: cell(wire) for heading, cell in OVERVIEWS[key.kind].columns.items()},
        "STATUS": (status, "" if status == "enabled" else "yellow"),
        "OWNER": (record and record.project) or "",
        "UPDATED (UTC)": _time(stored.updated_at),
        **({"SECRET": _at(wire, "key")} if "key" in wire else {}),
    }


def _time(text: str) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if (moment := parse_time(text)) else ""


def objects_json(masked: Mapping[Key, Wire]) -> dict[str, Any]:
    """The `ObjectsOutput` that `compile` and `get` print. Each kind has a list, even if empty."""
    lists = {
        spec.json_key: [wire for key, wire in masked.items() if key.kind == kind]
        for kind, spec in KINDS.items()
    }
    return {"format_version": 1, **lists}


def objects_yaml(masked: Mapping[Key, Wire]) -> str:
    """One source document for each object."""
    return "---\n".join(dump_yaml(key.spec.as_document(wire)) for key, wire in masked.items())


def origins_text(origins: Sequence["ValueOrigin"]) -> Iterator[Line]:
    """A table for each object: every value, and where it was written."""
    return paragraphs(
        [[(str(key), "bold")], *table(("PATH", "VALUE", "FROM"), [*map(_origin_row, rows)])]
        for key, rows in groupby(origins, lambda origin: origin.key)
    )


def origin_json(origin: "ValueOrigin") -> OriginOutput:
    """One item of `origins`."""
    where = origin.location
    return {
        "kind": origin.key.kind,
        "id": origin.key.id,
        "path": format_path(origin.path),
        "value": origin.value,
        "source": _source(origin),
        "file": where.file if where else None,
        "line": where.line if where else None,
        "column": where.column if where else None,
    }


def _source(origin: "ValueOrigin") -> str:
    start = "document" if origin.template is None else f"template {origin.template}"
    return "default" if origin.is_default else ", ".join([start, *origin.steps])


def _origin_row(origin: "ValueOrigin") -> list[Span]:
    path, value = format_path(origin.path), json.dumps(origin.value, ensure_ascii=False)
    value = shortened(value, _VALUE_WIDTH)
    if not (where := origin.location):
        return [path, value, (_source(origin), "dim")]
    detail = ", ".join(origin.steps) if origin.template is None else _source(origin)
    return [path, value, f"{where.file}:{where.line}" + (f" ({detail})" if detail else "")]
