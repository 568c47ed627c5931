"""An editor in front of the real server, which runs as a process of its own."""

import os
import re
from contextlib import AsyncExitStack, asynccontextmanager

import pytest_asyncio
from lsprotocol import types
from pytest_lsp import ClientServerConfig, client_capabilities

from tests.support.workspace import MEASURED, PROGRAM

CURSOR = "‸"
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}


class Editor:
    """Files are named by their paths from the root. A text may mark the cursor with ‸."""

    def __init__(self, client, root, encoding):
        self.client, self.root, self.texts = client, root, {}
        self._codec, self._unit = _CODECS[encoding]
        self._version = 0

    def document(self, name):
        return types.TextDocumentIdentifier((self.root / name).as_uri())

    def name(self, uri):
        return uri.removeprefix(f"{self.root.as_uri()}/")

    def type(self, name, text=None):
        """Open the file, or change its buffer. Returns the file and the cursor, for a request."""
        text = self.text(name) if text is None else text
        *above, line = re.split(r"\r?\n", text.partition(CURSOR)[0])
        uri, text, self._version = self.document(name).uri, text.replace(CURSOR, ""), self._version + 1
        if name in self.texts:
            change = types.TextDocumentContentChangeWholeDocument(text)
            version = types.VersionedTextDocumentIdentifier(self._version, uri)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(version, [change]))
        else:
            item = types.TextDocumentItem(uri, "yaml", self._version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.texts[name] = text
        column = len(line.encode(self._codec, "surrogatepass")) // self._unit
        return {"text_document": self.document(name), "position": types.Position(len(above), column)}

    def replace(self, name, old, new):
        assert old in self.text(name)
        return self.type(name, self.text(name).replace(old, new, 1))

    def close(self, name):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.document(name)))
        del self.texts[name]

    def text(self, name):
        return self.texts[name] if name in self.texts else (self.root / name).read_bytes().decode()

    async def findings(self):
        """By file, what the editor shows. The server publishes before it answers a hover."""
        await self.client.text_document_hover_async(
            types.HoverParams(self.document("x"), types.Position(0, 0))
        )
        return {self.name(uri): list(found) for uri, found in self.client.diagnostics.items() if found}

    async def rules(self):
        return {name: [each.code for each in found] for name, found in (await self.findings()).items()}

    async def complete(self, name, text):
        items = await self.client.text_document_completion_async(
            types.CompletionParams(**self.type(name, text))
        )
        return {item.label: item for item in items or ()}

    async def hover(self, place):
        found = await self.client.text_document_hover_async(types.HoverParams(**place))
        return found and found.contents.value

    def column(self, name, position):
        """How many characters of its line lie before a position."""
        line = [*self.text(name).split("\n"), ""][position.line]
        return len(line.encode(self._codec)[: position.character * self._unit].decode(self._codec))

    def _offset(self, name, position):
        return sum(len(line) + 1 for line in self.text(name).split("\n")[: position.line]) + self.column(
            name, position
        )

    def at(self, name, where):
        """The text in a range."""
        return self.text(name)[self._offset(name, where.start) : self._offset(name, where.end)]

    def edit(self, name, edits):
        text = self.text(name)
        spans = [
            (self._offset(name, e.range.start), self._offset(name, e.range.end), e.new_text) for e in edits
        ]
        for start, end, new in sorted(spans, reverse=True):
            text = text[:start] + new + text[end:]
        self.type(name, text)

    def apply(self, workspace_edit):
        for uri, edits in workspace_edit.changes.items():
            self.edit(self.name(uri), edits)


@asynccontextmanager
async def session(program, encoding):
    client = await ClientServerConfig([*program, "lsp", "--stdio"], server_env=os.environ | MEASURED).start()
    capabilities = client_capabilities("neovim")
    capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    try:
        result = await client.initialize_session(types.InitializeParams(capabilities))
        assert result.capabilities.position_encoding == encoding
        yield client
    finally:
        await client.shutdown_session()
        await client.stop()
    assert client._server.returncode == 0


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def start_editor():
    """A module's tests share a server for each encoding. A test that names a `program` gets its own."""
    shared = {}

    @asynccontextmanager
    async def start(root, encoding="utf-16", program=None):
        async with AsyncExitStack() as own:
            if program:
                client = await own.enter_async_context(session(program, encoding))
            elif not (client := shared.get(encoding)):
                client = shared[encoding] = await servers.enter_async_context(session(PROGRAM, encoding))
            editor = Editor(client, root, encoding)
            try:
                yield editor
            finally:
                for name in list(editor.texts):
                    editor.close(name)
                left = await editor.findings()
            assert left == {}

    async with AsyncExitStack() as servers:
        yield start
