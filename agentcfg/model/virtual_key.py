"""The gateway's virtual key: what a caller shows to use a route."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field
from pydantic.json_schema import WithJsonSchema

from agentcfg.data.scalars import instant
from agentcfg.model.base import RFC3339, GatewayObject, Int64, Timestamp, WireModel

NEVER = "0001-01-01T00:00:00Z"
"""The `expires_at` of a key that does not expire."""


def _as_stored(moment: str) -> str:
    """The time as the gateway writes it: at most nine decimals, no trailing zeros, and `Z` for no offset."""
    moment = moment.replace(" ", "T")
    try:
        if not re.fullmatch(RFC3339, moment):
            raise ValueError
        if instant(moment) == instant(NEVER):
            return NEVER
    except ValueError:
        raise ValueError("is not a time such as 2030-01-01T00:00:00Z") from None
    moment = re.sub(r"(\.\d{1,9})\d*", lambda fraction: fraction[1].rstrip("0").rstrip("."), moment)
    return re.sub(r"[+-]00:00$", "Z", moment)


class RateLimit(WireModel):
    """How often a key may be used."""

    ALWAYS = ("requests_per_minute", "burst")

    requests_per_minute: Int64 = Field(0, description="The steady rate, above 0. Required.")
    burst: Int64 = Field(0, description="How many requests may come at once, above 0. Required.")


class RateLimits(WireModel):
    """Limits for each kind of route. One that is left out is no limit."""

    llm: RateLimit | None = Field(None, description="On LLM routes.")
    mcp: RateLimit | None = Field(None, description="On MCP routes.")
    agent: RateLimit | None = Field(None, description="On agent routes.")


class VirtualKey(GatewayObject):
    """A caller's right to use routes. Only a gateway makes its secret."""

    ALWAYS = ("id", "disabled")

    id: str = Field("", description="The unique, case-sensitive name. It is not the secret. Required.")
    tag: str = Field("", description="A label by which the gateway can filter its list.")
    description: str = Field("", description="Whom the key is for.")
    disabled: bool = Field(False, description="A disabled key is refused, and keeps its secret.")
    allowed_route_ids: tuple[str, ...] = Field(
        (), description="The routes that it may use. Empty or absent allows EVERY route."
    )
    rate_limits: RateLimits | None = Field(None, description="Limits on routes that require a key.")
    status_message: str = Field("", description="A note on its state.")
    created_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")
    updated_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")
    expires_at: Annotated[
        str,
        AfterValidator(_as_stored),
        WithJsonSchema({"type": "string", "pattern": RFC3339.replace("T", "[T ]")}),
    ] = Field(NEVER, description="When it stops working, such as `2030-01-01 00:00:00Z`. Default: never.")
