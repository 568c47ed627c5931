"""`runtime.builtin`: an agent that runs inside the gateway."""

from typing import Annotated

from pydantic import AfterValidator, Field

from agentcfg.data.scalars import clean_label
from agentcfg.model.base import Float32, IdList, Int64, Lowered, Trimmed, WireModel, choice

BUILTIN = ("runtime", "builtin")
"""The path of this block in an agent."""
PERMISSIONS = (*BUILTIN, "permissions")
AUTO_APPROVED = (*PERMISSIONS, "auto_approve_tools")
TOPOLOGY_KINDS = ("single", "sequential", "parallel", "loop", "supervisor", "planexecute", "deep", "custom")
ROLES = ("planner", "executor", "replanner")
PERMISSION_MODES = ("auto_approve", "interactive")
RUN_ORDER = ("patchtoolcalls", "reduction", "summarization", "skill", "plantask", "toolsearch", "agentsmd")
ADDED_TOOLS = {
    "skill": ("skill",),
    "plantask": ("TaskCreate", "TaskGet", "TaskUpdate", "TaskList"),
    "toolsearch": ("tool_search",),
}
"""The tools that a middleware gives its node. They never need approval."""


class Retry(WireModel):
    """Repeats a model call that fails with 429 or 5xx."""

    ALWAYS = ("max_retries",)

    max_retries: Int64 = Field(0, description="Attempts after the first, from 1 to 5. Required.")


class Model(WireModel):
    """Which model a node calls."""

    ALWAYS = ("llm_route_id",)

    llm_route_id: Trimmed = Field("", description="The id of the gateway's LLM route.")
    model: Trimmed = Field("", description="A model on that route. Default: the route's own.")
    retry: Retry | None = Field(None, description="Repeat calls that fail with 429 or 5xx.")


class Generation(WireModel):
    """Sampling settings."""

    max_tokens: Int64 = Field(0, description="The longest answer. 0 leaves it to the model.")
    temperature: Float32 | None = Field(
        None, description="Randomness, from 0 to 2. 0 is not the same as unset."
    )
    top_p: Float32 | None = Field(
        None, description="Nucleus sampling, from 0 to 1. 0 is not the same as unset."
    )


class ToolSelection(WireModel):
    """Tools of one MCP service."""

    ALWAYS = ("mcp_service_id",)

    mcp_service_id: Trimmed = Field("", description="The id of the MCP service.")
    tools: IdList = Field(
        (), description="The tools allowed; globs need a lock file. Absent allows EVERY tool of the service."
    )


class Role(WireModel):
    """One of the three roles of a `planexecute` node."""

    model: Model | None = Field(None, description="Replaces the node's model whole. It can't have `retry`.")
    generation: Generation | None = Field(None, description="Replaces the node's sampling settings whole.")
    tools: tuple[ToolSelection, ...] = Field((), description="Executor only. Default: the node's tools.")
    max_iterations: Int64 = Field(0, description="Executor only: its tool rounds. 0 is the host's 20.")


class PlanExecute(WireModel):
    """Settings for the roles of a `planexecute` node."""

    planner: Role | None = Field(None, description="Writes the first plan.")
    executor: Role | None = Field(None, description="Carries out one step, with tools.")
    replanner: Role | None = Field(None, description="Revises the plan, or answers.")


class Topology(WireModel):
    """How a node works and what it delegates to."""

    ALWAYS = ("kind",)

    kind: Annotated[Trimmed, AfterValidator(lambda kind: kind or "single")] = choice(
        "single", TOPOLOGY_KINDS, "How the node works. Default `single`: one model with its tools."
    )
    factory: Trimmed = Field("", description="For `custom` only: code compiled into the gateway.")
    max_iterations: Int64 = Field(
        0, description="Rounds of a `loop` (0 is endless), `planexecute` (0 is 10) or `deep` (0 is 20) node."
    )
    sub_agents: tuple["SubAgent", ...] = Field((), description="The node's children, in order.")
    plan_execute: PlanExecute | None = Field(None, description="For `planexecute` only: its roles.")


class SubAgent(WireModel):
    """A child node. It inherits its parent's model and the root's permissions, and nothing else."""

    ALWAYS = ("name",)

    name: Trimmed = Field("", description="Unique among its siblings. Required.")
    description: Trimmed = Field("", description="What a `supervisor` or `deep` parent picks it by.")
    model: Model | None = Field(None, description="Replaces the parent's model whole.")
    system_prompt: Trimmed = Field("", description="Its instructions. Not inherited.")
    generation: Generation | None = Field(None, description="Its sampling settings. Not inherited.")
    tools: tuple[ToolSelection, ...] = Field((), description="Its MCP tools. Not inherited.")
    topology: Topology | None = Field(None, description="Its own children. Topologies nest 4 deep at most.")


