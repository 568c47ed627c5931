"""`agentcfg approvals`: list, show, approve and reject requests. Questions on the terminal go to stderr."""

import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from agentcfg.approval.answers import answer, find_request, outcome
from agentcfg.approval.approvers import check_approver
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import APPROVE, OPTIONS, REJECT, StoredRequest
from agentcfg.cli.options import Command, PathType, format_option, project_options
from agentcfg.cli.output import ask, on_a_terminal, print_lines, print_result
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.errors import RefusedError, UsageError
from agentcfg.ledger.provenance import actor_name
from agentcfg.ledger.target import open_target
from agentcfg.render.approvals import approvals_json, cautions_text, request_text, requests_table

_plan_id = click.argument("plan_id", metavar="[PLAN_ID]", required=False)


@click.group("approvals")
def command() -> None:
    """See and answer the requests that `apply` opens.

    It works on any machine that shares the ledger. The start of a plan id is enough; without one, on a
    terminal, you choose from the pending requests.

    \b
    Examples:
      agentcfg approvals list --env prod
      agentcfg approvals show 3f9c1b7e --env prod
      agentcfg approvals approve 3f9c1b7e --env prod --note "Agreed in review"
      agentcfg approvals reject --env prod
    """


@command.command("list")
@project_options(paths=False, store=True)
@click.option("--all", "everything", is_flag=True, help="Also the used, rejected, expired and failed ones.")
@format_option("table", "text", "json")
def list_requests(options: Options, everything: bool, output_format: str) -> None:
    """List the requests that are pending, or approved and not yet used.

    \b
    Examples:
      agentcfg approvals list --env prod --all
    """
    with open_target(load_environment(options)) as target:
        entries = [entry for entry in Registry(target.ledger).entries() if everything or entry.is_open]
        store = target.store.identity
    if output_format == "json":
        print_result(approvals_json(store, entries))
    elif entries:
        print_lines(requests_table(entries))
    else:
        print_lines([f"There is no {'' if everything else 'open '}approval request for {store}."], err=True)


@command.command("show")
@_plan_id
@project_options(paths=False, store=True)
@format_option("text", "json")
def show(options: Options, plan_id: str | None, output_format: str) -> None:
    """Show a request, with its whole plan.

    \b
    Examples:
      agentcfg approvals show 3f9c1b7e --env prod
    """
    with open_target(load_environment(options)) as target:
        registry = Registry(target.ledger)
        entry = _pick(registry) if plan_id is None else find_request(registry, plan_id)
        if output_format == "json":
            print_result(approvals_json(target.store.identity, [entry]))
        else:
            print_lines(request_text(entry))


def _answer_options(function: Command) -> Command:
    decorators = (
        _plan_id,
        project_options(paths=False, store=True),
        click.option(
            "--as", "name", metavar="NAME", help="Who answers. Default: the CI actor, else git's user."
        ),
        click.option("--note", metavar="TEXT", help="A remark to keep with the answer."),
        format_option("text", "json"),
    )
    for decorate in reversed(decorators):
        function = decorate(function)
    return function


