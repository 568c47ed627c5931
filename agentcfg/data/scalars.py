"""The gateway's treatment of single values: trimming, paths, float32 and durations."""

import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from posixpath import normpath

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
FLOAT32_OVERFLOW = 3.4028235677973366e38
"""The smallest number that rounds to infinity as a float32."""


# Not str.strip()'s own set, which also takes U+001C to U+001F.
WHITE_SPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)

_NANOSECONDS = {"ns": 1, "us": 10**3, "\xb5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
_NANOSECONDS |= {"s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_DURATION_PART = rf"([0-9]{{1,20}}(?:\.[0-9]{{0,20}})?|\.[0-9]{{1,20}})({'|'.join(_NANOSECONDS)})"
DURATION_PATTERN = rf"^[-+]?(?:0|(?:{_DURATION_PART})+)$"
NOT_BLANK = r"\S"


def instant(moment: str) -> tuple[timedelta, float]:
    """An RFC 3339 time at any offset: its whole seconds since year 1, and the fraction of a second."""
    parsed, fraction = datetime.fromisoformat(moment), re.search(r"\.\d+", moment)
    return parsed.replace(microsecond=0) - datetime.min.replace(tzinfo=UTC), float(
        fraction[0] if fraction else 0
    )


def trim(text: str) -> str:
    """Remove Unicode white space from both ends."""
    return text.strip(WHITE_SPACE)


def well_formed(text: str) -> str:
    """Join surrogate pairs and turn lone surrogates into U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def id_list(trimmed: Iterable[str]) -> tuple[str, ...]:
    """Drop blanks and repeats, keeping the order."""
    return tuple(dict.fromkeys(filter(None, trimmed)))


def clean_path(path: str) -> str:
    """Tidy a POSIX path as text. Unlike `normpath` alone, this also collapses a leading `//`."""
    cleaned = normpath(path.replace("\0", "\ud800")).replace("\ud800", "\0")  # some versions stop at NUL
    return cleaned[1:] if cleaned.startswith("//") else cleaned


def clean_label(path: str) -> str:
    """A document's path, trimmed and cleaned until it settles: cleaning `./ a` leaves a space to trim."""
    while path and (tidy := trim(clean_path(path))) != path:
        path = tidy
    return path


def path_contains(root: str, path: str) -> bool:
    """Whether `path` is `root` or lies below it. The file system is not consulted."""
    root, path = clean_path(root), clean_path(path)
    return root in (path, "/") or path.startswith(root + "/")


def route_slug(path_prefix: str) -> str:
    """The last part of a generated route id."""
    return re.sub("[^a-z0-9]+", "-", path_prefix.replace("\u0130", "i").lower()).strip("-") or "root"


@lru_cache(maxsize=1024)
def float32(number: float) -> float:
    """Round to float32, and give the shortest decimal that rounds to the same one."""
    if not abs(number) < FLOAT32_OVERFLOW:
        raise ValueError("is too large for a 32-bit float")
    packed = struct.pack("<f", number)
    exact: float = struct.unpack("<f", packed)[0]
    for digits in range(1, 9):
        short = float(f"{exact:.{digits}g}")
        with suppress(OverflowError):
            if struct.pack("<f", short) == packed:
                return short
    return float(f"{exact:.9g}")


def parse_duration(text: str) -> int:
    """A Go duration such as `1h30m`, in nanoseconds."""
    if not re.fullmatch(DURATION_PATTERN, text):
        raise ValueError("is not a duration such as 90s or 1h30m")
    total = 0
    for number, unit in re.findall(_DURATION_PART, text):
        whole, _, fraction = number.partition(".")
        total += int(whole + fraction) * _NANOSECONDS[unit] // 10 ** len(fraction)
    total = -total if text.startswith("-") else total
    if not INT64_MIN <= total <= INT64_MAX:
        raise ValueError("is too long a duration: the limit is about 292 years")
    return total


def format_duration(nanoseconds: int) -> str:
    """A duration in the largest unit that divides it, such as `90m`."""
    unit = next(unit for unit in ("h", "m", "s", "ms", "ns") if nanoseconds % _NANOSECONDS[unit] == 0)
    return f"{nanoseconds // _NANOSECONDS[unit]}{unit}"


def duration_text(nanoseconds: int) -> str:
    """A duration as Go prints it: `500ms`, `1.5s`, `5m0s`, `1h0m0s`."""
    for unit, digits in (("ns", 0), ("\xb5s", 3), ("ms", 6)):
        if 0 < nanoseconds < 10 ** (digits + 3):
            return _decimal(nanoseconds / 10**digits) + unit
    minutes, rest = divmod(nanoseconds, 60 * 10**9)
    hours, minute = divmod(minutes, 60)
    start = f"{hours}h{minute}m" if hours else f"{minute}m" if minute else ""
    return f"{start}{_decimal(rest / 10**9)}s"


def _decimal(number: float) -> str:
    return f"{number:.9f}".rstrip("0").rstrip(".")


def parse_time(text: str) -> datetime | None:
    """The time in UTC. None for the gateway's zero time, and for a text that is no time."""
    try:
        moment = datetime.fromisoformat(text) if "T" in text else None
        return moment.astimezone(UTC) if moment and moment.year > 1 else None
    except (ValueError, OverflowError):
        return None


def has_passed(text: str) -> bool:
    """Whether a time is in the past. The gateway's zero time never is."""
    return (moment := parse_time(text)) is not None and moment <= datetime.now(UTC)


def timestamp(seconds: float | None = None) -> str:
    """A time since the epoch, by default the present, in RFC 3339 and whole seconds."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
