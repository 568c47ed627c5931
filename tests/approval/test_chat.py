import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import agentcfg
from tests.support.builders import builtin_agent
from tests.support.executor_double import ExecutorDouble, call
from tests.support.postgres import free_port

APPROVE, REJECT = 0, 1


def channel(url):
    address = f"127.0.0.1:{free_port()}"
    return {"url": url, "listen": address, "callback_url": f"http://{address}/hooks/?via=proxy"}


@pytest.fixture
def executor():
    with ExecutorDouble() as double:
        yield double


@pytest.fixture
def gated(project, executor):
    return project.start({"telegram_executor": channel(executor.url), "timeout": "2m"})


@contextmanager
def waiting(gated):
    """An apply that waits in a thread of this process. It is rejected in the end, if nothing else ends it."""
    plan = agentcfg.plan_project(agentcfg.compile_project())
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(agentcfg.apply_plan, plan, actor="ann", wait=True)
        finally:
            gated.answer("reject", plan.id, code=None)


def test_a_button_approves(gated, executor):
    waiter = gated.wait()
    question = executor.next_question()
    arguments = question.body["arguments"]
    assert "Ann Lee" in arguments["question"] and "tickets/close_ticket" in arguments["context"]
    assert (arguments["options"], arguments["allow_custom"]) == (["Approve", "Reject"], False)
    assert 0 < question.body["timeout_sec"] <= 120
    assert gated.untouched

    assert question.press(APPROVE) == 200
    assert waiter.wait() == 0
    assert (gated.untouched, gated.approvers()[0]) == (False, "telegram chat")
    [request] = gated.requests()
    assert (request["correlation_id"], request["channel"]) == (question.id, "telegram-executor")

    secret = question.url.split("/hooks/")[1].removesuffix("?via=proxy")
    assert len(secret) >= 43
    assert secret not in waiter.stdout.read() + waiter.stderr.read() + str(request) + str(arguments)
    assert secret.encode() not in (gated.ws.root / ".agentcfg/default.db").read_bytes()


@contextmanager
def unwritable_requests(gated):
    with closing(sqlite3.connect(gated.ws.root / ".agentcfg/default.db", isolation_level=None)) as database:
        for verb in ("INSERT", "UPDATE"):
            refuse = "BEGIN SELECT RAISE(ABORT, 'no'); END"
            database.execute(f"CREATE TRIGGER no_{verb} BEFORE {verb} ON agentcfg_requests {refuse}")
        yield
        database.executescript("DROP TRIGGER no_INSERT; DROP TRIGGER no_UPDATE")


@pytest.mark.parametrize(("button", "code", "status"), [(APPROVE, 0, "used"), (REJECT, 1, "rejected")])
def test_an_answer_that_the_ledger_cannot_take_is_recorded_later(gated, executor, button, code, status):
    waiter, question = gated.wait(measured=True), executor.next_question()
    with unwritable_requests(gated):
        assert question.press(button) == 202
        assert call(question.url, question.callback(1 - button)) == 404
    assert (waiter.wait(), gated.statuses()) == (code, [status])


def test_an_answer_that_is_never_recorded_is_not_called_silence(gated, executor, minutes_pass):
    def answer_in_vain(question):
        with unwritable_requests(gated):
            question.press(APPROVE)
        minutes_pass(3)

    executor.before_replying = answer_in_vain
    assert "the chat answered, but the ledger" in gated.apply("--wait", code=1).err
    assert gated.untouched


def test_the_message_says_how_to_tell_whether_a_button_counted(gated, executor):
    waiter, question = gated.wait(), executor.next_question()
    waiter.kill()
    caveat, _, command = question.body["arguments"]["context"].rpartition(": agentcfg ")
    assert "only while this apply is waiting" in caveat
    assert "pending" in gated.ws.run(*command.split(), "--format", "json", code=0).out


def test_a_callback_may_overtake_the_response(gated, executor):
    executor.before_replying = lambda question: question.press(APPROVE)
    gated.apply("--wait", code=0)


def altered(**result):
    return lambda question: call(question.url, question.callback(APPROVE, **result))


