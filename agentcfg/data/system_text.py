"""File names, arguments and variables are UTF-8, as sources are, even where the locale knows only ASCII."""

import os
import re
import sys

_UNDECODED = re.compile("[\udc80-\udcff]+")


def from_system(text: str) -> str:
    """A file name, argument or variable as text. What an ASCII locale left undecoded is read as UTF-8."""
    if text.isascii():
        return text
    return _UNDECODED.sub(lambda run: os.fsencode(run[0]).decode(errors="surrogateescape"), text)


def to_system(name: str) -> str:
    """A file name in the form that the system takes. It undoes `from_system`."""
    return (
        os.fsdecode(name.encode(errors="surrogateescape")) if sys.getfilesystemencoding() == "ascii" else name
    )
