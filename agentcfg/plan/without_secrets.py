"""Comparing objects whose secrets were not read, by the names that the ledger has for them."""

from agentcfg.data.trees import KeyPath, Wire, map_leaves, value_at
from agentcfg.ledger.forms import named_form, with_texts_of
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import Key
from agentcfg.plan.scope import PlanScope
from agentcfg.secrets.by_name import UNNAMED, filling, same_by_name
from agentcfg.secrets.by_path import mask_paths
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.secrets.marks import MARK_START


def stored_names(key: Key, wire: Wire, scope: PlanScope) -> Wire:
    """A stored object with its secrets as names. If the ledger lacks its content, each is `UNNAMED`."""
    state, paths = scope.state, scope.sensitive_paths(key)
    if last := state.last_applied(key):
        return last
    held = mask_paths(wire, state.sensitive_paths(key, None) if key in state.records else paths)
    named: Wire = map_leaves(
        mask_paths(wire, paths), lambda at, text: UNNAMED if value_at(held, at) == SENSITIVE else text
    )
    return named


def with_stored_secrets(item: DesiredObject, stored: Wire, scope: PlanScope) -> Wire:
    """The desired object with the stored text for each one that holds a mark and is not known to differ.

    A stored text is only ever matched against the ledger's, so that no edit of the sources can probe it.
    """
    key, record = item.key, scope.our_record(item.key)
    named = stored_names(key, stored, scope) if record else None
    if key not in scope.state.drifted and named == named_form(key, item.wire, item.secret_paths):
        named = None

    def unchanged(text: str, real: str, path: KeyPath) -> bool:
        last = value_at(named, path)
        known = isinstance(last, str) and last != UNNAMED
        fits = not known or (same_by_name(text, last) and filling(last, real) is not None)
        return MARK_START in text and fits

    wire: Wire = with_texts_of(item.wire, stored, unchanged)
    return wire


def with_real_values(last: Wire, stored: Wire, marked: Wire) -> Wire:
    """The last applied form, with the stored text for each masked one that fits and is not edited."""

    def unchanged(text: str, real: str, path: KeyPath) -> bool:
        written = value_at(marked, path)
        alike = text == UNNAMED or MARK_START not in text or same_by_name(text, str(written))
        return alike and filling(text, real) is not None

    wire: Wire = with_texts_of(last, stored, unchanged)
    return wire
