"""Changes at a key path as edits of text, and making such edits. No other character of a file changes."""

import codecs
import json
import re
from collections.abc import Iterable
from typing import Any

from agentcfg.data.trees import KeyPath, value_at
from agentcfg.diagnostics import Edit, Fix, Point, Range, Repair
from agentcfg.source.quoting import inline, is_plain
from agentcfg.source.reader import Document, SourceFile
from agentcfg.source.spans import SourceSpan

LINE_END = re.compile(r"\r\n?|\n")
_BRACKET = re.compile(r"(?:[&!]\S+ +)*[\[{]")
_VARIABLE = re.compile(r"\$\{\w+\}")


def apply_edits(content: bytes, edits: Iterable[Edit]) -> bytes:
    """A file's content after edits that do not overlap. Its encoding, BOM and line ends stay."""
    encoding = json.detect_encoding(content).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # with a byte order, the codec keeps the BOM as a character
        encoding += "-le" if content.startswith(codecs.BOM_UTF16_LE) else "-be"
    text = content.decode(encoding)
    # The reader drops a BOM at the start of any line, so columns count from behind it.
    starts = [found.end() for found in re.finditer(r"(?:\A|\r\n?|\n)\ufeff*", text)]
    parts, done = [], 0
    for (_, start, end), new in sorted(set(edits)):
        line_end = LINE_END.search(text, starts[start[0]]) or LINE_END.search(text)
        parts += [
            text[done : starts[start[0]] + start[1]],
            new.replace("\n", line_end[0] if line_end else "\n"),
        ]
        done = starts[end[0]] + end[1]
    return "".join([*parts, text[done:]]).encode(encoding)


def fix_for(document: Document, path: KeyPath, repair: Repair, *, at_key: bool = False) -> Fix | None:
    """A repair at this path as edits of text. None if the way that the file is written allows none."""
    steps = document.span(()).descend(path)
    if repair.action == "set":
        edits = _set(document.file, steps, path[len(steps) - 1 :], repair.value)
    elif len(steps) <= len(path):
        return None
    elif repair.action == "remove":
        edits = _remove(document.file, steps)
    elif repair.action == "append":
        edits = _append(document.file, steps[-1][1], repair.value)
    else:
        key, value = steps[-1]
        is_key = at_key and key and repair.word == key.text
        edits = [] if is_key else _respell(document.file, value, repair)
        if not edits and key and repair.value not in (value_at(document.data, path[:-1]) or ()):
            edits = _respell(document.file, key, repair)
    return Fix(repair.title, tuple(edits), repair.safe) if edits else None


def _written(file: SourceFile, start: Point, end: Point) -> str:
    lines = file.lines()[start[0] : end[0] + 1]
    return "\n".join([*lines[:-1], lines[-1][: end[1]]])[start[1] :]


def part_range(file: SourceFile, span: SourceSpan, offset: int, length: int) -> Range | None:
    """Where a part of a scalar's text is written. None if escapes or line breaks lie in it."""
    text, written = span.text or "", _written(file, span.start, span.end)
    part = re.compile(f"(?={re.escape(text[offset : offset + length])})")
    # Counted from the end, since an anchor or a tag may stand before the text.
    later, places = len(part.findall(text, offset)), [found.start() for found in part.finditer(written)]
    if not length or len(places) < len(part.findall(text)):
        return None
    *above, before = written[: places[-later]].split("\n")
    line, column = span.start[0] + len(above), len(before) + (0 if above else span.start[1])
    return Range(file.name, (line, column), (line, column + length))


def replace_part(file: SourceFile, span: SourceSpan, offset: int, length: int, new: str) -> list[Edit]:
    """The edits that replace a part of a scalar's text, and quote it if need be. Empty if none can."""
    text, where = span.text or "", part_range(file, span, offset, length)
    if where is None or not new.isprintable() or re.search(r"""["'\\]""", new):
        return []
    whole = text[:offset] + new + text[offset + length :]
    if span.start[0] != span.end[0] or not _written(file, span.start, span.end).endswith(text):
        return [Edit(where, new)]  # in quotes or in a block
    before, after, part = (is_plain(_VARIABLE.sub("v", each), "brackets") for each in (text, whole, new))
    if after or (part and not before):
        return [Edit(where, new)]
    start = (span.end[0], span.end[1] - len(text))
    return [Edit(Range(file.name, start, span.end), inline(whole, "json"))]


