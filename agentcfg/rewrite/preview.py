"""What `fmt` and `migrate` may print of a file: a masked diff, or the whole if it has no secret."""

import re
from collections.abc import Iterator
from typing import Any

from agentcfg.diff.words import Matcher
from agentcfg.model.documents import BUNDLE
from agentcfg.rewrite.formatter import document_kind
from agentcfg.secrets.by_span import SHOWN_SECTIONS, collapse_stars, is_private_key
from agentcfg.secrets.by_value import SENSITIVE, hide_url_credentials
from agentcfg.secrets.marks import VARIABLE
from agentcfg.source.reader import read_text
from agentcfg.yamledit.parser import parse_tree
from agentcfg.yamledit.tree import Collection, Item, Value, all_items
from agentcfg.yamledit.writer import dump_yaml

_REFERENCES = re.compile(f"(?:{VARIABLE})*")
_COMMENTED_KEY = re.compile(r"#[\s#-]*([\w-]+):")
_HARMLESS_KEY = re.compile(
    r"(?:\w+_)?(?:ids?|types?|model)|name|description|tag|kind|protocol|transport|host|path_prefix|methods"
)


def masked_diff(name: str, before: str, after: str) -> Iterator[str]:
    """A unified diff's lines. It is worked out on the real text, and printed from the masked one."""
    old, new = _masked_lines(before), _masked_lines(after)
    yield from (f"--- {name}", f"+++ {name}")
    # With their ends, so that a last line that lacks one shows as changed.
    old_real, new_real = (re.findall(r".*\n|.+", text) for text in (before, after))
    for group in Matcher(old_real, new_real).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
        for operation, old_from, old_to, new_from, new_to in group:
            sign = " " if operation == "equal" else "-"
            yield from (sign + line for line in old[old_from:old_to])
            if operation != "equal":
                yield from ("+" + line for line in new[new_from:new_to])


def is_safe_to_print(text: str, documents: list[Any]) -> bool:
    """Whether a file has no sensitive value, and only names and `${NAME}` in a bundle's other sections."""
    commented_out = any(re.search("[:=]", comment) for _, comment in _private_comments(text))
    if commented_out or hide_url_credentials(text) != text:
        return False
    for data in documents:
        if isinstance(data, dict) and data.get("kind") == BUNDLE:
            if not all(_is_harmless(data[key], "") for key in data if key not in SHOWN_SECTIONS):
                return False
            data = {key: data[key] for key in data if key in SHOWN_SECTIONS}
        if _masked_lines(written := dump_yaml(data)) != written.split("\n"):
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


def _masked_lines(text: str) -> list[str]:
    snippets = read_text(text, "").snippets()
    lines = [collapse_stars(line, snippets.line(number)) for number, line in enumerate(text.split("\n"))]
    for offset, comment in _private_comments(text):
        number = text.count("\n", 0, offset)
        lines[number] = lines[number].replace(comment, f"# {SENSITIVE}")
    return lines


def _private_comments(text: str) -> Iterator[tuple[int, str]]:
    """The comments among private values, with their offsets. A commented-out value is still secret."""
    tree = parse_tree(text)
    entries = [entry for document in tree.documents for entry in _private_entries(document.root)]
    for offset, comment in tree.comments:
        key = _COMMENTED_KEY.match(comment)
        named = key and (key[1] == "key" or is_private_key(key[1]))
        if named or any(entry.key and entry.key.end <= offset < entry.end for entry in entries):
            yield offset, comment


def _private_entries(root: Value | None) -> Iterator[Item]:
    for entry in all_items(root):
        if entry.key and (entry.key.name == "gateway" or is_private_key(entry.key.name)):
            yield entry
    if isinstance(root, Collection) and document_kind(root) == BUNDLE:
        yield from (entry for entry in root.entries if entry.key and entry.key.name not in SHOWN_SECTIONS)
