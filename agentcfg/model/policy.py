"""The Policy document: a team's own rule."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field

from agentcfg.model.base import Frozen
from agentcfg.model.kinds import BY_DOCUMENT

if TYPE_CHECKING:  # a type checker can't follow values that come from a table
    _KindName = str
else:
    _KindName = Literal[*BY_DOCUMENT]
_Glob = Annotated[str, Field(min_length=1)]
Globs = _Glob | Annotated[tuple[_Glob, ...], Field(min_length=1)]


def as_globs(globs: Globs | None) -> tuple[str, ...]:
    """One glob, a list of them or none, as a tuple."""
    return (globs,) if isinstance(globs, str) else globs or ()


def holds_for_store(checks: str) -> bool:
    """Whether a policy's `checks` have a `scope` beyond its project, even if other keys are not known."""
    try:
        return "scope" in json.loads(checks)
    except (ValueError, TypeError):
        return False


class Forbid(Frozen):
    """Powers that no agent may have. An agent fails if every key holds for it."""

    tool: Globs | None = Field(None, description="It can call this `service/tool`: a glob, or any of a list.")
    together: tuple[Globs, ...] = Field(
        (), min_length=1, description="It can call each of these, which are written as `tool` is."
    )
    unasked: Literal[True] | None = Field(None, description="Only tools that run without asking count.")
    destructive: Literal[True] | None = Field(
        None, description="Only tools that are locked as destructive, or are not locked, count."
    )
    caller: Literal["anyone"] | None = Field(None, description="A route leads to it without a key.")
    provider: Globs | None = Field(
        None, description="Its conversations can go to this provider: a glob, or any of a list."
    )


class Policy(Frozen):
    """A team's own rule: powers that agents must not have, or a JSON Schema that objects must meet."""

    id: str = Field(pattern=r"^[A-Za-z0-9_./-]+$", description="The rule id that its findings carry.")
    message: str = Field(min_length=1, description="What a finding says.")
    hint: str = Field("", description="How to comply. Default: what offends.")
    severity: Literal["error", "warning"] = Field("error", description="Default `error`.")
    scope: Literal["project", "store"] = Field(
        "project", description="With `store`, once applied, it holds for every project on the same store."
    )
    applies_to: _KindName = Field("Agent", description="The kind of object that it checks. Default `Agent`.")
    agents: tuple[_Glob, ...] = Field(
        (), min_length=1, description="Globs of the ids of the agents that it checks. Default: all."
    )
    except_: tuple[_Glob, ...] = Field((), alias="except", description="Globs of the ids of exempt agents.")
    when: dict[str, Any] | None = Field(
        None, description="A JSON Schema that picks the objects. Default: all."
    )
    require: dict[str, Any] | None = Field(
        None, description="The JSON Schema that those objects must meet, in wire form."
    )
    forbid: Forbid | None = Field(
        None, description="Instead of `require`: the powers that they must not have."
    )

    def checks(self) -> str:
        """The policy's checks as JSON. Ledgers compare this text, so a new key's default must not show."""
        keys = self.model_dump(by_alias=True, exclude_defaults=True, exclude={"message", "hint", "severity"})
        return json.dumps(keys, sort_keys=True)

    @classmethod
    def from_checks(cls, checks: str) -> Self | None:
        """The policy that has these `checks`. None if they have a key or a value that is not known."""
        try:
            policy = cls.model_validate(json.loads(checks) | {"message": "-"})
        except (ValueError, TypeError):
            return None
        return policy if policy.checks() == checks else None
