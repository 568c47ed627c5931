"""The limits on input, and how values and files are measured against them."""

import re
from typing import Any, NamedTuple

from agentcfg.source.events import SourceError

MAX_FILE_BYTES = 64 * 2**20
MAX_NODES = 10_000_000
"""The keys, values, lists and mappings that are written in one file."""
MAX_DEPTH = 64
MAX_ADDED_NODES = 1_000_000
"""Added to one file by aliases, or to one agent by templates."""
_MARKS = "-:,[{?"
# Each match ends at the mark that brings one more node.
_NODE = r"""
    (?<=:)\s (?:\w[^\n:\[\]{}]*+\n)?+                        # a value; its key was counted at the colon
  | (?: [^-:,\[{?"'\#|>]++
      | "(?<![^\s\[{,:]") (?:[^"\\]++|\\[\s\S])*+ "?+        # quoted text
      | '(?<![^\s\[{,:]') (?:[^']++|'')*+ '?+
      | \#(?<!\S\#) .*+                                      # a comment
      | [|>](?<!\S.) [-+\d]{0,2}+ \n++ (?=(?P<indent>\ ++))  # a block of text
        (?:(?P=indent).*+\n?+ | \ *+\n)*+
      | [,\[{] (?=\s*+(?:[\]}] | (?:"[^"\n]*+"|[\w$.-]++):\s))  # no item follows, or a key does
      | -(?!\s|--\s) | \?(?!\s) | :(?<!":)(?!\s) | ["'\#|>]
    )*+
    (?:---|[-:,\[{?])
"""


class Size(NamedTuple):
    """How large a value would be if nothing in it were shared."""

    nodes: int
    characters: int
    depth: int


def measure(value: Any, known: dict[int, Size]) -> Size:
    """The size of a value. `known` remembers containers by id, so shared parts are walked once."""
    if not isinstance(value, dict | list):
        return Size(1, len(value) if isinstance(value, str) else 0, 0)
    if id(value) not in known:
        nodes, characters, depth = 1, sum(map(len, value)) if isinstance(value, dict) else 0, 0
        for item in value.values() if isinstance(value, dict) else value:
            size = measure(item, known)
            nodes, characters, depth = (
                nodes + size.nodes,
                characters + size.characters,
                max(depth, size.depth),
            )
        known[id(value)] = Size(nodes, characters, depth + 1)
    return known[id(value)]


def too_many_nodes() -> SourceError:
    """The error for a file that is past the limit."""
    message = f"the file has more than {MAX_NODES:,} nodes"
    return SourceError("limit-exceeded", message, "split it into several")


def check_node_count(text: str) -> None:
    """Raise if the text has too many nodes, counted by their punctuation: parsing millions takes a minute.

    The count misses some nodes, such as the nulls of `{a, b}`, so the parser's events are counted too.
    """
    if len(text) < MAX_NODES or 2 * sum(map(text.count, _MARKS)) < MAX_NODES:
        return
    if re.match(f"(?:{_NODE}){{{MAX_NODES}}}+", text, re.VERBOSE):
        raise too_many_nodes()
