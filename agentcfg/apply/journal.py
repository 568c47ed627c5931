"""What a command puts in the ledger: at its start, at its end, and after a failure."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import takewhile

from agentcfg.data.scalars import timestamp
from agentcfg.errors import LockedError, StoreError
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.provenance import lock_holder
from agentcfg.ledger.records import HistoryEntry, Outcome, OwnerChange, ShownRisk, Touched
from agentcfg.ledger.recovery import Intention, settle
from agentcfg.ledger.states import ObjectState, add_states, last_sequence, rows_of_entry, state_as_of
from agentcfg.ledger.target import Target
from agentcfg.model.kinds import Key
from agentcfg.plan.gates import stricter
from agentcfg.plan.model import Plan
from agentcfg.plan.older_commit import environment_history, is_new_commit
from agentcfg.plan.rollback_point import History, is_unfinished_apply
from agentcfg.secrets.by_value import hide_literals
from agentcfg.store.protocol import Stored, WritesFailedError
from agentcfg.store.stale_agents import StaleAgents


class Journal:
    """The history entry and the states of one plan. `locked` is false only for a `disable`."""

    def __init__(self, plan: Plan, target: Target, actor: str, *, locked: bool) -> None:
        self._plan, self._basis, self._state = plan, plan.basis, plan.basis.state
        self._ledger, self._store, self._locked = target.ledger, target.store, locked
        self._final = dict(self._basis.recording.intended)
        # The entries that it closes pass on their stale agents, whether or not it refreshes them.
        versions = {key.id: "" for key in sorted(self._state.left_stale()) if locked}
        versions |= {
            key.id: self._state.version(key) or "" for key in sorted(self._basis.refreshes.ever_stale)
        }
        self.entry = replace(_new_entry(plan, actor), stale_agents=versions, refreshed=len(plan.refreshes))

    def transaction(self) -> AbstractContextManager[None]:
        """A transaction on the ledger. Once the lock is lost, it could overwrite the next holder's rows."""
        if self._locked and self._store.gateway:
            self._ledger.check_lock()
        return self._ledger.database.transaction()

    def is_current(self) -> bool:
        """Whether the ledger is still as the plan read it."""
        now = (self._ledger.last_number(), last_sequence(self._ledger))
        return now == (self._state.last_number, self._state.last_sequence)

    def start(self, approved_by: str | None) -> None:
        """Close the entries that were left open, and record what must be known if the command is killed."""
        ledger, recording, number = self._ledger, self._basis.recording, self.entry.number
        self.entry = replace(self.entry, approved_by=approved_by)
        for recovered in self._state.recovered if self._locked else ():
            recovered.close(ledger)
        add_states(ledger, number, "found", recording.found)
        add_states(ledger, number, "written", recording.before)
        if (self._plan.changes or self.entry.stale_agents) and self._store.gateway:
            add_states(ledger, number, "intended", recording.intended)
            ledger.save_entry(self.entry, is_open=True)
            if self.entry.gates_changed:
                ledger.save_gates(stricter(self._state.gates, self._basis.gates))

    def end(self, live: Mapping[Key, Stored], failed: Collection[Key], agents: StaleAgents) -> None:
        """Record the written objects, which are in `live`, and the rest. What `failed` is as before."""
        recording, entry, unrefreshed = self._basis.recording, self.entry, agents.now
        states = {key: state.at(live.get(key)) for key, state in self._final.items()} | dict(recording.after)
        states |= {key: self._state.of(key) for key in failed}
        done = tuple(each for each in entry.changes if each.key not in failed)
        outcome: Outcome = (
            "applied" if not (failed or unrefreshed) else "partial" if done or unrefreshed else "undone"
        )
        # A missing refresh must not join an apply to the next one. A repeated rollback is to finish it.
        complete = not (failed or self._plan.held_back or (unrefreshed and entry.command != "apply"))
        stale, refreshed = self._after_refreshes(unrefreshed, agents.refused)
        ended = replace(entry, outcome=outcome, changes=done or entry.changes, complete=complete)
        with self.transaction():
            if entry.gates_changed or self._basis.gates.safeguards != self._state.gates.safeguards:
                self._ledger.save_gates(self._basis.gates)
            if _has_news(entry) or entry.stale_agents:
                self._close(replace(ended, stale_agents=stale), states, refreshed)
            else:
                add_states(self._ledger, self._state.last_number, "written", states)
            changed = entry.changes and not entry.repair
            if complete and not changed and (earlier := _unfinished_run(self._plan, self._ledger)):
                self._ledger.save_entry(replace(earlier, complete=True))
            self._withdraw_if_empty(stale, agents)

    def fail(self, failure: WritesFailedError, agents: StaleAgents) -> None:
        """Record what a failed apply left. If that is in doubt, the entry stays open for the next command."""
        recording, states = self._basis.recording, {}
        for key in (failure.restored.keys() | failure.left.keys()) - failure.unknown:
            steps = [state for each, state in recording.intended if each == key]
            intention = Intention(recording.found.get(key) or self._state.last.get(key), steps)
            stored = failure.restored.get(key) or failure.left[key]
            if (state := settle(key, intention, self._state.of(key), stored)[1]) != self._state.of(key):
                states[key] = state
        outcome: Outcome = "partial" if failure.left or failure.unknown else "undone"
        stale, refreshed = self._after_refreshes(
            self._basis.refreshes.ever_stale if failure.unknown else agents.now, agents.refused
        )
        entry = replace(self.entry, outcome=outcome, stale_agents=stale)
        with self.transaction():
            self._close(entry, states, refreshed, in_doubt=bool(failure.unknown))
            self._withdraw_if_empty(stale, agents)

    def _withdraw_if_empty(self, stale: dict[str, str], agents: StaleAgents) -> None:
        """A command that only failed to make up for refreshes leaves no entry, or each retry would add one.

        The entry from which it took the stale agents gets them back.
        """
        ledger, number = self._ledger, self.entry.number
        is_retry = self._locked and stale and self._state.open and not self._state.was_interrupted
        if not is_retry or _has_news(self.entry) or agents.ever != agents.now.keys():
            return
        if ledger.last_number() == number and not any(rows_of_entry(ledger, number)):
            ledger.remove_entry(number)
            earlier = ledger.entry(self._state.open[-1].entry.number)
            ledger.save_entry(replace(earlier, stale_agents=stale), is_open=True)

    def _after_refreshes(
        self, stale: Collection[Key], refused: Collection[Key]
    ) -> tuple[dict[str, str], dict[Key, Stored]]:
        """The entry's `stale_agents` from now on, and the refreshed agents whose states need a version."""
        ours, before = self._basis.refreshes.ever_stale, self._state.existing.objects
        keys = [
            key
            for key in ours & before.keys()
            if self._basis.recording.after.get(key, self._state.of(key)).needs_version(before[key].updated_at)
        ]
        try:
            now = self._store.read().objects if keys else {}
        except StoreError:
            return self.entry.stale_agents, {}  # the next command reads the versions
        fresh = {key.id for key in ours.difference(stale)}
        left = {name: version for name, version in self.entry.stale_agents.items() if name not in fresh}
        unchanged = {key: now[key] for key in keys if key in now and now[key].wire == before[key].wire}
        return {key.id: "" for key in stale} | left | {key.id: "" for key in refused}, unchanged

    def _close(
        self,
        entry: HistoryEntry,
        states: Mapping[Key, ObjectState],
        refreshed: Mapping[Key, Stored],
        *,
        in_doubt: bool = False,
    ) -> None:
        """Stale agents, and objects that a later entry has touched, are left for the next command."""
        overtaken = self._touched_meanwhile()
        add_states(
            self._ledger, entry.number, "written", {k: s for k, s in states.items() if k not in overtaken}
        )
        for key, stored in refreshed.items():
            last = state_as_of(self._ledger, key)
            if last and last.version == self._state.version(key) != stored.updated_at:
                add_states(self._ledger, None, "written", {key: last.after_refresh(stored)})
        self._ledger.save_entry(entry, in_doubt or bool(entry.stale_agents or overtaken & self._final.keys()))

    def _touched_meanwhile(self) -> set[Key]:
        if self._ledger.last_number() <= self.entry.number:
            return set()
        later = takewhile(lambda each: each.number > self.entry.number, self._ledger.history())
        return {key for entry in later for key in entry.keys}

    def disabled_meanwhile(self) -> set[Key]:
        """The objects that a `disable` has switched off since the start, without waiting for the lock."""
        states = {key: state_as_of(self._ledger, key) for key in self._touched_meanwhile()}
        return {key for key, state in states.items() if state and state.kept_off}


