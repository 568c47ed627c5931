"""The states of objects: one table, to which rows are only ever added.

A command adds what it `found` and what it `intended` before it writes to a gateway, and what was `written`
afterwards. An object's last `written` row is all that the ledger says of that object now.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from agentcfg.data.hashes import digest
from agentcfg.data.trees import KeyPath, Wire
from agentcfg.ledger.forms import fits, lacking_paths, named_form
from agentcfg.ledger.ledger import NEWEST, Ledger
from agentcfg.model.kinds import KINDS, Key
from agentcfg.model.lock import LockedTool
from agentcfg.model.switching import switched_on
from agentcfg.secrets.by_path import SecretPath, marked_paths
from agentcfg.store.protocol import Stored
from agentcfg.store.sql.tables import from_column, to_column, to_json

Stage = Literal["found", "intended", "written"]

NOBODY = ""
"""The project of a released object."""

_TABLE = "agentcfg_states"
_ADD = f"INSERT INTO {_TABLE} (store, sequence, kind, id, number, stage, body) VALUES (?, ?, ?, ?, ?, ?, ?)"
_LAST_WRITTEN = f"""AND sequence IN (SELECT max(sequence) FROM {_TABLE}
    WHERE store = ? AND stage = 'written' AND number <= ? GROUP BY kind, id)"""
_PAGE = 10


class KeptOff(NamedTuple):
    """A `disable` that no `enable` has ended."""

    actor: str
    time: str
    reason: str
    off_anyway: bool = False
    """The sources disable the object too, so `enable` does not switch it on."""
    had_overrides: bool = False
    """The object is a managed model with `capability_overrides` of its own."""

    def enabled(self, key: Key, wire: Wire) -> Wire:
        """The object as `enable` would leave it."""
        return wire if self.off_anyway else switched_on(key.kind, wire, had_overrides=self.had_overrides)


@dataclass(frozen=True)
class ObjectState:
    """One object at one time. The first four fields have no default: a row that lacks one is damaged."""

    project: str | None
    """The owner. `NOBODY` once the object is released, and None if no project has applied it."""
    environment: str
    wire: Wire | None = field(repr=False)
    """The named form. None if the object is absent, or if its content is not `known`."""
    secret_paths: frozenset[SecretPath]
    lacks: tuple[KeyPath, ...] = ()
    """The texts of `wire` that are masked, in whole or in part, and that no secret's value would restore."""
    version: str = ""
    """The object's `updated_at`, if the store gave one."""
    refreshed: tuple[str, str] | None = None
    """The versions before and after the last refreshes, if `version` had to follow those."""
    known: bool = True
    digest: str = ""
    """For content that is not `known`: a digest of the masked object, if there is one."""
    companion_of: str = ""
    """The id of the agent among whose `companions` it is written."""
    file: str = ""
    """The source that defined it, relative to the project."""
    kept_off: KeptOff | None = None
    defined_by: dict[str, str] = field(default_factory=dict)
    """The other projects whose last apply defined it, each with its environment, the earliest first."""
    dropped_by: str = ""
    """The owner, if the owner's last apply no longer defined it."""
    replaced: dict[str, int] = field(default_factory=dict)
    """By path, the last history entry that gave a masked text another value."""
    maybe_replaced: int = 0
    """Before this history entry, a literal sensitive value may have been another, for all that is known."""
    rolled_back: tuple[Wire | None, ...] = field(default=(), repr=False)
    """The named forms that rollbacks took away, until an apply of the sources follows."""
    tools: dict[str, dict[str, LockedTool]] = field(default_factory=dict, repr=False)
    """For an MCP service: by project, the tools that its lock file had at its last apply."""
    number: int = field(default=0, compare=False)
    """The history entry that the row belongs to."""

    @property
    def exists(self) -> bool:
        """Whether the object was in the store, or may have been."""
        return self.wire is not None or not self.known

    def holding(self, key: Key, wire: Wire | None, marked: Wire | None, paths: Iterable[SecretPath]) -> Self:
        """The state with other content: `wire` as stored, `marked` with marks, and secrets at `paths`."""
        named, lacks, paths = None, tuple[KeyPath, ...](), frozenset(paths)
        if wire is not None and marked is not None:
            named = named_form(key, marked, paths)
            lacks, paths = lacking_paths(named, wire), paths | frozenset(marked_paths(marked))
        return replace(self, wire=named, lacks=lacks, secret_paths=paths, version="", known=True, digest="")

    def at(self, stored: Stored | None) -> Self:
        """The state with the version of the stored object."""
        return replace(self, version=stored.updated_at if stored else "")

    def after_refresh(self, stored: Stored) -> Self:
        """The state once the object has been written unchanged."""
        return replace(self.at(stored), refreshed=(self.content_version, stored.updated_at))

    @property
    def content_version(self) -> str:
        """The version of the last write that was no refresh."""
        return self.refreshed[0] if self.refreshed and self.refreshed[1] == self.version else self.version

    def describes(self, stored: Stored | None) -> bool:
        """Whether the store has this content, as far as the state shows it."""
        if stored is None or not self.exists:
            return stored is None and not self.exists
        if self.wire is None:
            masked = stored.key.spec.mask(stored.wire, self.secret_paths)
            return stored.is_at(self.version) or digest(masked) == self.digest
        return fits(stored.key, self.wire, stored.wire)

    def has_drifted(self, stored: Stored | None) -> bool:
        """Whether someone changed the object since. The timestamp counts only where a value is masked."""
        hides_values = self.version and (self.lacks or self.secret_paths)
        return not self.describes(stored) or bool(stored and hides_values and not stored.is_at(self.version))

    def needs_version(self, version: str) -> bool:
        """Whether the state is of this version, and would lose its meaning if only the timestamp moved."""
        return self.version == version != "" and bool(self.lacks or self.secret_paths or not self.known)


