"""The gateway's own file, as a model from which its schema is generated."""

from typing import Any, Literal

from pydantic import Field, create_model

from agentcfg.model.base import Frozen
from agentcfg.model.kinds import KINDS, KindSpec


class _BundleFrame(Frozen):
    """A bundle without its sections."""

    apiVersion: Literal["gateway.agw/v1alpha1"] = Field(description="The same in every gateway version.")
    kind: Literal["GatewayBundle"] = Field(description="Marks the document as a bundle.")


def _section(spec: KindSpec) -> Any:
    nouns = f"{spec.noun[0].upper()}{spec.noun[1:]}s"
    return tuple[dict[str, Any], ...], Field((), description=f"{nouns}.")


Bundle = create_model(
    "Bundle",
    __doc__="The gateway's own file.",
    __base__=_BundleFrame,
    **{spec.section: _section(spec) for spec in KINDS.values()},
)
