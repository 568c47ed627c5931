"""Writes the field reference: a page for each kind of document and for the project file, and their index."""

from pathlib import Path

from agentcfg.render.fields import field_markdown
from agentcfg.schema.fields import documents

FOLDER = Path(__file__).parents[1] / "docs/reference/fields"
_NOTICE = "<!-- Written by `make generate` from agentcfg/model/. Edit the descriptions there. -->"
_INDEX = """\
# Fields

These pages list every field that a source document or the project file can have. `explain` prints the same
for one path. You can leave out the document's name, and paste a path from a plan or a finding.

```console
$ agentcfg explain agent.runtime.builtin.permissions
$ agentcfg explain approval.require
```

| Page | Describes |
|---|---|
{rows}

## Types

| Type | Written as |
|---|---|
| block | a mapping with the fields that its section lists |
| map | a mapping whose keys you choose. In a path, `NAME` stands for such a key |
| duration | a number with a unit, such as `90s` or `1h30m` |
| timestamp | a time in RFC 3339, such as `2030-01-31T12:00:00Z` |

A type is what the field holds once templates are merged and variables are filled in.
[Sources](../sources.md) says where a variable or an included file can stand for a value, and the
[rules](../rules.md) say which values go together.
"""


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    texts = {f"{name}.md": field_markdown(document) + "\n" for name, document in documents().items()}
    rows = [
        f"| [`{name}`]({name}.md) | {field.schema['description']} |" for name, field in documents().items()
    ]
    texts["README.md"] = _INDEX.format(rows="\n".join(rows))
    return {name: f"{_NOTICE}\n\n{text}" for name, text in texts.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for name, text in pages().items():
        (FOLDER / name).write_text(text, "utf-8")
