"""Reading a store for the inventory: objects of one kind, and what each agent uses and who can call it."""

from typing import NamedTuple

from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.ledger.records import HistoryEntry
from agentcfg.ledger.state import read_state
from agentcfg.ledger.target import open_target
from agentcfg.model.globs import split
from agentcfg.model.inheritance import resolve_nodes
from agentcfg.model.kinds import AGENT_KINDS, Key, Kind
from agentcfg.queries.access import stored_reach
from agentcfg.queries.listing import Listing, listed
from agentcfg.reach.access import unnamed_tools_mode
from agentcfg.reach.fleet import Entrance, Reach


class AgentFacts(NamedTuple):
    """An agent with all its sub-agents. As in `access`, a disabled agent has no tools and no callers."""

    models: list[str]
    providers: list[str]
    tools: list[str]
    entrances: tuple[Entrance, ...]


class Inventory(NamedTuple):
    """A listing of one kind, with what the other objects and the history say of its objects."""

    kind: Kind
    listing: Listing
    last_changes: dict[Key, HistoryEntry]
    agents: dict[Key, AgentFacts]


def take_inventory(options: Options, selector: str | None, *, show_secrets: bool) -> Inventory:
    """The store's agents that the selector fits, or its objects of the kind that the selector names."""
    named, glob = split(selector or "*")
    kind = named or "agent"
    with open_target(load_environment(options)) as target:
        store = target.store
        state = read_state(target, lambda _: AGENT_KINDS | {kind})
        listing = listed(options, target, state, selector and f"{kind}/{glob}", show_secrets=show_secrets)
        objects = {key: wire for key, wire in listing.objects.items() if key.kind == kind}
        changes: dict[Key, HistoryEntry] = {}
        wanted = objects.keys() & state.last.keys()
        for entry in target.ledger.history():
            if entry.outcome != "undone":
                changes |= {key: entry for key in entry.keys if key in wanted and key not in changes}
            if len(changes) == len(wanted):
                break
    reach, notices = stored_reach(options, store, state)
    agents = {key: _facts(reach, key) for key in objects if kind == "agent"}
    if_empty = f"{store.identity} holds no agents." if listing.objects else listing.if_empty
    listing = listing._replace(objects=objects, if_empty=if_empty, notices=[*listing.notices, *notices])
    return Inventory(kind, listing, changes, agents)


def _facts(reach: Reach, key: Key) -> AgentFacts:
    agent = reach.model(key)
    nodes = resolve_nodes(agent) if agent else []
    models = [node.model_label for node in nodes if node.may_call_model]
    if agent and (acp := agent.runtime.acp):
        models = [f"{acp.default_model or 'default'} of {acp.agent_type}"]
    uses = reach.model_uses(key.id)
    providers = {name for use in uses for name in (["unknown"] if use.providers is None else use.providers)}
    tools = {str(power.tool) for power in reach.powers(key.id)}
    tools |= {"*"} if unnamed_tools_mode(reach, key.id) else set()
    return AgentFacts(list(dict.fromkeys(models)), sorted(providers), sorted(tools), reach.entrances(key))
