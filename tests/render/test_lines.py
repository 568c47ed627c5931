import pytest

from agentcfg.diff.words import visible
from agentcfg.render.lines import paint, table


@pytest.mark.parametrize(
    ("text", "cells"), [("abc", 3), ("支援", 4), ("e\u0301", 1), ("👩\u200d💻", 2), ("\x1b", 4)]
)
def test_columns_line_up_by_terminal_cells(text, cells):
    header, _ = map(paint, table(["A", "B"], [[text, "b"]]))
    assert header.index("B") == cells + 2


@pytest.mark.parametrize("character", ["\u180b", "\u17b4", "\u3164", "\u200b", "\ufe0f"])
def test_a_diff_shows_each_character_that_the_lock_file_escapes(character):
    assert visible(f"a{character}b") == f"a<U+{ord(character):04X}>b"
