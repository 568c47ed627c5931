"""What runs without coverage, which more than doubles the time that Python code takes."""

import os
import pkgutil
import sys
import threading
from functools import cache
from importlib import import_module
from unittest import mock

import pytest

import agentcfg
from tests.support.workspace import MEASURED


def pytest_configure(config):
    config.addinivalue_line("markers", "unmeasured: a slow test that reaches only code which others cover")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """The process that hands out the tests runs none."""
    sys.settrace(None)
    threading.settrace(None)


@pytest.fixture(scope="session", autouse=True)
def other_programs_unmeasured():
    """Coverage would slow down every Python program that a test starts, such as pip."""
    for name in MEASURED:
        del os.environ[name]


@cache
def load_agentcfg():
    """A module's own lines run only once, so that must not be in an unmeasured test."""
    for module in pkgutil.walk_packages(agentcfg.__path__, "agentcfg."):
        if not module.name.startswith(("agentcfg.lsp.", "agentcfg.evals.engines.copilot.")):  # slow to load
            import_module(module.name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    tracer, thread_tracer = sys.gettrace(), threading.gettrace()
    if not (MEASURED and item.get_closest_marker("unmeasured")):
        return (yield)
    load_agentcfg()
    sys.settrace(None)
    threading.settrace(None)
    try:
        with mock.patch.dict(MEASURED, clear=True):
            return (yield)
    finally:
        threading.settrace(thread_tracer)
        sys.settrace(tracer)
