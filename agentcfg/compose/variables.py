"""The last step of composing: `${NAME}` is replaced, once, and nulls are dropped."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from agentcfg.compose.companions import AGENT_ID
from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.model.kinds import KINDS
from agentcfg.schema.files import is_field, schema_at
from agentcfg.secrets.marks import REFERENCE, expand_setting, mark
from agentcfg.source.builder import MAX_ADDED_NODES, MAX_FILE_BYTES, Unresolved, measure, resolve_plain
from agentcfg.source.host import Host
from agentcfg.source.placeholders import braced_placeholders
from agentcfg.source.reader import Document
from agentcfg.source.slips import PROSE_KEYS
from agentcfg.text import suggest

_OBJECT_SCHEMAS = frozenset(spec.schema for spec in KINDS.values())


class Verbatim(str):
    """Included text, which is never expanded."""

    __slots__ = ()


class Expandable(NamedTuple):
    """An included file in which vars are filled in, and secrets are not."""

    name: str
    text: str


class Joined(str):
    """A placeholder for the text of a `$join`, or of a file with `expand`, until variables are filled in."""

    parts: list[str | Expandable]

    @classmethod
    def of(cls, parts: Iterable[str | Expandable]) -> Self:
        """Join the parts. A part that is itself `Joined` is flattened."""
        joined = cls()
        joined.parts = [p for part in parts for p in (part.parts if isinstance(part, Joined) else [part])]
        return joined

    def live_texts(self) -> list[str]:
        """The parts that can name a variable."""
        return [p.text if isinstance(p, Expandable) else p for p in self.parts if not isinstance(p, Verbatim)]


class Variable(NamedTuple):
    """A value, and where in the project file it is set. One from `--var` has no document."""

    value: Any
    document: Document | None = None
    path: KeyPath = ()

    def as_text(self) -> str | None:
        """The value for use inside other text, with a number as it is written. None for a list or mapping."""
        if isinstance(self.value, str):
            return self.value
        if self.value is None or isinstance(self.value, dict | list):
            return None
        return (self.document and self.document.spelling(self.path)) or json.dumps(self.value)


@dataclass(frozen=True, eq=False)
class VariableScope:
    """The names that sources may use in one environment."""

    variables: Mapping[str, Variable]
    secrets: Collection[str] | None
    """None when there is no project file: any other name is then a secret."""
    given_secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values that `--var` gives to declared secrets."""

    @cached_property
    def declared(self) -> frozenset[str]:
        """The names of the vars and of the declared secrets."""
        return frozenset((*self.variables, *(self.secrets or ())))

    def secret(self, name: str, host: Host) -> str | None:
        """A secret's value, from `--var` or else from the host."""
        return self.given_secrets[name] if name in self.given_secrets else host.secret(name)

    @property
    def has_agent_id(self) -> bool:
        """Whether `${AGENT_ID}` is the agent's id: in a project, unless a var or a secret has that name."""
        return self.secrets is not None and AGENT_ID not in self.secrets and AGENT_ID not in self.variables


@dataclass(eq=False, slots=True)
class Expanded:
    """A document's final data, with marks for its secrets."""

    data: dict[str, Any]
    findings: list[Finding] = field(default_factory=list)
    unknown: list[KeyPath] = field(default_factory=list)
    secrets: dict[KeyPath, list[str]] = field(default_factory=dict)


def expand(data: dict[str, Any], scope: VariableScope, schema: str, agent_id: str | None = None) -> Expanded:
    """Expand a merged document. The schema of this name says what a null or a `--var` means where.

    `agent_id` is None in a document that belongs to no agent, and empty where the id is not known.
    """
    result = Expanded({})
    expander = _Expander(scope, schema, result, agent_id if scope.has_agent_id else None)
    result.data = expander.value(data, (), True)
    return result


