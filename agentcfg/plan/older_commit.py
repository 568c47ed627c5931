"""The risk `older-commit`: HEAD lacks the last applied commit, and the plan takes back what that applied."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from agentcfg.data.scalars import timestamp
from agentcfg.data.trees import KeyPath, all_texts, value_at
from agentcfg.diff.model import Change, Risk
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.provenance import Commit, check_git, read_commit
from agentcfg.ledger.records import HistoryEntry
from agentcfg.ledger.states import UNSEEN, ObjectState, state_as_of
from agentcfg.model.environment import Environment
from agentcfg.model.kinds import Key
from agentcfg.plan.scope import PlanScope
from agentcfg.plan.undone_rollback import repeated_edit
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.secrets.marks import MARK_START
from agentcfg.source.git import ask_git
from agentcfg.text import Message

_RULE = "older-commit"

_Relation = Literal["contains", "precedes", "predates", "diverges", "unknown"]
"""How HEAD stands to another commit. It `predates` one if only their times suggest that it precedes it."""

_OLDER = ("precedes", "predates")
_WORDINGS = {
    "precedes": "is older than the last apply's",
    "predates": "by its time alone, as the checkout lacks the history, is older than the last apply's",
    "diverges": "lacks that of the last apply",
    "unknown": "as far as this checkout shows, lacks that of the last apply",
}


class _AppliedCommit(NamedTuple):
    """The commit of one apply, with the entry that applied it or that it was found to match."""

    commit: Commit
    entry: HistoryEntry


@dataclass(frozen=True)
class _Checkout:
    """HEAD, and how it stands to the commits that were applied to an environment."""

    head: Commit
    environment: Environment
    ledger: Ledger

    @cached_property
    def relation(self) -> _Relation:
        """HEAD against the last applied commit, by ancestry. A shallow checkout may not show that.

        The history then decides, or else the time.
        """
        root, head, applied = self.environment.root, self.head, self._standing_commits()
        if not (newest := next(applied, None)) or self._has((last := newest.commit).id):
            return "contains"
        if _is_ancestor(root, head.id, last):
            return "precedes"
        if not self._is_shallow and read_commit(root, last.id):
            return "diverges"
        for each in chain([newest], applied):
            if each.commit.id == head.id:
                return "precedes"
            if _RULE in each.entry.risks:  # the order of the applies before that one says nothing
                break
        if head.time < last.time:
            return "unknown" if self._times_mislead(newest) else "predates"
        return "diverges" if not self._is_shallow or self._forks_earlier(last) else "contains"

    def missing_commits(self) -> list[_AppliedCommit]:
        """Those applied since the last one that HEAD has, the newest first."""
        return list(takewhile(lambda each: not self._has(each.commit.id), self._standing_commits()))

    def _standing_commits(self) -> Iterator[_AppliedCommit]:
        """The applied commits, without the narrowed applies of HEAD's line that left a missing one standing.

        What such an apply changed has been judged, so it is no longer among the changes of the earlier ones.
        """
        judged: set[Key] = set()
        for commit, entry in _applied_commits(self.environment, self.ledger):
            if entry.behind and self._has(commit.id):
                judged.update(entry.keys)
            else:
                rest = tuple(each for each in entry.changes if each.key not in judged)
                yield _AppliedCommit(commit, replace(entry, changes=rest))

    def _has(self, name: str) -> bool:
        """Whether the commit of this id is HEAD or an ancestor of it."""
        is_held = _is_ancestor(self.environment.root, name, self.head)
        return is_held or (self._is_shallow and name in self._cut_off)

    @cached_property
    def _is_shallow(self) -> bool:
        return ask_git(self.environment.root, "rev-parse", "--is-shallow-repository") == "true"

    @cached_property
    def _cut_off(self) -> set[str]:
        """The parents that a shallow checkout's first commits name, and that it lacks."""
        root = self.environment.root
        first = ask_git(root, "rev-list", "--max-parents=0", self.head.id).split()
        commits = (read_commit(root, name) for name in first if name != self.head.id)
        return {parent for commit in commits if commit for parent in commit.parents}

    def _times_mislead(self, applied: _AppliedCommit) -> bool:
        """Whether HEAD's earlier time is no sign that it precedes the applied commit."""
        (last, entry), head = applied, self.head
        if all(map(self._has, last.parents)):  # HEAD follows all that precedes that commit
            return True
        times = ask_git(self.environment.root, "rev-list", "--timestamp", head.id).split()[::2]
        if any(int(each) >= last.time for each in times):  # HEAD is dated before one of its own ancestors
            return True
        # A fast clock dated the commit after its own apply, and HEAD was made in between. For a commit
        # that only matched, the time of that apply is not known.
        return entry.commit == last.id and head.time <= time.time() and entry.time <= timestamp(head.time)

    def _forks_earlier(self, last: Commit) -> bool:
        """Whether HEAD's only parent is the last commit's too, or was applied before it."""
        applied = (each.commit.id for each in _applied_commits(self.environment, self.ledger))
        return len(self.head.parents) == 1 and self.head.parents[0] in chain(last.parents, applied)


