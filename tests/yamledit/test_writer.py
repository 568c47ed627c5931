import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcfg.source.reader import read_text
from agentcfg.yamledit.writer import dump_yaml
from tests.support.layout import tidy

LOOKALIKES = [
    *("yes", "No", "ON", "y", "~", "null", "Null", "true", "", " ", "=", "<<", "-", "?", "---", "...", "- a"),
    *("010", "0o17", "0x1F", "0b11", "1_000", "1e3", "3e+11", ".5", "5.", "+1", ".inf", "-.inf", ".NaN"),
    *("12:30:45", "2001-12-14", "2001-12-14t21:59:43.10-05:00", "2001-12-14 21:59:43 -5", "1,000"),
    *("a: b", "a #b", "a:", "*a", "&a", "!a", "%a", "@a", "`a", "|", ">", "'", '"', "[a]", "{a}", "a\\b"),
    *("\n", "\n\n", " \n", "a\n", "a\n\n", "\na", " a\nb", "a\n \n", "a\n  b \n", "a\n#b", "a\n---\nb"),
    *("\t", "a\r\nb", "\x00", "\x1b[31m", "\x85", "\u2028", "\ufeff", "\xa0", "\u202e", "\U0001f600"),
]
RAW_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

texts = st.text(st.characters(codec="utf-8", exclude_characters="\ufdd0\ufdd1")) | st.lists(
    st.sampled_from(LOOKALIKES), max_size=3
).map("".join)
numbers = st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    texts | numbers | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


def assert_reads_back(data):
    text = dump_yaml(data)
    source = read_text(text, "a.yaml")
    assert not source.diagnostics
    for read in (source.documents[0].data, yaml.safe_load(text), yaml.load(text, yaml.CSafeLoader)):
        assert json.dumps(read) == json.dumps(data)
    assert not RAW_CONTROL.search(text)
    return text


@pytest.mark.unmeasured
@given(values)
@settings(max_examples=300)
def test_any_value_reads_back_in_both_yaml_versions_and_is_already_formatted(value):
    text = assert_reads_back({"value": value})
    assert tidy(text) == text


@pytest.mark.parametrize("text", [*LOOKALIKES, "k" * 2000, "\xe9" * 600], ids=lambda text: ascii(text[:12]))
def test_text_that_looks_like_something_else_stays_text(text):
    written = assert_reads_back({"keys": {text: [text, {text: text}]}})
    assert tidy(written) == written


def test_layout():
    shared = {"name": "a", "prompt": "one\ntwo"}
    data = {"z": [shared, shared, [1, 1e-7]], "a": {"long": "word " * 30 + "end", "ttl": "5m", "none": {}}}
    assert dump_yaml(data).splitlines() == [
        "z:",
        *["  - name: a", "    prompt: |-", "      one", "      two"] * 2,
        *("  - - 1", "    - 1.0e-07", "a:", "  long: " + "word " * 30 + "end", "  ttl: 5m", "  none: {}"),
    ]


def test_a_lone_surrogate_is_replaced():
    assert dump_yaml({"a": "x\ud800"}) == "a: x\ufffd\n"
