"""Hashes of plain data."""

import hashlib
import json

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_DIGITS = 32
"""128 bits: an approval covers a plan's id, so finding two plans with one id must be out of reach."""


def hash_text(text: str) -> str:
    """A hash of a text."""
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]


def digest(value: object) -> str:
    """A hash of a JSON value, whatever the order of its keys."""
    return hash_text(canonical(value))