class Permissions(WireModel):
    """Human approval of MCP tool calls, for every node."""

    mode: Lowered = choice(
        "",
        PERMISSION_MODES,
        "`interactive` asks before each tool call. Unset acts as `auto_approve`.",
        any_case=True,
    )
    timeout_seconds: Int64 = Field(0, description="How long a question may wait. 0 is the host's 600.")
    max_pending: Int64 = Field(0, description="The most questions waiting at once. 0 is the host's 32.")
    auto_approve_tools: IdList = Field(
        (), description="`service/tool` entries, or `service/GLOB`, that run without asking."
    )


class Middleware(WireModel):
    """A middleware that is only switched on or off."""

    ALWAYS = ("enabled",)

    enabled: bool = Field(False, description="Switches the middleware on. It is off unless this is true.")


class Summarization(Middleware):
    """Shortens a long history with the node's own model."""

    trigger_tokens: Int64 = Field(0, description="The history size that starts it. 0 is the host's 160,000.")


class InlineDoc(WireModel):
    """A document added to every model call."""

    ALWAYS = ("path", "content")

    path: Annotated[Trimmed, AfterValidator(clean_label)] = Field(
        "", description="A unique label, which `@import` can name. It is not a file on disk. Required."
    )
    content: str = Field("", description="The document's text. Required.")


class AgentsMd(Middleware):
    """Adds documents to every model call."""

    docs: tuple[InlineDoc, ...] = Field((), description="The documents, in order. 1 MiB in all at most.")
    max_total_bytes: Int64 = Field(0, description="Skip further documents past this size. 0 is no limit.")


class Reduction(Middleware):
    """Blanks old tool calls and results in a long history."""

    max_tokens_for_clear: Int64 = Field(0, description="The size that starts it. 0 is the host's 160,000.")
    clear_retention_suffix_limit: Int64 = Field(
        0, description="How many of the newest exchanges to spare. 0 is the host's 1."
    )
    clear_exclude_tools: IdList = Field((), description="Tools whose traffic is never blanked.")


class InlineSkill(WireModel):
    """Instructions that the model can load by name."""

    ALWAYS = ("name", "content")

    name: Trimmed = Field("", description="A unique name. Required.")
    description: Trimmed = Field("", description="Tells the model when to use the skill.")
    content: str = Field("", description="The instructions. Required.")


class Skill(Middleware):
    """Adds a `skill` tool that returns instructions."""

    skills: tuple[InlineSkill, ...] = Field((), description="The skills. 1 MiB of content in all at most.")


class Middlewares(WireModel):
    """Extras for the root node, when it is `single`, `supervisor` or `deep`."""

    summarization: Summarization | None = Field(None, description="Summarize a long history.")
    agentsmd: AgentsMd | None = Field(None, description="Add documents to every model call.")
    reduction: Reduction | None = Field(None, description="Blank old tool traffic in a long history.")
    toolsearch: Middleware | None = Field(None, description="Put the root's tools behind `tool_search`.")
    plantask: Middleware | None = Field(None, description="Add tools for keeping a task list.")
    skill: Skill | None = Field(None, description="Add a `skill` tool that returns instructions.")
    patchtoolcalls: Middleware | None = Field(None, description="Fill in tool results that a history lacks.")

    def enabled(self) -> tuple[str, ...]:
        """The names of those that are on, in the order in which they run."""
        return tuple(name for name in RUN_ORDER if (block := getattr(self, name)) and block.enabled)


class Limits(WireModel):
    """How many turns may run, and for how long."""

    max_concurrent_turns: Int64 = Field(0, description="Further turns are refused. 0 is the host's 4.")
    turn_timeout_seconds: Int64 = Field(0, description="The longest turn. 0 is the host's 600.")


class Builtin(WireModel):
    """An agent that runs inside the gateway. These are the settings of its root node."""

    model: Model = Field(default_factory=Model, description="The model, which children inherit. Required.")
    system_prompt: Trimmed = Field("", description="The root node's instructions.")
    generation: Generation | None = Field(None, description="The root node's sampling settings.")
    tools: tuple[ToolSelection, ...] = Field((), description="The root node's MCP tools.")
    topology: Topology = Field(default_factory=Topology, description="How it works. Default `single`.")
    middlewares: Middlewares | None = Field(None, description="Extras for the root node.")
    permissions: Permissions | None = Field(None, description="Which tool calls a person must approve.")
    limits: Limits | None = Field(None, description="Limits on whole turns.")
