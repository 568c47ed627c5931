import asyncio
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentcfg.evals.engines.collectors import EventCollector
from agentcfg.evals.engines.gateway.events import Frame, SseReader, TurnReader
from agentcfg.evals.engines.protocol import Exchange, Session, TurnError, TurnRequest
from agentcfg.model.abilities import Abilities
from agentcfg.model.agent import Agent
from tests.support.bench import coder_agent, support_agent

_LINE = st.text(st.characters(codec="utf-8", exclude_characters="\r\n") | st.sampled_from("\u2028\x85: "))
_FRAMES = st.lists(
    st.builds(
        Frame, st.sampled_from(["delta", "done"]), st.lists(_LINE, min_size=1, max_size=3).map("\n".join)
    )
)
_CUTS = st.lists(st.integers(0, 300))


def encode(frames, end):
    texts = (
        f": hi\nevent: {f.event}\n" + "".join(f"data: {x}\n" for x in f.data.split("\n")) for f in frames
    )
    return "".join(f"{text}\n" for text in texts).replace("\n", end).encode()


def read(stream, cuts=()):
    reader = SseReader()
    return [frame for a, b in pairwise([0, *sorted(cuts), None]) for frame in reader.feed(stream[a:b])]


@given(_FRAMES, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from([b"", b"\xef\xbb\xbf"]), _CUTS)
def test_frames_survive_any_chunking(frames, end, mark, cuts):
    stream = mark + encode(frames, end)
    assert read(stream, cuts) == read(stream, range(len(stream))) == frames


@given(_FRAMES, st.integers(1, 200))
def test_a_cut_stream_gives_only_whole_frames(frames, lost):
    got = read(encode(frames, "\n")[:-lost])
    assert got == frames[: len(got)]
    assert not frames or len(got) < len(frames)


@given(st.lists(st.binary(max_size=4) | st.sampled_from([b"data:", b"event:", b"\n", b"\r", b"\n\n"])), _CUTS)
def test_any_bytes_read_the_same_in_any_chunks(parts, cuts):
    assert read(b"".join(parts), cuts) == read(b"".join(parts))


def test_an_endless_line_is_refused():
    reader = SseReader(limit=10)
    assert reader.feed(b"data: 1234") == []
    with pytest.raises(TurnError, match="sent more than"):
        reader.feed(b"5")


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


@given(st.sampled_from([support_agent(), coder_agent()]), st.lists(st.tuples(_EVENTS, _VALUES), max_size=6))
def test_a_payload_of_any_shape_never_crashes_or_approves(source, events):
    agent = Agent.model_validate(source)
    reader = TurnReader(
        Exchange(TurnRequest(agent, "Hi."), Session(workspace=None), Abilities(agent), EventCollector()), []
    )
    for name, data in events:
        try:
            asyncio.run(reader.read(Frame(name, json.dumps({"data": data, "text": data}))))
        except TurnError:
            assert name == "error"
        assert '"allow"' not in json.dumps(reader.decision)
