import ast
import inspect
import subprocess
import sys
from importlib import import_module

import pytest

import agentcfg
from tests.support.builders import builtin_agent


def test_every_public_name_is_there_and_none_is_imported_early():
    assert all(hasattr(agentcfg, name) for name in agentcfg.__all__)
    assert not hasattr(agentcfg, "Manger")
    code = (
        "import sys, agentcfg; print(sorted(name for name in sys.modules if 'agentcfg' in name.split('.')))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        == "['agentcfg', 'agentcfg.version']\n"
    )


def test_each_public_name_is_the_one_that_type_checkers_see():
    source = ast.parse(inspect.getsource(agentcfg))
    imports = [node for node in ast.walk(source) if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: node.module for node in imports for alias in node.names}
    for name in agentcfg.__all__:
        assert getattr(agentcfg, name) is getattr(import_module(homes[name]), name)


def test_compile_plan_and_apply(site, capsys):
    site.define(builtin_agent(system_prompt="${TONE}"))
    assert [finding.rule for finding in agentcfg.validate_project()] == ["unknown-variable"]
    with pytest.raises(agentcfg.InvalidSourcesError):
        agentcfg.compile_project()
    desired = agentcfg.compile_project(project=site.ws.root, vars={"TONE": "Be kind."})
    plan = agentcfg.plan_project(desired)
    assert plan.id == site.plan("--var", "TONE=Be kind.")["plan_id"]
    assert [(change.key.id, change.action) for change in plan.changes] == [("support", "create")]
    assert agentcfg.apply_plan(plan, actor="robot").plan == plan
    assert not agentcfg.plan_project(desired).has_changes
    assert site.history()[0]["actor"] == "robot"
    with pytest.raises(agentcfg.StalePlanError):
        agentcfg.apply_plan(plan)
    assert capsys.readouterr() == ("", "")


def test_one_string_is_one_target(site):
    site.deploy(*(builtin_agent(name) for name in ("keeper", "old-1", "other")))
    site.define(builtin_agent("keeper"))
    plan = agentcfg.plan_project(agentcfg.compile_project(), prune=True, targets="old-*")
    assert [change.key.id for change in plan.changes] == ["old-1"]


def test_a_plan_without_changes_loads_no_heavy_library(site):
    site.deploy(builtin_agent())
    code = "import sys; from agentcfg.cli.main import main; main(['plan']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "agentcfg.plan.planner" in loaded
    assert not {"deepdiff", "httpx2", "jsonschema", "psycopg", "rich"} & set(loaded)
