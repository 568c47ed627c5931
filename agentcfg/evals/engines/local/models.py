"""One streamed model call, through the OpenAI SDK or the Anthropic SDK. No answer is trusted to be whole."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx2

from agentcfg.data.scalars import well_formed
from agentcfg.data.trees import Wire
from agentcfg.evals.engines.collectors import Usage
from agentcfg.evals.engines.folding import OfferedTool
from agentcfg.evals.engines.local.endpoint import USUAL_URLS, Endpoint
from agentcfg.evals.engines.protocol import TurnError
from agentcfg.net import http_client, json_object

_MOST_CHARACTERS = 2**20
_ANTHROPIC_MAX_TOKENS = 4096
"""Anthropic's API requires `max_tokens`, so this is sent if the agent sets none."""


@dataclass
class Call:
    """A tool call as the model wrote it, and what it is told of the outcome."""

    id: str
    name: str = ""
    arguments: str = ""
    result: str = ""
    failed: bool = False

    @property
    def parsed(self) -> Wire | None:
        """The arguments, or None if they are no JSON object."""
        try:
            value = json_object(self.arguments.strip() or "{}")
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # Python reads more than JSON has
        except (ValueError, RecursionError):
            return None
        return value


@dataclass
class Reply:
    """A model's answer, as far as it has come."""

    on_text: Callable[[str], None]
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    usage: Usage = field(default_factory=lambda: Usage(steps=1))
    stop_reason: str = ""
    _size: int = 0

    def add(self, text: str | None = None, arguments: str | None = None, call: Call | None = None) -> None:
        """Take the next piece of the text, or of a call's arguments."""
        self._size += len(text or "") + len(arguments or "")
        if self._size > _MOST_CHARACTERS:
            raise TurnError(f"the model sent more than {_MOST_CHARACTERS:,} characters in one answer")
        if call:
            call.arguments += arguments or ""
        if text:
            self.text += (text := well_formed(text))
            self.on_text(text)


class Prompt(NamedTuple):
    """What a model call sends. Each of the history's items is a user's message or a reply."""

    system: str
    history: list[str | Reply]
    tools: Mapping[str, OfferedTool]
    generation: Wire


async def call_model(endpoint: Endpoint, prompt: Prompt, reply: Reply) -> None:
    """Fill in the reply. Raises what the SDK raises, and anything at all for an answer of another shape."""
    provider, network = endpoint.provider, endpoint.provider.network
    async with http_client(httpx2.AsyncClient, provider.base_url, proxy=network.proxy_url or None) as http:
        options = {
            "base_url": provider.base_url,
            "api_key": provider.api_key or "none",
            "default_headers": {name: text.strip() for name, text in network.extra_headers.items()},
            "timeout": network.request_timeout_seconds,
            "max_retries": max(network.max_retries, 0),
            "http_client": http,
        }
        stream = _anthropic if provider.provider_type == "anthropic" else _chat_completions
        await stream(options, endpoint.model, prompt, reply)


