"""A plan as a pull request comment: counts, risks and deletions first, details folded, never too long.

The comment is filled with whole items, so that no cut leaves a fence or a tag open.
"""

import hashlib
import html
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from urllib.parse import quote as percent_encode

from agentcfg.diff.model import GRAVITY, Change, Risk
from agentcfg.plan.model import Comparison, Plan, Refresh
from agentcfg.render.agent_graph import mark_changes, outline, shape
from agentcfg.render.graph import graph_mermaid, tree_picture
from agentcfg.render.lines import clip, paint
from agentcfg.render.markdown import code, fence, sentence
from agentcfg.render.plan import summary
from agentcfg.render.plan.changes import alike, by_kind, change_lines
from agentcfg.render.plan.risks import IN_FULL, RiskLine, risk_lines
from agentcfg.text import Message, plural, quote, series

_ROOM_FOR_FRAME = 160
"""The bytes kept for a section's heading, and its line on what is missing."""
LIMIT = 65_000
"""In UTF-8 bytes. GitHub takes 65,536 characters, and whoever posts it may want to add a line."""

_ABOUT_FILES = ("skipped-source", "unread-deletion")
"""The warnings that are spelt out, since they may be the cause of a create or a deletion."""
_LONGEST_NAME = 200
_ROOM_FOR_OMISSIONS = 600
_MOST_NAMED = 200
_ROOM_FOR_DIFFS = 40_000
_LEAST_FOR_A_DIFF = 6_000
_LARGEST_PICTURE = 8_000
_LONGEST_LINE = 1_400


def _size(text: str) -> int:
    """The size in UTF-8 bytes, which is never less than a server's count of characters."""
    return len(text.encode(errors="backslashreplace"))


@dataclass
class Section:
    """Items under a heading."""

    title: str
    noun: str
    total: int
    items: Iterator[tuple[str, int]]
    """Each item's text, and how many of `total` it stands for. Those that can't fit are never rendered."""
    share: float
    """The part of the room that it gets before any section gets more."""
    separator: str
    _taken: list[tuple[str, int]] = field(default_factory=list)
    _waiting: tuple[str, int] | None = None

    @property
    def left_out(self) -> int:
        """How many of `total` are not shown."""
        return self.total - sum(count for _, count in self._taken)

    def take(self, room: int) -> int:
        """Take items in order while they fit, and return the room used."""
        used = 0
        while item := self._waiting or next(self.items, None):
            cost = _size(item[0]) + len(self.separator)
            if used + cost > room:
                self._waiting = item
                break
            self._waiting, used = None, used + cost
            self._taken.append(item)
        return used

    def text(self) -> str:
        """The heading, the items taken, and how many are left out."""
        items = self.separator.join(text for text, _ in self._taken)
        rest = f"_{self.left_out:,} more left out._" if self.left_out else ""
        return "\n\n".join(filter(None, [f"#### {self.title}", items, rest]))


