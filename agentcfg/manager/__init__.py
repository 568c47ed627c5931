"""The Manager, for Python programs that host agents."""

from agentcfg.manager.manager import Manager
from agentcfg.manager.snapshot import Listener, Snapshot, Watch

__all__ = ["Listener", "Manager", "Snapshot", "Watch"]
