"""A source file about to be rewritten: its text, and the encoding and line ends to give back."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from agentcfg.diagnostics import Diagnostic, Edit, Location
from agentcfg.errors import AgentcfgError, InvalidSourcesError
from agentcfg.files import replace_file
from agentcfg.interrupts import undone_on_failure
from agentcfg.source.edits import apply_edits
from agentcfg.source.events import point_at
from agentcfg.source.host import Files
from agentcfg.source.reader import SourceFile, read_file
from agentcfg.source.spans import comment_text
from agentcfg.text import series
from agentcfg.yamledit.parser import parse_tree
from agentcfg.yamledit.tree import LayoutError, YamlDocument


class Rewrite(NamedTuple):
    """A file's content as it was read, and the content that is to replace it."""

    path: Path
    name: str
    before: bytes
    after: bytes

    def write(self) -> None:
        """Replace the file, unless someone has saved it since it was read."""
        if self.path.read_bytes() != self.before:
            raise changed_meanwhile(self.name)
        replace_file(self.path, self.after)


def changed_meanwhile(name: str) -> InvalidSourcesError:
    """The error for a file that someone saved after it was read."""
    message = "the file changed while it was being rewritten"
    found = Diagnostic("cannot-rewrite", "error", message, "run the command again", Location(name))
    return InvalidSourcesError(message, diagnostics=[found])


@dataclass(frozen=True)
class TextFile:
    """A file that the reader finds no fault in."""

    path: Path
    name: str
    raw: bytes
    source: SourceFile

    @property
    def text(self) -> str:
        """The file's text, with LF line ends and no BOM."""
        return self.source.text

    @classmethod
    def read(cls, path: Path, name: str) -> "TextFile":
        """Read a file from disk. Raises `InvalidSourcesError` if the reader finds a fault in it."""
        source = read_file(Files(), path, name)
        if source.diagnostics:
            raise InvalidSourcesError("the file can't be read", diagnostics=source.diagnostics)
        return cls(path, name, path.read_bytes(), source)

    def tree(self, *, find_code: bool = True) -> list[YamlDocument]:
        """A fresh tree of the text, to be changed in place."""
        try:
            return parse_tree(self.text, find_code=find_code)
        except LayoutError as error:
            line, column = point_at(self.text, error.offset)
            message = f"agentcfg can't lay out {error}, so the file is left alone"
            raise self.refusal(message, "write this part in a simpler form", line + 1, column + 1) from None

    def refusal(
        self, message: str, hint: str, line: int | None = None, column: int | None = None
    ) -> InvalidSourcesError:
        """The error that says why the file is not rewritten."""
        diagnostic = Diagnostic("cannot-rewrite", "error", message, hint, Location(self.name, line, column))
        return InvalidSourcesError(message, diagnostics=[diagnostic])

    def damage(self, result: SourceFile, expected: Sequence[Any]) -> str | None:
        """How the new text differs from what is expected, such as "lose a comment". None if it does not."""
        if result.diagnostics or _exact([document.data for document in result.documents]) != _exact(expected):
            return "change a value"
        return "lose a comment" if _comments(self.source) - _comments(result) else None

    def encode(self, text: str) -> bytes:
        """New text with this file's BOM, its encoding, and the line end of its first line."""
        return apply_edits(self.raw, [Edit(self.source.whole, text)])

    def rewrite(self, text: str) -> Rewrite:
        """What would give the file this text."""
        return Rewrite(self.path, self.name, self.raw, self.encode(text))


def write_all(rewrites: Sequence[Rewrite]) -> None:
    """Give each file its new content. After a failure or a signal, every file is put back as it was."""
    begun: list[Rewrite] = []

    def put_back() -> None:
        if left := [rewrite.name for rewrite in begun if not _restore(rewrite)]:
            message = f"the rewrite failed, and {series(left)} could not be put back"
            raise AgentcfgError(message, hint="run the command again", rule="cannot-rewrite")

    with undone_on_failure(put_back):
        for rewrite in rewrites:
            begun.append(rewrite)  # noted first, since a signal may come just after the write
            rewrite.write()


def _restore(file: Rewrite) -> bool:
    """Put a file back if it holds the new text, and say whether that went well."""
    try:
        if file.path.read_bytes() == file.after:
            replace_file(file.path, file.before)
    except OSError:
        return False
    return True


def _comments(file: SourceFile) -> Counter[str]:
    return Counter(map(comment_text, file.comments().values()))


def _exact(data: object) -> str:
    """The data as JSON, for comparing, since in Python `True == 1 == 1.0`."""
    return json.dumps(data, sort_keys=True, default=repr)
