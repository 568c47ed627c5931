"""Documents written in every style at random, with a numbered comment on every other key."""

import json
import random
import re

import pytest

from agentcfg.source.reader import read_text
from tests.support.layout import tidy

SHAPE = {
    "id": None,
    "name": None,
    "unknown": {"z": None, "a": None, "m": [[None]]},
    "runtime": {
        "type": None,
        "acp": {"cwd": None, "agent_type": None, "env": {"Z": None, "A": None}, "allowed_roots": [None]},
        "builtin": {"system_prompt": None, "tools": [{"tools": [None], "mcp_service_id": None}]},
    },
    "disabled": None,
}
SCALARS = [
    "a",
    "two words",
    "'it''s # no comment'",
    '"q\\n\\u00e9"',
    "1.10",
    "null",
    "\xe9\u2028\U0001f600",
    "l:8b",
]
BLOCK_LINES = ["text", "", "# no comment", "  deeper", "key: value", "trailing  ", "   "]


class Messy:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.anchors = []

    def maybe(self, chance, text):
        return text if self.random.random() < chance else ""

    def comment(self, key):
        self.count += 1
        return f"# {self.count} on {key}"

    def children(self, shape):
        if isinstance(shape, list):
            return [(None, shape[0])] * self.random.randint(1, 3)
        return self.random.sample(list(shape.items()), self.random.randint(1, len(shape)))

    def flow(self, shape, column):
        if shape is None:
            return self.random.choice(SCALARS)
        line = self.maybe(0.5, "\n" + " " * (column + self.random.randint(1, 4)))
        items = [
            (self.maybe(0.3, line + self.comment(key)) if line and key else "")
            + line
            + (f"{key}:  " if key else "")
            + self.flow(child, column)
            for key, child in self.children(shape)
        ]
        opener, closer = "[]" if isinstance(shape, list) else "{}"
        return opener + " ,".join(items) + self.maybe(0.2, ",") + line + closer

    def block(self, shape, column):
        lines = []
        for key, child in self.children(shape):
            margin = " " * column
            lines += self.maybe(0.2, [""] * self.random.randint(1, 3))
            lines += self.maybe(0.3, [margin + self.comment(key or "-")])
            lines += self.entry(margin + (f"{key}:" if key else "-"), key, child, column)
        return lines

    def entry(self, head, key, shape, column):
        note = self.maybe(0.3, "  " + self.comment(key or "-"))
        if self.anchors and self.maybe(0.1, True):
            return [f"{head} *{self.random.choice(self.anchors)}{note}"]
        anchor = self.maybe(0.15, self.random.choice("abc"))
        if anchor in self.anchors:
            self.anchors = [name for name in self.anchors if name != anchor]
        lines = self.value(head + (f" &{anchor}" if anchor else ""), key, shape, column, note)
        self.anchors += filter(None, [anchor])
        return lines

    def value(self, head, key, shape, column, note):
        step, dice = self.random.randint(1, 5), self.random.random()
        margin = " " * (column + step)
        if shape is None and dice < 0.3:
            header = (
                self.random.choice("|>") + self.maybe(0.3, str(step)) + self.random.choice(["", "-", "+"])
            )
            body = ["first", *self.random.choices(BLOCK_LINES, k=self.random.randint(0, 3))]
            return [f"{head} {header}{note}", *(margin + line for line in body)]
        if shape is None and dice < 0.4:
            quote = self.random.choice(["", '"', "'"])
            return [f"{head} {quote}folded", *self.maybe(0.3, [""]), f"{margin}text{quote}{note}"]
        if shape is None and dice < 0.5:
            return [head + note, *self.maybe(0.5, [margin + "below"])]
        if shape is None or dice < 0.2:
            return [f"{head}   {self.flow(shape, column)}{note}"]
        unindented = key and isinstance(shape, list) and dice > 0.7
        lines = self.block(shape, column if unindented else column + step + 1)
        if head.endswith("-") and not note and lines[0].strip()[:1] not in ("", "#") and dice > 0.4:
            return [head + lines[0][len(head) :], *lines[1:]]
        return [head + note, *lines]

    def file(self):
        documents = []
        for _ in range(self.random.randint(1, 2)):
            self.anchors = []
            documents.append("\n".join(self.block(SHAPE, 0)))
        return "\n---\n".join(documents) + self.maybe(0.8, "\n")


def data(text):
    source = read_text(text, "a.yaml")
    assert not source.diagnostics, text
    return json.dumps([document.data for document in source.documents], sort_keys=True)


def check(seed):
    before = Messy(seed).file()
    after = tidy(before)
    assert data(after) == data(before)
    assert tidy(after) == after
    numbered = re.compile(r"# \d+ on (\S+)")
    assert sorted(m[0] for m in numbered.finditer(after)) == sorted(m[0] for m in numbered.finditer(before))
    for match in re.finditer(r"^ *# \d+ on (\w+)\n(?= *(?:#.*\n *)*(?:- )*(\w*))", after, re.MULTILINE):
        assert match[1] == match[2], "a comment above a key must still be above that key"


@pytest.mark.parametrize("batch", range(6))
def test_values_and_comments_survive_and_a_second_run_changes_nothing(batch):
    for seed in range(batch * 50, batch * 50 + 50):
        check(seed)
