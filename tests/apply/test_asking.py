import os
import pty
import signal
from contextlib import contextmanager

import pytest

from tests.support.builders import builtin_agent


@contextmanager
def asked(site, typed_ahead=b""):
    """An apply at its question, and the function that answers it and gives the exit code and stderr."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed_ahead)
    with site.ws.spawn("apply", stdin=terminal) as process:
        seen = ""
        while not seen.endswith("[y/N] "):
            character = process.stderr.read(1)
            assert character, seen
            seen += character

        def answer(keys):
            process.send_signal(keys) if keys == signal.SIGINT else os.write(keyboard, keys)
            errors = process.stderr.read()
            return process.wait(), errors

        try:
            yield answer
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


def test_what_is_typed_before_the_plan_is_shown_does_not_confirm_it(site):
    site.define(builtin_agent())
    with asked(site, typed_ahead=b"y\n") as answer:
        assert answer(b"n\n")[0] == 1
    assert site.changes() == {"support": "create"}


def test_without_a_terminal_apply_refuses(site):
    site.define(builtin_agent())
    assert site.refusal("apply")["rule"] == "not-confirmed"
    site.apply()
    site.ws.run("apply", code=0)


@pytest.mark.parametrize("keys", [b"\n", b"\x04", signal.SIGINT])
def test_anything_but_yes_changes_nothing(site, keys):
    site.define(builtin_agent())
    with asked(site) as answer:
        code, errors = answer(keys)
    assert (code, "Traceback" in errors, site.stored()) == (1, False, {})


def test_yes_applies_what_was_shown_and_no_more(site):
    site.deploy(builtin_agent("a"), builtin_agent("b"))
    site.define(builtin_agent("a", system_prompt="new"), builtin_agent("b"))
    with asked(site) as answer:
        site.hotfix("b", description="hotfix")
        assert answer(b"yes\n")[0] == 0
    assert site.changes() == {"b": "update"}


def test_a_plan_that_went_stale_at_the_question_is_refused(site):
    site.deploy(builtin_agent())
    site.define(builtin_agent(system_prompt="new"))
    with asked(site) as answer:
        site.hotfix("support", description="hotfix")
        code, errors = answer(b"y\n")
    assert (code, "stale-plan" in errors) == (1, True)
    assert site.stored()["support"]["description"] == "hotfix"
