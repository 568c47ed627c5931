"""Runs the stages: sources in, desired objects and diagnostics out."""

from agentcfg.compiler.run import Validation, compile_sources, load_environment, validate_sources

__all__ = ["Validation", "compile_sources", "load_environment", "validate_sources"]
