"""`fmt`: one layout for every file of a project."""

import os
import re
from bisect import bisect
from dataclasses import dataclass
from pathlib import Path

from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project
from agentcfg.compose.project_sources import read_sources
from agentcfg.compose.recognition import is_foreign, parse_faults
from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.errors import InvalidSourcesError
from agentcfg.rewrite.key_order import sort_keys
from agentcfg.yamledit.parser import parse_tree
from agentcfg.yamledit.printer import print_documents
from agentcfg.yamledit.text_file import TextFile
from agentcfg.yamledit.tree import Collection, LayoutError, YamlFile, walk


@dataclass(frozen=True)
class Reformatted:
    """A file whose layout is not the canonical one, and its text in that layout."""

    file: TextFile
    text: str


@dataclass(frozen=True)
class Formatting:
    """How many files `fmt` checked, which of them change, and which it could not rewrite."""

    checked: int
    left_alone: int
    """How many more are no agentcfg documents, or are included by a source."""
    changed: list[Reformatted]
    diagnostics: list[Diagnostic]


def format_project(options: Options, *, write: bool) -> Formatting:
    """Check the project file and the sources under PATHS. One bad file does not stop the rest."""
    project = load_project(options)
    found, sources, diagnostics, _ = read_sources(project)
    paths = [*filter(None, [project.file]), *found.files, *(file.path for file in found.included_files)]
    if project.file and project.paths:  # unlike for validation, naming the project file does not name all
        chosen = {*project.paths, *(Path(os.path.realpath(path)) for path in project.paths)}
        paths = [path for path in paths if path in chosen or not chosen.isdisjoint(path.parents)]
    others = {file.path for file in (*found.included_files, *filter(is_foreign, sources))}
    others |= {path for path in paths if found.included and os.path.realpath(path) in found.included}
    faults = {file.path: parse_faults(file) for file in sources if not file.parsed}
    ours = [path for path in paths if path not in others]
    changed = []
    for path in ours:
        name = project.tree.name(path)
        try:
            if path in faults:
                diagnostics += faults[path]
            elif result := reformat(TextFile.read(path, name), project_file=path == project.file):
                if write:
                    result.file.write(result.text)
                changed.append(result)
        except InvalidSourcesError as error:
            diagnostics += error.diagnostics
        except OSError as error:
            message = f"the file can't be rewritten: {error.strerror}"
            hint = "check the permissions of the file and of its folder"
            diagnostics.append(Diagnostic("cannot-rewrite", "error", message, hint, Location(name)))
    return Formatting(len(ours), len(paths) - len(ours), changed, diagnostics)


def lay_out(tree: YamlFile, *, project_file: bool = False) -> str:
    """The tree's text in the canonical layout. Its keys are sorted in place."""
    for document in tree.documents:
        sort_keys(document.root, project_file=project_file)
    return print_documents(tree.documents)


def reformat(file: TextFile, *, project_file: bool = False) -> Reformatted | None:
    """The file in the canonical layout, or None if it has that already.

    Raises `InvalidSourcesError` if the new layout would change a value or lose a comment.
    """
    tree = file.tree()
    text = lay_out(tree, project_file=project_file)
    if file.encode(text) == file.raw or (tree.comments and _is_close_enough(file, project_file)):
        return None
    if damage := file.check_rewrite(text, [document.data for document in file.source.documents], tree):
        hint = "this is a fault in agentcfg; until it is mended, lay the file out by hand"
        raise file.refusal(f"the new layout would {damage}, so the file is left alone", hint)
    return Reformatted(file, text)


def _is_close_enough(file: TextFile, project_file: bool) -> bool:
    """Whether the file is in the layout, but for commented-out lines and brackets that hold comments.

    Such lines are moved only to stay in place while others move. Prettier has its own way with such brackets.
    """
    text = lay_out(file.tree(find_code=False), project_file=project_file)
    try:
        return file.encode(file.text) == file.raw and _squeezed(text) == _squeezed(file.text)
    except LayoutError:
        return False


def _squeezed(text: str) -> str:
    """The text without the white space inside brackets whose several lines hold a comment."""
    tree, pieces, done = parse_tree(text), [], 0
    offsets = sorted(offset for offset, _ in tree.comments)
    for node in (node for document in tree.documents for node in walk(document.root)):
        if not (isinstance(node, Collection) and node.broken and node.start >= done):
            continue
        if bisect(offsets, node.start) < bisect(offsets, text.find("\n", node.end)):
            pieces += [text[done : node.start].rstrip(), re.sub(r"\s", "", text[node.start : node.end])]
            done = node.end
    return "".join([*pieces, text[done:]])
