"""Decoding a stored object. A store may hold what a later gateway, or a hand edit, put there."""

from typing import Any, NamedTuple

from pydantic import ValidationError

from agentcfg.data.trees import KeyPath, Wire, format_path
from agentcfg.model.base import GatewayObject
from agentcfg.model.kinds import KINDS, Kind
from agentcfg.text import series


class Reading(NamedTuple):
    """What this agentcfg understands of a stored object."""

    value: GatewayObject | None
    """The object without its unknown keys. None if a known key holds a bad value."""
    known: GatewayObject | None
    """The object without its bad values too. Only for showing: with no list of tools, it has every tool."""
    unknown_keys: tuple[str, ...] = ()
    unwritable: str | None = None
    """Why writing `known` back would lose something."""


def exact_object(kind: Kind, wire: Wire) -> GatewayObject | None:
    """The object, if the kind's model accepts it unchanged, with not even a null left out."""
    try:
        return KINDS[kind].model.model_validate(wire)
    except ValidationError:
        return None


def read_object(kind: Kind, wire: Wire) -> Reading:
    """Decode as much as the kind's model can hold. As on a gateway, a null counts as absent."""
    model = KINDS[kind].model
    try:
        value = model.model_validate(wire)
        return Reading(value, value)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_context=False)
    for problem in problems:
        wire = _without(wire, problem["loc"])
    try:
        known = model.model_validate(wire)
    except ValidationError:
        return Reading(None, None, unwritable="it has a form that this agentcfg does not know")
    lost = [found for found in problems if found["input"] is not None or isinstance(found["loc"][-1], int)]
    names = series([format_path(found["loc"]) for found in lost], limit=5)
    return Reading(
        known if all(found["type"] == "extra_forbidden" for found in lost) else None,
        known,
        tuple(format_path(found["loc"]) for found in problems if found["type"] == "extra_forbidden"),
        f"it has fields that this agentcfg does not know: {names}" if lost else None,
    )


def _without(value: Any, path: KeyPath) -> Any:
    """A copy without the last key on the path. A list goes whole if an item of it is the fault."""
    step, rest = path[0], path[1:]
    if isinstance(value, list):
        return [_without(item, rest) if index == step else item for index, item in enumerate(value)]
    if not isinstance(value, dict) or step not in value:
        return value
    if any(isinstance(later, str) for later in rest):
        return {**value, step: _without(value[step], rest)}
    return {name: item for name, item in value.items() if name != step}
