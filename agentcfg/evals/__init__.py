"""Behaviour tests: engines, checks and reports."""