@command.command("approve")
@click.option(
    "--key",
    type=PathType(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Sign with this SSH key, where the gate has `signers`. The name is then the signer's.",
)
@_answer_options
def approve(**given: Any) -> None:
    """Let a plan be applied, once. You can't approve your own request.

    \b
    Examples:
      agentcfg approvals approve 3f9c1b7e --env prod --as dana
      agentcfg approvals approve 3f9c1b7e --env prod --key ~/.ssh/id_ed25519
    """
    _answer(APPROVE, **given)


@command.command("reject")
@_answer_options
def reject(**given: Any) -> None:
    """Refuse a request, withdraw your own, or revoke an approval that is not yet used.

    \b
    Examples:
      agentcfg approvals reject 3f9c1b7e --env prod --note "Not during the freeze"
    """
    _answer(REJECT, **given)


def _answer(
    choice: int,
    options: Options,
    plan_id: str | None,
    name: str | None,
    note: str | None,
    output_format: str,
    key: Path | None = None,
) -> None:
    environment = load_environment(options)
    name = actor_name(name, environment.root)
    with open_target(environment) as target:
        registry = Registry(target.ledger)
        if plan_id is None:
            entry = _pick(registry)
            choice = _choose_option(registry, entry, choice)
            if choice == APPROVE:
                check_approver(registry, entry, name, key)
            if note is None:
                with _typing(registry, entry):
                    note = _read_line("A note, if you like: ")
        else:
            entry = find_request(registry, plan_id)
        entry = answer(registry, entry, choice, name, note or "", key)
        if output_format == "json":
            print_result(approvals_json(target.store.identity, [entry]))
        else:
            clause = outcome(entry)
            print_lines([f"{clause[0].upper()}{clause[1:]}.", *cautions_text(entry)])


def _pick(registry: Registry) -> StoredRequest:
    """The pending request that the user picks, or the only one."""
    if not on_a_terminal():
        hint = "`agentcfg approvals list` shows the open requests"
        raise UsageError("give a plan id, since there is no terminal on which to choose", hint=hint)
    pending = [entry for entry in registry.entries() if entry.state == "pending"]
    if not pending:
        hint = "use the --env and --ledger that apply had"
        raise RefusedError("no request is waiting for an answer", hint=hint, rule="unknown-request")
    if len(pending) == 1:
        return pending[0]
    print_lines(requests_table(pending, numbered=True), err=True)
    return pending[_choose("Which request?", [entry.request.plan_id for entry in pending])]


def _choose_option(registry: Registry, entry: StoredRequest, verb: int) -> int:
    """Show the plan, and ask. Only a typed choice counts, and `reject` never ends in an approval."""
    options = [f"  {number}. {option}" for number, option in enumerate(OPTIONS, 1)]
    details = request_text(replace(entry, awaiting_text=False))  # `_typing` tells of that, nearer the prompt
    print_lines([*details, "", [(entry.request.wording.question, "bold")], *options], err=True)
    with _typing(registry, entry):
        choice = _choose("Your answer?", OPTIONS)
    if choice == APPROVE and verb != APPROVE:
        raise RefusedError(
            "`approvals reject` can't approve, so the request stays pending",
            hint="to approve it, run `agentcfg approvals approve`",
            rule="not-confirmed",
        )
    return choice


@contextmanager
def _typing(registry: Registry, entry: StoredRequest) -> Iterator[None]:
    """Say if someone else is typing an answer, and hold the registry's prompt so that others hear of us.

    A terminal has no message id. A random one tells our prompt from that of a later approver.
    """
    name, ours = entry.request.correlation_id, secrets.randbits(62)
    with registry.transaction():
        earlier = registry.current_prompt()
        registry.start_custom_input(name)
        registry.set_prompt_message(name, ours)
    try:
        if earlier and earlier.entry.number == entry.number:
            print_lines(
                [[("Someone else is typing an answer. The first answer counts.", "yellow")]], err=True
            )
        yield
    finally:
        with registry.transaction():
            if (current := registry.current_prompt()) and current.prompt_message_id == ours:
                registry.clear_prompt(name)


def _choose(question: str, names: Sequence[str]) -> int:
    words = {name.lower(): index for index, name in enumerate(names)}
    words |= {str(index + 1): index for index in range(len(names))}
    while typed := _read_line(f"{question} [1-{len(names)}, or Enter to leave] ").lower():
        if typed in words:
            return words[typed]
    raise _no_answer()


def _read_line(prompt: str) -> str:
    ask(prompt)
    if not (line := sys.stdin.readline()):
        raise _no_answer()
    return line.strip()


def _no_answer() -> RefusedError:
    return RefusedError("no answer was given, so the request stays pending", rule="not-confirmed")