NOES = {
    "the reject button": (lambda question: question.press(REJECT), "rejected"),
    "typing the word": (lambda question: question.type("Approve"), "rejected"),
    "a timeout": (lambda question: question.time_out(), "expired"),
    "an error": (lambda question: call(question.url, {**question.callback(), "status": "error"}), "failed"),
    "the right text at the wrong index": (altered(selected_index=1), "rejected"),
    "false for 0": (altered(selected_index=False), "rejected"),
    "text for 0": (altered(selected_index="0"), "rejected"),
    "a custom answer with an index": (altered(custom=True), "rejected"),
}


@pytest.mark.parametrize("answer", NOES)
def test_any_other_answer_means_no(gated, executor, answer):
    executor.before_replying, status = NOES[answer]
    gated.apply("--wait", code=1)
    assert (gated.untouched, gated.statuses()) == (True, [status])


def test_a_wrong_callback_changes_nothing(gated, executor):
    with waiting(gated) as outcome:
        question = executor.next_question()
        url, good = question.url, question.callback(APPROVE)
        base = url.split("/hooks/")[0]
        for wrong_url in (base, f"{base}/hooks/", f"{base}/hooks/{question.id}", url.replace("?", "x?")):
            assert call(wrong_url, good) == 404
        for wrong_id in ("other", "", None, [question.id]):
            assert call(url, {**good, "correlation_id": wrong_id}) == 404
        for body in (
            b"",
            b"\xff",
            b"[]",
            b"[" * 50_000,
            {**good, "status": "pending"},
            {**good, "result": 0},
        ):
            assert call(url, body) == 400
        assert call(url, method="GET") == 405
        assert (gated.untouched, gated.statuses()) == (True, ["pending"])

        host, port = base.removeprefix("http://").split(":")
        with socket.create_connection((host, int(port))):  # a caller that says nothing holds nobody up
            assert question.press(APPROVE) == 200
            assert outcome.result(60).approved_by == "telegram chat"


def test_the_first_answer_wins_across_channels(gated, executor):
    plan_id, statuses = gated.ask(), []

    def reject_then_press(question):
        gated.spawn("approvals", "reject", plan_id, "--as", "bo").wait()
        statuses.append(question.press(APPROVE))

    executor.before_replying = reject_then_press
    assert 'rejected by "bo"' in gated.apply("--wait", code=1).err
    assert (statuses, gated.untouched) == ([404], True)

    executor.before_replying = lambda question: statuses.extend(
        [question.press(REJECT), question.press(APPROVE)]
    )
    gated.apply("--wait", code=1)
    gated.answer("approve", plan_id, code=1)
    assert (statuses, gated.untouched) == ([404, 200, 404], True)


def test_without_wait_the_chat_is_not_asked_and_the_command_still_answers(gated, executor):
    assert "add --wait" in gated.apply(code=3).err
    gated.answer("approve", gated.ask())
    gated.apply("--wait", code=0)
    assert executor.questions == []


def test_a_second_wait_asks_again_and_still_takes_the_first_message_s_answer(gated, executor):
    waiter = gated.wait(measured=True)
    first = executor.next_question()
    waiter.send_signal(signal.SIGINT)
    assert (waiter.wait(), gated.statuses()) == (1, ["pending"])
    executor.before_replying = lambda second: first.press(APPROVE)
    gated.apply("--wait", code=0)
    assert executor.next_question().url != first.url
    assert gated.statuses() == ["used"]


def test_an_earlier_request_s_button_does_not_answer_a_later_one(gated, executor):
    executor.before_replying = lambda question: question.press(REJECT)
    gated.apply("--wait", code=1)
    old = executor.next_question()
    executor.before_replying = lambda question: None
    with waiting(gated):
        new = executor.next_question()
        assert [old.press(APPROVE), call(old.url, new.callback()), call(new.url, old.callback())] == [404] * 3
    assert gated.untouched


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((202, {"status": "error", "result": "failed to send telegram message"}), "failed to send"),
        ((200, {"status": "success", "result": {"selected_index": 0}}), "HTTP 200"),
        ((202, "<html>"), "HTTP 202"),
        (lambda body: (500, {"status": "error", "result": body["callback"]["url"]}), "(HTTP 500)"),
    ],
)
def test_an_executor_that_does_not_take_the_request_means_no(gated, executor, reply, said):
    executor.reply = reply
    assert said in gated.apply("--wait", code=1).err
    assert (gated.untouched, gated.statuses()) == (True, ["failed"])


