"""What each rule is for, with an example. `explain`, SARIF and the manual's page all come from these files.

A file is a group: a `# Title`, and then for each rule `## its-id`, a paragraph and a `diff` block. A risk or
a failure is not in the catalog, so its summary comes first, as a paragraph of its own. In the block,
`# file: NAME` starts a file and `# shell` starts commands. The tests run both sides of every block.
"""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from agentcfg.rules.catalog import RULES

_GROUPS = (
    "files",
    "shape",
    "composition",
    "agents",
    "kinds",
    "fleet",
    "lock",
    "tests",
    "lints",
    "risks",
    "failures",
)
_PAGE = r"(?s)(?P<id>\S+)\n\n(?P<prose>.*?)(?:\n\n```diff\n(?P<example>.*)\n```)?"


class Page(NamedTuple):
    """One rule's page."""

    id: str
    group: str
    level: str
    """`error`, `warning`, `risk` or `failure`."""
    summary: str
    why: str
    example: tuple[str, ...]
    """Lines that start with `-` (the bad side, or a risk's before), `+` or a space."""


@cache
def load_pages() -> dict[str, Page]:
    """Every page by id, in the order of the reference."""
    pages = {}
    for name in _GROUPS:
        title, *sections = files(__name__).joinpath(f"{name}.md").read_text("utf-8").split("\n## ")
        for section in sections:
            page = _page(section.strip(), title.strip("# \n"), name.removesuffix("s"))
            assert page.id not in pages, page.id
            pages[page.id] = page
    return pages


def _page(section: str, group: str, other_level: str) -> Page:
    match = re.fullmatch(_PAGE, section)
    assert match, section
    prose = [" ".join(paragraph.split()) for paragraph in match["prose"].split("\n\n")]
    example = tuple(line or " " for line in (match["example"] or "").splitlines())
    if rule := RULES.get(match["id"]):
        return Page(rule.id, group, rule.severity, rule.summary, " ".join(prose), example)
    return Page(match["id"], group, other_level, prose[0].removesuffix("."), " ".join(prose[1:]), example)
