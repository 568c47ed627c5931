"""Reading a store for `get`: its objects, masked, with their owners and their drift."""

from typing import NamedTuple

from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.data.trees import Wire
from agentcfg.errors import AgentNotFoundError
from agentcfg.ledger.state import State, read_state
from agentcfg.ledger.target import Target, open_target
from agentcfg.model.globs import matches, named_kinds, respelt, split
from agentcfg.model.kinds import ALL_KINDS, KINDS, Key
from agentcfg.queries.known_secrets import sensitive_paths
from agentcfg.store.protocol import Stored
from agentcfg.text import did_you_mean, quote, suggest

_NOT_YET = "the store does not exist yet, and the first apply creates it"
_NO_SECRET = (
    "A virtual key has no secret in this store: only a gateway makes one, when the key is applied to it."
)


class Listing(NamedTuple):
    """Some objects of a store, as they may be shown."""

    objects: dict[Key, Wire]
    state: State
    if_empty: str
    """What to say when there are no objects."""
    notices: list[str]


def list_store(options: Options, selector: str | None, *, show_secrets: bool) -> Listing:
    """The store's objects, or those that the selector fits, which must be some."""
    with open_target(load_environment(options)) as target:
        # Listing managed models makes a gateway call providers, so a kind that is named is read alone.
        named = named_kinds([selector or ""])
        state = read_state(target, lambda _: named or ALL_KINDS, skip_closed=not named)
        listing = listed(options, target, state, selector, show_secrets=show_secrets)
    return (
        listing if named else listing._replace(notices=[*state.existing.closed_notices(), *listing.notices])
    )


def listed(
    options: Options, target: Target, state: State, selector: str | None, *, show_secrets: bool
) -> Listing:
    """The listing of what was read from an open store."""
    store, absent = target.store, target.is_absent()
    stored = state.existing.objects
    keys = sorted(key for key in stored if selector is None or matches(key, [selector]))
    if selector is not None and not keys:
        kind, glob = split(selector)
        hint = _NOT_YET if absent else _hint(selector, state)
        noun = KINDS[kind].noun if kind else "object"
        raise AgentNotFoundError(f"{store.identity} has no {noun} {quote(glob)}", hint=hint)
    if show_secrets:
        shown = {key: _in_clear(stored[key]) for key in keys}
    else:
        paths = sensitive_paths(options, store, state, keys)
        shown = {key: key.spec.mask(stored[key].wire, paths[key]) for key in keys}
    if_empty = f"{store.identity} holds no objects{f': {_NOT_YET}' if absent else ''}."
    no_secret = show_secrets and not store.gateway and any(key.kind == "virtual_key" for key in keys)
    return Listing(shown, state, if_empty, [_NO_SECRET] if no_secret else [])


def _in_clear(stored: Stored) -> Wire:
    """The object with the sensitive values that a gateway adds to it."""
    added = {name: value for name, value in stored.view.items() if stored.key.spec.is_sensitive((name,))}
    return stored.wire | added


def _hint(selector: str, state: State) -> str:
    if corrected := respelt(selector):
        return did_you_mean(selector, corrected)
    (kind, glob), keys = split(selector), state.existing.objects
    if kind:
        ids = [key.id for key in keys if key.kind == kind]
        return suggest(glob, ids, f"`agentcfg get '{kind}/*'` lists those that it holds")
    if (named := glob.removesuffix("s")) in KINDS:
        return f"`agentcfg get '{named}/*'` lists all of that kind"
    return suggest(glob, [key.id for key in keys], "`agentcfg get` lists what it holds")
