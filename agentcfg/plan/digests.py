"""The digests that tie a plan to its sources and its store. None of them takes in a secret."""

import hashlib
import json
from collections.abc import Iterable, Mapping

from agentcfg.model.base import Wire
from agentcfg.model.desired import DesiredObject
from agentcfg.model.objects import Key
from agentcfg.model.secrets import SecretPath, mask
from agentcfg.plan.model import Change
from agentcfg.store.protocol import Stored
from agentcfg.store.records import Gates, Record

ABSENT = "absent"
"""The fingerprint of an object that is not in the store."""

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def _hash(text: str) -> str:
    # 128 bits: an approval covers an id, so finding two plans with one id must be out of reach.
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def digest(value: object) -> str:
    """Of any JSON value."""
    return _hash(_canonical(value))


def _by_name(item: DesiredObject) -> Wire:
    """The object with each secret standing as its name."""
    return item.wire if item.marked is item.value else item.marked.to_wire()


def plan_id(
    environment: str,
    store: str,
    changes: Iterable[Change],
    desired: Mapping[Key, DesiredObject],
    stored: Mapping[Key, Stored],
    loosened: tuple[Gates, Gates] | None,
) -> str:
    """The old side by its `updated_at`, the new side whole, and the gates if they are being loosened."""
    sides = [
        (
            *change.key,
            stored[change.key].updated_at if change.key in stored else None,
            None if change.action == "delete" else _by_name(desired[change.key]),
        )
        for change in changes
    ]
    gates = [(side.approval and side.approval.model_dump(), side.protect) for side in loosened or ()]
    return digest([environment, store, sides, gates])


def sources_digest(objects: Iterable[DesiredObject]) -> str:
    """Of what the sources compile to."""
    return digest([(*item.key, _by_name(item)) for item in objects])


def fingerprint(wire: Wire | None, paths: Iterable[SecretPath]) -> str:
    """Of what can be shown of an object."""
    return ABSENT if wire is None else digest(mask(wire, paths))


def exact_fingerprints(wire: Wire, paths: frozenset[SecretPath]) -> tuple[str, ...]:
    """The fingerprint, if nothing is masked. Otherwise it would miss a change of a masked value."""
    text = _canonical(wire)
    may_be_masked = '"env":' in text or "://" in text
    return () if paths or (may_be_masked and mask(wire) != wire) else (_hash(text),)


def has_drifted(record: Record, stored: Stored | None) -> bool:
    """Whether someone else changed or deleted the object since the record was made."""
    if stored and stored.updated_at == record.version:
        return False
    return fingerprint(stored.wire if stored else None, record.secret_paths) not in record.fingerprints
