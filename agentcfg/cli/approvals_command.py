"""`agentcfg approvals`: list, show, approve and reject requests."""

from pathlib import Path

import click

from agentcfg.approval.answers import answer, find_request, outcome
from agentcfg.approval.approvers import check_approver
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import APPROVE, REJECT
from agentcfg.cli import approvals_dialogue as dialogue
from agentcfg.cli.options import Command, format_option, project_options
from agentcfg.cli.output import Exit, print_json, print_lines
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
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
def list_requests(options: Options, everything: bool, output_format: str) -> Exit:
    """List the requests that are pending, or approved and not yet used.

    \b
    Examples:
      agentcfg approvals list --env prod --all
    """
    with open_target(load_environment(options)) as target:
        entries = [entry for entry in Registry(target.ledger).entries() if everything or entry.is_open]
        store = target.store.identity
    if output_format == "json":
        print_json(approvals_json(store, entries))
    elif entries:
        print_lines(requests_table(entries))
    else:
        print_lines([f"There is no {'' if everything else 'open '}approval request for {store}."], err=True)
    return Exit.OK


@command.command("show")
@_plan_id
@project_options(paths=False, store=True)
@format_option("text", "json")
def show(options: Options, plan_id: str | None, output_format: str) -> Exit:
    """Show a request, with its whole plan.

    \b
    Examples:
      agentcfg approvals show 3f9c1b7e --env prod
    """
    with open_target(load_environment(options)) as target:
        registry = Registry(target.ledger)
        entry = dialogue.pick(registry) if plan_id is None else find_request(registry, plan_id)
        if output_format == "json":
            print_json(approvals_json(target.store.identity, [entry]))
        else:
            print_lines(request_text(entry))
    return Exit.OK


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
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Sign with this SSH key, where the gate has `signers`. The name is then the signer's.",
)
@_answer_options
def approve(
    options: Options,
    plan_id: str | None,
    name: str | None,
    note: str | None,
    output_format: str,
    key: Path | None,
) -> Exit:
    """Let a plan be applied, once. You can't approve your own request.

    \b
    Examples:
      agentcfg approvals approve 3f9c1b7e --env prod --as dana
      agentcfg approvals approve 3f9c1b7e --env prod --key ~/.ssh/id_ed25519
    """
    return _answer(APPROVE, options, plan_id, name, note, output_format, key)


@command.command("reject")
@_answer_options
def reject(
    options: Options, plan_id: str | None, name: str | None, note: str | None, output_format: str
) -> Exit:
    """Refuse a request, withdraw your own, or revoke an approval that is not yet used.

    \b
    Examples:
      agentcfg approvals reject 3f9c1b7e --env prod --note "Not during the freeze"
    """
    return _answer(REJECT, options, plan_id, name, note, output_format)


def _answer(
    choice: int,
    options: Options,
    plan_id: str | None,
    name: str | None,
    note: str | None,
    output_format: str,
    key: Path | None = None,
) -> Exit:
    environment = load_environment(options)
    name = actor_name(name, environment.root)
    with open_target(environment) as target:
        registry = Registry(target.ledger)
        if plan_id is None:
            entry = dialogue.pick(registry)
            choice = dialogue.choose_option(registry, entry, choice)
            if choice == APPROVE:
                check_approver(registry, entry, name, key)
            note = dialogue.take_note(registry, entry) if note is None else note
        else:
            entry = find_request(registry, plan_id)
        entry = answer(registry, entry, choice, name, note or "", key)
        if output_format == "json":
            print_json(approvals_json(target.store.identity, [entry]))
        else:
            clause = outcome(entry)
            print_lines([f"{clause[0].upper()}{clause[1:]}.", *cautions_text(entry)])
    return Exit.OK
