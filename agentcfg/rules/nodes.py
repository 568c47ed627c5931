"""Rules for a builtin agent's nodes: the shape of their tree, and the models that they call."""

from collections.abc import Iterator

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding, removal
from agentcfg.model.builtin import ROLES, TOPOLOGY_KINDS, Generation, Model, Topology
from agentcfg.model.derived import ROUTES
from agentcfg.model.inheritance import HOST_ITERATIONS, WORKFLOW_KINDS, Node
from agentcfg.rules.common import (
    CheckedAgent,
    kind_path,
    missing,
    negative,
    not_one_of,
    repeats,
    unlisted,
)
from agentcfg.text import Message, quote, suggest

MAX_DEPTH = 4

_NEED_CHILDREN = (*WORKFLOW_KINDS, "supervisor")
_UNUSED = {
    **dict.fromkeys(WORKFLOW_KINDS, ("system_prompt", "generation", "tools")),
    "planexecute": ("system_prompt",),
}
_RANGES = (("temperature", 2), ("top_p", 1))


def topologies(subject: CheckedAgent) -> Iterator[Finding]:
    """Each topology's depth and kind, and then all that depends on the kind."""
    for node in subject.nodes:
        topology = node.topology
        if topology is None:
            continue
        path = (*node.path, "topology")
        if node.depth == MAX_DEPTH + 1:
            message = f"topologies nest {MAX_DEPTH} deep at most, and this is the fifth"
            hint = "flatten the tree; a sub-agent this deep must leave `topology` out, even for `single`"
            yield Finding("topology-too-deep", path, message, hint, at_key=True)
        if topology.kind in TOPOLOGY_KINDS:
            yield from _required_blocks(node, topology, path)
            yield from _factory(subject, node, topology, path)
            if not node.in_custom:  # a factory may use anything
                yield from _idle_settings(node, topology, path)
        else:
            yield not_one_of(kind_path(node), topology.kind, TOPOLOGY_KINDS)
        if topology.max_iterations < 0:
            yield negative((*path, "max_iterations"))
        if topology.sub_agents:
            yield from _children(node, topology, (*path, "sub_agents"))
        if topology.plan_execute:
            yield from _roles(topology, (*path, "plan_execute"))


def _misplaced(node: Node, path: KeyPath, hint: str) -> Finding:
    message = f"a `{node.kind}` topology can't have `{path[-1]}`"
    return Finding("misplaced-setting", path, message, hint, (kind_path(node),), at_key=True)


def _required_blocks(node: Node, topology: Topology, path: KeyPath) -> Iterator[Finding]:
    """The topology has the sub-agents that its kind needs, and no block that its kind forbids."""
    if topology.plan_execute is not None and node.kind != "planexecute":
        yield _misplaced(node, (*path, "plan_execute"), "remove it, or set `kind: planexecute`")
    if topology.sub_agents and node.kind in ("single", "planexecute"):
        hint = "remove them, or choose a `kind` that delegates, such as `sequential` or `supervisor`"
        yield _misplaced(node, (*path, "sub_agents"), hint)
    if not topology.sub_agents and node.kind in _NEED_CHILDREN:
        message = f"a `{node.kind}` topology needs at least one sub-agent"
        yield Finding("missing-sub-agents", (*path, "sub_agents"), message, "list them under `sub_agents`")


def _factory(subject: CheckedAgent, node: Node, topology: Topology, path: KeyPath) -> Iterator[Finding]:
    """Only the root is `custom`, and only it names a factory, which must be declared."""
    if node.kind != "custom":
        if topology.factory:
            yield _misplaced(node, (*path, "factory"), "remove it, or set `kind: custom`")
    elif node.parent:
        message = "only the root topology can be `custom`"
        yield Finding("misplaced-setting", kind_path(node), message, "choose another kind for the sub-agent")
    elif not topology.factory:
        yield missing((*path, "factory"), "name the code, compiled into the gateway, that builds this agent")
    elif topology.factory not in subject.factories:
        declare = "if the gateway has it, list it under `factories` in agentcfg.yaml, or pass --factory"
        message = Message("the factory {} is not declared", quote(topology.factory))
        hint = suggest(topology.factory, subject.factories, declare)
        yield Finding("unknown-factory", (*path, "factory"), message, hint)


def _idle_settings(node: Node, topology: Topology, path: KeyPath) -> Iterator[Finding]:
    """Loops without a limit, and settings that have no effect on this kind."""
    if topology.max_iterations > 0 and node.kind not in HOST_ITERATIONS:
        message = f"`max_iterations` has no effect on a `{node.kind}` topology"
        hint = "remove it: only `loop`, `planexecute` and `deep` repeat"
        where = (*path, "max_iterations")
        yield Finding("unused-iterations", where, message, hint, (kind_path(node),), fix=removal(where[-1]))
    if node.kind == "loop" and topology.max_iterations == 0:
        message = "this loop has no limit, so it runs until the turn times out"
        yield Finding(
            "unbounded-loop", kind_path(node), message, "set `max_iterations`", ((*path, "max_iterations"),)
        )
    for key in _UNUSED.get(node.kind, ()):
        if getattr(node.spec, key):
            message = f"`{key}` has no effect on a `{node.kind}` node"
            hint = "remove it: the roles' prompts are fixed"
            hint = (
                "move it to the sub-agents, which do not inherit it" if node.kind in WORKFLOW_KINDS else hint
            )
            yield Finding("unused-node-setting", (*node.path, key), message, hint, at_key=True)


