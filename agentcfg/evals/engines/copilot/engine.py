"""The engine that puts a definition before a real model, through the Copilot SDK."""

import asyncio
import logging
import os
import shutil
from collections.abc import Awaitable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from agentcfg.errors import missing_extra
from agentcfg.evals.engines.folding import shortfalls
from agentcfg.evals.engines.protocol import Engine, EngineError, Exchange, TurnError
from agentcfg.evals.engines.workspace import Workspace
from agentcfg.model.agent import Agent
from agentcfg.model.environment import Environment
from agentcfg.text import quote

if TYPE_CHECKING:
    from copilot import CopilotClient, CopilotSession

_TOKEN_VARIABLES = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
_PASSED_ON = (
    *("PATH", "SYSTEMROOT", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GH_HOST", "GH_CONFIG_DIR"),
)
_INSTALL_CLI = "run `npm install -g @github/copilot@1.0.102`, or set COPILOT_CLI_PATH to its binary"
_START_SECONDS, _CLEANUP_SECONDS, _POLL_SECONDS = 120, 10, 0.5
_NO_LIMIT = 10**9
"""For the SDK's wait. The turn has a deadline of its own, which waits while a person is asked."""


class CopilotEngine(Engine):
    """Runs turns on the OpenAI-compatible endpoint at `base_url`, or else on a GitHub login's models."""

    name = "copilot"

    def __init__(
        self, base_url: str, api_key: str, url_credentials: list[str], environment: Environment
    ) -> None:
        self._base_url, self._api_key = base_url, api_key
        self._token = next(filter(None, map(environment.secret, _TOKEN_VARIABLES)), "")
        super().__init__([api_key, self._token, *url_credentials])
        self._client: CopilotClient | None = None
        self._home: Workspace | None = None

    def model_label(self, agent: Agent, chosen: str = "") -> str:
        # A definition names models as its gateway route does, which means nothing to GitHub.
        return super().model_label(agent, chosen) if self._base_url else chosen or "default"

    async def _start(self) -> None:
        if find_spec("copilot") is None:
            raise missing_extra("copilot", "the copilot engine needs the Copilot SDK")
        # Given no path, the SDK would download a program and run it.
        wanted = os.environ.get("COPILOT_CLI_PATH") or "copilot"
        if not (program := shutil.which(wanted)):
            message = f"the Copilot CLI {quote(wanted)} was not found"
            raise EngineError(message, hint=_INSTALL_CLI, rule="missing-extra")
        from copilot import CopilotClient, RuntimeConnection

        logging.getLogger("copilot").addHandler(logging.NullHandler())  # it logs tracebacks that it survives
        self._home = Workspace()
        self._client = CopilotClient(
            connection=RuntimeConnection.for_stdio(path=str(Path(program).absolute())),
            env=self._environment(self._home.root),
            working_directory=str(self._home.root),
            base_directory=str(self._home.root / "state"),
            github_token=None if self._base_url else self._token or None,
            use_logged_in_user=not (self._base_url or self._token),
            log_level="error",
            mode="empty",
        )
        try:
            with anyio.fail_after(_START_SECONDS):
                await self._client.start()
                signed_in = self._base_url or (await self._client.get_auth_status()).isAuthenticated
        except Exception:
            raise EngineError(f"the Copilot CLI {quote(program)} did not start", hint=_INSTALL_CLI) from None
        if not signed_in:
            hint = "set COPILOT_GITHUB_TOKEN, or name an OpenAI-compatible endpoint with --model-url"
            raise EngineError("Copilot is not signed in to GitHub", hint=hint)

    def _environment(self, scratch: Path) -> dict[str, str]:
        """The CLI's environment: only what it needs, so that it gets none of the project's secrets."""
        env = {name: value for name, value in os.environ.items() if name.upper() in _PASSED_ON}
        env |= {
            "HOME": str(scratch if self._base_url else Path.home()),
            "TMPDIR": str(scratch),
            # The CLI unpacks some hundred megabytes there on its first start.
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_GITHUB_TELEMETRY_DISABLED": "true",
        }
        if self._base_url:
            env |= {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": self._base_url}
            env["COPILOT_MODEL"] = "default"
        return env

    async def _stop(self) -> None:
        client, self._client = self._client, None
        process = getattr(client, "_cli_process", None)
        try:
            if client and not await _clean_up(client.stop()):
                await _clean_up(client.force_stop())
            for pipe in (process.stdin, process.stdout, process.stderr) if process else ():
                pipe.close()  # the SDK leaves them open
        finally:
            if self._home:
                self._home.remove()

    async def _converse(self, turn: Exchange) -> None:
        from agentcfg.evals.engines.copilot.turn import CopilotTurn

        assert self._home
        turn.notes += shortfalls(turn)
        if any(node.generation for node in turn.abilities.nodes):
            turn.notes.append("`generation` was not applied: Copilot takes no sampling settings")
        callbacks = CopilotTurn(turn, self._home.root / "skills" / turn.session.id)
        session, ended = None, False
        try:
            session = await self._open(turn, callbacks.options())
            await self._while_alive(session.send_and_wait(turn.request.message, timeout=_NO_LIMIT))
            ended = True
        except Exception as error:  # the SDK raises plain exceptions
            cause = callbacks.error or str(error) or type(error).__name__
            raise TurnError(f"{'the model' if callbacks.error else 'Copilot'} failed: {cause}") from None
        finally:
            if session and not ended:
                await _clean_up(session.abort())  # giving up the wait does not stop the agent
            if session:
                await _clean_up(session.disconnect())

    async def _while_alive(self, work: Awaitable[object]) -> None:
        """Wait for the work, and raise if the CLI dies. The SDK alone would go on waiting."""
        process, task = getattr(self._client, "_cli_process", None), asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
                if process and process.poll() is not None:
                    raise ChildProcessError("its CLI ended in the middle of the turn")
            await task
        finally:
            task.cancel()

    async def _open(self, turn: Exchange, options: dict[str, Any]) -> "CopilotSession":
        assert self._client
        if turn.request.model or self._base_url:
            options["model"] = self.model_label(turn.request.agent, turn.request.model)
        if self._base_url:
            key = {"api_key": self._api_key} if self._api_key else {}
            options["provider"] = {"type": "openai", "base_url": self._base_url, **key}
        if turn.session.remote_id:
            return await self._client.resume_session(turn.session.remote_id, **options)
        session = await self._client.create_session(**options)
        turn.session.remote_id = session.session_id
        return session


async def _clean_up(cleanup: Awaitable[object]) -> bool:
    """Whether a step of cleaning up worked. Its failure must not hide the turn's own outcome."""
    with suppress(Exception), anyio.move_on_after(_CLEANUP_SECONDS, shield=True):
        await cleanup
        return True
    return False
