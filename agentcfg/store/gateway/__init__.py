"""A running agent-gateway as a store, through its Admin API."""

from agentcfg.store.gateway.store import GatewayStore

__all__ = ["GatewayStore"]
