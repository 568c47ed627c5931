"""`gate-loosened` for what guards a project besides `approval`, `protect` and the text of its policies."""

from collections.abc import Collection, Iterator
from itertools import product

from agentcfg.diff.model import Risk
from agentcfg.ledger.records import Gates, Safeguards
from agentcfg.ledger.target import DEFAULT_LEDGER
from agentcfg.model.environment import Environment
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import Key
from agentcfg.model.names import possible_mentions
from agentcfg.model.policy import Forbid, Policy, as_globs
from agentcfg.model.tool import Tool
from agentcfg.rules.catalog import RULES
from agentcfg.secrets.by_value import hide_url_credentials
from agentcfg.store.connect import default_store
from agentcfg.text import Message, quote, series

_NOT_WRITTEN = ("empty-secret", "untrimmed-secret", "tied-routes")
"""The warnings that stop a plan which would write their cause, unless they are off."""


def safeguards(environment: Environment) -> Safeguards:
    """The environment's lints that stop a plan, and its limit."""
    levels = {name: rule.severity for name, rule in RULES.items()} | dict(environment.levels)
    stopping = {name for name, rule in RULES.items() if levels[name] == "error" and not rule.fixed}
    stopping |= {name for name in _NOT_WRITTEN if levels[name] != "off"}
    return Safeguards(tuple(sorted(stopping)), environment.settings.max_deletes)


def lowered_safeguards(remembered: Gates, wanted: Gates) -> Iterator[str]:
    """What the planning project lowers, against its own record and those of the projects that it succeeds."""
    was, now = remembered.safeguards, wanted.safeguards
    olds = dict.fromkeys(each for project, each in was.items() if each != now.get(project))
    for old, new in product(olds, (each for project, each in now.items() if each != was.get(project))):
        if lints := [f"`{name}`" for name in RULES if name in {*old.error_lints} - {*new.error_lints}]:
            yield Message("`rules` no longer stops a plan for {}", series(lints, limit=len(lints)))
        if new.max_deletes > old.max_deletes:
            yield Message("`max_deletes` grows from {:,} to {:,}", old.max_deletes, new.max_deletes)


def disarmed_policies(wanted: Gates, removed: Collection[Key]) -> Iterator[Risk]:
    """A risk for each error policy that names a service or provider which the sources drop."""
    gone = sorted(key for key in removed if key.kind in ("mcp_service", "provider"))
    for name, checks in sorted({item for each in wanted.policies.values() for item in each.items() if gone}):
        policy = Policy.from_checks(checks)
        if named := [str(key) for key in gone if policy and _names(policy, key)]:
            wording = "policy {} names {}, which the change removes, and would not cover a new id"
            yield Risk("gate-loosened", Message(wording, quote(name), series(named)))


def _names(policy: Policy, key: Key) -> bool:
    """Whether a schema may mean the id, or a glob fits it that does not fit every id."""
    forbid = policy.forbid or Forbid()
    if any(possible_mentions(dict(policy), key.id)):
        return True
    if key.kind == "provider":
        return any(fits_any(key.id, [glob]) and glob.strip("*") for glob in as_globs(forbid.provider))
    globs = (glob for each in (forbid.tool, *forbid.together) for glob in as_globs(each))
    return any(Tool(key.id).fits(glob) and not Tool("").fits(glob) for glob in globs)


def moved_target(old: Environment, new: Environment) -> Iterator[Risk]:
    """A risk for an environment's other `store` or `ledger`. A plan knows only the new one."""
    for name, default in (("store", default_store(new)), ("ledger", DEFAULT_LEDGER)):
        was, now = (side.with_vars(getattr(side.settings, name) or default) for side in (old, new))
        if old.name == new.name and hide_url_credentials(was) != hide_url_credentials(now):
            yield Risk("gate-loosened", Message("`{}` changes, so the recorded gates may not hold", name))