def _respell(file: SourceFile, span: SourceSpan, repair: Repair) -> list[Edit]:
    """Replace a misspelt word: in each `${...}`, or else where it stands alone or ends the text."""
    start = repair.word.partition("/")[0] + "/"  # of `KIND/ID`, the text may have only the id
    if start not in (span.text or start) and repair.value.startswith(start):
        repair = repair._replace(word=repair.word.removeprefix(start), value=repair.value.removeprefix(start))
    text, word = span.text or "", re.escape(repair.word)
    patterns = (rf"(?<=\$\{{){word}(?=\}})", rf"(?<![\w-]){word}(?=\s*\Z)", rf"(?<![\w-]){word}(?![\w-])")
    for pattern in patterns:
        starts = [found.start() for found in re.finditer(pattern, text)]
        if len(starts) == 1 or (starts and pattern is patterns[0]):
            parts = [replace_part(file, span, at, len(repair.word), repair.value) for at in starts]
            return [edit for part in parts for edit in part] if all(parts) else []
    return []


def _scalar(file: SourceFile, value: Any) -> str:
    return inline(value, "json" if file.name.lower().endswith(".json") else "brackets")


def _in_brackets(file: SourceFile, span: SourceSpan) -> bool:
    return span.text is None and bool(_BRACKET.match(file.lines()[span.start[0]], span.start[1]))


def _insert(file: SourceFile, point: Point, text: str) -> list[Edit]:
    return [Edit(Range(file.name, point, point), text)]


def _add_line(file: SourceFile, last: SourceSpan, lines: list[str], column: int) -> list[Edit]:
    """Add lines at this column, below the last item of a block."""
    line, end = last.end
    line -= end == 0  # a block of text ends at the start of the next line
    return _insert(
        file, (line, len(file.lines()[line])), "".join(f"\n{' ' * column}{each}" for each in lines)
    )


def _set(
    file: SourceFile, steps: list[tuple[SourceSpan | None, SourceSpan]], rest: KeyPath, value: Any
) -> list[Edit]:
    """Replace a scalar, or add the keys in `rest` to a mapping."""
    span, text = steps[-1][1], _scalar(file, value)
    if not rest:
        simple = span.text and _written(file, span.start, span.end).strip("\"'") == span.text
        return [Edit(Range(file.name, span.start, span.end), text)] if simple else []
    keys, pairs = [_scalar(file, key) for key in rest], span.pairs()
    if not pairs or any(isinstance(key, int) for key in rest) or pairs[-1][1].start < pairs[-1][0].start:
        return []  # no mapping, or one that ends in an alias
    if _in_brackets(file, span):
        return _insert(file, pairs[-1][1].end, f", {': {'.join(keys)}: {text}{'}' * (len(keys) - 1)}")
    if any(_in_brackets(file, above) for _, above in steps):
        return []  # as in `[key: value]`
    lines = [f"{'  ' * depth}{key}:" for depth, key in enumerate(keys)]
    return _add_line(file, span, [*lines[:-1], f"{lines[-1]} {text}"], pairs[0][0].start[1])


def _append(file: SourceFile, span: SourceSpan, value: Any) -> list[Edit]:
    if span.text is not None or span.is_mapping:
        return []
    items, text = span.items(), _scalar(file, value)
    if any(item.row < span.row for item in items):
        return []  # an alias, whose place is its anchor's
    if _in_brackets(file, span):
        if items:
            return _insert(file, max(item.end for item in items), f", {text}")
        return _insert(file, (span.end[0], span.end[1] - 1), text)
    dash = re.match(r" *(?=- +[^ -])", file.lines()[items[0].start[0]])
    return _add_line(file, span, [f"- {text}"], dash.end()) if dash else []


def _remove(file: SourceFile, steps: list[tuple[SourceSpan | None, SourceSpan]]) -> list[Edit]:
    """Remove a key with its value. One that is alone in its block, or holds a comment or an anchor, stays."""
    (key, value), pairs = steps[-1], steps[-2][1].pairs() if steps[1:] else []
    if key is None or (key, value) not in pairs or len(pairs) < 2 or value.start < key.start:
        return []
    index, lines, start, end = pairs.index((key, value)), file.lines(), key.start, value.end
    before, after = lines[start[0]][: start[1]], lines[end[0]][end[1] :]
    if _in_brackets(file, steps[-2][1]):
        start, end = (
            (start, pairs[index + 1][0].start) if pairs[index + 1 :] else (pairs[index - 1][1].end, end)
        )
    elif before.strip():  # the first key of a list's item
        end = pairs[index + 1][0].start if pairs[index + 1 :] else start
    elif end[1] and after.strip():  # the comment beside it stays
        end = (end[0], end[1] + len(after) - len(after.lstrip()))
    elif end[1] and end[0] + 1 == len(lines):  # the last line, which has no line end
        start = (start[0] - 1, len(lines[start[0] - 1]))
    else:
        start, end = (start[0], 0), (end[0] + bool(end[1]), 0)
    gone = _written(file, start, end)
    keeps = re.search(r"(?:^|[\s\[{,])[#&*]", gone) or start >= end or start[0] < pairs[0][0].start[0]
    return [] if keeps else [Edit(Range(file.name, start, end), "")]
