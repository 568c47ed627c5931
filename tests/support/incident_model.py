"""What the manual promises of apply, sync, rollback, disable and enable, as a model that imports no agentcfg.

It is told of each command, with the objects that the store held before and after, and asserts that a command
which exits 0 has told the truth. Where the manual leaves a choice, as for the point before a change that
interrupted another, it takes each of the readings.
"""

from dataclasses import dataclass
from typing import NamedTuple

NAMES = ("sales", "support", "extra", "key")
"""Three agents, of which `extra` comes and goes, and a virtual key."""


class Content(NamedTuple):
    """What varies in an object, apart from `disabled`. An absent object is None."""

    description: str
    route: str | None = None

    def __repr__(self):
        return "@".join(filter(None, self))

    @property
    def parked(self):
        return (self.route or "").startswith("agentcfg-parked")


class Seen(NamedTuple):
    """The store at one moment."""

    contents: dict
    off: frozenset
    secret: str | None

    def __repr__(self):
        return f"{self.contents}, off: {sorted(self.off)}"


@dataclass
class Outcome:
    before: Seen
    after: Seen
    code: int
    disturbed: bool
    """Whether a fault struck it, or another command got in its way."""
    rules: list
    """Those of its diagnostics."""

    @property
    def wrote(self):
        return self.before.contents != self.after.contents


def edits(old, new):
    """What makes `new` of `old`: the objects that it adds or removes, and the values that it sets."""
    found = set()
    for name in NAMES:
        if (old[name] is None) != (new[name] is None):
            found.add((name, "exists", new[name] is not None))
        elif new[name]:
            pairs = zip(Content._fields, old[name], new[name], strict=True)
            found |= {(name, field, now) for field, was, now in pairs if was != now}
    return found


def exactly(contents):
    """A point: for each object, the contents that a rollback to that point may leave."""
    return {name: {content} for name, content in contents.items()}


def fits(contents, point):
    return all(contents[name] in point[name] for name in NAMES)


