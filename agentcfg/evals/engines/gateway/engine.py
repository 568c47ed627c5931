"""The engine that talks to a deployed agent, through its route."""

import json
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote as url_quote

import httpx2

from agentcfg.data.trees import map_text
from agentcfg.evals.checks import tool_check_keys
from agentcfg.evals.engines.credentials import fill_secrets, with_secrets
from agentcfg.evals.engines.gateway.events import TurnReader
from agentcfg.evals.engines.protocol import Engine, EngineError, Exchange, TurnError
from agentcfg.model.agent import Agent
from agentcfg.model.environment import Environment
from agentcfg.model.route import AgentRoute
from agentcfg.model.test import Expect
from agentcfg.net import ProxySettingError, http_client, json_object, network_fault
from agentcfg.secrets.redaction import mask_gateway_error
from agentcfg.text import quote, series

KEY_HINT = "set `gateway.virtual_key` or AGENTCFG_VIRTUAL_KEY to a key's secret value, not its id"
_HINTS = {
    401: KEY_HINT,
    404: "apply the agent and its route first, and check that `turns_url` is not the Admin API's address",
    429: "the agent or the key is at its limit; try again, or with fewer models",
    503: "the agent is not ready; an http agent needs a card that the gateway can fetch",
}
_ERROR_BODY_LIMIT = 65536
STREAM_LIMIT = 32 * 2**20


class GatewayEngine(Engine):
    """Runs turns on a gateway, with its real models and tools."""

    name = "gateway"

    def __init__(
        self,
        url: str,
        key: str,
        routes: Sequence[AgentRoute],
        tls: ssl.SSLContext | None,
        environment: Environment,
    ) -> None:
        super().__init__([key])
        self._url, self._key, self._tls, self._environment = url.rstrip("/"), key, tls, environment
        self._routes = [with_secrets(route, environment, f"route {quote(route.id)}") for route in routes]
        self._client: httpx2.AsyncClient | None = None

    def fill(self, text: str) -> str:
        """The text with its secrets' values, which must be set."""
        return fill_secrets(text, self._environment, "a check on the gateway engine")

    def refuse_checks(self, agent: Agent, expect: Expect) -> None:
        if expect.files:
            raise EngineError("a gateway's files can't be checked", hint="set `engines: [mock, copilot]`")
        if agent.runtime.http and (keys := tool_check_keys(expect)):
            message = f"an http agent shows no tool calls or skills, so {series(keys)} can't be checked"
            raise EngineError(message, hint="check its answer instead")
        map_text(expect.model_dump(mode="json"), self.fill)  # raises for a secret that is not set

    async def _start(self) -> None:
        try:
            # Each turn has a deadline of its own, and a stream may rightly be silent for long.
            self._client = http_client(httpx2.AsyncClient, self._url, self._tls, timeout=None)
        except ProxySettingError as error:
            raise EngineError(str(error), hint=error.hint) from None

    async def _stop(self) -> None:
        if self._client:
            await self._client.aclose()

    async def _converse(self, turn: Exchange) -> None:
        if turn.request.resources:
            raise TurnError("`resources` can't be sent to a gateway: set `engines: [mock, copilot]`")
        if turn.request.tool_results:
            turn.notes.append("`tool_results` were not used: the deployed tools gave the answers")
        route, reader = self._route(turn), TurnReader(turn, self.credentials)
        try:
            await self._stream(route, _first_body(turn), reader)
            while reader.stop_reason == "permission_required":
                if reader.decision is None:
                    raise TurnError("the gateway paused the turn for a permission that it never asked for")
                body = {"session_id": turn.session.remote_id, "permission": reader.decision}
                reader.stop_reason = reader.decision = None
                await self._stream(route, body, reader)
            reader.close()
        except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError) as error:
            kind, reason = network_fault(error)
            if kind == "broken":
                raise TurnError("the connection to the gateway broke before the turn ended") from None
            raise TurnError(f"can't reach the gateway at {self._url}: {reason}") from None

    def _route(self, turn: Exchange) -> AgentRoute:
        agent_id = turn.request.agent.id
        if not (routes := [route for route in self._routes if route.agent_id == agent_id]):
            message = f"agent {quote(agent_id)} has no enabled AgentRoute that takes POST"
            raise TurnError(f"{message} and that no other route outranks: add one")
        if not (routes := [route for route in routes if route.protocol == "agent"]):
            raise TurnError(f"agent {quote(agent_id)} has only `a2a` routes, which serve no turns")
        return min(routes, key=lambda route: route.auth_policy.require_virtual_key != bool(self._key))

    @asynccontextmanager
    async def _post(self, route: AgentRoute, operation: str, body: object) -> AsyncIterator[httpx2.Response]:
        assert self._client
        headers = httpx2.Headers({"Content-Type": "application/json"}, encoding="utf-8")
        if self._key and route.auth_policy.require_virtual_key:
            headers["Authorization"] = f"Bearer {self._key}"
        if route.match_policy.host:
            headers["Host"] = route.match_policy.host
        path = url_quote(f"{route.match_policy.path_prefix.rstrip('/')}/{operation}".removeprefix("/"))
        url, content = f"{self._url}/{path}", json.dumps(body)
        async with self._client.stream("POST", url, headers=headers, content=content) as response:
            if response.status_code != 200:
                raise TurnError(await self._refusal(route, response))
            yield response

    async def _stream(self, route: AgentRoute, body: dict[str, Any], reader: TurnReader) -> None:
        async with self._post(route, "turn", body) as response:
            if response.headers.get("Content-Type", "").partition(";")[0].strip() != "text/event-stream":
                raise TurnError(f"route {quote(route.id)} did not answer with an event stream: {_HINTS[404]}")
            async for event in read_events(response):
                await reader.read(event.event, event.data)
                if reader.stop_reason is not None:
                    return
                if reader.decision and reader.turn.request.agent.runtime.acp:
                    # An ACP stream stays open while the answer goes by another connection.
                    decision, reader.decision = reader.decision, None
                    async with self._post(route, "permission", decision):
                        pass
        raise TurnError("the gateway's stream broke off before the turn ended")

    async def _refusal(self, route: AgentRoute, response: httpx2.Response) -> str:
        content = b""
        async for chunk in response.aiter_bytes():
            if len(content := content + chunk) > _ERROR_BODY_LIMIT:
                break
        body = json_object(content) or {}
        said = mask_gateway_error(str(body.get("error") or body.get("message") or ""), self.credentials)
        hint = KEY_HINT if "virtual key" in said else _HINTS.get(response.status_code)
        message = f"route {quote(route.id)} answered {response.status_code}" + (f" ({said})" if said else "")
        return f"{message}: {hint}" if hint else message


async def read_events(response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
    """The whole events that have data, up to a limit on their size in all."""
    too_much = TurnError(f"the gateway sent more than {STREAM_LIMIT >> 20} MiB in one turn")
    response.encoding, size = "utf-8-sig", 0
    try:
        async for event in httpx2.EventSource(response, max_event_size=STREAM_LIMIT):
            if (size := size + len(event.data.encode())) > STREAM_LIMIT:
                raise too_much
            if event.data:
                yield event
    except httpx2.SSEError:
        raise too_much from None


def _first_body(turn: Exchange) -> dict[str, Any]:
    request, session = turn.request, turn.session
    body: dict[str, Any] = {"input": request.message}
    if session.remote_id:
        body["session_id"] = session.remote_id
    if request.agent.runtime.acp:
        model = {"model": request.model} if request.model else {}
        body["options"] = {"version": "v1", "runtime": {"thread_id": f"agentcfg-{session.id}", **model}}
    return body
