"""The events of a gateway's turn stream."""

import asyncio
import json

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentcfg.evals.engines.collectors import EventCollector
from agentcfg.evals.engines.gateway.engine import read_events
from agentcfg.evals.engines.gateway.events import TurnReader
from agentcfg.evals.engines.protocol import Exchange, Session, TurnError, TurnRequest
from agentcfg.model.abilities import Abilities
from agentcfg.model.agent import Agent
from tests.support.bench import coder_agent, support_agent


def read(stream):
    """The events of a stream that arrives byte by byte."""

    async def chunks():
        for byte in stream:
            yield bytes([byte])

    async def events():
        headers = {"Content-Type": "text/event-stream; charset=latin-1"}
        response = httpx2.Response(
            200, headers=headers, content=chunks(), request=httpx2.Request("POST", "/")
        )
        return [(event.event, event.data) async for event in read_events(response)]

    return asyncio.run(events())


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_only_whole_events_with_data_are_read(end):
    text = "\ufeffevent: delta\n: hi\ndata: é\u2028\x85\ndata: b\n\nretry: 5\n\nevent: done\ndata: {"
    assert read(text.replace("\n", end).encode()) == [("delta", "é\u2028\x85\nb")]


@pytest.mark.parametrize("stream", [b"data: 12345", b"data: 1234\n\n" * 3], ids=["one line", "many events"])
def test_an_endless_stream_is_refused(monkeypatch, stream):
    monkeypatch.setattr("agentcfg.evals.engines.gateway.engine.STREAM_LIMIT", 10)
    assert read(b"data: 1234\n\n")
    with pytest.raises(TurnError, match="sent more than"):
        read(stream)


_KEYS = (
    "calls name id arguments output toolCall toolCallId kind status options input_tokens stop_reason message"
)
_VALUES = st.recursive(
    st.sampled_from([None, True, -1, 7, "", "skill", "get_ticket", "a/b", "edit", "failed", "{"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)
_EVENTS = st.sampled_from(["delta", "content", "usage", "tool_call", "permission", "done", "error"])


@pytest.mark.unmeasured
@given(st.sampled_from([support_agent(), coder_agent()]), st.lists(st.tuples(_EVENTS, _VALUES), max_size=6))
def test_a_payload_of_any_shape_never_crashes_or_approves(source, events):
    agent = Agent.model_validate(source)
    reader = TurnReader(
        Exchange(TurnRequest(agent, "Hi."), Session(workspace=None), Abilities(agent), EventCollector()), []
    )
    for name, data in events:
        try:
            asyncio.run(reader.read(name, json.dumps({"data": data, "text": data})))
        except TurnError:
            assert name == "error"
        assert '"allow"' not in json.dumps(reader.decision)
