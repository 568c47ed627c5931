"""An editor checks every document that `init` and `import` write, and that the examples hold."""

import re

from tests.support.language_server import language_server
from tests.support.workspace import EXAMPLE, REPO

WRONG = "mcpRoutes: 1"
"""The wrong type in a bundle, and an unknown key in any other document."""


def test_each_document_meets_its_schema_and_a_wrong_key_in_it_is_found(ws):
    ws.run("init", "new", code=0)
    ws.run("apply", "--project", "new", "--yes", code=0)
    ws.run("import", "imported", "--store", "new/.agentcfg/dev.db", code=0)
    folders = (ws.root / "new", ws.root / "imported", EXAMPLE, REPO / "examples/bundle")
    texts = {path: path.read_text("utf-8") for folder in folders for path in folder.rglob("[!.]*.yaml")}
    assert all(any(path.is_relative_to(folder) for path in texts) for folder in folders)
    spoilt = {
        path.with_suffix(".spoilt.yaml"): re.sub(r"^(?=---$)|\Z", f"{WRONG}\n", text, flags=re.M)
        for path, text in texts.items()
    }
    with language_server() as server:
        found = server.problems(texts | spoilt)
    assert found == {
        path: [number for number, line in enumerate(text.split("\n")) if line == WRONG]
        for path, text in (texts | spoilt).items()
    }
