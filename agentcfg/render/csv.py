"""CSV for spreadsheets, in which every cell stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from agentcfg.render.lines import Span, paint

# A spreadsheet may split a line at a semicolon too, and takes the full-width signs for the plain ones.
_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_BEFORE_FORMULA = re.compile(rf'^(?=\s*{_SIGN})|(?<=;)(?="*{_SIGN})')


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Span]]) -> str:
    """A line for each row. What a spreadsheet would take for a formula gets an apostrophe before it."""
    text = io.StringIO()
    lines = ([_BEFORE_FORMULA.sub("'", paint([cell])) for cell in row] for row in (header, *rows))
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()
