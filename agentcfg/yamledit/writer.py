"""Plain data as tidy YAML that every parser reads the same way."""

from collections.abc import Mapping

from agentcfg.data.scalars import well_formed
from agentcfg.source.quoting import HAS_HIDDEN, inline
from agentcfg.yamledit.printer import INDENT, print_documents
from agentcfg.yamledit.tree import BlockScalar, Collection, Item, Value, YamlDocument, YamlScalar


def dump_yaml(data: object) -> str:
    """One document in `fmt`'s layout, with keys in the order given. A lone surrogate becomes U+FFFD."""
    root = YamlScalar(inline(data)) if isinstance(data, str) else _node(data)
    return print_documents([YamlDocument([], root, [])])


def _node(value: object) -> Value:
    if isinstance(value, Mapping):
        return Collection(True, [Item(YamlScalar(inline(key)), _node(item)) for key, item in value.items()])
    if isinstance(value, list | tuple):
        return Collection(False, [Item(None, _node(item)) for item in value])
    if not isinstance(value, str) or "\n" not in value or not value.strip() or HAS_HIDDEN.search(value):
        return YamlScalar(inline(value))
    indentation = str(INDENT) if value[0] in " \n" else ""
    chomping = "+" if value.endswith("\n\n") else "" if value.endswith("\n") else "-"
    return BlockScalar(f"|{indentation}{chomping}", well_formed(value).removesuffix("\n").split("\n"))
