"""Digests of plain data."""

from hypothesis import given
from hypothesis import strategies as st

from agentcfg.data.hashes import canonical, digest, hash_text

DATA = st.recursive(
    st.sampled_from([0, 0.0, -0.0, False, 1, 1.0, True, "1", "", None, "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)


@given(DATA)
def test_a_digest_is_the_hash_of_the_canonical_text(value):
    assert digest(value) == hash_text(canonical(value))
