"""The migration of the tables of formats 1 and 2 to format 3. No other module knows those formats.

Four tables described an object there: owners, snapshots, disabled and definers. They become rows of
`agentcfg_states`. Format 1 has only the owners, so its objects' contents are not known.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from agentcfg.data.trees import format_path
from agentcfg.store.sql.tables import TABLES, Row, to_column, to_json

Body = dict[str, Any]
Rows = dict[str, list[Row]]
"""By table."""

REWRITTEN = ("agentcfg_states", "agentcfg_history", "agentcfg_requests")
"""The tables of format 3 whose rows `upgraded_rows` gives. The others stay as they are."""

_OF_OBJECTS = {
    1: ("agentcfg_owners",),
    2: ("agentcfg_owners", "agentcfg_snapshots", "agentcfg_disabled", "agentcfg_definers"),
}
_OVERRIDES = "capability_overrides"
_ENDINGS = {"execution timeout": "timeout", "superseded": "superseded"}
"""The start of an error's note, and the ending that it stood for."""
_UNSEEN: Body = {"project": None, "environment": "", "wire": None, "secret_paths": [], "known": False}


def old_rows(version: int, select: Callable[[str], list[Row]]) -> Rows:
    """All that the migration reads."""
    names = (*_OF_OBJECTS[version], "agentcfg_history", "agentcfg_requests")
    return {name: sorted(select(f"SELECT * FROM {name}")) for name in names}


def statements(version: int) -> list[str]:
    """What leaves the tables in format 3, with those of `REWRITTEN` empty."""
    return [
        f"CREATE TABLE agentcfg_states ({TABLES['agentcfg_states']})",
        "DELETE FROM agentcfg_history",
        "DELETE FROM agentcfg_requests",
        "ALTER TABLE agentcfg_history ADD COLUMN is_open INTEGER NOT NULL DEFAULT 0",
        *(f"DROP TABLE {name}" for name in _OF_OBJECTS[version]),
    ]


def upgraded_rows(old: Rows) -> Rows:
    """The rows of format 3. A damaged row raises `ValueError`, `LookupError` or `TypeError`."""
    entries: defaultdict[str, list[Body]] = defaultdict(list)
    for store, _, body in old["agentcfg_history"]:
        entries[store].append(json.loads(body))
    objects: defaultdict[Row, defaultdict[str, list[Body]]] = defaultdict(lambda: defaultdict(list))
    for table in _OF_OBJECTS[2]:
        for row in old.get(table, ()):
            objects[row[:3]][table].append(json.loads(row[-1]))
    histories = defaultdict(lambda: _History([]), {store: _History(each) for store, each in entries.items()})
    states = [
        (*name, *row)
        for name, tables in sorted(objects.items())
        for row in _states(name[1:], tables, histories[name[0]])
    ]
    opened = {(store, number) for store, _, _, number, stage, _ in states if stage == "intended"}
    return {
        "agentcfg_states": [
            (store, sequence, *rest, to_json(body)) for sequence, (store, *rest, body) in enumerate(states, 1)
        ],
        "agentcfg_history": [
            (store, entry["number"], to_json(_entry(entry)), int((store, entry["number"]) in opened))
            for store, some in entries.items()
            for entry in some
        ],
        "agentcfg_requests": [
            (*row[:-1], to_json(upgraded_request(json.loads(row[-1])))) for row in old["agentcfg_requests"]
        ],
    }


def _entry(old: Body) -> Body:
    kept = {name: value for name, value in old.items() if name != "has_snapshots"}
    risks = {tuple(risk[:3]) for risk in old.get("shown_risks", ())}
    all_drift = all((kind, name, "drift-overwritten") in risks for kind, name, _ in old["changes"])
    return kept | {
        "has_states": old.get("has_snapshots", False),
        "complete": old["outcome"] == "applied",
        "repair": old["actor"] == "sync" and all_drift,
    }


class _History:
    """What one store's entries add to the rows of its objects."""

    def __init__(self, entries: list[Body]) -> None:
        self.last = entries[-1]["number"] if entries else 0
        self.is_open = bool(entries) and entries[-1]["outcome"] in ("unfinished", "partial")
        self.commands = {entry["number"]: entry.get("command", "apply") for entry in entries}
        self.updates = {entry["number"]: _plain_updates(entry) for entry in entries}
        self.last_applies = {
            (kind, to_column(name)): entry["number"]
            for entry in entries
            if entry.get("command", "apply") == "apply" and entry["outcome"] != "undone"
            for kind, name, _ in entry["changes"]
        }
        self.switches: defaultdict[Row, list[Body]] = defaultdict(list)
        for entry in entries:
            if entry.get("command") in ("disable", "enable") and entry["outcome"] != "undone":
                for kind, name, _ in entry["changes"]:
                    self.switches[kind, to_column(name)].append(entry)

    def kept_off(self, name: Row, number: int, earlier: list[Body]) -> list[object] | None:
        """The `disable` that was in force after an entry. `earlier` are the object's snapshots."""
        switch = next((each for each in reversed(self.switches[name]) if each["number"] <= number), None)
        if not switch or switch["command"] == "enable":
            return None
        wire = next((each["wire"] for each in reversed(earlier) if each["number"] < switch["number"]), None)
        was_off = bool(wire and (wire.get("disabled") or wire.get("enabled") is False))
        return [switch["actor"], switch["time"], switch["reason"] or "", was_off, _OVERRIDES in (wire or ())]

    def rolled_back(self, snapshots: list[Body]) -> list[Body | None]:
        """The forms of an object that rollbacks have taken away since the last apply that wrote it."""
        forms: list[Body | None] = []
        for before, after in pairwise(each for each in snapshots if each["certain"]):
            if (command := self.commands.get(after["number"])) == "apply":
                forms = []
            elif command == "rollback":
                forms.append(before["wire"])
        return forms

    def replaced(self, name: Row, snapshots: list[Body]) -> dict[str, int]:
        """By masked path, the last entry that updated the object and changed nothing that is shown."""
        return {
            format_path(tuple(path)): after["number"]
            for before, after in pairwise(each for each in snapshots if each["certain"])
            if before["wire"] == after["wire"] and name in self.updates.get(after["number"], ())
            for path in after["lacks"]
        }


