"""A kind that is added to the table must get its entry in every table that goes by kind."""

import importlib
import pkgutil
import subprocess
import sys
from typing import get_args, get_origin

import pytest

import agentcfg
from agentcfg.data.trees import ANY
from agentcfg.model.kinds import KINDS, Kind
from agentcfg.schema.files import is_field, schema_at
from tests.support.builders import builtin_agent


def tables_by_kind():
    """Every module-level mapping that is annotated as `dict[Kind, ...]`."""
    for info in pkgutil.walk_packages(agentcfg.__path__, "agentcfg."):
        if info.name != "agentcfg.__main__":
            module = importlib.import_module(info.name)
            for name, annotation in getattr(module, "__annotations__", {}).items():
                if get_origin(annotation) is dict and get_args(annotation)[0] == Kind:
                    yield name, getattr(module, name)


def test_every_table_by_kind_has_every_kind():
    tables = dict(tables_by_kind())
    assert {"RULES_BY_KIND", "RISKS_BY_KIND", "OVERVIEWS"} <= tables.keys()
    assert {name: KINDS.keys() ^ table.keys() for name, table in tables.items()} == {
        name: set() for name in tables
    }


def test_the_types_name_every_kind():
    assert set(get_args(Kind)) == KINDS.keys()


@pytest.mark.parametrize("spec", KINDS.values(), ids=KINDS)
def test_the_paths_of_a_kind_are_fields_of_its_model(spec):
    for reference in spec.references:
        path = tuple(0 if part == ANY else part for part in reference.path)
        assert (schema_at(spec.schema, path)["type"], reference.target in KINDS) == ("string", True)
    for path in (
        *(path for path in spec.sensitive if path[0] not in spec.view_fields),
        *spec.id_parts,
        (spec.telling_key,),
    ):
        assert is_field(spec.schema, path), path


def test_validating_an_agent_loads_no_other_kind(ws):
    ws.write("agent.yaml", builtin_agent())
    code = "import sys; from agentcfg.cli.main import main; main(['validate', '.']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ws.root, text=True).split()
    models = {f"agentcfg.model.{spec.module}" for spec in KINDS.values()}
    assert models.intersection(loaded) == {"agentcfg.model.agent"}
