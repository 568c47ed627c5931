"""References and route ids, checked on what a store would hold after a plan."""

from collections.abc import Iterator

from agentcfg.diagnostics import Diagnostic, Finding, Listed
from agentcfg.diff.fields import same
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import KINDS, ROUTE_KINDS, Key, Reference
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.placing import Found, placed
from agentcfg.rules.fleet import MOST_SUGGESTIONS
from agentcfg.secrets.marks import MARK_START, spell
from agentcfg.text import Message, names, nearest, quote, series

DELETED_ROUTE_HINT = (
    "a new route with that id would be open to the key: take the id out of `allowed_route_ids`, "
    "but delete the key if it is the last, since an empty list allows every route"
)


def check_references(final: FinalState) -> list[Diagnostic]:
    """Errors and warnings for what would be missing or in conflict.

    A missing target is only a warning for an object that is not written, or is only switched off.
    """
    errors: list[Found] = []
    warnings: list[Found] = []
    for item in final.scope.selected.values():
        stored = final.scope.state.existing.objects.get(item.key)
        before = stored.wire if stored else {}
        is_changed = item.key in final.written and not same({**before, "disabled": True}, item.wire)
        for reference, name in _missing(item, final):
            finding = _missing_finding(item, reference, name, final, len(errors) + len(warnings))
            if reference.any_route and name in dict(reference.names(before)).values():
                warnings.append((item, _stale_finding(item.key, finding)))
            else:
                (errors if is_changed else warnings).append((item, finding))
        if stored is None:
            errors += [(item, finding) for finding in _taken_id(item.key, final)]
    return [*_deletions_in_use(final), *placed(errors, "error"), *placed(warnings, "warning")]


def _missing(item: DesiredObject, final: FinalState) -> Iterator[tuple[Reference, str]]:
    """The references to nothing. Those that are required, or that a deletion breaks, have other checks."""
    for reference, _, name in item.key.spec.referenced(item.value):
        if (
            not (reference.required or MARK_START in name)
            and not any(key in final.wires or key in final.written for key in reference.keys(name))
            and all(final.knows(kind, item.key.kind) for kind in reference.kinds)
        ):
            yield reference, name


def _missing_finding(
    item: DesiredObject, reference: Reference, name: str, final: FinalState, earlier: int
) -> Finding:
    noun, place, defined = reference.noun, final.place, final.scope.desired.objects
    written = {text: where for where, text in reference.names(item.marked)}
    words = final.scope.words
    hint = f"{words.remedy}, or create it in the {place} first"
    if name not in written:
        marked = {spell(text): where for text, where in written.items() if MARK_START in text}
        message = f"the {place} has no {noun} with the id that {' or '.join(marked)} gives"
        return Finding("missing-reference", next(iter(marked.values()))[:-1], message, hint)
    if any(key in defined for key in reference.keys(name)):
        hint = "the sources define it, but PATHS or --target keep it out: bring it into the same plan"
    elif earlier < MOST_SUGGESTIONS:
        near = nearest(name, (key.id for key in final.wires if key.kind in reference.kinds))
        hint = f"did you mean {quote(near)}? If not, {hint}" if near else hint
    listed = Listed(f"the {place} lacks objects that {words.names}", noun, name)
    message = Message("the {} has no {} {}", place, noun, quote(name))
    return Finding("missing-reference", written[name], message, hint, listed=listed)


def _stale_finding(key: Key, missing: Finding) -> Finding:
    route = f"the route {quote(missing.listed.name)}" if missing.listed else "a route"
    message = f"{key} names {route}, which is gone"
    return Finding("deleted-route", missing.path, message, DELETED_ROUTE_HINT, listed=_stale_key(key))


def _stale_key(key: Key) -> Listed:
    return Listed("keys name routes that are deleted", key.spec.noun, key.id)


def _deletions_in_use(final: FinalState) -> Iterator[Diagnostic]:
    """An error for each deleted object that another names. A key that names a route only gets a warning."""
    users: dict[Key, dict[Key, None]] = {}
    for key, reference, gone in final.broken_references():
        if reference.any_route:
            message = f"{key} names {gone}, which the plan deletes"
            yield Diagnostic(
                "deleted-route",
                "warning",
                message,
                DELETED_ROUTE_HINT,
                objects=(key.id,),
                listed=_stale_key(key),
            )
        elif not reference.required:
            users.setdefault(gone, {})[key] = None
    for gone, keys in users.items():
        first, listing = next(iter(keys)), series([*map(str, keys)], limit=3)
        message = f"{gone} can't be deleted while {listing} {'names' if len(keys) == 1 else 'name'} it"
        if any(key.kind == "managed_model" for key in keys):
            message += "; a gateway deletes a provider's models with it"
        if not final.scope.words.stays and first in final.scope.selected:
            hint = f"keep it in the sources, or take it out of {first} too"
        else:
            hint = f"{first} {final.scope.why_it_stays(first)}"
        listed = Listed("the plan would delete objects that others still name", gone.spec.noun, gone.id)
        yield Diagnostic("still-referenced", "error", message, hint, objects=(gone.id,), listed=listed)


def _taken_id(key: Key, final: FinalState) -> Iterator[Finding]:
    for kind in ROUTE_KINDS if key.kind in ROUTE_KINDS else ():
        if kind != key.kind and (other := Key(kind, key.id)) in final.wires:
            message = f"the {final.place} has an {other.spec.noun} with the id {quote(key.id)}"
            hint = "agent routes, LLM routes and MCP routes share their ids: give this one another"
            yield Finding("route-id-taken", ("id",), message, hint)


def unlisted_users(final: FinalState) -> Iterator[Diagnostic]:
    """An error for deletions of what the objects in a closed list could still name."""
    for kind, answer in final.scope.state.existing.unlisted.items():
        named = {reference.target for reference in KINDS[kind].references if not reference.any_route}
        if gone := [key for key in final.deleted if key.kind in named]:
            message = f"{names(gone, 3)} can't be deleted, since the {KINDS[kind].noun}s can't be read"
            hint = f"{answer}: open that path in the gateway's proxy, so that their references can be checked"
            yield Diagnostic("still-referenced", "error", message, hint)


def unchecked_references(final: FinalState) -> Iterator[str]:
    """A notice for each closed list of a kind that the objects name, or that bears on a written route."""
    if unlisted := final.scope.state.existing.unlisted:
        named = (key.spec.referenced(item.value) for key, item in final.scope.selected.items())
        used = {kind for each in named for reference, _, _ in each for kind in reference.kinds}
        if any(key.kind in ROUTE_KINDS for key in final.written):
            used.update(ROUTE_KINDS, ["virtual_key"])
        for kind in sorted(used & unlisted.keys()):
            yield f"{unlisted[kind]}, so references to those are not checked."