def _plain_updates(entry: Body) -> set[Row]:
    """The objects that an apply updated, without those that had drifted."""
    drifted = {tuple(risk[:2]) for risk in entry.get("shown_risks", ()) if risk[2].startswith("drift-")}
    changes = entry["changes"] if entry.get("command", "apply") == "apply" else ()
    updated = {(kind, name) for kind, name, action in changes if action == "update"}
    return {(kind, to_column(name)) for kind, name in updated - drifted}


def _states(name: Row, tables: dict[str, list[Body]], history: _History) -> Iterator[tuple[int, str, Body]]:
    """One object's rows, each as its entry's number, its stage and its body."""
    [record], snapshots = tables["agentcfg_owners"] or [{}], tables["agentcfg_snapshots"]
    owner = {key: record[key] for key in ("project", "environment", "secret_paths")} if record else {}
    digests = [each for each in record.get("fingerprints", ()) if each != "listed"]
    past: list[tuple[int, Body]] = [
        (
            each["number"],
            _from_snapshot(each) | {"kept_off": history.kept_off(name, each["number"], snapshots)},
        )
        for each in snapshots
    ]
    # Before its writes, an apply gave the record a digest for what it met and one for each write.
    unconfirmed = bool(snapshots) and not (snapshots[-1]["certain"] or snapshots[-1]["inherited"])
    steps: list[Body] = []
    if history.is_open and record and (unconfirmed or len(digests) > 1):
        steps = [_from_digest(each) | owner for each in (digests[1:] or digests)]
        if unconfirmed:
            steps[-1] = _from_snapshot(snapshots[-1] | {"certain": True}) | owner
            past.pop()
        digests = digests[:1] if len(digests) > 1 else []
    if snapshots and snapshots[0]["inherited"]:
        yield 0, "written", past[0][1] | {"wire": None, "lacks": [], "known": False}
    number, now = past.pop() if past else (0, _UNSEEN)
    yield from ((each, "written", body) for each, body in past)
    if not record and now["wire"] is not None:  # the object was gone, and an apply forgot it
        yield number, "written", now
        number, now = history.last, now | {"wire": None, "lacks": []}
    elif record and now["wire"] is None:
        now |= _from_digest(digests[0] if digests else "")
    now = now | owner | {"version": record.get("version", "")} | _marks(tables)
    now["rolled_back"] = history.rolled_back(snapshots)
    now["replaced"] = history.replaced(name, snapshots)
    now["maybe_replaced"] = history.last_applies.get(name, 0)
    yield number, "written", now
    if history.is_open and history.commands[history.last] == "disable" and now["kept_off"] and now["wire"]:
        off = {"enabled": False, _OVERRIDES: now["wire"].get(_OVERRIDES, {})}
        steps = [now | {"wire": now["wire"] | (off if name[0] == "managed_model" else {"disabled": True})}]
    yield from ((history.last, "intended", step | _marks(tables) | {"version": ""}) for step in steps)


def _from_snapshot(snapshot: Body) -> Body:
    state: Body = {key: snapshot[key] for key in ("project", "environment", "wire", "lacks")} | {
        "secret_paths": []
    }
    return state if snapshot["certain"] else state | {"wire": None, "lacks": [], "known": False}


def _from_digest(digest: str) -> Body:
    return {"wire": None, "known": digest == "absent", "digest": "" if digest == "absent" else digest}


def _marks(tables: dict[str, list[Body]]) -> Body:
    """What the tables of disabled objects and of definers say of an object."""
    [off], [definers] = tables["agentcfg_disabled"] or [{}], tables["agentcfg_definers"] or [{}]
    kept_off = (
        [off[key] for key in ("actor", "time", "reason", "off_anyway", "had_overrides")] if off else None
    )
    return {
        "kept_off": kept_off,
        "defined_by": definers.get("others", {}),
        "dropped_by": definers.get("dropped_by", ""),
    }


def upgraded_request(old: Body) -> Body:
    """Some facts of a request stood only in its sentences. It is marked, so that it approves nothing."""
    return old | {"request": _request(old["request"]), "result": _result(old["result"])}


def _request(request: Body) -> Body:
    wording = request["wording"]
    counts, _, context = wording["context"].partition("\n")
    if request.get("rejections"):  # the second line named the last of them
        context = context.partition("\n")[2]
    numbers = map(int, re.findall("[0-9]{1,18}", counts.replace(",", "")))
    heading = re.match(r'Plan for environment ".*?" in (.*)', wording["details"])
    return request | {
        "wording": wording | {"context": context},
        "counts": dict(zip(("create", "update", "delete", "risks"), numbers, strict=False)),
        "store": heading[1] if heading else "",
        "risks": request.get("risks") or [],
        "outdated": True,
    }


def _result(result: Body) -> Body:
    note = result.get("note", "") if result["status"] == "error" else ""
    return result | {
        "ending": next((name for start, name in _ENDINGS.items() if note.startswith(start)), None)
    }