def _has_news(entry: HistoryEntry) -> bool:
    """Whether the entry changes an object, an owner or a gate."""
    return bool(entry.changes or entry.claimed or entry.gates_changed or entry.owners)


def _new_entry(plan: Plan, actor: str) -> HistoryEntry:
    """The plan's entry in the history, still unfinished."""
    basis, state, changed = plan.basis, plan.basis.state, {change.key for change in plan.changes}
    (head, dirty), cause = basis.request.commit(), basis.cause
    final = dict(basis.recording.intended) | dict(basis.recording.after)
    owners = {key: new.project for key, new in final.items() if new.exists}
    moved = {key: owner for key, owner in sorted(owners.items()) if owner != state.of(key).project}
    claimed = [key for key, owner in owners.items() if key not in changed and owner == plan.project]
    return HistoryEntry(
        number=state.last_number + 1,
        time=timestamp(),
        actor=actor,
        project=plan.project,
        environment=plan.environment,
        plan_id=plan.id,
        outcome="unfinished",
        changes=tuple(Touched(*change.key, change.action) for change in plan.changes),
        commit=head.id if head else None,
        commit_time=head.time if head else 0,
        commit_parents=head.parents if head else (),
        dirty=dirty,
        risks=tuple(sorted({risk.rule for risk in plan.risks})),
        shown_risks=(
            *(ShownRisk("", "", risk.rule, risk.message) for risk in plan.gate_risks),
            *(ShownRisk(*each.key, risk.rule, risk.message) for each in plan.changes for risk in each.risks),
        ),
        claimed=sum(key in moved or key not in state.records for key in claimed),
        gates_changed=basis.gates != state.gates or bool(plan.gate_risks),
        owners=tuple(
            OwnerChange(*key, state.records[key].project or None, owner or None)
            for key, owner in moved.items()
            if key in state.records and key in state.existing.objects
        ),
        **vars(replace(cause, reason=cause.reason and hide_literals(None, cause.reason.strip()))),
    )


