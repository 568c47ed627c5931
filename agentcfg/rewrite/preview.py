"""What `fmt`, `migrate` and `rename` may print of a file: a masked diff, or the whole if it has no secret."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from agentcfg.diff.words import Matcher
from agentcfg.model.documents import BUNDLE
from agentcfg.secrets.by_span import SHOWN_SECTIONS, collapse_stars, is_private_key
from agentcfg.secrets.by_value import SENSITIVE, hide_url_credentials
from agentcfg.secrets.marks import VARIABLE
from agentcfg.source.reader import SourceFile, read_text
from agentcfg.source.snippets import private_sections
from agentcfg.source.spans import comment_text
from agentcfg.yamledit.writer import dump_yaml

_REFERENCES = re.compile(f"(?:{VARIABLE})*")
_COMMENTED_KEY = re.compile(r"#[\s#-]*([\w-]+):")
_GOES_ON = re.compile(r"#(?:  | ?-(?: |$))")
"""A commented-out line that is indented, or is an item, and so may belong to the value above it."""
_HARMLESS_KEY = re.compile(
    r"(?:\w+_)?(?:ids?|types?|model)|name|description|tag|kind|protocol|transport|host|path_prefix|methods"
)


def masked_diff(name: str, before: str, after: str) -> Iterator[str]:
    """A unified diff's lines. It is worked out on the real text, and printed from the masked one."""
    files = [read_text(text, "") for text in (before, after)]
    # A comment may have moved away from the private values among which it was written.
    private = {comment for file in files for comment in _private_comments(file)}
    old, new = (_masking(file, private) for file in files)
    yield from (f"--- {name}", f"+++ {name}")
    # With their ends, so that a last line that lacks one shows as changed.
    old_real, new_real = (re.findall(r".*\n|.+", text) for text in (before, after))
    for group in Matcher(old_real, new_real).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
        for operation, old_from, old_to, new_from, new_to in group:
            sign = " " if operation == "equal" else "-"
            yield from (sign + old(number) for number in range(old_from, old_to))
            if operation != "equal":
                yield from ("+" + new(number) for number in range(new_from, new_to))


def is_safe_to_print(file: SourceFile) -> bool:
    """Whether a file has no sensitive value, and only names and `${NAME}` in a bundle's other sections."""
    commented_out = any(re.search("[:=]", comment) for comment in _private_comments(file))
    if commented_out or hide_url_credentials(file.text) != file.text:
        return False
    for data in (document.data for document in file.documents):
        if isinstance(data, dict) and data.get("kind") == BUNDLE:
            if not all(_is_harmless(data[key], "") for key in data if key not in SHOWN_SECTIONS):
                return False
            data = {key: data[key] for key in data if key in SHOWN_SECTIONS}
        written = read_text(dump_yaml(data), "")
        if any(written.snippets().line(number) != line for number, line in enumerate(written.lines())):
            return False
    return True


def _is_harmless(value: Any, key: str) -> bool:
    if isinstance(value, dict):
        return all(_is_harmless(item, name) for name, item in value.items())
    if isinstance(value, list):
        return all(_is_harmless(item, key) for item in value)
    if value is None or isinstance(value, bool):
        return True
    return bool(_HARMLESS_KEY.fullmatch(key) or _REFERENCES.fullmatch(str(value)))


def _masking(file: SourceFile, private: set[str]) -> Callable[[int], str]:
    """Gives a line of the file by its number, as it may be shown. `private` has the comments to hide."""
    lines, snippets, comments = file.lines(), file.snippets(), file.comments()

    def masked(number: int) -> str:
        line, starred = lines[number], snippets.line(number)
        if number not in comments or comment_text(comments[number]) not in private:
            return collapse_stars(line, starred)
        column = len(line) - len(comments[number])
        return collapse_stars(line[:column], starred[:column]) + f"# {SENSITIVE}"

    return masked


def _private_comments(file: SourceFile) -> set[str]:
    """The text of each comment among private values. A commented-out value is still secret."""
    if not (comments := file.comments()):
        return set()
    positions, lines, private = file.positions(), file.lines(), set[int]()
    entries = positions.entries(lambda key: key == "gateway" or is_private_key(key))
    for key, value in (*entries, *private_sections(positions)):
        line, column = max(key.end, value.end)  # an alias has the place of its anchor
        below = line + 1 if column else line  # a block of text ends at the start of the next line
        private.update(range(key.start[0], _end_of_key(lines, below, key.start[1])))
    for number, comment in comments.items():
        name = number not in private and _COMMENTED_KEY.match(comment)
        if name and (name[1] == "key" or is_private_key(name[1])):
            private.update(range(number, _end_of_key(lines, number + 1, len(lines[number]) - len(comment))))
    return {comment_text(comment) for number, comment in comments.items() if number in private}


def _end_of_key(lines: list[str], number: int, column: int) -> int:
    """The first line, from this one on, that is no part of the key above it."""
    while number < len(lines) and _belongs_above(lines[number], column):
        number += 1
    return number


def _belongs_above(line: str, column: int) -> bool:
    """Whether a line is blank, or is a comment that may be a part of the key above, which has this column."""
    text = line.lstrip()
    return not text or (text[0] == "#" and (len(line) - len(text) > column or bool(_GOES_ON.match(text))))
