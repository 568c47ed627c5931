"""Findings as GitHub's annotations."""

import os
from collections.abc import Iterable
from pathlib import Path

from agentcfg.diagnostics import Diagnostic
from agentcfg.files import checkout_root
from agentcfg.render.diagnostics import describe
from agentcfg.text import printable

_DATA = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def diagnostics_github(diagnostics: Iterable[Diagnostic]) -> str:
    """A line for each finding. Errors come first, as GitHub shows only so many annotations of a step."""
    root = checkout_root(Path.cwd())
    ordered = sorted(diagnostics, key=lambda diagnostic: diagnostic.severity != "error")
    return "".join(_workflow_command(diagnostic, root) for diagnostic in ordered)


def _workflow_command(diagnostic: Diagnostic, root: Path) -> str:
    properties: dict[str, object] = {}
    if where := diagnostic.location:
        properties["file"] = checkout_path(where.file, root).as_posix()
        if where.line:
            properties["line"] = where.line
            if where.column:
                properties |= {"col": where.column, "endColumn": where.column + max(where.width, 1) - 1}
    properties["title"] = diagnostic.rule
    listed = ",".join(
        f"{key}={printable(str(value)).translate(_PROPERTY)}" for key, value in properties.items()
    )
    return f"::{diagnostic.severity} {listed}::{describe(diagnostic).translate(_DATA)}\n"


def checkout_path(file: str, root: Path) -> Path:
    """The file's path from the top of the checkout, which is how GitHub places a finding."""
    path = Path(os.path.normpath(Path.cwd() / file))
    return path.relative_to(root) if path.is_relative_to(root) else path
