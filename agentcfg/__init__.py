"""Validate, plan and apply AI agent definitions kept as YAML in git.

The names in `__all__` are the public API. Each is imported on first use, because the command line
imports this package on every start.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from agentcfg.version import __version__

if TYPE_CHECKING:
    from agentcfg.api import (
        apply_plan,
        compile_project,
        disable_objects,
        enable_objects,
        plan_project,
        project_access,
        project_history,
        rollback_project,
        validate_project,
    )
    from agentcfg.apply.run import Applied
    from agentcfg.diagnostics import Diagnostic, Location
    from agentcfg.diff.model import Change, FieldChange, Risk
    from agentcfg.errors import (
        AgentcfgError,
        AgentExistsError,
        AgentInUseError,
        AgentNotFoundError,
        ApprovalRequiredError,
        ConflictError,
        InvalidAgentError,
        InvalidSourcesError,
        LockedError,
        RefusedError,
        StalePlanError,
        StoreError,
        UsageError,
    )
    from agentcfg.manager import Listener, Manager, Snapshot, Watch
    from agentcfg.model.agent import Agent
    from agentcfg.model.desired import Desired
    from agentcfg.model.kinds import Key
    from agentcfg.model.llm_route import LLMRoute
    from agentcfg.model.mcp import MCPRoute, MCPService
    from agentcfg.model.provider import ManagedModel, Provider
    from agentcfg.model.route import AgentRoute
    from agentcfg.model.virtual_key import VirtualKey
    from agentcfg.plan.model import Plan
    from agentcfg.queries.past import PastApply
    from agentcfg.reach.access import Access

__all__ = [
    "Access", "Agent", "AgentExistsError", "AgentInUseError", "AgentNotFoundError", "AgentRoute",
    "AgentcfgError", "Applied", "ApprovalRequiredError", "Change", "ConflictError", "Desired", "Diagnostic",
    "FieldChange", "InvalidAgentError", "InvalidSourcesError", "Key", "LLMRoute", "Listener", "Location",
    "LockedError", "MCPRoute", "MCPService", "ManagedModel", "Manager", "PastApply", "Plan", "Provider",
    "RefusedError", "Risk", "Snapshot", "StalePlanError", "StoreError", "UsageError", "VirtualKey", "Watch",
    "__version__", "apply_plan", "compile_project", "disable_objects", "enable_objects", "plan_project",
    "project_access", "project_history", "rollback_project", "validate_project",
]  # fmt: skip

_HOMES = (
    "diagnostics", "errors", "model.kinds", "model.agent", "model.route", "model.desired", "manager",
    "model.llm_route", "model.mcp", "model.provider", "model.virtual_key", "diff.model", "reach.access",
    "plan.model", "queries.past", "apply.run", "api",
)  # fmt: skip
"""The modules that have the public names. They are searched in order, so the heaviest come last."""

if not TYPE_CHECKING:  # a type checker that saw this would accept any name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'agentcfg' has no attribute {name!r}")
        modules = (import_module(f"agentcfg.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
