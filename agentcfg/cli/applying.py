"""What the commands that carry out a plan share: their options, their questions and their last words."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import click

from agentcfg.apply.run import Applied
from agentcfg.apply.sequence import (
    LOCK_TIMEOUT,
    ApplyOptions,
    AwaitingApproval,
    Callbacks,
    OnPending,
    carry_out,
)
from agentcfg.approval.answers import outcome
from agentcfg.approval.request import StoredRequest
from agentcfg.cli.options import Decorator, format_option, gathered
from agentcfg.cli.output import (
    Exit,
    confirm,
    on_a_terminal,
    print_lines,
    print_result,
    print_warnings,
    progress,
)
from agentcfg.cli.plan_options import as_arguments
from agentcfg.compose.project import Options
from agentcfg.data.scalars import parse_duration
from agentcfg.errors import AgentcfgError, interruption
from agentcfg.ledger.provenance import actor_name
from agentcfg.model.environment import Environment
from agentcfg.plan.model import Plan, Request
from agentcfg.plan.sources import SourcesRequest
from agentcfg.plan.switching import SwitchRequest
from agentcfg.render.approvals import pending_text, request_wording
from agentcfg.render.history import recorded_text
from agentcfg.render.plan.json import apply_json
from agentcfg.render.plan.text import applied_text, plan_text


@dataclass(frozen=True)
class ApplyFlags:
    """What `apply_options` gives a command."""

    yes: bool
    given_name: str | None
    lock_timeout: float
    output_format: str
    wait: bool = False
    saved: bool = False
    """The plan comes from a file. It is carried out unasked, and as it is."""

    @property
    def confirmed(self) -> bool:
        """Whether the user has agreed already, with --yes or --plan."""
        return self.yes or self.saved

    def actor(self, environment: Environment) -> str:
        """Who runs the command."""
        return actor_name(self.given_name, environment.root)

    def steps(self, environment: Environment) -> ApplyOptions:
        """The options for the apply sequence."""
        replan, asks = self.yes and not self.saved, not self.confirmed and on_a_terminal()
        return ApplyOptions(self.actor(environment), self.wait, self.lock_timeout, replan, asks)


def parse_seconds(ctx: click.Context, param: click.Parameter, text: str) -> float:
    """An option's duration, in seconds."""
    try:
        seconds = parse_duration(text) / 10**9 if text[-1:].isalpha() else float(text)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise click.BadParameter("write a number of seconds, or a duration such as 90s or 5m")
    return seconds


def apply_options(*, wait: bool = True, lock_timeout: float = LOCK_TIMEOUT) -> Decorator:
    """Add the options that say how to carry out a plan, as the argument `how`."""
    options = {
        "yes": click.option("-y", "--yes", is_flag=True, help="Don't ask. This does not skip an approval."),
        "wait": click.option("--wait", is_flag=True, help="Wait for an approval, rather than exit with 3."),
        "given_name": click.option(
            "--as", "given_name", metavar="NAME", help="Who applies. Default: the CI actor, else git's user."
        ),
        "lock_timeout": click.option(
            "--lock-timeout",
            metavar="DURATION",
            default=f"{lock_timeout:g}s",
            show_default=True,
            callback=parse_seconds,
            help="How long to wait for another apply.",
        ),
        "output_format": format_option("text", "json"),
    }
    if not wait:
        del options["wait"]
    return gathered("how", ApplyFlags, options)


@dataclass(frozen=True)
class ApplyDialogue(Callbacks):
    """The callbacks of an apply on the command line."""

    options: Options
    how: ApplyFlags
    shown_notices: set[str] = field(default_factory=set)

    def show(self, plan: Plan) -> None:
        """Print the plan. Whoever is asked must see it, even if stdout leads elsewhere."""
        request, as_text = plan.basis.request, self.how.output_format == "text"
        more = request.desired.more_warnings if isinstance(request, SourcesRequest) else 0
        print_warnings(plan.warnings, more)
        self.shown_notices.update(plan.notices)
        if as_text and isinstance(request, SwitchRequest) and not plan.has_changes:
            print_lines([*plan.notices, *([] if plan.held_back else ["No changes."])])  # it read no sources
        elif as_text:
            print_lines(plan_text(plan))
        unseen = not as_text or (sys.stderr.isatty() and not sys.stdout.isatty())
        if unseen and plan.has_changes and not self.how.confirmed and on_a_terminal():
            print_lines(plan_text(plan), err=True)

    def confirm_request(self) -> None:
        """Ask whether to request approval. A job without a terminal may open a request and leave."""
        if self.how.wait:
            self._confirm("Request approval for this plan, and apply it once approved?")
        elif on_a_terminal():
            self._confirm("Request approval for this plan?")

    def confirm_apply(self) -> None:
        """Ask whether to apply."""
        self._confirm("Apply this plan?")

    def _confirm(self, question: str) -> None:
        if not self.how.confirmed:
            confirm(question, "pass --yes; `apply` also takes --plan with a saved plan")

    def waiting_for_lock(self, holder: str) -> None:
        """Name the lock's holder."""
        print_lines([f"Waiting for the lock, held by {holder}"], err=True)

    @contextmanager
    def requesting(self, plan: Plan, earlier: StoredRequest | None) -> Iterator[OnPending]:
        """Tell the requester what happens next."""

        def announce(request: StoredRequest) -> None:
            arguments = as_arguments(self.options, plan.basis.request.environment, sources=False)
            lines, wait = list(pending_text(request, list(arguments))), self.how.wait
            if earlier and earlier.number != request.number:
                lines.append(f"This is a new request: {outcome(earlier)}.")
            if not wait:
                lines.append("Nothing was changed. Once it is approved, run this command again.")
            if plan.approval and plan.approval.telegram_executor:
                lines.append("It is also in the chat." if wait else "To ask in the chat too, add --wait.")
            print_lines(lines, err=True)

        try:
            yield announce
        except KeyboardInterrupt:
            hint = "a pending request stays open: run this command again to go on waiting"
            raise AgentcfgError("interrupted; nothing was changed", hint=hint, rule="interrupted") from None

    @contextmanager
    def writing(self, steps: int) -> Iterator[Callable[[], None]]:
        """Show a progress bar, and say what an interrupt left."""
        try:
            with progress("Applying", steps) as advance:
                yield advance
        except KeyboardInterrupt as interrupt:
            raise interruption(interrupt, "to finish the work, run the same command again") from None


def run_request(request: Request, options: Options, how: ApplyFlags) -> Exit:
    """Plan, show, ask, write, and say what came up on the way."""
    dialogue = ApplyDialogue(request_wording, options, how)
    result = carry_out(request, how.steps(request.environment), dialogue)
    print_lines([each for each in result.plan.notices if each not in dialogue.shown_notices], err=True)
    return report(result, how.output_format)


def report(result: Applied | AwaitingApproval, output_format: str) -> Exit:
    """Say how it ended. Changes that were held back are raised."""
    plan = result.plan
    if isinstance(result, AwaitingApproval):
        if output_format == "json":
            print_result(apply_json(plan, "waiting"))
        return Exit.WAITING
    if plan.has_changes and (output_format == "text" or plan.held_back):
        print_lines(applied_text(plan, result.approved_by), err=output_format != "text")
    if not plan.has_changes and result.entry and output_format == "text":
        print_lines(recorded_text(result.entry))
    if plan.held_back:
        raise AgentcfgError.of(plan.held_back)
    if output_format == "json":
        print_result(apply_json(plan, "applied" if plan.has_changes else "unchanged", result.approved_by))
    return Exit.OK
