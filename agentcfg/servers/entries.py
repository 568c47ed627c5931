"""A server's list of tools as an entry of the lock file, which holds no secret and yet shows each change."""

import hashlib
import re
from typing import Any

from anyio.to_thread import run_sync
from pydantic import ValidationError

from agentcfg.compiler.services import Service
from agentcfg.data.trees import Wire
from agentcfg.model.lock import Lock, LockedTool, LockEntry
from agentcfg.secrets.by_value import MASK_START, SENSITIVE, hide_literals
from agentcfg.secrets.of_services import credentials
from agentcfg.secrets.redaction import SHORTEST_SECRET, Redactor
from agentcfg.servers import MAX_TOOLS
from agentcfg.servers.client import Connection
from agentcfg.source.lock_file import lock_text, parse_lock

_DEEPEST = 100
MAX_HASHED_WORDS = 500
"""Each hash takes about a tenth of a second."""
_LINE_OF_A_KEY = re.compile(r"[A-Za-z0-9+/=]{40,}")


async def list_entry(connection: Connection, service: Service, failure: str) -> LockEntry:
    """Ask the server for its tools. `failure` starts the error for a list that makes no entry."""
    assert service.value
    pages, secrets = await connection.list_tools(), [*service.secrets, *credentials(service.value.to_wire())]
    try:
        return await run_sync(as_entry, service, pages, secrets, False, abandon_on_cancel=True)
    except ValueError as error:
        raise connection.error(f"{failure}: {error}") from None


def as_entry(service: Service, pages: list[list[Wire]], secrets: list[str], by_gateway: bool) -> LockEntry:
    """The entry, without any secret. Raises `ValueError` unless the lock file could be read with it."""
    masker = _Masker(secrets)
    if sum(map(len, pages)) > MAX_TOOLS:
        raise ValueError(f"it has more than {MAX_TOOLS:,} tools")
    try:
        tools = [masker.tool(tool, not number) for number, page in enumerate(pages) for tool in page]
        environments = [] if service.marked else [service.environment]
        entry = LockEntry(
            settings=service.settings, environments=environments, through_gateway=by_gateway, tools=tools
        )
        return parse_lock(lock_text(Lock(services={service.id: [entry]}))).services[service.id][0]
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


class _Masker:
    """Masks the service's secrets, and then each word that looks like a credential.

    The server chooses those words and a model reads them, so their masks have a hash. The secrets are masked
    first, so that the hash confirms no guess of one, and a new value of one changes nothing.
    """

    def __init__(self, secrets: list[str]) -> None:
        self._redactor = Redactor(secrets)
        self._hashes: dict[str, str] = {}

    def tool(self, tool: Wire, first_page: bool) -> LockedTool:
        if self._value(tool.get("name")) != tool.get("name"):
            raise ValueError("a tool's name holds the value of a secret")
        texts = {key: self._value(tool.get(key)) for key in ("description", "inputSchema")}
        return LockedTool.from_listing(tool | texts, first_page=first_page)

    def _value(self, value: Any, depth: int = 0) -> Any:
        if depth > _DEEPEST:
            raise ValueError(f"a tool's schema has more than {_DEEPEST} levels")
        if isinstance(value, dict):
            masked = {self._text(key): self._value(item, depth + 1) for key, item in value.items()}
            if len(masked) < len(value):  # one key's value would be hidden from review
                raise ValueError("two keys in a tool's schema are the same once secrets are masked")
            return masked
        if isinstance(value, list):
            return [self._value(item, depth + 1) for item in value]
        if isinstance(value, str):
            return self._text(value)
        is_secret = len(str(value)) >= SHORTEST_SECRET and SENSITIVE in self._redactor.known(str(value))
        return SENSITIVE if is_secret else value

    def _text(self, text: str) -> str:
        # Word by word, since a server could hide instructions from review in what looks like a private key.
        text = self._redactor.known(text)
        text = re.sub(r"\S+", lambda word: self._with_hash(word[0], hide_literals(None, word[0])), text)
        if "PRIVATE KEY-----" in text:
            return _LINE_OF_A_KEY.sub(lambda line: self._with_hash(line[0], SENSITIVE), text)
        return text

    def _with_hash(self, word: str, masked: str) -> str:
        """The masked word, with the word's hash in each mask."""
        if masked == word:
            return word
        if word not in self._hashes:
            if len(self._hashes) == MAX_HASHED_WORDS:
                raise ValueError(f"more than {MAX_HASHED_WORDS} words in it look like credentials")
            self._hashes[word] = _slow_hash(word)
        return masked.replace(SENSITIVE, f"{MASK_START} {self._hashes[word]})")


def _slow_hash(word: str) -> str:
    """Slow, as the word may hold a short password. Long enough that a server can't find two words for one."""
    salt = b"agentcfg.lock"  # fixed, so that the same tools give the same file
    return hashlib.scrypt(word.encode(), salt=salt, n=2**15, r=8, p=1, maxmem=2**26, dklen=12).hex()
