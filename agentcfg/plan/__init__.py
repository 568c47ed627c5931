"""Desired against existing: differences, risks, write order, guards and plan files."""
