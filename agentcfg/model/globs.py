"""Selectors, which pick objects: `KIND/GLOB`, or a glob of the ids of every kind."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from agentcfg.model.kinds import KINDS, Key, Kind
from agentcfg.text import nearest


def split(selector: str) -> tuple[Kind | None, str]:
    """The kind that a selector names, if any, and its glob."""
    start, slash, glob = selector.partition("/")
    return (start, glob) if slash and start in KINDS else (None, selector)


def matches(key: Key, selectors: Iterable[str]) -> bool:
    """Whether a selector fits the object. A glob without a kind fits objects of every kind."""
    return any(kind in (None, key.kind) and _fits(key.id, glob) for kind, glob in map(split, selectors))


def named_kinds(selectors: Iterable[str]) -> frozenset[Kind]:
    """The kinds that the selectors name."""
    return frozenset(kind for kind, _ in map(split, selectors) if kind)


def respelt(selector: str) -> str | None:
    """The selector with its kind corrected, if it starts with what looks like a misspelt kind."""
    start, slash, glob = selector.partition("/")
    if not slash or start in KINDS:
        return None
    names = {name.rpartition("_")[2]: name for name in KINDS} | {name: name for name in KINDS}
    near = nearest(start, names, cutoff=0.8)
    return near and f"{names[near]}/{glob}"


def covers(wider: str, selector: str) -> bool:
    """Whether `wider` surely fits every object that `selector` does."""
    (wider_kind, wider_glob), (kind, glob) = split(wider), split(selector)
    return wider_kind in (None, kind) and _includes(wider_glob, glob)


def fits_any(object_id: str, globs: Iterable[str]) -> bool:
    """Whether one of these globs, which name no kind, fits the id."""
    return any(_fits(object_id, glob) for glob in globs)


def has_wildcard(glob: str) -> bool:
    """Whether the text can fit another name than itself."""
    return "*" in glob or "?" in glob or "[" in glob


def _fits(object_id: str, glob: str) -> bool:
    """An id names itself, even if it holds brackets."""
    return object_id == glob or fnmatchcase(object_id, glob)


def _includes(wider: str, glob: str) -> bool:
    if wider in (glob, "*") or not has_wildcard(glob):
        return _fits(glob, wider)
    # Only a star can then match the other's wildcards, and it matches whatever they do.
    return not set(wider) & set("?[") and "[" not in glob and fnmatchcase(glob, wider)
