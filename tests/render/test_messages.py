"""Messages that keep their template and their values."""

import copy
import json
import pickle

from agentcfg.diff.model import Risk
from agentcfg.model.kinds import Key
from agentcfg.text import Message, Quoted, pieces, quote, series, values_of

TOOLS = series([quote("a{0}"), quote('b" and "c')])
MESSAGE = Message("{} calls {} {times:,} times", Key("agent", "x"), TOOLS, times=1000, asks=True)


def test_a_message_is_its_text():
    assert MESSAGE == 'agent "x" calls "a{0}" and "b" and "c" 1,000 times'
    assert json.loads(json.dumps(MESSAGE)) == "".join(pieces(MESSAGE)) == MESSAGE


def test_a_copy_of_a_message_still_has_its_values():
    for message in (MESSAGE, pickle.loads(pickle.dumps(MESSAGE)), copy.deepcopy(MESSAGE)):
        assert values_of(message) == ["agent", '"x"', '"a{0}"', '"b" and "c"', True, 1000]
        assert [piece for piece in pieces(message) if isinstance(piece, Quoted)] == values_of(message)[1:4]


def test_a_risk_is_identified_by_its_rule_object_and_values():
    def identity(wording="goes from {} to {}", name="x", rule="limit-raised", now=2):
        return Risk.about(Key("agent", name), rule, Message(wording, 1, now)).identity

    assert identity() == identity("now has {1}, not {0}")
    assert len({identity(), identity(name="y"), identity(rule="enabled"), identity(now=3)}) == 4