UNSEEN = ObjectState(None, "", None, frozenset(), known=False)
"""The state of an object that has no row."""


class Row(NamedTuple):
    """One row of the table."""

    key: Key
    stage: Stage
    state: ObjectState


def last_states(ledger: Ledger, number: int = NEWEST) -> Iterator[tuple[Key, ObjectState]]:
    """Each object as it was last written, up to a history entry. Deleted objects are among them."""
    return ((row.key, row.state) for row in _select(ledger, _LAST_WRITTEN, ledger.key, number))


def earlier_address(ledger: Ledger, project: str, environment: str) -> Ledger | None:
    """The ledger of the other gateway address at which an environment was applied, if not at this one."""

    def knows(some: Ledger) -> bool:
        return any(
            (each.project, each.environment) == (project, environment) for _, each in last_states(some)
        )

    others = ledger.other_addresses() if ledger.key else []
    return next(filter(knows, others), None) if others and not knows(ledger) else None


def states_of(ledger: Ledger, key: Key, number: int = NEWEST, page: int = _PAGE) -> Iterator[ObjectState]:
    """One object as each write up to a history entry left it, the newest first. Rows are read as needed."""
    rest = """AND stage = 'written' AND kind = ? AND id = ? AND number <= ?
        ORDER BY number DESC, sequence DESC LIMIT ?"""
    while rows := list(_select(ledger, rest, key.kind, to_column(key.id), number, page)):
        yield from (row.state for row in rows)
        number = rows[-1].state.number - 1


def state_as_of(ledger: Ledger, key: Key, number: int = NEWEST) -> ObjectState | None:
    """One object as it was last written, up to a history entry."""
    return next(states_of(ledger, key, number, page=1), None)


def state_in_entry(ledger: Ledger, key: Key, number: int, stage: Stage) -> ObjectState | None:
    """One object in a history entry's last row of this stage, if there is one."""
    rest = "AND stage = ? AND kind = ? AND id = ? AND number = ? ORDER BY number DESC, sequence DESC"
    rows = _select(ledger, rest, stage, key.kind, to_column(key.id), number)
    return next((row.state for row in rows), None)


def rows_since(ledger: Ledger, key: Key, number: int) -> Iterator[Row]:
    """One object's rows of the entries after this one, the oldest first."""
    rest = """AND stage IN ('found', 'intended', 'written') AND kind = ? AND id = ? AND number > ?
        ORDER BY sequence"""
    return _select(ledger, rest, key.kind, to_column(key.id), number)


def rows_of_entry(ledger: Ledger, number: int) -> Iterator[Row]:
    """The rows of one history entry, the oldest first."""
    rest = f"AND sequence IN (SELECT sequence FROM {_TABLE} WHERE store = ? AND number = ?) ORDER BY sequence"
    return _select(ledger, rest, ledger.key, number)


def last_sequence(ledger: Ledger) -> int:
    """The place of the newest row. It grows with every row that is added."""
    return ledger.last_number(_TABLE, "sequence")


def add_states(
    ledger: Ledger,
    number: int | None,
    stage: Stage,
    states: Mapping[Key, ObjectState] | Iterable[tuple[Key, ObjectState]],
) -> None:
    """Inside a transaction, add a row for each state: of this history entry, or with None of its own."""
    pairs = states.items() if isinstance(states, Mapping) else states
    rows = [
        (
            ledger.key,
            sequence,
            key.kind,
            to_column(key.id),
            state.number if number is None else number,
            stage,
            _encoded(state),
        )
        for sequence, (key, state) in enumerate(pairs, last_sequence(ledger) + 1)
    ]
    ledger.database.execute_many(_ADD, rows)


def _encoded(state: ObjectState) -> str:
    given = {name: value for name, value in vars(state).items() if value and name != "number"}
    always = {name: getattr(state, name) for name in ("project", "environment", "wire", "known")}
    if state.tools:
        given["tools"] = {
            who: {t.name: vars(t) for t in tools.values()} for who, tools in state.tools.items()
        }
    return to_json(given | always | {"secret_paths": sorted(state.secret_paths)})


def _select(ledger: Ledger, rest: str, *values: str | int) -> Iterator[Row]:
    what = "its record of objects"
    for kind, name, number, stage, body in ledger.select(
        "kind, id, number, stage, body", _TABLE, rest, *values
    ):
        if kind not in KINDS or not isinstance(name, str):
            raise ledger.database.damaged(f"{what} can't be read")
        state = ledger.decode(ObjectState, body, what, number=number)
        yield Row(Key(kind, from_column(name)), stage, state)
