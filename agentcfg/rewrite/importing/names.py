"""Names for files and variables, made from ids that may hold anything."""

import re
import unicodedata

from agentcfg.text import unused_name

_LONGEST_STEM = 50
"""In characters. At four bytes each, that still fits the 255 bytes that file systems allow."""
# Windows devices, and the names that mark a project file or a skill folder.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|agentcfg|skill")


def safe_stem(text: str) -> str:
    """A lower-case file name without a suffix, which is not hidden and which every file system takes."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    stem = re.sub(r"\W+", "-", folded).strip("-")[:_LONGEST_STEM].rstrip("-") or "unnamed"
    return f"{stem}-file" if _RESERVED.fullmatch(stem) else stem


def variable_name(*parts: str) -> str:
    """The parts as the name of a variable that any shell and CI system takes."""
    ascii_text = unicodedata.normalize("NFKD", "_".join(parts)).encode("ascii", "ignore").decode()
    name = re.sub("[^A-Z0-9]+", "_", ascii_text.upper()).strip("_")[:100]
    # Without an underscore it could be PATH or HOME, which are always set. GitHub keeps its own prefix.
    return name if re.match(r"(?!GITHUB_)[A-Z].*_", name) else f"AGENT_{name or 'SECRET'}"


class Names:
    """Hands out each name once."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._taken: set[str] = set()

    def take(self, wanted: str) -> str:
        """The wanted name, with a number added if it is already taken."""
        name = unused_name(wanted, self._taken, self._separator)
        self._taken.add(name)
        return name
