"""A team's own rule."""

from typing import Any, Literal

from pydantic import Field

from agentcfg.model.base import Frozen


class Policy(Frozen):
    """A JSON Schema that each compiled agent must meet."""

    id: str = Field(pattern=r"^[\w./-]+$", description="The rule id that its findings carry.")
    message: str = Field(min_length=1, description="What a finding says.")
    hint: str = Field("", description="How to comply. Default: what the schema asked for.")
    severity: Literal["error", "warning"] = Field("error", description="Default `error`.")
    when: dict[str, Any] | None = Field(
        None, description="A JSON Schema that picks the agents. Default: all."
    )
    require: dict[str, Any] = Field(description="The JSON Schema that those agents must meet, in wire form.")
