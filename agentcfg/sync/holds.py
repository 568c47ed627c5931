"""What sync leaves to a person, though `apply` would go on."""

from collections.abc import Iterator
from pathlib import Path

from agentcfg.approval.answers import refusal
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import StoredRequest
from agentcfg.data.trees import Wire
from agentcfg.diff.fields import field_changes
from agentcfg.errors import RefusedError
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.snapshots import changes_of, kept_form
from agentcfg.model.kinds import Key
from agentcfg.model.switching import switched_off
from agentcfg.plan.model import Plan
from agentcfg.store.sql.sqlite import SqliteDatabase
from agentcfg.text import series


def refuse_ledger_in(checkout: Path, ledger: Ledger) -> None:
    """Raise if the ledger is a file in the checkout, where no other command would find it."""
    database = ledger.database
    if isinstance(database, SqliteDatabase) and database.path.is_relative_to(checkout):
        raise RefusedError(
            "the store or its ledger would be a file in sync's own checkout, which does not last",
            hint="give a URL or an absolute path: as `store` and `ledger`, or with --store and --ledger",
            rule="ledger-required",
        )


def refuse_undoing_rollback(plan: Plan, ledger: Ledger) -> None:
    """Raise if the plan brings back all that a rollback, the last change of an object, took from it."""
    if keys := sorted(set(_undone(plan, ledger))):
        raise RefusedError(
            f"this commit would undo the rollback of {series([str(key) for key in keys], limit=3)}",
            hint="revert or correct that change in git; to bring it back as it was, run `agentcfg apply`",
            rule="undoes-rollback",
        )


def _undone(plan: Plan, ledger: Ledger) -> Iterator[Key]:
    objects, changed = plan.basis.desired.objects, {change.key for change in plan.changes}
    for entry in plan.basis.state.history:
        if entry.command not in ("apply", "rollback"):
            continue
        touched = changed & {(kind, name) for kind, name, _ in entry.changes}
        changed -= touched
        if not (touched and entry.command == "rollback"):
            continue
        for key, _, before, after in changes_of(ledger, entry)[0]:
            item = objects.get(key)
            wanted = kept_form(key, item.marked_wire, item.secret_paths)[0] if item else None
            old, new = (side.wire if side else None for side in (before, after))
            if key in touched and _brings_back(key, wanted, old, new):
                yield key


def _brings_back(key: Key, wanted: Wire | None, before: Wire | None, after: Wire | None) -> bool:
    """Whether `wanted` undoes the step from `before` to `after`, whatever else it changes."""
    if wanted and before and after:
        taken = field_changes(after, before, after, before)
        brought = {each.label: each.after for each in field_changes(after, wanted, after, wanted)}
        return bool(taken) and all((each.label, each.after) in brought.items() for each in taken)
    if wanted and before:  # `disable` may have switched it off since
        return switched_off(key.kind, wanted) == switched_off(key.kind, before)
    return wanted == before != after


def refuse_asking_again(earlier: StoredRequest, registry: Registry) -> None:
    """Raise if the plan's request ended without an approval.

    One that another plan's request displaced is asked again, once that is no longer open.
    """
    if earlier.is_open or earlier.state == "used":
        return
    ours = (earlier.request.project, earlier.request.environment)
    if earlier.result.ending != "superseded" or any(
        entry.is_open and (entry.request.project, entry.request.environment) == ours
        for entry in registry.entries()
        if entry.request.requester != earlier.request.requester
    ):
        raise refusal(earlier)