def with_older_commit(
    changes: list[Change], loosened: tuple[Risk, ...], scope: PlanScope, ledger: Ledger
) -> tuple[list[Change], tuple[Risk, ...]]:
    """The changes and the gates' risks, each with this risk if it has it."""
    environment = scope.desired.environment
    if not (changes or loosened):
        return changes, loosened
    if not (head := read_commit(environment.root)):
        if not scope.options.allow_older_commit:
            check_git(environment.root)
        return changes, loosened
    checkout = _Checkout(head, environment, ledger)
    if (relation := checkout.relation) == "contains":
        return changes, loosened
    missing, how = checkout.missing_commits(), Message(_WORDINGS[relation])
    follows = Message("would follow commit {}, which {}, {}", head.id[:8], how, missing[0].commit.id[:8])

    def takes_back(key: Key) -> bool:
        now, wanted = scope.state.last_applied(key), scope.named_form(key)
        tools = scope.desired.catalog.get(key.id) if key.kind == "mcp_service" else None
        other_tools = tools != scope.state.of(key).tools.get(environment.project)
        earlier = list(_before_each(key, missing, ledger))
        # The ledger has no literal sensitive value, so the missing commits may have changed any of them.
        if any(value_at(each.wire, path) for path in _changed_literals(key, scope) for each in earlier):
            return True
        if relation in _OLDER:  # HEAD has nothing new, but a repair of drift takes nothing back
            return now is None or now != wanted or other_tools
        return any(
            repeated_edit(now, before.wire, wanted) is not None
            or (other_tools and tools == before.tools.get(environment.project))
            for before in earlier
        )

    changes = [
        replace(each, risks=(*each.risks, Risk.about(each.key, _RULE, follows)))
        if takes_back(each.key)
        else each
        for each in changes
    ]
    if loosened and (relation in _OLDER or any(each.entry.gates_changed for each in missing)):
        loosened = (*loosened, Risk(_RULE, Message("the gates {}", follows)))
    return changes, loosened


def is_behind(environment: Environment, ledger: Ledger) -> bool:
    """Whether HEAD lacks the last applied commit."""
    head = read_commit(environment.root)
    return head is not None and _Checkout(head, environment, ledger).relation != "contains"


def _changed_literals(key: Key, scope: PlanScope) -> Iterator[KeyPath]:
    """Where the plan replaces a literal sensitive value with another, which no named form shows."""
    stored, item = scope.state.existing.objects.get(key), scope.desired.objects.get(key)
    if stored and item:
        for path, text in all_texts(scope.named_form(key)):
            is_literal = SENSITIVE in text and MARK_START not in text
            if is_literal and value_at(stored.wire, path) not in (None, value_at(item.wire, path)):
                yield path


def _before_each(key: Key, applies: Sequence[_AppliedCommit], ledger: Ledger) -> Iterator[ObjectState]:
    """The object as it was before each of these applies that changed it."""
    for _, entry in applies:
        for action in (each.action for each in entry.changes if each.key == key):
            before = state_as_of(ledger, key, entry.number - 1) or UNSEEN
            if before.known or action == "create":
                yield before


def is_new_commit(head: Commit, environment: Environment, ledger: Ledger) -> bool:
    """Whether the environment's history has neither this commit nor a later one."""
    known = any(each.commit.id == head.id for each in _applied_commits(environment, ledger))
    return not known and _Checkout(head, environment, ledger).relation not in _OLDER


def environment_history(environment: Environment, ledger: Ledger) -> Iterator[HistoryEntry]:
    """The environment's entries that were not undone, the newest first."""
    ours = (environment.project, environment.name)
    return (e for e in ledger.history() if e.outcome != "undone" and (e.project, e.environment) == ours)


def deployed_commit(environment: Environment, ledger: Ledger) -> tuple[str | None, bool]:
    """The commit that the environment is at, if known, and whether the applied files differed from it."""
    newest = next(_applied_commits(environment, ledger), None)
    last = next((each for each in environment_history(environment, ledger) if each.command == "apply"), None)
    if not newest or (last and not last.commit and last.number > newest.entry.number):
        return None, False
    return newest.commit.id, newest.entry.dirty and newest.commit != newest.entry.matched_commit


def _applied_commits(environment: Environment, ledger: Ledger) -> Iterator[_AppliedCommit]:
    """The newest first, without those that a whole rollback took back."""
    back_to = None
    for entry in environment_history(environment, ledger):
        if back_to is not None and entry.number > back_to:
            continue
        if entry.matched_commit:
            yield _AppliedCommit(
                entry.matched_commit, replace(entry, changes=(), risks=(), gates_changed=False, behind=False)
            )
        if entry.command == "apply" and entry.commit:
            yield _AppliedCommit(Commit(entry.commit, entry.commit_time, entry.commit_parents), entry)
        elif entry.command == "rollback" and not entry.targets:
            back_to = entry.rolled_back_to


def _is_ancestor(root: Path, name: str, of: Commit) -> bool:
    """Whether git can show that `of` has the commit of this id."""
    is_near = name in (of.id, *of.parents)
    return is_near or ask_git(root, "merge-base", "--end-of-options", of.id, name) == name
