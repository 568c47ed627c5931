"""Durations, times and ids as reports spell them."""

import secrets
import time
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID


def duration_text(nanoseconds: int) -> str:
    """Go's spelling: `500ms`, `1.5s`, `5m0s`, `1h0m0s`."""
    for unit, size in (("ns", 1), ("\xb5s", 10**3), ("ms", 10**6)):
        if 0 < nanoseconds < size * 1000:
            return f"{Decimal(nanoseconds) / size:f}{unit}"
    minutes, rest = divmod(nanoseconds, 60 * 10**9)
    hours, minute = divmod(minutes, 60)
    return f"{hours}h" * bool(hours) + f"{minute}m" * bool(minutes) + f"{Decimal(rest) / 10**9:f}s"


def timestamp() -> str:
    """Now, in RFC 3339 without trailing zeros."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + "Z"


def new_id(prefix: str) -> str:
    """The prefix and a UUID of version 7, which sorts by time. The standard library has it from 3.14."""
    high = (time.time_ns() // 10**6) << 16 | 7 << 12 | secrets.randbits(12)
    return f"{prefix}_{UUID(int=high << 64 | 2 << 62 | secrets.randbits(62))}"
