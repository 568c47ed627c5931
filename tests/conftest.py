import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.workspace import Workspace

pytest_plugins = [
    "tests.support.unmeasured",
    "tests.support.launcher",
    "tests.support.postgres",
    "tests.support.site",
    "tests.support.gateway_fixtures",
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(300_000)  # as the program does; commands run in this process
# A run in the background ignores SIGINT, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True, wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests also wait, for servers and for the disk."""
    return (yield) + 1


@pytest.fixture
def ws(tmp_path, monkeypatch):
    """An empty working directory in which to run the command line."""
    root = tmp_path / "repo"
    root.mkdir()
    monkeypatch.chdir(root)
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GITLAB_", "AGW_", "GIT_")) or name in (
            "FORCE_COLOR",
            "NO_COLOR",
            "AGENTCFG_ENV",
        ):
            monkeypatch.delenv(name)
    return Workspace(root)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """With AGENTCFG_TEST_NO_SKIPS set, as in CI, a missing program is a failure."""
    report = yield
    if report.skipped and os.environ.get("AGENTCFG_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skips are not allowed here: {report.longrepr}"
    return report
