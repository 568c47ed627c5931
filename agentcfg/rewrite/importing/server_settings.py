"""One server of Claude's, Cursor's or VS Code's settings as an MCP service, with marks for its variables."""

import re
import shlex
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentcfg.data.trees import Wire
from agentcfg.rewrite.importing.names import Names, variable_name
from agentcfg.secrets.by_name import filling
from agentcfg.secrets.by_value import SENSITIVE, hide_literals
from agentcfg.secrets.in_arguments import hide_argument, named_values
from agentcfg.secrets.marks import MARK_START, VARIABLE_NAME, mark
from agentcfg.secrets.names import Certainty, is_credential_name
from agentcfg.text import quote

_TRANSPORTS = {"stdio": "stdio", "sse": "sse", "http": "streamable_http", "streamablehttp": "streamable_http"}
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_USER_FLAGS = ("-u", "-U", "--user", "--username")
_HEADER = re.compile(r"([\w-]+):(?!//)(.+)")
_PLACEHOLDER = re.compile(r"\$\{(?:(env|input):(?!-))?([^{}]*?)(?::-([^{}]*))?\}")
_JSON_FIELD = re.compile(rf'(?<![\w.-])([\w.-]+)"\s*:\s*"[^"{MARK_START}]+"')
_ASSIGNMENT = re.compile(r"""(?<!\S)([A-Z_][A-Z0-9_]*)=(["'])?(?!\$)((?(2).*?(?=\2)|[^\s;"']+))""")
"""A variable that a shell's command line sets."""
_MIXED, _UUID = r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20}", r"[\da-f]{8}(?:-[\da-f]{4}){3}-"
_LETTERS = r"(?=[a-z]{20})(?-i:(?=[A-Z]*[a-z])[A-Za-z]*?(?:[A-Z][a-z]?){4})"
"""Letters alone, whose case changes too often for words."""
_RANDOM = re.compile(
    rf"(?<![\w@#{MARK_START}-])(?<!sha256:)(?=[\w-]*?(?:{_MIXED}|{_UUID}|{_LETTERS}))[\w-]+=*", re.I
)
"""A word that looks generated, unless it pins a commit or an image."""
_SWITCH_OR_PATH = re.compile(r"|[01]|true|false|[~.]*(?:/[\w. @-]+){2,}/?")
_PLAIN_VALUE = re.compile(r"\d{1,6}|[A-Za-z][A-Za-z_/-]{0,24}(?:-\d)?|[~.]*(?:/[\w. @-]*)*|\w+://[^\s?]*")


class Variables:
    """The secrets and vars that the imported services need."""

    def __init__(self, file: Path, inputs: Any, declared: set[str]) -> None:
        self.vars: dict[str, str] = {}
        self.declared = declared
        """The names that the project has already."""
        self._names = Names("_")
        self._given: dict[tuple[str, str], str] = {}
        for name in declared:
            self._names.take(name)
        listed = inputs if isinstance(inputs, list) else []
        self._inputs = {str(item.get("id")): item for item in listed if isinstance(item, dict)}
        folder = file.resolve().parent
        folder = folder.parent if folder.name in (".vscode", ".cursor", ".devcontainer") else folder
        self._places = {
            "workspaceFolder": ("WORKSPACE_FOLDER", str(folder)),
            "workspaceFolderBasename": ("WORKSPACE_NAME", folder.name),
            "CLAUDE_PLUGIN_ROOT": ("CLAUDE_PLUGIN_ROOT", str(folder)),
            "userHome": ("USER_HOME", str(Path.home())),
        }

    def new(self, identity: tuple[str, str], wanted: str, value: object = None) -> str:
        """The mark of a secret or, with a value, of a var. One identity always gets the same name."""
        if identity not in self._given:
            self._given[identity] = self._names.take(wanted)
            if isinstance(value, str):
                self.vars[self._given[identity]] = value
        return mark(self._given[identity])

    def for_placeholder(self, found: re.Match[str], setting: str) -> str:
        """What takes the place of another tool's placeholder, in the value of this setting."""
        source, name, default = found.groups()
        if name in ("/", "pathSeparator"):
            return "/"
        if not source and name in self._places:
            wanted, value = self._places[name]
            return mark(wanted) if wanted in self.declared else self.new(("place", name), wanted, value)
        if source == "input" and not self._inputs.get(name, {}).get("password"):
            default = self._inputs.get(name, {}).get("default")
        if not (default and _is_harmless(name, str(default)) and _is_harmless(setting, str(default))):
            default = None
        if source == "input" or not re.fullmatch(VARIABLE_NAME, name):
            return self.new(("input", name), variable_name(name), default)
        return mark(name) if name in self.declared else self.new(("env", name), name, default)


def _may_name_credential(name: str) -> bool:
    """These files are kept out of git, and what is written here is not, so any doubt makes a secret."""
    return is_credential_name(name, Certainty.POSSIBLE)


def _has_credential_field(text: str) -> bool:
    """Whether JSON text holds a credential, as in `--config '{"apiKey": "..."}'`."""
    return any(map(_may_name_credential, _JSON_FIELD.findall(text)))


def _masked(setting: str, text: str) -> str:
    """The text without what any output would hide. A description is prose, and holds no settings."""
    text = hide_literals(None, text)
    return text if setting == "description" else hide_argument(setting, text)


def _is_harmless(name: str, value: str) -> bool:
    """Whether a variable's value is plainly no credential."""
    pattern = _SWITCH_OR_PATH if _may_name_credential(name) else _PLAIN_VALUE
    suspect = _RANDOM.search(value) or _masked("", value) != value
    return bool(pattern.fullmatch(value)) and not suspect


