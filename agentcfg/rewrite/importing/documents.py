"""One object as source files: its document, and the long texts that it includes."""

import re
from dataclasses import dataclass, field
from typing import Any

from agentcfg.data.trees import KeyPath, Wire, item_name
from agentcfg.model.defaults import without_defaults
from agentcfg.model.kinds import FREE_MAPS, Key
from agentcfg.model.versions import GatewayVersion
from agentcfg.rewrite.importing.names import Names, safe_stem
from agentcfg.rewrite.scaffold import schema_line
from agentcfg.secrets.marks import MARK_START, spell
from agentcfg.yamledit.writer import dump_yaml

_TEXT_FOLDERS = {"docs": "docs", "skills": "skills"}
_LONG_CHARACTERS, _LONG_LINES = 200, 4
# `$file` drops a BOM, turns CR into LF and expands no secret; git takes control characters for binary.
_NOT_FOR_A_FILE = re.compile(
    f"[\x00-\x08\x0b-\x1f\x85\u2028\u2029\ufeff{MARK_START}]|<<<<<<< |^version https://git-lfs"
)


@dataclass
class Imported:
    """One object as source files. Their names are relative to the project."""

    marked: Wire = field(repr=False)
    secrets: list[tuple[str, KeyPath]]
    """The name and key path of each secret that the object uses."""
    file: str
    document: str = field(repr=False)
    included: dict[str, str] = field(repr=False)
    """The long texts, by file name."""

    def files(self, *, with_schema: bool = True) -> dict[str, str]:
        """The text of each file. `with_schema` adds the line for editors, which needs the schemas' folder."""
        return {self.file: (schema_line(self.file) if with_schema else "") + self.document, **self.included}


class Documents:
    """Lays objects out in files whose names never clash."""

    def __init__(self, version: GatewayVersion) -> None:
        self._version = version
        self._names = Names("-")

    def add(self, key: Key, marked: Wire, secrets: list[tuple[str, KeyPath]]) -> Imported:
        """Give the object its files."""
        stem = self._names.take(f"{key.spec.folder}/{safe_stem(key.id)}")
        texts: dict[str, str] = {}
        plain = key.spec.as_document(without_defaults(key, marked, self._version))
        document = self._as_source(plain, "", "prompts", [stem.partition("/")[2]], texts)
        return Imported(marked, secrets, f"{stem}.yaml", dump_yaml(document), texts)

    def _as_source(
        self, value: Any, field: str, folder: str, owners: list[str], texts: dict[str, str]
    ) -> Any:
        """The value as a source writes it. Long text goes into `texts`, named after its `owners`."""
        if isinstance(value, list):
            folder, inner = _TEXT_FOLDERS.get(field, folder), field if field in FREE_MAPS else ""
            return [
                self._as_source(item, inner, folder, [*owners, *_stem(field, item)], texts) for item in value
            ]
        if isinstance(value, dict):
            return {
                name: self._as_source(item, field if field in FREE_MAPS else name, folder, owners, texts)
                for name, item in value.items()
            }
        if not isinstance(value, str):
            return value
        if field not in ("system_prompt", "content") or not _suits_a_file(value):
            return spell(value.replace("${", "$${"))
        name = self._names.take("/".join([folder, *owners])) + ".md"
        # A prompt is trimmed, so its file may end in a newline. Other content is kept to the byte.
        texts[name] = value + "\n" if field == "system_prompt" else value
        return {"$file": f"../{name}"}


def _stem(field: str, item: object) -> list[str]:
    name = item_name(field, item)
    return [safe_stem(name.removesuffix(".md"))] if name else []


def _suits_a_file(text: str) -> bool:
    is_long = len(text) > _LONG_CHARACTERS or text.rstrip().count("\n") >= _LONG_LINES
    return is_long and not text.isspace() and not _NOT_FOR_A_FILE.search(text)