def _children(node: Node, topology: Topology, path: KeyPath) -> Iterator[Finding]:
    """Sub-agents have distinct names, and descriptions where their parent picks by them."""
    for index, child in enumerate(topology.sub_agents):
        if not child.name:
            yield missing((*path, index, "name"), "give the sub-agent a name")
        elif not child.description and node.kind in ("supervisor", "deep"):
            message = Message("the sub-agent {} has no description", quote(child.name))
            hint = f"add one: a `{node.kind}` head picks sub-agents by it"
            yield Finding("missing-description", (*path, index, "description"), message, hint)
    yield from repeats(path, "name", [child.name for child in topology.sub_agents], "sub-agents")


def _roles(topology: Topology, path: KeyPath) -> Iterator[Finding]:
    """Only the executor of a `planexecute` node has tools and `max_iterations`."""
    for name, role in topology.plan_execute or ():
        if role and name == "executor" and role.max_iterations < 0:
            yield negative((*path, name, "max_iterations"))
        for key in ("tools", "max_iterations") if role and name != "executor" else ():
            if getattr(role, key):
                message = f"the {name} can't have `{key}`"
                yield Finding(
                    "misplaced-setting", (*path, name, key), message, "move it to the executor", at_key=True
                )


def models(subject: CheckedAgent) -> Iterator[Finding]:
    """Each model and generation block, and what each node inherits."""
    inherited: dict[tuple[str, KeyPath], Finding] = {}  # one finding, however many nodes a fault reaches
    for node in subject.nodes:
        spec = node.spec
        if spec and spec.model:
            yield from _own_model(subject, node, spec.model, (*node.path, "model"))
        if spec and spec.generation:
            yield from _generation(spec.generation, (*node.path, "generation"))
        if node.calls_model and node.parent and (node.model.retry or not node.model.llm_route_id):
            for finding in _inherited(subject, node, node.parent):
                inherited.setdefault((finding.rule, finding.path), finding)
    yield from inherited.values()


def _own_model(subject: CheckedAgent, node: Node, model: Model, path: KeyPath) -> Iterator[Finding]:
    """A model written on a node: its route is listed, and its `retry` is allowed."""
    route, route_path = model.llm_route_id, (*path, "llm_route_id")
    listed = subject.agent.routes.llm_route_ids
    if not route and node.parent is None:
        yield missing(route_path, "set `model.llm_route_id` to one of the gateway's LLM routes")
    elif not route:
        message = "a model without `llm_route_id` is ignored: the node uses the one that it inherits"
        hint = "a model is taken whole, so repeat the route beside the other keys"
        yield Finding("routeless-model", path, message, hint, (route_path,), at_key=True)
    elif route not in listed:
        yield unlisted("unlisted-route", "route", route_path, route, ROUTES, listed)
    if model.retry is None:
        return
    if node.kind == "planexecute" or node.kind in ROLES:
        owner = f"the {node.kind}" if node.kind in ROLES else "a `planexecute` node"
        message = Message("the model of {} can't have `retry`", owner)
        hint = "remove it; `retry: null` removes a template's"
        yield Finding("planexecute-retry", (*path, "retry"), message, hint, at_key=True)
    elif route and not 1 <= model.retry.max_retries <= 5:
        hint = "to make no retries, leave `retry` out"
        yield Finding(
            "invalid-value", (*path, "retry", "max_retries"), "`max_retries` must be from 1 to 5", hint
        )


def _generation(generation: Generation, path: KeyPath) -> Iterator[Finding]:
    """The generation settings are in range."""
    if generation.max_tokens < 0:
        yield negative((*path, "max_tokens"))
    for key, highest in _RANGES:
        if not 0 <= (getattr(generation, key) or 0) <= highest:
            hint = "the gateway sends it on unchecked, and the model will probably refuse it"
            yield Finding("sampling-range", (*path, key), f"`{key}` is outside 0 to {highest}", hint)


def _inherited(subject: CheckedAgent, node: Node, parent: Node) -> Iterator[Finding]:
    """Inherited models that the gateway accepts, and with which it then can't build the agent."""
    is_role = node.kind in ROLES
    if node.in_custom or (node.spec is None and not is_role):
        return
    owner = parent if is_role else node
    reads = ((*node.model_path, "llm_route_id"), (*owner.path, "model", "llm_route_id"))
    if not node.model.llm_route_id and node.model is not subject.nodes[0].model:
        message = "this model has no route, yet it is handed down to a node that needs one and can't be built"
        hint = "add `llm_route_id`, or remove the block so that the model above passes through"
        related = (((*owner.path, "name"), "inherits it"),)
        yield Finding("no-model-route", node.model_path, message, hint, reads, related, at_key=True)
    elif is_role and node.model.retry and node.model_path[:-1] not in (node.path, parent.path):
        message = Message(
            "the `planexecute` node {} inherits a model with `retry`, and can't be built", quote(owner.name)
        )
        hint = "give it a model of its own, with a route and without `retry`"
        related = (((*node.model_path, "retry"), "inherited from here"),)
        yield Finding(
            "planexecute-retry", (*owner.path, "topology", "kind"), message, hint, reads[1:], related
        )
