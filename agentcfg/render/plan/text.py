"""A plan for people: risks and deletions first, then each change, then the sum."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from shutil import get_terminal_size
from textwrap import wrap

from agentcfg.diff.model import Change
from agentcfg.model.kinds import AGENT_KINDS
from agentcfg.plan.model import Comparison, Plan, Refresh
from agentcfg.render.lines import SIGNS, Line, Span, paragraphs, section, width
from agentcfg.render.objects import OVERVIEWS
from agentcfg.render.plan import summary
from agentcfg.render.plan.changes import COLOURS, alike, by_kind, group_lines
from agentcfg.render.plan.risks import IN_FULL, RiskLine, risk_lines
from agentcfg.text import Quoted, pieces, plural, printable, quote

_MOST_SHOWN_WHOLE = 20
"""With more new objects than this, each gets one line, unless its kind has only `_FEW`."""
_FEW = 3
_MOST_LINES = 50
"""More like changes than this share one list of ids."""


def plan_text(plan: Plan) -> Iterator[Line]:
    """The lines of the whole plan."""
    yield [(f"Plan for environment {quote(plan.environment)}", "bold"), f" in {plan.store}"]
    for title, lines in sections(plan):
        yield from section(title, lines)
    yield ""
    yield from _summary(plan)


def sections(plan: Comparison) -> list[tuple[str, Iterable[Line]]]:
    """Each section's title and lines. Every plan has the same sections, some of them empty."""
    by_action = {action: [change for change in plan.changes if change.action == action] for action in SIGNS}
    risks, in_full = risk_lines(plan)
    return [
        ("Risks", _risks(risks)),
        ("Deletions", _briefly(by_action["delete"])),
        ("Held back", ([("  ! ", "red"), problem.message] for problem in plan.held_back)),
        ("Updates", _updates(by_action["update"])),
        ("New", _creates(by_action["create"])),
        (summary.REFRESHED, _refreshes(plan.refreshes)),
        (IN_FULL, _risks(in_full, ids=True)),
        ("Order of writes", _writes(plan) if any(write.parks for write in plan.writes) else ()),
        (summary.leftovers_title(plan, "--prune"), (f"  ? {key}" for key in plan.leftovers)),
        ("Notes", (f"  {notice}" for notice in plan.notices)),
    ]


def applied_counts(plan: Plan) -> str:
    """What an apply did, in numbers."""
    keys = {write.key for write in plan.writes}
    written = [change.action for change in plan.changes if change.key in keys]
    counts = ", ".join(f"{written.count(action):,} {action}d" for action in ("create", "update", "delete"))
    unwritten = [change for change in plan.changes if change.key not in keys]
    if accepted := sum(change.drift for change in unwritten):
        counts += f", {accepted:,} accepted as found in the store"
    if recorded := len(unwritten) - accepted:
        counts += f", {recorded:,} changed only in the ledger"
    if plan.refreshes:
        counts += f", {len(plan.refreshes):,} refreshed"
    return counts


def applied_text(plan: Plan, approved_by: str | None) -> Iterator[Line]:
    """The last line of an apply that changed something."""
    gates = " The gates are loosened." if plan.gate_risks else ""
    approval = f" Approved by {approved_by}." if approved_by else ""
    yield [("Applied:", "bold green"), f" {applied_counts(plan)}.{gates}{approval}"]


def _risks(lines: Sequence[RiskLine], *, ids: bool = False) -> Iterator[Line]:
    room = max((len(line.risk.rule) for line in lines), default=0)
    for line in lines:
        lead = f"  ! {line.risk.rule:{room}}"
        first, *rest = _wrapped(line.text, len(lead) + 2)
        yield [(lead, "bold red"), f"  {first}"]
        yield from (f"{' ' * len(lead)}  {more}" for more in rest)
        yield from _id_list(line.ids if ids else ())