@dataclass(eq=False, repr=False)
class _Expander:
    """The expansion of one document."""

    scope: VariableScope
    schema: str
    result: Expanded
    agent_id: str | None
    nodes_left: int = MAX_ADDED_NODES
    characters_left: int = MAX_FILE_BYTES

    def value(self, value: Any, path: KeyPath, live: bool) -> Any:
        """The value expanded, or the same object if nothing changes. Only `live` text has variables."""
        if type(value) is str:
            return self._text(value, path) if live and "${" in value else value
        if isinstance(value, dict | list):
            return self._container(value, path, live)
        if isinstance(value, Joined):
            texts = [text for part in value.parts if (text := self._part(part, path)).strip("\n")]
            texts[1:] = [text.lstrip("\n") for text in texts[1:]]
            return "\n\n".join([text.rstrip("\n") for text in texts[:-1]] + texts[-1:])
        if isinstance(value, Unresolved):
            self.result.unknown.append(path)
        return self._within_limits(str(value), path) if isinstance(value, str) else value

    def _container(self, container: Any, path: KeyPath, live: bool) -> Any:
        out = container
        for part, item in container.items() if isinstance(container, dict) else enumerate(container):
            kind = type(item)
            if (kind is str and "$" not in item) or kind is int or kind is bool:
                continue
            new = self.value(item, (*path, part), live)
            if new is not item or new is None:
                out = container.copy() if out is container else out
                out[part] = new
                if new is None:
                    self._drop_null(out, (*path, part))
        return out

    def _drop_null(self, container: Any, path: KeyPath) -> None:
        """Remove a null field. It stays in free-form data, and under an unknown key, to be reported."""
        if isinstance(container, list):  # the gateway reads a null item as an empty one
            wanted = (schema_at(self.schema, path) or {}).get("type")
            container[int(path[-1])] = {} if wanted == "object" else "" if wanted == "string" else None
        elif is_field(self.schema, path):
            del container[path[-1]]

    def _text(self, text: str, path: KeyPath) -> Any:
        whole = REFERENCE.fullmatch(text)
        if whole and (variable := self.scope.variables.get(whole[1])):
            if variable.document is None:
                return self._typed(variable.value, path)
            return self.value(self._within_limits(variable.value, path), path, False)
        return self._filled(text, path)

    def _filled(self, text: str, path: KeyPath, file: Expandable | None = None) -> str:
        """The text with its variables filled in. Other tools' placeholders are reported."""
        prose = path[-1] in PROSE_KEYS or self.schema not in _OBJECT_SCHEMAS
        for finding in braced_placeholders(path, text, self.scope.declared, prose=prose):
            self.result.findings.append(finding)
        return expand_setting(text, partial(self._variable_text, path=path, file=file))

    def _part(self, part: str | Expandable, path: KeyPath) -> str:
        """One of the texts that are joined, with its variables filled in."""
        file = part if isinstance(part, Expandable) else None
        text = str(self._within_limits(part.text if isinstance(part, Expandable) else part, path))
        return text if isinstance(part, Verbatim) else self._filled(text, path, file)

    def _within_limits(self, value: Any, path: KeyPath) -> Any:
        """The value, or an empty text once vars and includes have added too much to the object."""
        if min(self.nodes_left, self.characters_left) < 0:
            return ""
        size = measure(value, {})
        self.nodes_left -= size.nodes
        self.characters_left -= size.characters
        if min(self.nodes_left, self.characters_left) >= 0:
            return value
        limit = f"{MAX_ADDED_NODES:,} nodes" if self.nodes_left < 0 else "64 MiB of text"
        message = f"variables and includes add more than {limit} to this object"
        self.result.unknown.append(())
        return self._fail("limit-exceeded", path, message, "use smaller ones, or use them less often")

    def _typed(self, text: str, path: KeyPath) -> Any:
        """The text of a `--var`, converted to the type of the field that it fills."""
        wanted = (schema_at(self.schema, path) or {}).get("type", "string")
        value = text if wanted == "string" else resolve_plain(text)
        return value if isinstance(value, int | float) and abs(value) < math.inf else text

    def _variable_text(self, name: str, path: KeyPath, file: Expandable | None = None) -> str:
        """What a variable gives inside text, which may be that of an included file."""
        if name == AGENT_ID and self.agent_id is not None:
            if not self.agent_id:
                self.result.unknown.append(path)
            return str(self._within_limits(self.agent_id, path))
        variable = self.scope.variables.get(name)
        if variable and (text := variable.as_text()) is not None:
            return str(self._within_limits(text, path))
        shown = f"`${{{name}}}`" + (f" in {file.name}" if file else "")
        if variable:
            message = f"{shown} stands inside text, but it is a list, a mapping or null"
            return self._fail("wrong-type", path, message, "make it the whole value, or set it to text")
        if self.scope.secrets is None or name in self.scope.secrets:
            if file:
                message = f"{shown} is a secret, and `expand` fills in only vars"
                hint = "if it is no secret, move it from `secrets` to `vars`; write `$${` for a literal `${`"
                return self._fail("misplaced-secret", path, message, hint)
            self.result.secrets.setdefault(path, []).append(name)
            return mark(name)
        declare = "set it under `vars`, or list it under `secrets`; write `$${` for a literal `${`"
        own = [] if self.agent_id is None else [AGENT_ID]
        hint = suggest(name, [*self.scope.variables, *self.scope.secrets, *own], declare)
        if name == AGENT_ID:
            hint = "it is an agent's id only in that agent's other keys, its templates and its companions"
        return self._fail("unknown-variable", path, f"{shown} is not a var or a declared secret", hint)

    def _fail(self, rule: str, path: KeyPath, message: str, hint: str) -> str:
        self.result.findings.append(Finding(rule, path, message, hint))
        self.result.unknown.append(path)
        return ""
