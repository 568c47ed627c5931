"""An agent's `companions`: what may be one, and the name by which layers merge them."""

from typing import Any

from agentcfg.data.scalars import route_slug
from agentcfg.data.trees import KeyPath, value_at
from agentcfg.diagnostics import Finding
from agentcfg.model.documents import COMPANION_KINDS, COMPANIONS
from agentcfg.text import quote, series, suggest

AGENT_ID = "AGENT_ID"
"""The variable that holds the id of the agent which is being composed."""
AGENT_ID_REFERENCE = f"${{{AGENT_ID}}}"


def is_companions(path: KeyPath) -> bool:
    """Whether a path leads to a document's `companions`, at the top or in an environment's block."""
    return path[-1:] == (COMPANIONS,) and (len(path) == 1 or (len(path) == 3 and path[0] == "environments"))


def companion_name(item: Any, agent_id: str) -> str | None:
    """A companion's `KIND/ID`, by its written or generated id. `agent_id` replaces `${AGENT_ID}`."""

    def text(path: KeyPath) -> str:
        value = value_at(item, path)
        value = value.strip() if isinstance(value, str) else ""
        return value.replace(AGENT_ID_REFERENCE, agent_id) if agent_id else value

    spec, name = COMPANION_KINDS.get(text(("kind",))), text(("id",))
    if spec and not name and spec.id_parts and text(spec.id_parts[0]):
        first, second = map(text, spec.id_parts)
        if spec.id_space == "route":  # a path with a variable has no slug yet, so a variable stands for that
            slug = route_slug(second)
            second = f"${{_{slug.replace('-', '_')}}}" if "${" in second else slug
        name = spec.id_start.format(first) + second
    return f"{spec.document}/{name}" if spec and name else None


def companion_problem(item: Any) -> Finding | None:
    """Why an item of `companions` can't be checked as an object. The path lies in the item."""
    kinds = series([f"`{kind}`" for kind in COMPANION_KINDS], "or")
    if not isinstance(item, dict):
        return Finding("wrong-type", (), "a companion must be a mapping", f"start it with a `kind`: {kinds}")
    if (kind := item.get("kind")) is None:
        return Finding("missing-key", ("kind",), "a companion needs a `kind`", f"write {kinds}")
    if not isinstance(kind, str) or kind not in COMPANION_KINDS:
        hint = f"write {kinds}" if kind == "Agent" else suggest(str(kind), COMPANION_KINDS, f"write {kinds}")
        shown = quote(kind) if isinstance(kind, str) else "this"
        return Finding("unknown-kind", ("kind",), f"{shown} is not a kind of companion", hint)
    if key := next((key for key in ("environments", "only_in") if key in item), None):
        hint = "add, change or `$remove` it under `companions` in the agent's own `environments` block"
        return Finding("unknown-key", (key,), f"a companion can't have `{key}`", hint, at_key=True)
    return None
