"""What the C parser refuses reads as the pure parser has it."""

import pytest

from agentcfg.source.reader import read_text

ITEMS = "".join(f"- id: a{n}\n  url: http://a:80/?b\n  text: |\n    {'a:b ' * 3}\n" for n in range(2))
INNER_SIGNS = ["[llama3:8b]", "{url: http://a:80/?b=c}", "[why?, a:b]", r'[a:b, "\U0010FFFD"]']
ERRORS = ["[x", "{a: b", '"open', "a: b", "a\n\tb: c", "a\n b: c", r'"\w"', "[${A}]", "@a", "[a:b]]"]


def bundle(value):
    return f"agents:\n{ITEMS}- id: last\n  value: {value}\n  after: 1\n"


def outcome(text, **options):
    source = read_text(text, "a.yaml", **options)
    paths = [("agents", 2, "value", 1), ("agents", 2, "after")]
    return source.diagnostics, [(one.data, [*map(one.locate, paths)]) for one in source.documents]


@pytest.mark.parametrize("value", INNER_SIGNS + ERRORS)
def test_a_sign_in_brackets_is_text_and_an_error_is_the_pure_parsers(value):
    expected = outcome(bundle(value), pure=True)
    assert outcome(bundle(value)) == expected
    assert bool(expected[0]) == (value in ERRORS)


@pytest.mark.parametrize(
    "text",
    [
        bundle("[a::b]"),
        bundle("[a:b, c\td]"),
        bundle("[a:b, *gone]"),
        bundle("[a:b, !!x:y c]"),
        bundle("[\n" + "    a,\n" * 300 + "    b}"),
        bundle('"\n' + "    a: [\n" * 300 + '    " b'),
        "%YAML 1.1\n---\n" + bundle("[why?]"),
    ],
    ids=["odd colons", "tab", "alias", "tag", "long list", "long text", "YAML 1.1"],
)
def test_a_doubtful_case_is_left_to_the_pure_parser(text):
    assert outcome(text) == outcome(text, pure=True)
