"""Validate, plan and apply AI agent definitions kept as YAML in git."""
