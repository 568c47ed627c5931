"""The two sides of a change with their secrets as names. Fields and the sentences of risks show only these.

Real values decide only facts: that the value at a path differs, and that a risk is there.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from agentcfg.data.trees import (
    KeyPath,
    Wire,
    all_texts,
    format_path,
    map_leaves,
    value_at,
)
from agentcfg.diff.model import Risk
from agentcfg.model.kinds import FREE_MAPS, Key
from agentcfg.secrets.by_name import UNNAMED, filling, same_by_name, stand_in, without_literals
from agentcfg.secrets.by_path import SecretPath, in_any_item, mask_paths, placed_values
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.secrets.marks import MARK, MARK_START, mark, spell
from agentcfg.secrets.redaction import Redactor
from agentcfg.text import Message, pieces

_NAMING_KEY = re.compile(r"(\w+_)?(ids?|type|mode)|kind|protocol|transport|strategy|methods|expires_at")


class SecretText(NamedTuple):
    """A text at a path that may hold a secret."""

    place: SecretPath
    real: str
    named: str
    """With marks, and without literal sensitive values. `UNNAMED` if that is not known."""


SecretTexts = dict[KeyPath, SecretText]


def secret_texts(key: Key, wire: Wire, named: Wire | None, paths: Collection[SecretPath]) -> SecretTexts:
    """The object's texts at the secret paths, each with its named form if that fits the real text."""
    hidden, found = mask_paths(wire, paths), {}
    named = named and without_literals(named, key.spec.mask(named))
    for place, path, real in placed_values(wire):
        if isinstance(real, str) and value_at(hidden, path) == SENSITIVE:
            text = value_at(named, path)
            fits = isinstance(text, str) and filling(text, real) is not None
            found[path] = SecretText(place, real, text if fits else UNNAMED)
    return found


def with_names(key: Key, masked: Wire, own: SecretTexts, other: SecretTexts) -> Wire:
    """One masked side, in which each edited text reads `Use ${NAME}` unless a secret's name is not known."""
    texts = [*own.values(), *other.values()]
    if not own or any(text.named == UNNAMED for text in texts):
        return masked
    values = (filling(text.named, text.real) or () for text in texts if MARK.search(text.named))
    redactor = Redactor(value for found in values for value in found if MARK_START not in value)

    def show(path: KeyPath, value: Any) -> Any:
        if not (text := own.get(path)):
            return value
        partners = [each.named for each in other.values() if each.place == text.place]
        if not partners and (key.spec.is_sensitive(path) or MARK.fullmatch(text.named)):
            return value  # the text has no words to show beside its secrets
        parts = enumerate(MARK.split(_edit_of(text.named, partners)))
        return "".join(spell(mark(part)) if index % 2 else redactor.text(part) for index, part in parts)

    shown: Wire = map_leaves(masked, show)
    return shown


def without_own_texts(wire: Wire, other: Wire | None) -> Wire:
    """One side with each text masked that the other side lacks, but for ids and the names of types."""
    known = {text for _, text in all_texts(other)}

    def show(path: KeyPath, value: Any) -> Any:
        name = next((part for part in reversed(path) if isinstance(part, str)), "")
        is_name = _NAMING_KEY.fullmatch(name) and not FREE_MAPS.intersection(path)
        return SENSITIVE if value and isinstance(value, str) and value not in known and not is_name else value

    shown: Wire = map_leaves(wire, show)
    return shown


def exposures(key: Key, old: SecretTexts, new: SecretTexts) -> Iterator[Risk]:
    """A risk for each secret that goes into a place where neither its name nor its value was."""
    places = {text.place for text in new.values()}
    renamed = {(in_any_item(text.place), text.named) for text in old.values() if text.place not in places}
    for path, text in new.items():
        earlier = [each for each in old.values() if each.place == text.place]
        if (in_any_item(text.place), text.named) in renamed or any(_held(each, text) for each in earlier):
            continue
        had = {name for each in earlier for name in MARK.findall(each.named)}
        for name in sorted(set(MARK.findall(text.named)) - had):
            predicate = Message("now has the secret {} in {}", name, format_path(path))
            yield Risk.about(key, "secret-exposed", predicate, path)


def with_stand_ins(key: Key, real: Sequence[Wire | None], shown: Sequence[Wire | None]) -> list[Wire | None]:
    """Each side with a stand-in for each masked text, and 0 for a masked number, so that it fits its model.

    Equal texts get equal stand-ins. A secret text gets one at other paths too, as `cwd` is also a root.
    """
    numbers: dict[str, int] = {}
    secret = {
        text: value_at(masked, path)
        for wire, masked in zip(real, shown, strict=True)
        for path, text in all_texts(wire)
        if text != value_at(masked, path) and not key.spec.is_sensitive(path)
    }

    def side(wire: Wire, masked: Wire | None) -> Any:
        def leaf(path: KeyPath, value: Any) -> Any:
            if (text := value_at(masked, path)) == value:
                text = secret.get(value, value)
            if not value or value is True or text == value:
                return value
            return stand_in(text, numbers.setdefault(value, len(numbers))) if isinstance(value, str) else 0

        return map_leaves(wire, leaf)

    return [wire and side(wire, masked) for wire, masked in zip(real, shown, strict=True)]


def told_by_name(key: Key, real: Sequence[Risk], by_name: Sequence[Risk]) -> Iterator[Risk]:
    """Each risk that the real values give, in the sentence that the stand-ins give for it.

    Where no such sentence is true, because a secret's value decides, only the rule and the path are told.
    """
    unused = [(risk, Counter(pieces(risk.message))) for risk in by_name]
    for risk in real:
        parts = Counter(pieces(risk.message))
        told = next((each for each in unused if each[0].rule == risk.rule and _agree(each[1], parts)), None)
        if told:
            unused.remove(told)
            yield Risk.about(key, risk.rule, told[0].predicate, risk.path)
        else:
            setting = format_path(risk.path[:3]) or Message("settings")
            predicate = Message("changes its {}, with details that a secret hides", setting)
            yield Risk.about(key, risk.rule, predicate, risk.path)


def _agree(by_name: Counter[str], real: Counter[str]) -> bool:
    """Whether two sentences have the same pieces, but for the values that the first masks or names."""
    return by_name.total() == real.total() and all(SENSITIVE in p or "${" in p for p in by_name - real)


def _held(old: SecretText, new: SecretText) -> bool:
    """Whether the old text had the new text's secrets by value, or some secret whose name is not known."""
    return old.named == UNNAMED or (MARK_START not in new.real and old.real == new.real)


def _edit_of(text: str, partners: list[str]) -> str:
    """What to show of a text, given the other side's texts at its place: nothing if only a value differs.

    A literal in place of a partner's secret may be that secret, and is masked. So against `Key: ${A}`,
    the text `The Key: abc` is shown as `The Key: (sensitive)`.
    """
    for partner in partners:
        if same_by_name(text, partner):
            return SENSITIVE
        if set(MARK.findall(partner)) - set(MARK.findall(text)):
            if MARK_START not in text and filling(partner, text) is not None:
                return SENSITIVE
            for lead in _words_before_marks(partner):
                text = re.sub(rf"(?<={re.escape(lead)})[^\s{MARK_START}]+", SENSITIVE, text)
    return text


def _words_before_marks(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        for before in MARK.split(line)[:-1:2]:
            if before.strip():
                yield before[-1 - len(before.split()[-1]) :]
