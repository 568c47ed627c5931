"""The risk `older-commit`: the sources are from before the last apply's commit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from agentcfg.diff.model import Change, Risk
from agentcfg.errors import RefusedError
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.provenance import Commit, read_commit
from agentcfg.ledger.records import HistoryEntry
from agentcfg.model.environment import Environment
from agentcfg.plan.model import Plan
from agentcfg.source.git import ask_git
from agentcfg.text import Message

_RULE = "older-commit"


class _AppliedCommit(NamedTuple):
    """The commit of one apply, with or without changes."""

    commit: Commit
    rolled_back: bool
    was_older: bool = False
    """It was applied in spite of this risk."""


def with_older_commit(
    changes: list[Change], loosened: tuple[Risk, ...], environment: Environment, ledger: Ledger
) -> tuple[list[Change], tuple[Risk, ...]]:
    """The changes and the gates' risks, with the risk on each change or, if there is none, on the gates."""
    last = next(_applied_commits(environment, ledger), None) if changes or loosened else None
    if not (last and (head := read_commit(environment.root)) and _is_older(head, environment, ledger)):
        return changes, loosened
    wording = "would follow commit {}, which is older than the last apply's, {}"
    follows = Message(wording, head.id[:8], last.commit.id[:8])
    if not changes:
        return changes, (*loosened, Risk(_RULE, Message("the gates {}", follows)))
    return [replace(c, risks=(*c.risks, Risk.about(c.key, _RULE, follows))) for c in changes], loosened


def refuse_older_commit(plan: Plan) -> None:
    """Raise if the plan has the risk."""
    if risk := next((risk for risk in plan.risks if risk.rule == _RULE), None):
        hint = "nothing was changed; apply the newest commit, or make a new one with what you want"
        raise RefusedError(risk.message, hint=hint, rule=_RULE)


def is_new_commit(head: Commit, environment: Environment, ledger: Ledger) -> bool:
    """Whether the environment's history has neither this commit nor a later one."""
    known = any(each.commit.id == head.id for each in _applied_commits(environment, ledger))
    return not (known or _is_older(head, environment, ledger))


def environment_history(environment: Environment, ledger: Ledger) -> Iterator[HistoryEntry]:
    """The environment's entries that were not undone, the newest first."""
    ours = (environment.project, environment.name)
    return (e for e in ledger.history() if e.outcome != "undone" and (e.project, e.environment) == ours)


def _applied_commits(environment: Environment, ledger: Ledger) -> Iterator[_AppliedCommit]:
    """The newest first. A rollback that a later one took back does not count."""
    back_to = None
    for entry in environment_history(environment, ledger):
        rolled_back = back_to is not None and entry.number > back_to
        if entry.matched_commit:
            yield _AppliedCommit(entry.matched_commit, rolled_back)
        if entry.command == "apply" and entry.commit:
            commit = Commit(entry.commit, entry.commit_time, entry.commit_parents)
            yield _AppliedCommit(commit, rolled_back, _RULE in entry.risks)
        elif entry.command == "rollback" and not rolled_back:
            back_to = entry.rolled_back_to


def _is_older(head: Commit, environment: Environment, ledger: Ledger) -> bool:
    """Whether `head` is before the last apply's commit: by ancestry, else by the history, else by time.

    The commit that a rollback went back to is not.
    """
    root, applied = environment.root, _applied_commits(environment, ledger)
    in_force = next((each for each in _applied_commits(environment, ledger) if not each.rolled_back), None)
    if not (newest := next(applied, None)) or (in_force and in_force.commit.id == head.id):
        return False
    if (last := newest.commit).id in (head.id, *head.parents):
        return False
    base = ask_git(root, "merge-base", "--end-of-options", head.id, last.id)
    if base == last.id:
        return False
    if base == head.id or head.id in last.parents:
        return True
    for each in chain([newest], applied):
        if each.commit.id == head.id:
            return True
        if each.was_older:  # the order of the applies before that one says nothing
            break
    return head.time < (last if last.time else read_commit(root, last.id) or last).time