@contextmanager
def _without_variables(prefix: str) -> Iterator[None]:
    """An SDK would send the account and the headers that its variables name, to any provider."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)


async def _chat_completions(options: Wire, model: str, prompt: Prompt, reply: Reply) -> None:
    from openai import AsyncOpenAI

    messages: list[Any] = [{"role": "system", "content": prompt.system}] if prompt.system else []
    messages += (message for item in prompt.history for message in _chat_messages(item))
    body = dict(prompt.generation)
    if "max_tokens" in body and options["base_url"] == USUAL_URLS["openai"]:  # others know only the old name
        body["max_completion_tokens"] = body.pop("max_tokens")
    for name, tool in prompt.tools.items():
        function = {"name": name, "description": tool.description, "parameters": tool.schema}
        body.setdefault("tools", []).append({"type": "function", "function": function})
    with _without_variables("OPENAI_"):
        client = AsyncOpenAI(**options)
    async with await client.chat.completions.create(
        model=model, messages=messages, stream=True, stream_options={"include_usage": True}, extra_body=body
    ) as stream:
        by_index: dict[object, Call] = {}
        if "json" in stream.response.headers.get("Content-Type", ""):  # a server that does not stream
            _read_chunk(json.loads(await stream.response.aread()), reply, by_index)
            return
        async for chunk in stream:
            _read_chunk(chunk.to_dict(warnings=False), reply, by_index)


def _chat_messages(item: str | Reply) -> Iterator[Wire]:
    if isinstance(item, str):
        yield {"role": "user", "content": item}
        return
    message: Wire = {"role": "assistant", "content": item.text}
    if item.reasoning:  # some providers refuse a tool's result without it
        message["reasoning_content"] = item.reasoning
    for call in item.calls:
        function = {"name": call.name, "arguments": json.dumps(call.parsed or {})}
        message.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
    yield message
    yield from ({"role": "tool", "tool_call_id": call.id, "content": call.result} for call in item.calls)


def _read_chunk(chunk: Wire, reply: Reply, by_index: dict[object, Call]) -> None:
    if usage := chunk.get("usage"):
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
        counts = (usage.get("prompt_tokens"), usage.get("completion_tokens"), cached, 0, reasoning, 1)
        reply.usage = Usage(*(int(count or 0) for count in counts))
    for choice in chunk.get("choices") or ():
        delta = choice.get("delta") or choice.get("message") or {}
        reply.stop_reason = choice.get("finish_reason") or reply.stop_reason
        reply.reasoning += delta.get("reasoning_content") or ""
        reply.add(delta.get("content") or delta.get("refusal"))
        for part in delta.get("tool_calls") or ():
            call, function = by_index.get(part.get("index")), part.get("function") or {}
            # Some servers give every call the same index, or none.
            if not call or "message" in choice or part.get("id") not in (None, "", call.id):
                call = by_index[part.get("index")] = Call(part.get("id") or f"call_{len(reply.calls)}")
                reply.calls.append(call)
            call.name = call.name or str(function.get("name") or "")
            given = function.get("arguments") or ""
            reply.add(arguments=given if isinstance(given, str) else json.dumps(given), call=call)


async def _anthropic(options: Wire, model: str, prompt: Prompt, reply: Reply) -> None:
    from anthropic import AsyncAnthropic

    messages: list[Any] = [message for item in prompt.history for message in _anthropic_messages(item)]
    body: Wire = prompt.generation | ({"system": prompt.system} if prompt.system else {})
    for name, tool in prompt.tools.items():
        offer = {"name": name, "description": tool.description, "input_schema": tool.schema}
        body.setdefault("tools", []).append(offer)
    with _without_variables("ANTHROPIC_"):
        client = AsyncAnthropic(**options)
    async with await client.messages.create(
        model=model, messages=messages, max_tokens=_ANTHROPIC_MAX_TOKENS, stream=True, extra_body=body
    ) as stream:
        async for event in stream:
            if event.type == "message_start":
                usage = event.message.usage
                read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
                reply.usage += Usage(usage.input_tokens + read + written, 0, read, written)
            elif event.type == "content_block_start" and event.content_block.type == "tool_use":
                reply.calls.append(Call(event.content_block.id, str(event.content_block.name)))
            elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                reply.add(event.delta.text)
            elif event.type == "content_block_delta" and event.delta.type == "input_json_delta":
                reply.add(arguments=event.delta.partial_json, call=reply.calls[-1])
            elif event.type == "message_delta":
                reply.usage += Usage(output_tokens=event.usage.output_tokens).beyond(reply.usage)
                reply.stop_reason = event.delta.stop_reason or ""


def _anthropic_messages(item: str | Reply) -> Iterator[Wire]:
    if isinstance(item, str):
        yield {"role": "user", "content": item}
        return
    said: list[Wire] = [{"type": "text", "text": item.text}] if item.text.strip() else []
    results = []
    for call in item.calls:
        said.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed or {}})
        results.append(
            {"type": "tool_result", "tool_use_id": call.id, "content": call.result, "is_error": call.failed}
        )
    yield from (
        {"role": role, "content": parts} for role, parts in (("assistant", said), ("user", results)) if parts
    )
