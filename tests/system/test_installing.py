"""The package as users get it: a wheel, a git URL, and a pre-commit hook. These need the package index."""

import os
import re
import shutil
import subprocess
import sys
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from tests.support.builders import agent_route, builtin_agent
from tests.support.workspace import REPO

GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
SHIPPED = ("agentcfg", "schemas", "pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")


def run(*command, cwd, code=0, **env):
    environment = {**os.environ, "PIP_CONSTRAINT": str(REPO / "constraints.txt"), "PYTHONPATH": "", **env}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile all that it imports
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture
def clone(ws):
    """A git repository of the working tree, committed or not."""
    folder = ws.root.parent / "clone"
    folder.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (REPO / name).is_dir() else shutil.copy)(REPO / name, folder / name)
    (folder / ".gitignore").write_text("__pycache__/\n")
    for step in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*GIT, *step, cwd=folder)
    return folder


def lend_libraries(distribution, extra, folder):
    """Link what a distribution declares that it needs, and no more, from the tests' own environment."""
    for requirement in map(Requirement, distribution.requires or ()):
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        library = metadata.distribution(requirement.name)
        for name in {path.parts[0] for path in library.files} - {"..", "__pycache__"}:
            if not (folder / name).exists():
                (folder / name).symlink_to(library.locate_file(name))
        for wanted in requirement.extras or [""]:
            lend_libraries(library, wanted, folder)


def installed_files(folder):
    paths = (path for path in (folder / "agentcfg").rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


def test_a_wheel_and_a_git_url_run_a_new_project_and_the_tour(ws, clone):
    """Installing the libraries is slow, so that is left to the test of the hooks."""
    run(sys.executable, "-m", "build", cwd=clone)  # by way of the sdist
    [wheel] = (clone / "dist").glob("*.whl")
    venv, from_git = ws.root.parent / "venv", ws.root.parent / "from git"
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=ws.root)
    [packages] = venv.glob("lib/*/site-packages")
    pip, install = (sys.executable, "-m", "pip"), ("install", "--no-compile", "--no-deps")
    run(*pip, "--python", venv, *install, wheel, cwd=ws.root)
    run(*pip, *install, "--target", from_git, f"git+{clone.as_uri()}", cwd=ws.root)
    shutil.rmtree(clone)
    assert installed_files(from_git) == installed_files(packages)
    assert (from_git / "bin/agentcfg").exists() and (packages / "agentcfg/py.typed").exists()
    [installed] = metadata.distributions(name="agentcfg", path=[str(packages)])
    lend_libraries(installed, "", packages)
    program = venv / "bin/agentcfg"
    for command in (
        "init",
        "validate",
        "plan",
        "apply --yes",
        "plan --detailed-exitcode",
        "test",
        "explain A25",
        "explain agent.runtime",
    ):
        run(program, *command.split(), cwd=ws.root)
    assert "`mcp` extra" in run(program, "lock", cwd=ws.root, code=1)
    assert "`postgres` extra" in run(program, "plan", "--store", "postgresql:///none", cwd=ws.root, code=1)
    assert "`lsp` extra" in run(program, "lsp", cwd=ws.root, code=1)
    lend_libraries(installed, "mcp", packages)
    check_tour(venv, ws.root.parent / "from wheel")


def check_tour(venv, folder):
    shutil.copytree(REPO / "examples", folder / "examples")
    tour = run("sh", "examples/demo.sh", cwd=folder, PATH=f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}")
    steps = re.findall(r"(?m)^\$ agentcfg (\w+)", tour)
    assert steps == ["validate", "apply", "lock", "diff", "apply", "access", "rollback"]
    assert "! tool-added" in tour
    assert re.search(r"tickets/delete_ticket +yes .* bob", tour)
    assert tour.endswith("Applied: 0 created, 2 updated, 0 deleted.\n")
    assert len(tour.splitlines()) <= 60


def test_the_hooks_under_real_pre_commit(ws, clone):
    revision = run("git", "rev-parse", "HEAD", cwd=clone).strip()
    hooks = [{"id": "agentcfg-fmt"}, {"id": "agentcfg-validate"}]
    ws.write(".pre-commit-config.yaml", {"repos": [{"repo": str(clone), "rev": revision, "hooks": hooks}]})
    ws.write("agentcfg.yaml", "name: p\nsources: [agents]\n")
    ws.write("other.yaml", "not:   a source\n")
    for number in range(40):  # enough files for pre-commit to split them into batches
        ws.write(f"agents/a{number}.json", builtin_agent(f"a{number}"))
        ws.write(f"agents/r{number}.json", agent_route(f"a{39 - number}"))
    home = {"PRE_COMMIT_HOME": str(ws.root.parent / "pre-commit"), "PIP_COMPILE": "0"}
    run(*GIT, "init", cwd=ws.root)
    run(sys.executable, "-m", "pre_commit", "install", cwd=ws.root, **home)

    def commit(code):
        run(*GIT, "add", "--all", cwd=ws.root)
        return run(*GIT, "commit", "-m", "Change", cwd=ws.root, code=code, **home)

    ws.write("agentcfg.yaml", "sources: [agents]\nname: p\n")
    assert "files were modified by this hook" in commit(1)
    assert (ws.root / "agentcfg.yaml").read_text() == "name: p\nsources: [agents]\n"
    commit(0)
    assert (ws.root / "other.yaml").read_text() == "not:   a source\n"
    (ws.root / "agents/a7.json").unlink()
    assert commit(1).count("error[unknown-agent]") == 1


def test_yaml_is_read_with_either_of_ruamels_extensions(ws):
    """From Python 3.15 on, the extension that is installed has another name."""
    script = (
        "import sys; from ruamel.yaml.cyaml import CParser; extension = sys.modules[CParser.__module__];"
        "del sys.modules['ruamel.yaml.cyaml'];"
        "sys.modules.update(_ruamel_yaml=None, _ruamel_yaml_clibz=extension);"
        "import agentcfg.source.events"
    )
    assert run(sys.executable, "-c", script, cwd=ws.root) == ""
