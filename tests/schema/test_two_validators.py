"""jsonschema checks users' schemas and jsonschema-rs checks data, so the two must agree."""

import json
import random
from copy import deepcopy

import jsonschema_rs
import pytest
from jsonschema import Draft202012Validator

from agentcfg.data.trees import leaves, value_at
from agentcfg.schema.files import dereference, load_schema
from agentcfg.schema.user_schema import InvalidSchemaError, UserSchema
from tests.support.builders import builtin_agent
from tests.support.workspace import REPO

NAMES = sorted(path.name.removesuffix(".schema.json") for path in (REPO / "schemas").glob("*.schema.json"))
ODD = [None, True, 0, -1, 1.5, 2.0, 2**63, "", " ", "a", "5m", "é", "${A}", [], ["a"], {}, {"$file": "a"}]


def example(root, schema, rng, depth=0):
    """Data that is shaped by the schema, and mostly meets it."""
    schema = dereference(root, schema)
    if forms := schema.get("anyOf") or schema.get("oneOf"):
        if "properties" not in schema:
            return example(root, rng.choice(forms), rng, depth)
    elif "allOf" in schema:
        return example(root, rng.choice(schema["allOf"])["then"], rng, depth)
    if "const" in schema or "enum" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    if "properties" in schema:
        wanted = schema.get("required", ())
        fields = schema["properties"].items()
        return {
            k: example(root, v, rng, depth + 1)
            for k, v in fields
            if k in wanted or rng.random() < 0.4 - depth / 20
        }
    if schema.get("type") == "array":
        return [example(root, schema.get("items"), rng, depth + 1)] if depth < 6 else []
    plain = {"string": "a", "integer": 1, "number": 0.5, "boolean": True, "object": {}}
    return plain.get(str(schema.get("type")))


def spoilt(data, rng):
    """A copy with one value replaced."""
    data = deepcopy(data)
    path, _ = rng.choice(list(leaves(data)))
    if not path:
        return rng.choice(ODD)
    value_at(data, path[:-1])[path[-1]] = rng.choice(ODD)
    return data


def verdicts(schema, documents):
    """The set of verdicts, after asserting that both validators give the same for each document."""
    python, rust = Draft202012Validator(schema), jsonschema_rs.validator_for(schema, offline=True)
    found = [rust.is_valid(document) for document in documents]
    for document, verdict in zip(documents, found, strict=True):
        assert python.is_valid(document) == verdict, document
    return set(found)


@pytest.mark.unmeasured
@pytest.mark.parametrize("name", NAMES)
def test_each_generated_schema_is_valid_and_both_judge_data_alike(name):
    schema, rng = load_schema(name), random.Random(name)
    assert jsonschema_rs.meta.is_valid(schema)
    examples = [example(schema, schema, rng) for _ in range(30)]
    assert verdicts(schema, [*examples, *(spoilt(data, rng) for data in examples), *ODD]) == {True, False}


def test_both_judge_the_conformance_cases_alike():
    lines = (REPO / "tests/data/conformance.jsonl").read_text("utf-8").splitlines()
    assert verdicts(load_schema("compiled-agent"), [json.loads(line)["input"] for line in lines]) == {
        True,
        False,
    }


@pytest.mark.parametrize(
    ("schema", "path"),
    [
        ({"properties": {"id": {"minLength": "3"}}}, ("properties", "id", "minLength")),
        ({"required": "id"}, ("required",)),
        ({"$schema": ["a"]}, ("$schema",)),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "required": []}, ("required",)),
    ],
)
def test_a_schema_that_breaks_its_metaschema_is_refused_at_the_keyword(schema, path):
    with pytest.raises(InvalidSchemaError) as caught:
        UserSchema(schema)
    assert caught.value.path == path


def test_a_deep_schema_with_a_pattern_that_python_lacks_is_accepted(ws):
    schema = {"properties": {"id": {"pattern": r"^\p{L}+$"}}}
    for _ in range(58):
        schema = {"not": schema}
    ws.write("a.yaml", builtin_agent("a"))
    ws.write("p.yaml", {"kind": "Policy", "id": "p", "message": "No.", "require": schema})
    ws.run("validate", ".", code=0)