def _wrapped(text: str, indent: int) -> list[str]:
    """The text in lines that fit the terminal. In a file or a pipe it stays one line, for `grep`."""
    room = get_terminal_size().columns - indent
    if not sys.stdout.isatty() or width(text) <= room:
        return [text]
    words = [""]
    for piece in pieces(text):  # a quoted value stays on one line, with its spaces
        first, *rest = [piece] if isinstance(piece, Quoted) else piece.split(" ")
        words[-1:] = [words[-1] + first, *rest]
    lines: list[str] = []
    for word in words:
        if lines and width(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _id_list(ids: Iterable[str]) -> Iterator[Line]:
    text = ", ".join(printable(quote(name)) for name in ids)
    return (f"      {line}" for line in wrap(text, 100, break_long_words=False, break_on_hyphens=False))


def _heading(change: Change, detail: str = "", name: str = "") -> Iterator[Line]:
    sign = SIGNS[change.action]
    spans: list[Span] = [(f"  {sign} {name or change.key}", f"bold {COLOURS[sign]}")]
    if detail:
        spans.append((f"  {detail}", "dim"))
    if change.drift:
        spans.append(("  (drift: changed in the store since the last apply)", "magenta"))
    yield spans
    for effect in change.effects:
        yield [(f"      * {effect}", "cyan")]


def _briefly(changes: Sequence[Change], *, summaries: bool = True) -> Iterator[Line]:
    """A line for each change. Many of one kind that have the same effects share a list of their ids."""
    groups: dict[object, list[Change]] = {}
    for change in chain(*by_kind(changes)):
        groups.setdefault((change.key.kind, change.effects, change.drift), []).append(change)
    for group in groups.values():
        if len(group) > _MOST_LINES:
            yield from _heading(group[0], name=plural(len(group), group[0].key.spec.noun))
            yield from _id_list(change.key.id for change in group)
            continue
        for change in group:
            describe = OVERVIEWS[change.key.kind].summary
            yield from _heading(change, describe(change.after or change.before or {}) if summaries else "")


def _updates(changes: Sequence[Change]) -> Iterator[Line]:
    return paragraphs([*_briefly(group, summaries=False), *group_lines(group)] for group in alike(changes))


def _creates(changes: Sequence[Change]) -> Iterator[Line]:
    """New objects in full. In a large plan each gets one line, except a few providers and the like."""
    whole = list(changes)
    if len(whole) > _MOST_SHOWN_WHOLE:
        few = [some for some in by_kind(changes) if len(some) <= _FEW and some[0].key.kind not in AGENT_KINDS]
        whole = list(chain(*few))
    yield from paragraphs([*_heading(change), *group_lines([change])] for change in chain(*by_kind(whole)))
    shown = {change.key for change in whole}
    if rest := [change for change in changes if change.key not in shown]:
        yield from [""] if whole else []
        yield from _briefly(rest)
        yield [("  To see some of these whole, pass --target; to see all, --format json.", "dim")]


def _refreshes(refreshes: Sequence[Refresh]) -> Iterator[Line]:
    """A line for each agent. Many that have the same causes and effects share a list of their ids."""
    groups: dict[object, list[Refresh]] = {}
    for refresh in refreshes:
        groups.setdefault((refresh.causes, refresh.effects), []).append(refresh)
    for group in groups.values():
        many = len(group) > _MOST_LINES
        for refresh in group[:1] if many else group:
            name = f"each of {len(group):,} agents" if many else refresh.key
            yield [(f"  = {name}", "bold"), (f"  {summary.refresh_reason(refresh)}", "dim")]
            yield from ([(f"      * {effect}", "cyan")] for effect in refresh.effects)
        yield from _id_list(each.key.id for each in group) if many else ()


def _writes(plan: Comparison) -> Iterator[Line]:
    for number, write in enumerate(plan.writes, 1):
        step = f"  {number:>{len(str(len(plan.writes)))}}. "
        if write.parks:
            verb = "create" if write.action == "create" else "park"
            yield [step, (f"{verb} {write.key}: it {write.outage}", "bold red")]
        else:
            yield f"{step}{write.action} {write.key}"


def _summary(plan: Plan) -> Iterator[Line]:
    if not plan.has_changes:
        style = "bold" if plan.deletions_unknown else "bold green"
        yield [(summary.no_changes(plan), style), f" {summary.matching(plan)}"]
    else:
        risks = f" {plural(len(plan.risks), 'risk')}." if plan.risks else ""
        total = f"Plan: {summary.change_counts(plan)}, {plan.unchanged:,} unchanged."
        yield [(total, "bold"), (risks, "bold red")]
        yield from (f"  {counts}" for counts in summary.counts_by_kind(plan))
        yield [(f"Plan id: {plan.id}", "dim")]
    yield from ([caution] for caution in summary.cautions(plan))
