"""What `diff` prints. A change that is the same in several environments is shown once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from agentcfg.diagnostics import Diagnostic
from agentcfg.diff.model import Change, Risk
from agentcfg.outputs.plan import DiffOutput, ProjectDiff
from agentcfg.plan.model import Comparison
from agentcfg.queries.source_diff import SourceDiff
from agentcfg.render.diagnostics import diagnostics_json
from agentcfg.render.lines import Line, clip, section
from agentcfg.render.markdown import code, sentence
from agentcfg.render.plan import markdown, text
from agentcfg.render.plan.json import comparison_json
from agentcfg.render.plan.summary import change_counts
from agentcfg.text import Message, plural, series

_LONGEST_NAME = 100
_MOST_PROBLEMS = 10
_MOST_LISTED = 60
_NOTHING = Comparison(project="", environment="", changes=(), unchanged=0)


def diff_json(diff: SourceDiff, diagnostics: Sequence[Diagnostic]) -> DiffOutput:
    """Each environment by itself."""
    return {
        "format_version": 1,
        "environments": [_environment_json(each, diff) for each in diff.comparisons],
        "diagnostics": diagnostics_json(diagnostics)["diagnostics"],
    }


def _environment_json(plan: Comparison, diff: SourceDiff) -> ProjectDiff:
    project = {"project": plan.project} if diff.of_several else {}
    return cast(ProjectDiff, {**project, **comparison_json(plan)})


def diff_text(diff: SourceDiff) -> Iterator[Line]:
    """A plan's sections, each for the environments that share it, and then every environment's sum."""
    yield [(f"Changes from {diff.old_side}", "bold")]
    parts = _shared_parts(diff)
    for alike in zip(*(text.sections(part) for part in parts.values()), strict=True):
        for names, (title, lines) in zip(parts, alike, strict=True):
            yield from section(f"{title} in {series(names)}", lines)
    yield ""
    for plan in diff.comparisons:
        risks = f" {plural(len(plan.risks), 'risk')}." if plan.risks else ""
        yield [(f"{diff.label(plan)}: {_counts(plan, diff)}", "bold"), (risks, "bold red")]


def diff_markdown(diff: SourceDiff) -> str:
    """A pull request comment. Its first line is a marker that is the same for every diff of a project."""
    parts, listed = _shared_parts(diff), diff.comparisons
    if diff.of_several:
        marker, subject = "all projects", "all projects"
        listed = tuple(sorted(listed, key=lambda plan: (not plan.risks, not plan.has_changes)))
    else:
        marker, subject = markdown.marker_part(listed[0].project), _name(listed[0].project)
    head = [
        f"<!-- agentcfg diff: {marker} -->",
        f"### Changes to {subject} from {sentence(diff.old_side)}\n",
        *(
            f"- In {_name(diff.label(plan))}: {_counts(plan, diff)}"
            + (f" {markdown.risk_counts(plan.risks)}" if plan.has_changes else "")
            for plan in listed[:_MOST_LISTED]
        ),
        *([f"- _{len(listed) - _MOST_LISTED:,} more left out._"] if listed[_MOST_LISTED:] else []),
        *(f"- **{each.rule}**: {_problem(each)}" for each in (*diff.errors, *diff.doubts)[:_MOST_PROBLEMS]),
    ]
    sections = [
        replace(each, title=f"{each.title} in {series([*map(_name, names)])}", share=each.share / len(parts))
        for alike in zip(*(markdown.sections(part) for part in parts.values()), strict=True)
        for names, each in zip(parts, alike, strict=True)
    ]
    foot = "This compares sources, with secrets by name. It does not look at a store."
    return markdown.comment("\n".join(head), sections, foot, "diff")


def _problem(found: Diagnostic) -> str:
    return sentence(
        Message("{}: {}", found.location.file, found.message) if found.location else found.message
    )


def _name(name: str) -> str:
    return code(clip(name, _LONGEST_NAME))


def _counts(plan: Comparison, diff: SourceDiff) -> str:
    nothing = "no changes in what could be compared" if diff.is_partial else "no changes"
    left = f", {len(plan.leftovers):,} left in the store" if plan.leftovers else ""
    return f"{change_counts(plan) if plan.has_changes else nothing}, {plan.unchanged:,} unchanged{left}."


def _shared_parts(diff: SourceDiff) -> dict[tuple[str, ...], Comparison]:
    """The plans split up so that each change, gate risk and note is in one part, by its environments."""
    found: dict[tuple[str, str], tuple[Any, list[str]]] = {}
    for plan in diff.comparisons:
        for field in ("gate_risks", "changes", "leftovers", "notices"):
            for item in getattr(plan, field):
                found.setdefault((field, _identity(item)), (item, []))[1].append(diff.label(plan))
    everywhere = tuple(map(diff.label, diff.comparisons))
    parts: dict[tuple[str, ...], dict[str, Any]] = {everywhere: {"warnings": diff.warnings}}
    for (field, _), (item, names) in found.items():
        parts.setdefault(tuple(names), {}).setdefault(field, []).append(item)
    keeping = {diff.label(plan) for plan in diff.comparisons if plan.leftovers and not plan.prunes}
    plans = {
        names: replace(_NOTHING, prunes=keeping.isdisjoint(names), **own) for names, own in parts.items()
    }
    return dict(sorted(plans.items(), key=lambda part: markdown.gravity(part[1].risks)))


def _identity(item: object) -> str:
    """What must agree for two environments to share it. Where a risk was traced to need not."""
    if isinstance(item, Change):
        return repr((item.key, item.fields, item.effects, [risk.message for risk in item.risks]))
    return item.message if isinstance(item, Risk) else str(item)
