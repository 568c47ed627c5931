"""Rule pages for the terminal, and as the Markdown of the rule reference."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from agentcfg.render.lines import Line, table
from agentcfg.render.markdown import fence
from agentcfg.rules.catalog import RULES
from agentcfg.rules.pages import Page

_WIDTH = 96
_COLOURS = {"error": "red", "warning": "yellow", "risk": "magenta", "failure": "red"}
_INTRODUCTION = """\
# Rules

<!-- Written by `agentcfg explain --format markdown` from agentcfg/rules/pages/. Edit those files. -->

Every finding in the sources, every risk and every failure of a command has a page here. `explain` prints one:

```console
$ agentcfg explain unbounded-loop
```

| Level | Meaning |
|---|---|
| error | Stops every command. A comment silences it only if its page says so. `rules` can lower only lints. |
| warning | Fails only with `--strict`. Set it to `off` or `error` under `rules` in `agentcfg.yaml`, or \
silence one finding with the comment `# agentcfg: ignore[RULE]`. |
| risk | A change in a plan that lets an agent, or a caller, do more: see [risks](risks.md). |
| failure | Why a plan or an apply stopped, although the sources are valid. |

In an example, the lines marked `-` give the finding and those marked `+` put it right. For a risk they are
the change itself."""


def page_text(page: Page) -> Iterator[Line]:
    """One page, as lines for the terminal."""
    yield [(f"{page.level}[{page.id}]", f"bold {_COLOURS[page.level]}"), (f": {page.summary}", "bold")]
    yield ""
    yield from textwrap.wrap(page.why, _WIDTH, break_on_hyphens=False)
    titles = ("Before", "After") if page.level == "risk" else ("Bad", "Good")
    for title, sign, colour in zip(titles, "-+", ("red", "green"), strict=True) if page.example else ():
        yield ""
        yield [(f"{title}:", "bold")]
        for line in page.example:
            if line[0] in (" ", sign):
                yield [(f"  {line}".rstrip(), colour if line[0] == sign else "")]
    if page.level == "warning":
        yield ""
        yield f"To silence one finding: # agentcfg: ignore[{page.id}]"
        yield f"To set the level, in agentcfg.yaml: rules: {{{page.id}: off}} (or warning, or error)"
    elif page.id in RULES and not RULES[page.id].fixed:
        yield ""
        yield f"To lower the level, in agentcfg.yaml: rules: {{{page.id}: warning}} (or off)"


def pages_table(pages: Iterable[Page]) -> Iterator[Line]:
    """A table with one row for each page."""
    rows = [(page.id, (page.level, _COLOURS[page.level]), page.summary) for page in pages]
    return table(("RULE", "LEVEL", "SUMMARY"), rows)


def page_markdown(page: Page) -> str:
    """One page as Markdown, without a heading."""
    parts = [f"**{page.level.title()}.** {page.summary}.", page.why]
    if page.example:
        parts.append(fence("diff", (line.rstrip() for line in page.example)))
    return "\n\n".join(parts)


def reference_markdown(pages: Iterable[Page]) -> str:
    """The rule reference: an index, and then every page."""
    index, body = ["| Group | Rules |", "|---|---|"], []
    for group, grouped in groupby(pages, lambda page: page.group):
        members = list(grouped)
        index.append(f"| {group} | {', '.join(f'[{page.id}](#{page.id})' for page in members)} |")
        body += [f"## {group}", *(f"### {page.id}\n\n{page_markdown(page)}" for page in members)]
    return "\n\n".join([_INTRODUCTION, "\n".join(index), *body]) + "\n"
