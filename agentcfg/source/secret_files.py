"""Secrets in files: those of `--env-file`, and the one that `NAME_FILE` names. No error quotes a file."""

import io
from pathlib import Path
from typing import NamedTuple

from agentcfg.errors import AgentcfgError
from agentcfg.secrets.redaction import VALUES_FROM_FILES
from agentcfg.text import quote

_MAX_BYTES = 2**20


class EnvFile(NamedTuple):
    """A dotenv file, with the variables that it sets."""

    path: Path
    variables: dict[str, str]

    def __repr__(self) -> str:
        return f"EnvFile({self.path!r})"


def read_env_file(path: Path) -> EnvFile:
    """The file's variables, in which `${NAME}` stays text. A line that can't be read is an error."""
    from dotenv.parser import parse_stream

    what, variables = f"the env file {quote(str(path), 200)}", {}
    for name, value, (text, line), failed in parse_stream(io.StringIO(_read(path, what), newline=None)):
        if failed or (name is not None and value is None):
            line += text[: len(text) - len(text.lstrip())].count("\n")  # it starts at the blank lines before
            hint = "write NAME=VALUE, and put a value of several lines in quotes"
            raise AgentcfgError(f"{what} can't be read at line {line}", hint=hint, rule="invalid-value")
        if name is not None and value is not None:
            variables[name] = value
    VALUES_FROM_FILES.update(variables.values())
    return EnvFile(path, variables)


def read_secret_file(name: str, path: str) -> str:
    """The value in the file that `NAME_FILE` names, without the line breaks at its end."""
    # The path is not shown either: someone may have put the secret itself in its place.
    value = _read(Path(path), f"the file that {name}_FILE names").rstrip("\r\n")
    VALUES_FROM_FILES.add(value)
    return value


def _read(path: Path, what: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) <= _MAX_BYTES and b"\0" not in content:
            return content.decode("utf-8-sig")
        reason = "it is larger than 1 MiB" if len(content) > _MAX_BYTES else "it is not UTF-8 text"
    except OSError as error:
        reason = (error.strerror or "the system refused").lower()
    except ValueError:
        reason = "it is not UTF-8 text"
    hint = "it must be a text file or a pipe; a relative path starts from the working directory"
    raise AgentcfgError(f"{what} can't be read: {reason}", hint=hint, rule="missing-secret")
