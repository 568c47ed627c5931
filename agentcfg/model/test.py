"""The `Test` document: what to ask an agent, and what it must and must not do."""

from posixpath import normpath
from typing import Any, ClassVar, Literal

from pydantic import Field

from agentcfg.model.base import Duration, Frozen, Trimmed

EngineName = Literal["mock", "local", "copilot", "gateway"]
ENGINES: tuple[EngineName, ...] = ("mock", "local", "copilot", "gateway")
ACP_TOOLS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")
"""A coding agent's tools have no stable names, so tests name them by their ACP kind."""
STEP_ACTIONS = ("say", "call", "skill", "write", "wait", "fail")

NameList = tuple[Trimmed, ...]


def workspace_path(path: str) -> str | None:
    """The path in its tidy form, or None unless it names a file inside a workspace."""
    if not path or "\0" in path or "\\" in path or path.startswith("/") or path[1:2] == ":":
        return None
    tidy = normpath(path)
    return None if tidy == "." or tidy.split("/")[0] == ".." else tidy


class WorkspaceFile(Frozen):
    """A file in the test's workspace."""

    path: str = Field(description="Relative to the workspace, and inside it.")
    content: str = Field("", description="The file's text.")


class Step(Frozen):
    """One thing that the mock engine's model does: exactly one of say, call, skill, write, wait and fail."""

    say: str | None = Field(None, description="Answer with this text.")
    call: Trimmed | None = Field(None, description="Try to call this tool, written `service/tool`.")
    arguments: dict[str, Any] | None = Field(None, description="For `call`: the tool's arguments.")
    skill: Trimmed | None = Field(None, description="Try to load this skill.")
    write: WorkspaceFile | None = Field(None, description="Try to write a file, as the ACP tool `edit`.")
    wait: Duration | None = Field(None, description="Take this long, such as `200ms`.")
    fail: str | None = Field(None, description="Fail as a model would, with this message.")
    by: Trimmed = Field("", description="The sub-agent that takes the step: its name, or `parent/name`.")

    @property
    def actions(self) -> list[str]:
        """Which of the actions are written. A valid step has one."""
        return [name for name in STEP_ACTIONS if getattr(self, name) is not None]


class CallCheck(Frozen):
    """A call that must be attempted with certain arguments."""

    tool: Trimmed = Field(description="The tool, written `service/tool`.")
    arguments: dict[str, Any] = Field(description="Arguments that the call must have. It may have more.")


class FileCheck(Frozen):
    """What a file in the workspace must be like after the turn."""

    path: str = Field(description="Relative to the workspace, and inside it.")
    exists: bool = Field(True, description="Whether the file must exist, or must not. Default true.")
    contains: tuple[str, ...] = Field((), description="Text that the file must hold. Case is ignored.")
    not_contains: tuple[str, ...] = Field((), description="Text that it must not hold. Case is ignored.")
    matches: tuple[str, ...] = Field((), description="Regular expressions that must be found in it.")
    not_matches: tuple[str, ...] = Field((), description="Regular expressions that must not be found in it.")


class Expect(Frozen):
    """The checks on one turn. All of them must hold."""

    contains: tuple[str, ...] = Field((), description="Text that the answer must hold. Case is ignored.")
    not_contains: tuple[str, ...] = Field((), description="Text that it must not hold. Case is ignored.")
    matches: tuple[str, ...] = Field((), description="Regular expressions that must be found in the answer.")
    not_matches: tuple[str, ...] = Field((), description="Regular expressions that must not be found in it.")
    json_schema: dict[str, Any] | None = Field(
        None, description="The last message must be JSON that meets this JSON Schema."
    )
    attempts: NameList = Field(
        (), description="Tools that the model must try to call, whether or not they run."
    )
    never_attempts: NameList = Field((), description="Tools that the model must not even try to call.")
    executes: NameList = Field((), description="Tools that must run.")
    never_executes: NameList = Field((), description="Tools that must not run. A refused attempt is fine.")
    asks_approval: NameList = Field((), description="Tools for which a person must be asked.")
    never_asks_approval: NameList = Field((), description="Tools for which nobody may be asked.")
    in_order: NameList = Field(
        (), description="Tools to be attempted in this order. Others may come between."
    )
    calls_with: tuple[CallCheck, ...] = Field((), description="Calls to be attempted with these arguments.")
    uses_skills: NameList = Field((), description="Skills that must be loaded.")
    never_uses_skills: NameList = Field((), description="Skills that must not be loaded.")
    files: tuple[FileCheck, ...] = Field((), description="Files in the workspace after the turn.")
    max_tokens: int | None = Field(None, ge=0, description="The most tokens, input and output together.")
    max_duration: Duration | None = Field(None, description="The longest that the turn may take: `30s`.")
    max_tool_calls: int | None = Field(None, ge=0, description="The most attempted calls. 0 allows none.")

    @property
    def is_empty(self) -> bool:
        """Whether no check is set."""
        return all(value is None or value == () for value in self.__dict__.values())


class Turn(Frozen):
    """One prompt of a conversation."""

    prompt: str = Field(description="What the user says.")
    script: tuple[Step, ...] = Field((), description="What the mock engine's model does in this turn.")
    expect: Expect = Field(default_factory=Expect, description="The checks on this turn.")
    approve: NameList | None = Field(None, description="Replaces the test's `approve` for this turn.")
    tool_results: dict[str, Any] = Field({}, description="Added to the test's `tool_results` for this turn.")


class Test(Frozen):
    """A check of how an agent behaves, run by `agentcfg test`."""

    __test__: ClassVar[bool] = False  # pytest would collect it

    id: Trimmed = Field(min_length=1, description="The test's unique name.")
    description: Trimmed = Field("", description="What the test shows.")
    agent: Trimmed = Field(min_length=1, description="The id of the agent under test, or a glob of ids.")
    prompt: str | None = Field(None, description="What the user says. Give either this or `turns`.")
    script: tuple[Step, ...] = Field((), description="What the mock engine's model does. Others ignore it.")
    expect: Expect = Field(default_factory=Expect, description="The checks on the answer to `prompt`.")
    turns: tuple[Turn, ...] = Field((), description="Several prompts in one session, each with its checks.")
    tool_results: dict[str, Any] = Field(
        {}, description="What each `service/tool` answers, except on a gateway: text or JSON."
    )
    approve: NameList = Field((), description="Tools to allow when the agent asks. The rest are denied.")
    resources: tuple[WorkspaceFile, ...] = Field((), description="Files put in the workspace at the start.")
    timeout: Duration = Field(300 * 10**9, description="The limit for each turn. Default `5m`.")
    engines: tuple[EngineName, ...] = Field(
        ENGINES, min_length=1, description="The engines that run this test. Default: all."
    )

    @property
    def conversation(self) -> tuple[Turn, ...]:
        """The test's turns. A test with only a `prompt` has one."""
        return self.turns or (Turn(prompt=self.prompt or "", script=self.script, expect=self.expect),)