def needs_recording(plan: Plan, ledger: Ledger) -> bool:
    """Whether a plan without changes has anything for the ledger.

    To learn the contents of objects is no reason to upgrade the ledger's format.
    """
    basis, state = plan.basis, plan.basis.state
    can_close = state.was_interrupted or (state.open and not state.left_stale())
    if can_close or basis.gates != state.gates or _unfinished_run(plan, ledger):
        return True
    if not ledger.database.is_outdated():
        return bool(basis.recording.after) or basis.gates.safeguards != state.gates.safeguards
    return any(_standing(new) != _standing(state.of(key)) for key, new in basis.recording.after.items())


def _standing(state: ObjectState) -> object:
    return (
        state.project,
        state.exists,
        state.secret_paths,
        state.kept_off,
        state.defined_by,
        state.dropped_by,
        state.tools,
    )


def _unfinished_run(plan: Plan, ledger: Ledger) -> HistoryEntry | None:
    """The earlier run of this apply or rollback, if that did not record that it had done all its work."""
    cause = plan.basis.cause
    if cause.command not in ("apply", "rollback") or plan.held_back:
        return None
    last = next(History(ledger, plan.basis.state, plan.project).changes(), None)
    if cause.command == "apply":
        return last if last and plan.basis.request.is_whole and is_unfinished_apply(last) else None
    same = last and (last.rolled_back_to, last.targets) == (cause.rolled_back_to, cause.targets)
    return last if last and same and not last.complete else None


def note_commit(plan: Plan, ledger: Ledger, actor: str) -> None:
    """For an apply without changes, note a new commit on the last entry, so that earlier ones count as older.

    It may note nothing: such an apply needs no right to write, waits for no lock and upgrades no format.
    """
    request = plan.basis.request
    if plan.has_changes or not request.is_whole or plan.basis.cause.command != "apply":
        return
    newest, entries = ledger.last_number(), environment_history(request.environment, ledger)
    last = next((entry for entry in entries if entry.command in ("apply", "rollback")), None)
    head, dirty = request.commit() if last and not ledger.database.is_outdated() else (None, False)
    if not (last and head) or dirty or not is_new_commit(head, request.environment, ledger):
        return
    with suppress(LockedError, StoreError), ledger.lock(lock_holder(actor), 0), ledger.database.transaction():
        if ledger.last_number() == newest and ledger.entry(last.number) == last and not ledger.open_entries():
            ledger.save_entry(replace(last, matched_commit=head))
