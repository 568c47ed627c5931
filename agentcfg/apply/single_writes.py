"""The writes of `disable`, `enable` and `rotate`. Each object is written alone, and nothing is undone."""

from collections.abc import Callable, Mapping
from functools import partial

from agentcfg.errors import StoreError
from agentcfg.model.kinds import Key
from agentcfg.model.switching import is_off
from agentcfg.plan.model import HeldBack, Plan
from agentcfg.plan.switching import SwitchRequest, not_switched
from agentcfg.store.protocol import Existing, Store, Stored, WritesFailedError


def switch(
    plan: Plan, request: SwitchRequest, store: Store, on_write: Callable[[], None]
) -> tuple[Mapping[Key, Stored], dict[Key, HeldBack]]:
    """Switch the objects. Returns all that the store then holds, and what it does not show as switched."""
    state, keys = plan.basis.state, [write.key for write in plan.writes]
    errors: dict[Key, StoreError] = {}
    for key in keys:
        try:
            store.switch(state.existing.objects[key], partial(request.switched, key, state=state))
        except StoreError as error:
            if not store.gateway:
                raise
            errors[key] = error
        on_write()
    now = store.read(state.kinds).objects if keys else state.existing.objects
    failed = {}
    for key in keys:
        if key not in now or is_off(now[key].wire) == request.on:
            why = errors.get(key) or StoreError("the store does not show the change", hint="try again")
            failed[key] = not_switched(key, str(why), why.hint)
    return now, failed


def at_risk_from_others(plan: Plan, store: Store) -> list[HeldBack]:
    """For a `disable` without the lock: an error for each object that the lock's holder may yet switch on."""
    request, state = plan.basis.request, plan.basis.state
    assert isinstance(request, SwitchRequest)
    errors = {}
    for key in request.matched(state, store):
        for entry, intentions, _ in state.open:
            forms = (intentions[key].before, *intentions[key].steps) if key in intentions else ()
            writes_on = entry.command != "disable" and any(
                each and each.wire and not is_off(each.wire) for each in forms
            )
            # These two announce no write to an object that has drifted, or that has no owner.
            is_named = entry.command in ("enable", "rotate") and key in entry.keys
            if writes_on or is_named or (key.kind == "agent" and key.id in entry.stale_agents):
                message = (
                    f"{key} is off now, but entry {entry.number} ({entry.command} by {entry.actor}) is "
                    "still at work on it, and a write that is on its way could switch it on"
                )
                hint = "run this again once that command has ended"
                errors[key] = HeldBack.of(key, "locked", message, hint)
    return list(errors.values())


def rotate(plan: Plan, store: Store, on_write: Callable[[], None]) -> Mapping[Key, Stored]:
    """Delete the key and create it again. Returns the new key, once the gateway shows another secret."""
    existing, key = plan.basis.state.existing, plan.changes[0].key
    old, now = existing.objects.get(key), dict[Key, Stored]()
    for write in plan.basis.writes:
        try:
            held = existing if write.action == "delete" else Existing({}, version=existing.version)
            now = dict(store.write([write], held, lambda _: on_write()))
        except WritesFailedError as failure:
            left = (
                "may still have its old secret"
                if write.action == "delete"
                else "is deleted, and not back yet"
            )
            raise StoreError(
                f"{key} {left}: {failure}", hint="run the same command again", rule="apply-failed"
            ) from None
    if old and now[key].view.get("key") == old.view.get("key"):
        raise StoreError(f"{key} was created again, but shows its old secret", hint="`agentcfg disable` it")
    return now
