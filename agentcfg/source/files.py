"""A file's bytes as text."""

import codecs
import os
import stat
from pathlib import Path

from agentcfg.source.events import SourceError
from agentcfg.source.limits import MAX_FILE_BYTES


def load_text(path: Path) -> str:
    """UTF-8, or UTF-16 with a byte order mark. The mark is dropped, and line ends become LF."""
    content = _load_bytes(path)
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if utf16 else "utf-8")
    except UnicodeDecodeError as error:
        before = content[: error.start].decode("utf-16" if utf16 else "utf-8", "replace")
        message = f"the file is not valid {'UTF-16' if utf16 else 'UTF-8'}"
        line, column = before.count("\n"), len(before) - before.rfind("\n") - 1
        raise SourceError("bad-encoding", message, "save it as UTF-8", line, column) from None
    if "\0" in text[:8]:
        message = "the file is binary, UTF-32, or UTF-16 without a byte order mark"
        raise SourceError("bad-encoding", message, "save it as UTF-8", 0)
    return unify_lines(text.removeprefix("\ufeff"))


def unify_lines(text: str) -> str:
    """CRLF and CR as LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _load_bytes(path: Path) -> bytes:
    try:
        status = os.stat(path)  # noqa: PTH116 - once for every source
        if not stat.S_ISREG(status.st_mode):  # opening a pipe could block for ever
            raise SourceError("unreadable-file", "this is not a regular file", "name a file that holds text")
        if status.st_size > MAX_FILE_BYTES:
            raise SourceError("limit-exceeded", "the file is larger than 64 MiB", "split it into several")
        with path.open("rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        message = f"the file can't be read: {error.strerror}"
        raise SourceError("unreadable-file", message, "check its path and its permissions") from None