class Model:
    def __init__(self):
        self.applied = dict.fromkeys(NAMES)
        """What the last command that ran to its end has left, without hotfixes."""
        self.hotfixed = set()
        self.off, self.maybe_off = set(), set()
        self.entries = {}
        """The point after each history entry."""
        self.points = []
        """Where a rollback without a number may go."""
        self.unfinished = None
        """The aim of the last command that failed after some writes, and the point before its first run."""
        self.halfway = {name: set() for name in NAMES}
        """What commands that failed had found, or meant to write."""
        self.rolled_back, self.maybe_rolled_back = set(), set()
        """The edits that must be refused, and those that may be."""
        self.rotating = False
        """Whether a failed `rotate` may have left the key deleted."""
        self.may_delete_key = False
        """Whether the command is a rollback to a point at which a failed `rotate` had left it so."""
        self._last_goals, self._joined = [], []
        self._killed, self._in_doubt = [], []
        """The points before commands that were killed with no write, and those that a hotfix followed.

        The store then no longer shows that nothing was written, so the next run may count as finishing them.
        """

    @property
    def settled(self):
        return not (self.unfinished or self.rotating)

    def hotfix(self, name, content):
        self.hotfixed.add(name)
        for point in self._killed:
            point[name].add(content)
        self._in_doubt = list(self._killed)
        if self.unfinished:
            for point in (*self.points, self.unfinished[1]):
                point[name].add(content)

    def _point_before(self, outcome):
        """A hotfix that the command overwrote is part of it. One that it left alone need not be."""
        point = exactly(outcome.before.contents)
        for name in NAMES:
            untouched = outcome.before.contents[name] == outcome.after.contents[name]
            if self.unfinished or (name in self.hotfixed and untouched) or (name == "key" and self.rotating):
                point[name] |= {self.applied[name], *self.halfway[name]}
        return point

    def _note_failure(self, aim, point, meant, outcome):
        for name in NAMES:
            self.halfway[name] |= {outcome.before.contents[name], *meant[name]}
        if outcome.code < 0 and not outcome.wrote:
            self._killed.append(point)
        if outcome.wrote and not (self.unfinished and self.unfinished[0] == aim):
            self.unfinished = (aim, point)

    def _note_success(self, outcome):
        left = {
            name for name in self.hotfixed if outcome.before.contents[name] == outcome.after.contents[name]
        }
        self.applied, self.hotfixed, self.unfinished = dict(outcome.after.contents), left, None
        self.halfway = {name: set() for name in NAMES}
        self.rotating, self._killed, self._in_doubt = False, [], []
        assert outcome.after.off <= self.off | self.maybe_off, "an object is off that nobody disabled"

    def repeats(self, sources, seen, which):
        return edits(seen.contents, sources) & which

    def apply(self, sources, outcome, *, sync=False, allowed=False):
        must_refuse = not allowed and self.repeats(sources, outcome.before, self.rolled_back)
        if outcome.code and not outcome.disturbed:
            stated = edits(self.applied, sources) | edits(outcome.before.contents, sources)
            assert not allowed and stated & self.maybe_rolled_back, "it was refused for no reason"
            assert {"undoes-rollback", "older-commit"} & set(outcome.rules)
            return
        point, aim = self._point_before(outcome), ("apply", dict(sources))
        repairs = sync and sources == self.applied
        if self.unfinished:
            if self.unfinished[0] != aim or (not sync and sources == self.applied):
                self.points = [*self.points, self.unfinished[1], point]
        elif self.rotating and outcome.wrote and sources == self.applied:
            self.points = [*self.points, point]
        elif outcome.wrote and not repairs:
            self.points = [point, *self._in_doubt]
        elif outcome.code < 0 or (outcome.code == 0 and sources != self.applied):
            self.points = [*self.points, point]
        if outcome.code:
            self._note_failure(aim, point, exactly(sources), outcome)
            self.rolled_back = must_refuse or set()
            return
        assert not must_refuse, f"it made rolled-back edits again: {must_refuse}"
        assert outcome.after.contents == sources, "the store differs from the sources"
        self._note_success(outcome)
        self.hotfixed, self.rolled_back = set(), set()
        if not allowed:
            self.maybe_rolled_back = set()

    def join_rollback(self):
        """The next rollback was started during the last one, so it may mean the same point."""
        self._joined = self._last_goals

    def rollback(self, number, outcome):
        goals, aim = [self.entries[number]] if number else self.points + self._joined, ("rollback", number)
        self._last_goals, self._joined = goals, []
        point = self._point_before(outcome)
        meant = {name: set().union(*(goal[name] for goal in goals)) for name in NAMES}
        self.may_delete_key = None in meant["key"]
        for name in NAMES:
            for was in {self.applied[name], *point[name]}:
                blank = {Content("", "")} if None in meant[name] else set()  # a deletion takes each value too
                for goal in meant[name] | blank:
                    nothing = dict.fromkeys(NAMES)
                    self.maybe_rolled_back |= edits(nothing | {name: goal}, nothing | {name: was})
        if outcome.code:
            assert outcome.disturbed or any(len(goal[name]) > 1 for goal in goals for name in NAMES), (
                "it was refused for no reason"
            )
            if number and (outcome.wrote or outcome.code < 0):
                self.points = [*self.points, *goals, point]
            self._note_failure(aim, point, meant, outcome)
            return
        after = outcome.after.contents
        assert any(fits(after, goal) for goal in goals), f"the store is at none of {goals}"
        if self.unfinished and self.unfinished[0][0] == "rollback":
            first = self.unfinished[1]
            self.points = (
                [first] if self.unfinished[0] == aim else [first, point, *self.points * (not outcome.wrote)]
            )
        elif outcome.wrote:
            self.points = [point, *self._in_doubt]
        elif not self.settled or after != self.applied:
            self.points = [*self.points, point]
        sure = {name for name in NAMES if name not in self.hotfixed and not (name == "key" and self.rotating)}
        taken = edits(after, self.applied) & edits(after, outcome.before.contents)
        self.rolled_back = {edit for edit in self.rolled_back | taken if edit[0] in sure}
        self.rolled_back -= edits(outcome.before.contents, after)
        self._note_success(outcome)

    def disable(self, names, outcome):
        if outcome.code:
            assert outcome.disturbed, "it was refused for no reason"
            self.maybe_off |= names - self.off
        else:
            self.off, self.maybe_off = self.off | names, self.maybe_off - names

    def enable(self, names, outcome):
        if outcome.code:
            assert outcome.disturbed, "it was refused for no reason"
            self.off, self.maybe_off = self.off - names, self.maybe_off | names
        else:
            assert not names & outcome.after.off, "it is still off"
            self.off, self.maybe_off = self.off - names, self.maybe_off - names

    def rotate(self, outcome):
        before, after = outcome.before, outcome.after
        if outcome.code:
            assert outcome.disturbed or not before.contents["key"], "it was refused for no reason"
            self.rotating = True
            return
        assert after.secret not in (None, before.secret), "the key has no new secret"
        assert after.contents == before.contents | {"key": before.contents["key"] or after.contents["key"]}
        assert after.contents["key"] in {before.contents["key"], self.applied["key"], *self.halfway["key"]}
        self.rotating = False

    def note_entry(self, number, seen):
        """A command that exited 0 has made this history entry."""
        if self.settled:
            point = exactly(seen.contents)
            self.entries[number] = point
            for name in self.hotfixed:
                point[name] |= {self.applied[name], *(c for p in self.entries.values() for c in p[name])}

    def check_always(self, seen):
        there = {name for name in NAMES if seen.contents[name]}
        assert self.off & there <= seen.off, "a disabled object is on"

    def check_drift(self, drifted):
        assert drifted <= self.hotfixed, "agentcfg's own writes count as drift"