def _is_password(flag: str, value: str) -> bool:
    """Whether an argument next to a user's name is the password. Ports are numbers."""
    return flag in ("-p", "-P") and not re.fullmatch(r"\d{1,5}|[\d.]+:[\d:]+", value)


class Conversion:
    """Makes `service`, and lists what is `left_out`. Raises `ValueError`, which never quotes a value."""

    def __init__(self, name: str, settings: Any, variables: Variables) -> None:
        if not isinstance(settings, dict):
            raise ValueError("its settings are not a mapping")
        self._name, self._variables, self._rest = name, variables, dict(settings)
        self.left_out: list[str] = []
        self.service: Wire = {"id": name, "name": name}
        url = next((self._take(key, str) for key in _URL_KEYS if settings.get(key)), "")
        guess = "sse" if re.search(r"/sse/?($|\?)", url) else "http" if url else "stdio"
        written = self._take("type", str) or self._take("transport", str) or guess
        if not (transport := _TRANSPORTS.get(re.sub("[-_]", "", written.lower()))):
            raise ValueError(f"a gateway has no transport {quote(written)}")
        self.service["transport"] = transport
        if transport == "stdio":
            self._program()
        else:
            self.service["url"] = self._text("url", url)
            self._headers()
        self.service["description"] = self._text("description", self._take("description", str))
        self.service["disabled"] = self._take("disabled", bool) or self._rest.pop("enabled", True) is False
        self.left_out += [quote(key) for key, value in self._rest.items() if value not in (None, "", [], {})]

    def _take(self, key: str, kind: type) -> Any:
        if not isinstance(value := self._rest.pop(key, None) or kind(), kind):
            raise ValueError(f"its `{key}` has the wrong type")
        return value

    def _program(self) -> None:
        command, words = self._take("command", str), [_as_text(word) for word in self._take("args", list)]
        if not words and re.match(r"[\w.-]+\s", command):  # Cursor takes a whole command line
            command, *words = shlex.split(command)
        flags = [name for name, _ in named_values(words)]
        marked = list(map(self._placeholders, flags, words))
        pairs = zip(marked, named_values(marked), strict=True)
        # `-p` is a port or a package, unless there is a user too, as for a database.
        has_user = any(name in _USER_FLAGS and not value[:1].isdigit() for name, value in named_values(words))
        self.service["command"] = self._text("command", command)
        self.service["args"] = [
            word.removesuffix(value)
            + self._without_credentials(
                "password" if has_user and _is_password(name, value) else name or "arg", value
            )
            for word, (name, value) in pairs
        ]
        self.service["env"] = {}
        for name, written in self._take("env", dict).items():
            value = self._placeholders(name, _as_text(written))
            convert = self._without_credentials if MARK_START in value else self._secret
            self.service["env"][name] = value if _is_harmless(name, value) else convert(name, value)

    def _headers(self) -> None:
        for name, written in self._take("headers", dict).items():
            is_auth = name.lower() == "authorization"
            scheme, _, value = _as_text(written).strip().partition(" ")
            if is_auth and scheme.lower() == "bearer" and value:
                self.service["auth"] = {"type": "bearer", "api_key": self._text("token", value.strip())}
                continue
            with suppress(ValueError):
                if is_auth and scheme.lower() == "basic":
                    user, password = b64decode(value, validate=True).decode().split(":", 1)
                    user, password = self._secret("username", user), self._secret("password", password)
                    self.service["auth"] = {"type": "basic", "username": user, "password": password}
                    continue
            self.left_out.append(f"the header {quote(name)} (a gateway sends only `auth`)")

    def _text(self, setting: str, text: str) -> str:
        return self._without_credentials(setting, self._placeholders(setting, text))

    def _placeholders(self, setting: str, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._variables.for_placeholder(found, setting), text)

    def _without_credentials(self, setting: str, text: str) -> str:
        """The text with a secret in the place of each credential that is written in it."""
        if setting in ("--header", "-H") and (header := _HEADER.fullmatch(text)):
            return f"{header[1]}:{self._without_credentials(header[1], header[2])}"
        telling = _may_name_credential(setting) and not _SWITCH_OR_PATH.fullmatch(text)
        if MARK_START not in text and (telling or _has_credential_field(text)):
            return self._secret(setting, text)
        masked = _masked(setting, text)
        hidden = filling(masked, text, re.compile(re.escape(SENSITIVE)))
        if hidden is None or _has_credential_field(text) or MARK_START in "".join(hidden):
            raise ValueError(f"its {quote(setting)} mixes a credential with a placeholder")
        for value in hidden:
            masked = masked.replace(SENSITIVE, self._secret(setting, value), 1)
        masked = _ASSIGNMENT.sub(self._assignment, masked)
        return _RANDOM.sub(lambda word: self._secret(setting, word[0]), masked)

    def _assignment(self, found: re.Match[str]) -> str:
        name, quotes, value = found.groups("")
        if MARK_START in value or not _may_name_credential(name) or _SWITCH_OR_PATH.fullmatch(value):
            return found[0]
        return f"{name}={quotes}{self._secret(name, value)}"

    def _secret(self, setting: str, value: str) -> str:
        repeats = setting.upper().startswith(f"{self._name.upper()}_")
        wanted = variable_name(setting) if repeats else variable_name(self._name, setting)
        return self._variables.new((self._name, f"{setting}={value}"), wanted)


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("it has a list or a mapping in the place of a text")
    return value if isinstance(value, str) else "" if value is None else str(value).lower()
