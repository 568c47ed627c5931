"""Reading objects from the gateway. What the Admin API shows of an object is called a view.

Objects are compared by content. For most kinds `updated_at` changes with no write, so versions come from
lists. A managed model has no timestamp at all.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from agentcfg.data.trees import Wire, texts_at
from agentcfg.model.kinds import AGENT_KINDS, KINDS, Key, Kind
from agentcfg.model.reading import read_object
from agentcfg.model.route import PROTOCOLS
from agentcfg.rules.agents import is_addressable
from agentcfg.secrets.redaction import SHORTEST_SECRET
from agentcfg.store.gateway.client import AdminClient, Answer, segment
from agentcfg.store.protocol import Activity, Stored


def fetch(client: AdminClient, key: Key, path: str) -> Stored | None:
    """The object as it stands, or None. A blocked object is recovered, so only writers may call this."""
    answer = client.get(path)
    # From v0.7.3, an agent whose last write failed half-way may not be what its view shows.
    # Such a provider can't be read at all.
    status = client.get(f"{path}/mutation") if key.kind == "provider" and answer.status == 503 else answer
    if status.body and status.body.get("pending_mutation"):
        recover(client, path, answer.body)
        answer = client.get(path)
    # A 404 in words that we don't know may be another build's, or a proxy's.
    if answer.is_absence or (answer.status == 404 and answer.error and key not in read_lists(client, [key])):
        return None
    return without_version(key, _view_in(client, key, answer))


def whole_body(client: AdminClient, key: Key, path: str) -> Wire:
    """The object as a body for a PUT, with the fields that we don't know, since what is omitted is erased."""
    return without_view_fields(key.kind, _view_in(client, key, client.get(path)))


def _view_in(client: AdminClient, key: Key, answer: Answer) -> dict[str, Any]:
    if answer.status != 200 or answer.body is None or not is_view(key.kind, answer.body):
        raise client.unexpected(answer)
    return answer.body


def without_view_fields(kind: Kind, view: dict[str, Any]) -> Wire:
    """A view without what the gateway adds when it shows an object."""
    return {name: value for name, value in view.items() if name not in KINDS[kind].view_fields}


def recover(client: AdminClient, path: str, view: object = None) -> None:
    """Have the gateway settle the write that failed half-way, and so unblock the object."""
    if (answer := client.repeat("POST", f"{path}/recover")).status != 200:
        raise client.unexpected(answer, [view])


def without_version(key: Key, view: dict[str, Any]) -> Stored:
    """The object in a view that is not from a list, whose `updated_at` therefore can't be trusted."""
    return replace(from_view(key.kind, view), updated_at="")


def items_of(client: AdminClient, kind: Kind, answer: Answer) -> list[dict[str, Any]]:
    """The views in a list. Any other answer is an error, never an empty list."""
    if kind not in AGENT_KINDS and (answer.status, answer.body) == (200, {"items": None}):
        return []
    items = answer.body.get("items") if answer.status == 200 and answer.body else None
    if not isinstance(items, list) or not all(is_view(kind, item) for item in items):
        raise client.unexpected(answer)
    values = (text for path in KINDS[kind].sensitive for item in items for _, text in texts_at(item, path))
    words = (word for value in values for word in (value, value.rpartition(" ")[2]))  # as in `Bearer TOKEN`
    client.secrets.update(word for word in words if len(word) >= SHORTEST_SECRET)
    return items


def objects_in(kind: Kind, views: Iterable[dict[str, Any]]) -> dict[Key, Stored]:
    """The objects in a list. The models `a/b` + `c` and `a` + `b/c` share an id, and so are unwritable."""
    objects: dict[Key, Stored] = {}
    for view in sorted(views, key=lambda view: _address(kind, view)):
        stored = from_view(kind, view)
        if stored.key in objects:
            stored = replace(stored, unwritable="the gateway holds two objects that go by this id")
        objects[stored.key] = stored
    return objects


def models_of(client: AdminClient, provider_id: str) -> list[Key]:
    """The managed models of one provider."""
    answer = client.get(f"{KINDS['managed_model'].api_path}?provider_id={segment(provider_id)}")
    views = items_of(client, "managed_model", answer)
    return [key_of("managed_model", view) for view in views if view["provider_id"] == provider_id]


def read_lists(client: AdminClient, keys: Iterable[Key]) -> dict[Key, Stored]:
    """Those of the objects that exist, with their versions. It takes one request for each kind."""
    wanted = set(keys)
    return {
        key: from_view(kind, view)
        for kind in sorted({key.kind for key in wanted})
        for view in items_of(client, kind, client.get(KINDS[kind].api_path))
        if (key := key_of(kind, view)) in wanted
    }


def _address(kind: Kind, wire: Wire) -> list[str]:
    return [wire[name] for name in KINDS[kind].address]


def key_of(kind: Kind, view: dict[str, Any]) -> Key:
    """The key of the object in a view."""
    return Key(kind, "/".join(_address(kind, view)))


def object_path(kind: Kind, wire: Wire) -> str:
    """The object's path in the Admin API. A model's id can't tell it, since either half may hold a `/`."""
    return "/".join([KINDS[kind].api_path, *map(segment, _address(kind, wire))])


def is_view(kind: Kind, value: object) -> bool:
    """Whether this can be one of the gateway's objects."""
    return isinstance(value, dict) and all(isinstance(value.get(name), str) for name in KINDS[kind].address)


def from_view(kind: Kind, view: dict[str, Any]) -> Stored:
    """The object in a view. One that the model can't hold whole is marked unwritable."""
    key = key_of(kind, view)
    reading = read_object(kind, without_view_fields(kind, view))
    known = reading.known or key.spec.model(**{name: view[name] for name in key.spec.address})
    wire, unwritable = known.to_wire(), reading.unwritable
    read_only = "read_only" in key.spec.view_fields and view.get("read_only") is True
    if read_only:
        unwritable = "it is read-only, since it comes from the gateway's startup configuration"
    elif kind == "agent_route" and (view.get("protocol") or "agent") not in PROTOCOLS:
        unwritable = unwritable or "it has a `protocol` that this agentcfg does not know"
    elif kind == "agent" and not is_addressable(key.id):
        unwritable = "the Admin API can't address an agent with that id"
    return Stored(
        key,
        wire,
        created_at=str(view.get("created_at") or ""),
        updated_at=str(view.get("updated_at") or ""),
        unwritable=unwritable,
        activity=_activity(view.get("runtime_status")),
        read_only=read_only,
        view={name: view[name] for name in key.spec.view_fields & view.keys()},
    )


def _activity(status: object) -> Activity | None:
    if not isinstance(status, dict):
        return None
    runs, permissions = status.get("active_runs", 0), status.get("pending_permissions", 0)
    return Activity(runs, permissions) if isinstance(runs, int) and isinstance(permissions, int) else None


def wire_of(stored: Stored | None) -> Wire | None:
    """The object's content, or None if there is no object."""
    return stored.wire if stored else None


def same_content(one: Stored | None, other: Stored | None) -> bool:
    """Whether two reads saw the same content."""
    if one is None or other is None:
        return one is other
    return (one.wire, one.unwritable) == (other.wire, other.unwritable)