def _fit(sections: list[Section], room: int) -> str:
    """The sections as text within `room`. Each gets its share, and the earliest get what remains."""
    sections = [section for section in sections if section.total]
    room -= sum(max(_ROOM_FOR_FRAME, _size(section.title) + _ROOM_FOR_FRAME // 2) for section in sections)
    room -= sum([section.take(int(room * section.share)) for section in sections])
    for section in sections:
        room -= section.take(room)
    return "\n\n".join(section.text() for section in sections)


def plan_markdown(plan: Plan) -> str:
    """The whole comment. Its first line is a marker that is the same for every plan of an environment."""
    return comment(_head(plan), sections(plan), _foot(plan), "plan")


def comment(head: str, parts: list[Section], foot: str, command: str) -> str:
    """As much as fits in a comment. It names the command that shows the rest."""
    body = _fit(parts, LIMIT - _size(head) - _size(foot) - _ROOM_FOR_OMISSIONS)
    return "\n\n".join(filter(None, [head, _omissions(parts, command), body, foot])) + "\n"


def _head(plan: Plan) -> str:
    marker = f"<!-- agentcfg plan: {marker_part(plan.project)}/{marker_part(plan.environment)} -->"
    project, environment = (code(clip(name, _LONGEST_NAME)) for name in (plan.project, plan.environment))
    if plan.has_changes:
        lines = [
            f"**{summary.change_counts(plan)}**, {plan.unchanged:,} unchanged.",
            *summary.counts_by_kind(plan),
            risk_counts(plan.risks),
        ]
    else:
        lines = [f"**{summary.no_changes(plan)}** {summary.matching(plan)}"]
    if plan.secrets_uncompared:  # an endpoint in a secret may have moved, so "No risks" must not stand alone
        lines.append("Fields that take a secret were not compared.")
    lines += [f"**{caution}**" for caution, _ in summary.cautions(plan)]
    return f"{marker}\n### Plan for {project} in {environment}\n\n{' '.join(lines)}"


def marker_part(name: str) -> str:
    """The name, encoded for an HTML comment, which two hyphens in a row would end."""
    data = name.encode(errors="surrogatepass")
    encoded = percent_encode(data, safe="").replace("--", "%2D%2D")
    return encoded if len(encoded) <= _LONGEST_NAME else hashlib.sha256(data).hexdigest()


def risk_counts(risks: list[Risk]) -> str:
    """A sentence on how many risks each rule has."""
    counts = Counter(risk.rule for risk in sorted(risks, key=lambda risk: risk.gravity))
    rules = ", ".join(f"{count:,} {code(rule)}" for rule, count in counts.items())
    return f"**{plural(len(risks), 'risk')}:** {rules}." if risks else "No risks."


def gravity(risks: list[Risk]) -> int:
    """The place of the gravest of these risks in the order of risks."""
    return min((risk.gravity for risk in risks), default=len(GRAVITY))


def _foot(plan: Plan) -> str:
    store = f"Store {code(clip(plan.store, _LONGEST_NAME))}."
    return f"Plan id {code(plan.id)}. {store}" if plan.has_changes else store


def _bullets(title: str, noun: str, share: float, items: Iterable[tuple[str, str]]) -> Section:
    """A section with a bullet for each label and message. The label keeps users' text from a line's start."""
    lines = [(f"- {label} {sentence(text)}", 1) for label, text in items]
    return Section(title, noun, len(lines), iter(lines), share, "\n")


def sections(plan: Comparison) -> list[Section]:
    """The body of the comment. Every plan has the same sections, some of them empty."""
    deletions = [change for change in plan.changes if change.action == "delete"]
    updates = [change for change in plan.changes if change.action == "update"]
    creates = [change for change in plan.changes if change.action == "create"]
    groups = [*alike(updates), *([change] for change in (*_by_turns(creates), *_by_turns(deletions)))]
    deletions.sort(key=lambda change: not change.key.spec.lost_on_delete)
    # The list of deletions already says what a `deleted` risk would.
    brief, in_full = risk_lines(plan)
    risks = [(f"- {_risk(line)}", line.total) for line in brief if line.risk.rule != "deleted"]
    parked = [Message("{} {}", write.key, write.outage) for write in plan.writes if write.parks]
    problems = [(f"**{problem.rule}**:", problem.message) for problem in plan.held_back]
    rules = series(sorted({warning.rule for warning in plan.warnings}))
    warnings = (
        [f"has {plural(len(plan.warnings), 'warning')}: see the job's log for {rules}"] if rules else []
    )
    notes = [*(("Note:", notice) for notice in plan.notices), *(("This plan", text) for text in warnings)]
    notes[:0] = [
        (f"**{found.rule}**:", Message("{}: {}", found.location.file, found.message))
        for found in plan.warnings
        if found.rule in _ABOUT_FILES and found.location
    ]
    leftovers = [("Kept:", str(key)) for key in plan.leftovers]
    return [
        Section("Risks", "risk", sum(total for _, total in risks), iter(risks), 0.35, "\n"),
        _bullets("Deletions", "deletion", 0.2, map(_deletion, deletions)),
        _bullets("Outages", "outage", 0.05, (("**parked**:", text) for text in parked)),
        _bullets("Held back", "held-back change", 0.05, problems),
        Section("Changes", "change", len(plan.changes), _folded_changes(groups), 0.15, "\n\n"),
        _bullets(summary.REFRESHED, "refreshed agent", 0, map(_refresh, plan.refreshes)),
        Section(IN_FULL, "risk detail", sum(line.total for line in in_full), _in_full(in_full), 0.1, "\n"),
        _bullets(summary.leftovers_title(plan, "`--prune`"), "leftover", 0.04, leftovers),
        _bullets("Notes", "note", 0.05, notes),
    ]


def _risk(line: RiskLine) -> str:
    return f"**{line.risk.rule}**: {sentence(line.text)}"


def _in_full(lines: list[RiskLine]) -> Iterator[tuple[str, int]]:
    """A bullet for each line, with the ids of its objects folded beneath."""
    for line in lines:
        if not line.ids:
            yield f"- {_risk(line)}", line.total
        for start in range(0, len(line.ids), _MOST_NAMED):
            ids = line.ids[start : start + _MOST_NAMED]
            names = ", ".join(code(quote(name)[1:-1]) for name in ids)
            folded = f"<details><summary>{plural(len(ids), 'id')}</summary>\n\n  {names}\n\n  </details>"
            yield f"- {_risk(line)}\n  {folded}\n", len(ids)


def _by_turns(changes: list[Change]) -> list[Change]:
    """One change of each kind in turn, so that a comment which is cut short still shows every kind."""
    return [change for turn in zip_longest(*by_kind(changes)) for change in turn if change]


def _deletion(change: Change) -> tuple[str, str]:
    loss = change.key.spec.lost_on_delete
    if change.renamed_to:
        return "renamed:", Message("{} to {}", change.key, quote(change.renamed_to.id))
    return "**deleted**:", Message("{}; {}" if loss in change.effects else "{}", change.key, loss)


def _refresh(refresh: Refresh) -> tuple[str, str]:
    effects = "".join(f"; {effect}" for effect in refresh.effects)
    return "**refreshed**:", Message("{}: {}{}", refresh.key, summary.refresh_reason(refresh), effects)


def _omissions(parts: list[Section], command: str) -> str:
    missing = [f"{each.left_out:,} of {plural(each.total, each.noun)}" for each in parts if each.left_out]
    if not missing:
        return ""
    return (
        f"> **Too long for one comment.** Left out: {series(missing)}. `agentcfg {command}` shows them all."
    )


def _folded_changes(groups: Sequence[Sequence[Change]]) -> Iterator[tuple[str, int]]:
    """One block for each group of objects that change in the same way, with the size of the group."""
    room = max(_LEAST_FOR_A_DIFF, _ROOM_FOR_DIFFS // max(len(groups), 1))
    for group in groups:
        for start in range(0, len(group), _MOST_NAMED):
            part = group[start : start + _MOST_NAMED]
            blocks = [*_facts(part), _picture(part), _diff(part[0], room)]
            body = "\n\n".join(filter(None, blocks))
            yield f"<details><summary>{_fold_title(part)}</summary>\n\n{body}\n\n</details>", len(part)


def _fold_title(group: Sequence[Change]) -> str:
    first = group[0]
    name = html.escape(paint(clip(first.key.id, 200)))
    text = f"{first.action} {first.key.spec.noun} <code>{name}</code>"
    text += f" and {len(group) - 1:,} more in the same way" if len(group) > 1 else ""
    text += f" ({plural(len(first.fields), 'field')})" if first.action == "update" else ""
    return text + (" <b>drift</b>" if any(change.drift for change in group) else "")


def _facts(group: Sequence[Change]) -> Iterator[str]:
    if len(group) > 1:
        names = series([str(change.key) for change in group], limit=len(group))
        yield f"For {sentence(names, len(names))}."
    effects = list(dict.fromkeys(effect for change in group for effect in change.effects))
    if effects:
        yield f"When applied: {sentence('; '.join(effects), _LONGEST_LINE)}."


def _picture(group: Sequence[Change]) -> str:
    """A Mermaid graph of the group's first agent, if the change gives it a new topology."""
    change = group[0]
    after = outline(change.after) if change.after and change.key.kind == "agent" else None
    before = outline(change.before) if change.before and after else None
    if after is None or (before and shape(before) == shape(after)):
        return ""
    if before:
        mark_changes(before, after)
    if not after.children:
        return ""
    picture = fence("mermaid", graph_mermaid(tree_picture(after)))
    if _size(picture) > _LARGEST_PICTURE:
        return "The picture of its topology is left out as too large: `agentcfg graph` draws it."
    return picture


def _diff(change: Change, room: int) -> str:
    lines = [paint(line) for line in change_lines(change)]
    shown = []
    for line in lines:
        # A character takes up to four bytes, so the first line always fits.
        line = clip(line, max(_LONGEST_LINE, room // 4))
        room -= _size(line) + 1
        if room < 0:
            break
        shown.append(line)
    block, missing = fence("diff", shown), len(lines) - len(shown)
    return f"{block}\n\n_{plural(missing, 'more line')} left out._" if missing else block
