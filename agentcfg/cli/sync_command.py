"""`agentcfg sync`."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import click

from agentcfg.apply.sequence import LOCK_TIMEOUT, ApplyOptions
from agentcfg.cli.applying import parse_seconds
from agentcfg.cli.options import PATH, format_option, project_options
from agentcfg.cli.output import Exit, print_diagnostics, print_lines, print_result, print_warnings
from agentcfg.cli.plan_options import plan_options
from agentcfg.compose.project import Options, from_command_line
from agentcfg.data.hashes import digest
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import UsageError
from agentcfg.ledger.provenance import actor_name
from agentcfg.net import listen_address
from agentcfg.outputs.plan import Status
from agentcfg.plan.model import PlanOptions
from agentcfg.render.approvals import request_wording
from agentcfg.render.sync import round_json, round_text
from agentcfg.sync.checkout import Checkout
from agentcfg.sync.loop import repeat
from agentcfg.sync.metrics import serving_metrics
from agentcfg.sync.rounds import Round, Sync

_LONGEST_INTERVAL = 7 * 24 * 3600


def _address(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    if not (address := listen_address(text)) or not address[0]:
        raise click.BadParameter("write HOST:PORT, such as 127.0.0.1:9464")
    return address


@click.command("sync")
@click.option("--repo", required=True, metavar="URL", help="The repository, as git takes it.")
@click.option("--ref", default="HEAD", metavar="REF", help="A branch, tag or commit. Default: its HEAD.")
@click.option("--path", type=PATH, default=".", metavar="DIR", help="The project's folder in the repository.")
@click.option("--dir", "cache", type=PATH, metavar="CACHE", help="Default: ~/.cache/agentcfg.")
@click.option(
    "--interval",
    metavar="DURATION",
    default="1m",
    show_default=True,
    callback=parse_seconds,
    help="The pause between rounds.",
)
@click.option("--once", is_flag=True, help="Run one round, and exit as apply does.")
@click.option("--metrics", metavar="HOST:PORT", callback=_address, help="Serve metrics for Prometheus.")
@click.option("--as", "given_name", metavar="NAME", default="sync", show_default=True, help="Who applies.")
@project_options(paths=False, project=False, store=True)
@plan_options
@format_option("text", "json")
def command(
    options: Options,
    flags: PlanOptions,
    repo: str,
    ref: str,
    path: Path,
    cache: Path | None,
    interval: float,
    once: bool,
    metrics: tuple[str, int] | None,
    given_name: str,
    output_format: str,
) -> Exit:
    """Pull from git and apply, again and again.

    \b
    Examples:
      agentcfg sync --repo git@example.com:shop/agents.git --env prod
      agentcfg sync --repo /srv/git/agents.git --ref main --path fleet --once
    """
    if not 0 < interval <= _LONGEST_INTERVAL:
        raise UsageError("--interval must be more than zero, and at most a week", hint="try 1m")
    cwd = options.host.cwd
    store, ledger = (
        None if given is None else from_command_line(name, given, cwd)
        for name, given in (("store", options.store), ("ledger", options.ledger))
    )
    actor = actor_name(given_name, cwd)
    how = ApplyOptions(actor, False, LOCK_TIMEOUT, replan=True)
    options = replace(options, store=store, ledger=ledger)
    sync = Sync(_checkout(repo, ref, cache), path, options, flags, how, request_wording)
    log = _Log(output_format)
    with serving_metrics(*metrics) if metrics else nullcontext(lambda done: None) as record:

        def run_round() -> Status:
            record(done := sync.run())
            log.write(done)
            if once and isinstance(done.error, UsageError):
                raise click.exceptions.Exit(Exit.USAGE)
            return done.status

        if once:
            codes = {"waiting": Exit.WAITING, "held": Exit.FAILED, "failed": Exit.FAILED}
            return codes.get(run_round(), Exit.OK)
        repeat(run_round, interval)
    return Exit.OK


def _checkout(repo: str, ref: str, cache: Path | None) -> Checkout:
    """A folder of its own under the cache, so that cleaning it can't touch anything else there."""
    if not repo.strip():
        raise UsageError("--repo is empty", hint="give the repository's URL or path")
    if not re.fullmatch(r"[^\s:*?[\\^~]+", ref):
        raise UsageError("--ref names no branch, tag or commit", hint="write a name such as main")
    if ":" not in repo.partition("/")[0]:  # as git tells a path from a URL
        repo = str(Path(repo).absolute())
    cache = cache or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "agentcfg")
    name = digest([re.sub("://[^/]*@", "://", repo), ref])[:16]
    return Checkout(repo, ref, cache.resolve() / f"sync-{name}")


class _Log:
    """Prints a line a round, and a plan's warnings if they are new. As text, a new failure is shown whole."""

    def __init__(self, output_format: str) -> None:
        self._as_json, self._last_error = output_format == "json", ""
        self._last_warnings: Sequence[Diagnostic] = ()

    def write(self, done: Round) -> None:
        warnings: Sequence[Diagnostic] = ()
        if done.plan and not done.error and done.plan.warnings != self._last_warnings:
            warnings = self._last_warnings = done.plan.warnings
        if self._as_json:
            print_result(json.dumps(round_json(done, warnings)))
            return
        print_lines([round_text(done)])
        print_warnings(warnings)
        if done.error and str(done.error) != self._last_error:
            print_diagnostics(done.error.diagnostics)
        self._last_error = str(done.error)
