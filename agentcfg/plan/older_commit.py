"""The risk `older-commit`: the sources are from before the last apply's commit, or were rolled back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from agentcfg.diff.model import Change, Risk
from agentcfg.errors import RefusedError
from agentcfg.ledger.commits import Commit, read_commit
from agentcfg.ledger.records import HistoryEntry
from agentcfg.plan.model import Plan
from agentcfg.source.git import ask_git
from agentcfg.text import Message

_RULE = "older-commit"


class _AppliedCommit(NamedTuple):
    """The commit of one apply, with or without changes."""

    commit: Commit
    rolled_back: bool
    dirty: bool = False
    was_older: bool = False
    """It was applied in spite of this risk."""


def with_older_commit(
    changes: list[Change], loosened: tuple[Risk, ...], root: Path, history: Sequence[HistoryEntry]
) -> tuple[list[Change], tuple[Risk, ...]]:
    """The changes and the gates' risks, with the risk on each change or, if there is none, on the gates."""
    applied = list(_applied_commits(history))
    head = read_commit(root) if applied and (changes or loosened) else None
    if not (head and (fault := _fault(root, head, applied))):
        return changes, loosened
    follows = Message("would follow commit {}, which {}", head.id[:8], fault)
    if not changes:
        return changes, (*loosened, Risk(_RULE, Message("the gates {}", follows)))
    return [replace(c, risks=(*c.risks, Risk.about(c.key, _RULE, follows))) for c in changes], loosened


def refuse_older_commit(plan: Plan) -> None:
    """Raise if the plan has the risk."""
    if risk := next((risk for risk in plan.risks if risk.rule == _RULE), None):
        hint = "nothing was changed; apply the newest commit, or make a new one with what you want"
        raise RefusedError(risk.message, hint=hint, rule=_RULE)


def is_new_commit(root: Path, head: Commit, history: Sequence[HistoryEntry]) -> bool:
    """Whether the history, which has the newest entry first, has neither this commit nor a later one."""
    applied = list(_applied_commits(history))
    return all(each.commit.id != head.id for each in applied) and not _precedes(root, head, applied)


def _applied_commits(history: Sequence[HistoryEntry]) -> Iterator[_AppliedCommit]:
    """The newest first. A rollback that a later one took back does not count."""
    back_to = None
    for entry in history:
        rolled_back = back_to is not None and entry.number > back_to
        if entry.matched_commit:
            yield _AppliedCommit(entry.matched_commit, rolled_back)
        if entry.command == "apply" and entry.commit:
            commit = Commit(entry.commit, entry.commit_time, entry.commit_parents)
            yield _AppliedCommit(commit, rolled_back, entry.dirty, _RULE in entry.risks)
        elif entry.command == "rollback" and not rolled_back:
            back_to = entry.rolled_back_to


def _fault(root: Path, head: Commit, applied: Sequence[_AppliedCommit]) -> str | None:
    """What is wrong with the checked-out commit, if anything is."""
    in_force = next((each.commit.id for each in applied if not each.rolled_back), None) == head.id
    own = next((each for each in applied if each.commit.id == head.id), None)
    # To take back edits that were never committed says nothing against the commit under them.
    if own and own.rolled_back and not (own.dirty and in_force):
        return Message("was rolled back")
    if not in_force and _precedes(root, head, applied):
        return Message("is older than the last apply's, {}", applied[0].commit.id[:8])
    return None


def _precedes(root: Path, head: Commit, applied: Sequence[_AppliedCommit]) -> bool:
    """Whether `head` is before the last apply's commit: by ancestry, else by the history, else by time."""
    if not applied or (last := applied[0].commit).id in (head.id, *head.parents):
        return False
    base = ask_git(root, "merge-base", "--end-of-options", head.id, last.id)
    if base == last.id:
        return False
    if base == head.id or head.id in last.parents:
        return True
    for each in applied:
        if each.commit.id == head.id:
            return True
        if each.was_older:  # the order of the applies before that one says nothing
            break
    return head.time < (last if last.time else read_commit(root, last.id) or last).time
