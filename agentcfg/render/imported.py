"""What `import` did, for people."""

import shlex
from collections import Counter
from collections.abc import Iterator

from agentcfg.model.kinds import Key, counted
from agentcfg.outputs.objects import ImportOutput
from agentcfg.render.lines import Line, table
from agentcfg.text import plural


def import_text(output: ImportOutput) -> Iterator[Line]:
    """What was imported and left out, the variables to set, and what to do next."""
    counts = counted(Counter(item["kind"] for item in output["objects"]))
    yield [(f"Imported {counts} into {output['directory']}.", "bold green")]
    if output["factories"]:
        yield f"Custom factories: {', '.join(output['factories'])}"
    yield from output["notices"]
    yield from _skipped(output)
    yield from _variables(output)
    yield from ("", [("Next:", "bold")], f"  cd {shlex.quote(output['directory'])}")
    apply = "agentcfg apply --adopt" if output["needs_adopt"] else "agentcfg apply"
    yield f"  {'agentcfg plan':{len(apply)}}    # shows no changes"
    yield f"  {apply}    # writes no object, and records that this project owns them"


def _skipped(output: ImportOutput) -> Iterator[Line]:
    if not output["skipped"]:
        return
    yield from ("", [("Not imported; these stay in the store as they are:", "bold yellow")])
    for item in output["skipped"]:
        yield f"  {Key(item['kind'], item['id'])}: {item['reason']}"
        if item["file"]:
            yield f"    to manage it, mend {item['file']} and move it, with what it includes, up one folder"


def _variables(output: ImportOutput) -> Iterator[Line]:
    rows = [[item["name"], f"the setting {item['setting']}"] for item in output["connection_variables"]]
    for secret in output["secrets"]:
        first, *others = secret["uses"]
        more = f", and {plural(len(others), 'other place')}" if others else ""
        rows.append([secret["name"], f"{first['path']} of {Key(first['kind'], first['id'])}{more}"])
    if rows:
        yield from ("", [("Set these variables first:", "bold")])
        yield from (["  ", *line] for line in table(("NAME", "FILLS"), rows))
    if output["secrets"]:
        yield "`agentcfg get KIND/ID --format yaml --show-secrets` shows the values that the store holds."
