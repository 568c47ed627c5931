"""Whether a gateway's ledger is the right one. Unlike a SQL store, a gateway does not bring its own."""

from agentcfg.compiler.sources import Sources
from agentcfg.errors import RefusedError
from agentcfg.ledger.state import State
from agentcfg.ledger.states import earlier_address
from agentcfg.ledger.target import DEFAULT_LEDGER, Target, ledger_identity
from agentcfg.model.environment import Environment
from agentcfg.plan.checks.deletions import neighbours
from agentcfg.plan.gates import has_gates
from agentcfg.store.connect import leads_to_gateway
from agentcfg.store.protocol import Store
from agentcfg.text import quote


def check_address(environment: Environment, target: Target) -> None:
    """Raise if the ledger knows the environment under another address, whose gates would be left behind."""
    if earlier := earlier_address(target.ledger, environment.project, environment.name):
        raise RefusedError(
            f"the ledger knows environment {quote(environment.name)} at {earlier.address}, so its gates, "
            f"owners and disabled objects would not hold at {target.store.identity}",
            hint="if it is the same gateway, apply with --store-moved, which carries them over",
            rule="store-moved",
        )


def check_ledger(environment: Environment, state: State, target: Target) -> None:
    """Raise if a plan must not rest on the ledger that the environment gives it."""
    if not (store := target.store).gateway:
        return
    check_address(environment, target)
    if not environment.settings.ledger:
        message = "a gateway remembers no owners, gates or places of secrets, and `ledger` is not set"
        hint = f"set `ledger` or pass --ledger: a postgresql:// URL for a team or CI, else {DEFAULT_LEDGER}"
    elif spelling := state.gated_spelling:
        message = f"the ledger keeps this gateway's gates under {spelling}, so they would not hold"
        hint = "write the gateway's URL that way"
    elif environment.ledger_given:
        return
    elif project := _policies_elsewhere(environment):
        message = (
            f"project {quote(project)} has the same gateway with another `ledger`, "
            "so its policies for the whole store would not hold"
        )
        hint = "give both projects the same `ledger`"
    elif not (other := _gated_elsewhere(environment, store)):
        return
    elif leads_to_gateway(other, store.identity):
        message = (
            f"environment {quote(other.name)} has the same gateway with another `ledger`, "
            "so its gates and ownership would not hold"
        )
        hint = f"use --env {other.name}, or give both environments the same `ledger`"
    else:
        message = (
            f"--store may be the gateway of environment {quote(other.name)}, which has gates in another "
            "`ledger`: a variable in its `store` is not set"
        )
        hint = f"set that variable, use --env {other.name}, or name this gateway's ledger with --ledger"
    raise RefusedError(message, hint=hint, rule="ledger-required")


def _policies_elsewhere(ours: Environment) -> str | None:
    """A project in the same checkout that has this gateway, and its store policies in another ledger."""
    for project, sharing in neighbours(ours):
        theirs = [each for each in map(project.environment, sharing) if each.settings.ledger]
        if {*map(ledger_identity, theirs)} - {None, ledger_identity(ours)} and Sources(project).binds_store:
            return project.model.name
    return None


def _gated_elsewhere(environment: Environment, store: Store) -> Environment | None:
    """An environment with gates in another ledger that is on this gateway or, with `--store`, may be."""
    declared = list(environment.declared())
    is_own = any(own.name == environment.name and leads_to_gateway(own, store.identity) for own in declared)
    for other in (other for other in declared if has_gates(other.settings)):
        leads_here = leads_to_gateway(other, store.identity)
        may_be_here = leads_here or (leads_here is None and not is_own)
        if may_be_here and ledger_identity(other) != ledger_identity(environment):
            return other
    return None
