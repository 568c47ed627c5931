"""All the checks for one object. The compiler and the Manager both come through here."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.base import GatewayObject
from agentcfg.model.derived import with_derived_lists
from agentcfg.model.inheritance import resolve_nodes
from agentcfg.model.kinds import KINDS, Kind
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.rules import agents, middlewares, nodes, tools
from agentcfg.rules.common import CheckedAgent, Context, ToolNames
from agentcfg.rules.texts import text_findings
from agentcfg.rules.tool_names import name_findings
from agentcfg.schema.check import Decoded, decode

Checked = Decoded[GatewayObject]
"""An object with its findings. It has a `value` in spite of errors, if the model could be built."""


def check_object(
    kind: Kind,
    data: dict[str, Any],
    factories: Collection[str],
    version: GatewayVersion = DEFAULT_VERSION,
    *,
    unknown: Sequence[KeyPath] = (),
    secret: Sequence[KeyPath] = (),
    derives: bool = False,
    declared: Collection[str] = (),
    tool_names: ToolNames = "literal",
) -> Checked:
    """Decode, normalize and check. No rule judges the value at an `unknown` or a `secret` path.

    With `derives`, an agent's absent lists of LLM routes and MCP services are filled in from its nodes.
    """
    spec = KINDS[kind]
    checked: Checked = decode(spec.schema, spec.model, data, unknown)
    if checked.value is not None:
        checked.value = checked.value.in_dialect(version)
        if derives and isinstance(checked.value, Agent):
            checked.value = with_derived_lists(checked.value, checked.data)
        context = Context(checked.data, factories, version, tool_names)
        checked.add(RULES_BY_KIND[kind](checked.value, context), secret)
        checked.add(text_findings(checked.data, declared), secret)
    return checked


def _agent_findings(agent: Agent, context: Context) -> Iterator[Finding]:
    subject = CheckedAgent(**vars(context), agent=agent, nodes=resolve_nodes(agent))
    for rule in (agents.names, agents.runtime, agents.http, agents.policy):
        yield from rule(subject)
    for rule in (nodes.topologies, nodes.models, tools.selections):
        yield from rule(subject)
    if builtin := agent.runtime.builtin:
        yield from tools.permissions(subject, builtin)
        if context.tool_names != "locked":
            has_globs = context.tool_names == "globs"
            found = name_findings(builtin, subject.nodes, lambda _: has_globs, "tool-name-clash")
            for name, finding in found:
                yield finding._replace(path=subject.item_path(finding.path[:-1], name))
        yield from tools.unasked(subject, builtin)
        yield from middlewares.middlewares(subject, builtin)
    if acp := agent.runtime.acp:
        for acp_rule in (agents.acp_settings, agents.acp_directories, agents.acp_environment, agents.codex):
            yield from acp_rule(subject, acp)


def _on_first_use(name: str) -> Callable[[Any, Context], Iterable[Finding]]:
    """The function `MODULE:NAME` of this package. Its module is imported only if a project has its kind."""
    module, _, function = name.partition(":")
    find = cache(lambda: getattr(import_module(f"agentcfg.rules.{module}"), function))
    return lambda value, context: find()(value, context)


RULES_BY_KIND: dict[Kind, Callable[[Any, Context], Iterable[Finding]]] = {
    "agent": _agent_findings,
    "agent_route": _on_first_use("routes:agent_route"),
    "provider": _on_first_use("providers:provider"),
    "managed_model": _on_first_use("providers:managed_model"),
    "llm_route": _on_first_use("routes:llm_route"),
    "mcp_service": _on_first_use("mcp:mcp_service"),
    "mcp_route": _on_first_use("routes:mcp_route"),
    "virtual_key": _on_first_use("routes:virtual_key"),
}
"""The rules of each kind, as a function of the kind's model."""