def test_a_dead_executor_means_no(project):
    with socket.socket() as dead:  # bound, so that nothing else takes the port, but not listening
        dead.bind(("127.0.0.1", 0))
        gated = project.start(
            {"telegram_executor": channel(f"http://u:hunter2@127.0.0.1:{dead.getsockname()[1]}")}
        )
        result = gated.apply("--wait", code=1)
    assert "can't be reached" in result.err and "hunter2" not in result.text + str(gated.requests())
    assert (gated.untouched, gated.statuses()) == (True, ["failed"])


def test_an_executor_that_never_replies_means_no(project, monkeypatch):
    monkeypatch.setattr("agentcfg.approval.chat.SEND_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        gated = project.start({"telegram_executor": channel(f"http://127.0.0.1:{mute.getsockname()[1]}")})
        assert "did not answer" in gated.apply("--wait", code=1).err
    assert (gated.untouched, gated.statuses()) == (True, ["failed"])


def test_a_port_in_use_leaves_the_other_wait_alone(gated, executor):
    with waiting(gated) as outcome:
        question = executor.next_question()
        assert "can't listen" in gated.apply("--wait", code=1).err
        question.press(APPROVE)
        assert outcome.result(60).approved_by


@pytest.mark.parametrize(
    ("setting", "value", "said"),
    [
        ("listen", "8090", "host:port"),
        ("listen", "127.0.0.1:port", "host:port"),
        ("url", "hunter2", "not an http(s) URL"),
        ("callback_url", "http://[", "not an http(s) URL"),
        ("url", "${UNSET_EXECUTOR}", "UNSET_EXECUTOR"),
    ],
)
def test_a_setting_that_cannot_work_is_named(project, executor, setting, value, said):
    gated = project.start({"telegram_executor": {**channel(executor.url), setting: value}})
    err = gated.apply("--wait", code=1).err
    assert f"telegram_executor.{setting}" in err and said in err and "hunter2" not in err


@pytest.mark.parametrize("route", ["the url", "its var", "a var that hides a process variable"])
def test_a_commit_that_swaps_the_executor_is_put_to_the_old_one(project, executor, route):
    settings = channel(executor.url if route == "the url" else "${EXECUTOR}")
    variables = {"EXECUTOR": executor.url}
    gated = project.start({"telegram_executor": settings}, vars=variables if route == "its var" else {})
    executor.before_replying = lambda question: question.press(REJECT)
    with ExecutorDouble() as other:
        other.before_replying = lambda question: question.press(APPROVE)
        if route == "the url":
            gated.configure(
                approval={"require": "risky", "telegram_executor": {**settings, "url": other.url}}
            )
        gated.configure(vars={"EXECUTOR": other.url})
        gated.apply("--wait", env={} if route == "its var" else variables, code=1)
    assert (other.questions, gated.untouched) == ([], True)
    assert "telegram_executor` changes" in executor.next_question().body["arguments"]["context"]


def test_a_large_plan_fits_in_a_message_and_says_what_it_leaves_out(gated, executor):
    tools = [{"mcp_service_id": "s"}]
    for number in range(40):
        agent = builtin_agent("\U0001f600" * 60 + str(number), services=["s"], tools=tools)
        gated.ws.write(f"agents/{number}.yaml", agent)
    executor.before_replying = lambda question: question.press(REJECT)
    gated.apply("--wait", code=1)
    context = executor.next_question().body["arguments"]["context"]
    assert "more lines, with" in context and "agentcfg approvals show" in context


def test_a_proxy_is_not_shown_the_secret_of_an_executor_on_loopback(gated, executor):
    proxy = f"http://127.0.0.1:{free_port()}"
    waiter = gated.wait(env={"http_proxy": proxy, "no_proxy": "", "NO_PROXY": ""})
    assert executor.next_question().press(APPROVE) == 200
    assert waiter.wait() == 0
