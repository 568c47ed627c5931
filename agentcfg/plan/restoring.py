"""Making a whole object of a named form, which has names for its secrets and lacks sensitive values."""

from collections.abc import Callable
from dataclasses import dataclass, field

from agentcfg.data.scalars import well_formed
from agentcfg.data.trees import KeyPath, Wire, all_texts, format_path, map_text, value_at
from agentcfg.diagnostics import Diagnostic, Finding, Severity
from agentcfg.errors import RefusedError
from agentcfg.ledger.forms import with_marks, with_texts_of
from agentcfg.ledger.state import State
from agentcfg.ledger.states import ObjectState
from agentcfg.model.base import GatewayObject
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import Key
from agentcfg.model.reading import exact_object
from agentcfg.secrets.by_name import UNNAMED, filling
from agentcfg.secrets.by_path import marked_paths
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.secrets.marks import MARK, MARK_START, fill_marks


@dataclass
class Restored:
    """One object as it was at an earlier entry, or what is lacking to make it so."""

    item: DesiredObject | None = None
    """None if anything is `missing`, or any of `unset` has no live value."""
    live: list[str] = field(default_factory=list)
    """The fields that the ledger lacks, and that keep their live values."""
    missing: list[str] = field(default_factory=list)
    """The fields that neither the ledger nor the store has."""
    unset: dict[str, bool] = field(default_factory=dict)
    """The secrets that are not set, and whether the live object has a value for each."""


def restore(key: Key, past: ObjectState, state: State, secrets: Callable[[str], str | None]) -> Restored:
    """The object as it was, with today's secrets, and with live values where the ledger has none."""
    then = past.wire or {}
    texts = list(all_texts(then))
    lacking = {text for path, text in texts if path in past.lacks or _is_incomplete(text)}
    names = {name for _, text in texts if text not in lacking for name in MARK.findall(text)}
    if not (lacking or names):
        return Restored(_desired(key, then, then, past))
    live, live_named = _live_forms(key, state)
    values = {name: well_formed(value) for name in names if (value := secrets(name)) and value.strip()}
    unset, result = names - values.keys(), Restored()
    values = _live_secrets(live, live_named) | values

    def stays(text: str, real: str, path: KeyPath) -> bool:
        if text not in lacking:
            own = set(MARK.findall(text))
            return bool(own) and own <= unset and text == value_at(live_named, path)
        if not isinstance(index := path[-1], int):
            return bool(real)
        # Only the flag before it says what a program's argument is.
        flag = (*path[:-1], max(index - 1, 0))
        return filling(text, real) is not None and (not index or value_at(then, flag) == value_at(live, flag))

    def live_only(text: str, named: str, path: KeyPath) -> bool:
        return text in lacking and stays(text, value_at(live, path), path)

    wire, found = with_texts_of(then, live, stays), with_texts_of(then, live, live_only)
    for path, text in texts:
        if text in lacking:
            (result.missing if value_at(found, path) == text else result.live).append(format_path(path))
    needed = {
        name for path, text in texts if text not in lacking for name in MARK.findall(value_at(wire, path))
    }
    result.unset = {name: name in values or name not in needed for name in sorted(unset)}
    if not result.missing and all(result.unset.values()):
        wire = map_text(wire, lambda text: fill_marks(text, values.get))
        marked = with_texts_of(then, live_named, live_only)
        result.item = _desired(key, wire, marked, past)
    return result


def _is_incomplete(text: str) -> bool:
    return UNNAMED in text or (MARK_START in text and SENSITIVE in text)


def _live_forms(key: Key, state: State) -> tuple[Wire, Wire]:
    """The stored object, and the same with a mark for each secret. Both are empty if there is none."""
    if not (stored := state.existing.objects.get(key)):
        return {}, {}
    live = stored.normalized().wire
    return live, with_marks(live, state.sensitive_paths(key, None), state.last_applied(key))


def _live_secrets(live: Wire, named: Wire) -> dict[str, str]:
    """The secrets' values in a stored object, from the texts that can be split in only one way."""
    values = {}
    for path, text in all_texts(named):
        names = [] if _is_incomplete(text) else MARK.findall(text)
        if len(names) == 1 and (found := filling(text, value_at(live, path))) and found[0]:
            values[names[0]] = found[0]
    return values


def _desired(key: Key, wire: Wire, marked: Wire, past: ObjectState) -> DesiredObject:
    """The object in the form in which a plan takes compiled sources. `marked` is `wire` with marks."""

    def diagnose(finding: Finding, severity: Severity) -> Diagnostic:
        message = finding.message if finding.message.startswith(str(key)) else f"{key}: {finding.message}"
        return finding._replace(message=message).placed(None, (), severity)

    value = _model(key, wire)
    return DesiredObject(
        key,
        value,
        value if marked is wire else _model(key, marked),
        frozenset(marked_paths(marked)),
        diagnose,
        companion_of=Key("agent", past.companion_of) if past.companion_of else None,
        file=past.file,
    )


def _model(key: Key, wire: Wire) -> GatewayObject:
    if (value := exact_object(key.kind, wire)) is None:
        raise RefusedError(
            f"{key} has fields or values that this agentcfg does not know",
            hint="upgrade agentcfg",
            rule="unwritable",
        )
    return value
