"""The protocol's messages. Each is handled at once, in one thread, and checks run between them."""

import asyncio
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import as_failure
from agentcfg.lsp.positions import Translator
from agentcfg.lsp.requests import Request
from agentcfg.lsp.workspace import OpenProject, Workspace
from agentcfg.text import printable
from agentcfg.version import __version__

_TYPING_PAUSE = 0.015
"""The seconds between an edit and its check. A completion that comes with the edit is answered first."""
_DISK_PAUSE = 1.0
_IDLE_SHARE = 0.01
"""The most of a core that watching the disk may take."""
_REQUESTS: dict[str, tuple[Callable[[Request, Any], object], object]] = {
    types.TEXT_DOCUMENT_COMPLETION: (Request.complete, types.CompletionOptions(["/", "{", "["])),
    types.TEXT_DOCUMENT_HOVER: (Request.hover, None),
    types.TEXT_DOCUMENT_DEFINITION: (Request.definition, None),
    types.TEXT_DOCUMENT_REFERENCES: (Request.references, None),
    types.TEXT_DOCUMENT_PREPARE_RENAME: (Request.prepare_rename, None),
    types.TEXT_DOCUMENT_RENAME: (Request.rename, None),
    types.TEXT_DOCUMENT_CODE_ACTION: (
        Request.code_actions,
        types.CodeActionOptions([types.CodeActionKind.QuickFix]),
    ),
    types.TEXT_DOCUMENT_FORMATTING: (Request.format, None),
}


class Server(LanguageServer):
    """Takes whole buffers, publishes findings, and passes each request on with its project."""

    def __init__(self) -> None:
        super().__init__("agentcfg", __version__, types.TextDocumentSyncKind.Full)
        self.was_shut_down = False
        self._state, self._uris = Workspace(), dict[Path, str]()
        self._unchecked: set[Path] = set()
        self._published: dict[str, object] = {}
        self._timer: asyncio.TimerHandle | None = None
        for method in (
            types.TEXT_DOCUMENT_DID_OPEN,
            types.TEXT_DOCUMENT_DID_CHANGE,
            types.TEXT_DOCUMENT_DID_CLOSE,
        ):
            self.feature(method)(lambda params: self._take_buffer(params.text_document.uri))
        for method in (types.TEXT_DOCUMENT_DID_SAVE, types.WORKSPACE_DID_CHANGE_WATCHED_FILES):
            self.feature(method)(lambda _: self._check_after(_TYPING_PAUSE))
        self.feature(types.SHUTDOWN)(lambda _: setattr(self, "was_shut_down", True))
        for method, (handler, options) in _REQUESTS.items():
            self.feature(method, options)(partial(self._answer, handler))

    def _take_buffer(self, uri: str) -> None:
        if (path := _path(uri)) is None:
            return
        if document := self.workspace.text_documents.get(unquote(uri)):
            self._state.buffers[path], self._uris[path] = document.source.encode(errors="surrogatepass"), uri
        elif self._uris.get(path) == uri:
            del self._state.buffers[path], self._uris[path]
        self._unchecked.add(path)
        self._check_after(_TYPING_PAUSE)

    def _check_after(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._check)

    def _check(self) -> None:
        """Publish what has changed, and look at the disk again later."""
        self._check_after(_DISK_PAUSE)
        start, unchecked, self._unchecked = time.process_time(), self._unchecked, set()
        if self.was_shut_down:
            return
        self._forget_notifications()
        if self._state.check() or unchecked:
            self._publish()
            for project in self._state.projects.values():
                project.index()  # now, so that no completion waits for it
        else:
            self._check_after(max(_DISK_PAUSE, (time.process_time() - start) / _IDLE_SHARE))

    def _forget_notifications(self) -> None:
        """pygls 3.0 keeps the finished future of each notification, which is 2 KB for each key pressed."""
        futures = self.protocol._request_futures
        for message in [message for message, future in futures.items() if future.done()]:
            del futures[message]

    def _publish(self) -> None:
        """Send the findings of each file in which they have changed, and of each new version of a buffer."""
        files: dict[str, list[tuple[Translator, Diagnostic]]]
        files = {uri: [] for uri in (*self._published, *self._uris.values())}
        for project in self._state.projects.values():
            editor = self._translator(project)
            for path, findings in project.findings.items():
                files.setdefault(editor.uri(path), []).extend((editor, found) for found in findings)
        before, self._published = self._published, {}
        for uri, own in files.items():
            document = self.workspace.text_documents.get(unquote(uri))
            state = (document.version if document else None, [found for _, found in own])
            if own or document:
                self._published[uri] = state
            if state != before.get(uri):
                once = {(found.sort_key()[2:], found.message): (editor, found) for editor, found in own}
                shown = [editor.diagnostic(found) for editor, found in once.values()]  # projects share files
                self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, shown, state[0]))

    def _translator(self, project: OpenProject) -> Translator:
        codec = self.workspace.position_codec
        return Translator(project, self._state.buffers, self._uris, codec, self.client_capabilities)

    def _answer(self, handler: Callable[[Request, Any], object], params: Any) -> object:
        """A completion does not wait for the check of its own buffer, which it reads afresh."""
        path = _path(params.text_document.uri)
        try:
            if handler is not Request.complete or path not in self._state.owners or self._unchecked - {path}:
                self._check()
            if not path or not (project := self._state.owners.get(path)):
                return None
            result = handler(request := Request(project, path, self._translator(project), []), params)
        except Exception as error:
            failure = as_failure(error)
            message = "; ".join(filter(None, (str(failure), failure.hint)))
            raise JsonRpcException(printable(message), types.LSPErrorCodes.RequestFailed) from error
        if request.notices:
            text = "\n".join(map(printable, request.notices))
            self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, text))
        return result


def _path(uri: str) -> Path | None:
    """The file without its links. None for a buffer that is no file, such as a diff's older side."""
    return Path(os.path.realpath(path)) if (path := to_fs_path(uri)) and "\0" not in path else None
