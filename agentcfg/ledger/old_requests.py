"""Approval requests of formats 1 and 2, for the migration. They kept some facts only in their sentences."""

import re
from typing import Any

_ENDINGS = {"execution timeout": "timeout", "superseded": "superseded"}
"""The start of an error's note, and the ending that it stood for."""


def upgraded_request(body: dict[str, Any]) -> dict[str, Any]:
    """A body from `agentcfg_requests` in today's shape, marked as outdated so that it approves nothing.

    A body that has today's shape is returned as it is. So is a damaged one, which its reader then reports.
    """
    try:
        if "counts" in body["request"]:
            return body
        return body | {"request": _request(body["request"]), "result": _result(body["result"])}
    except (AttributeError, KeyError, TypeError):
        return body


def _request(request: dict[str, Any]) -> dict[str, Any]:
    wording = request["wording"]
    counts, _, context = wording["context"].partition("\n")
    if request.get("rejections"):  # the second line named the last of them
        context = context.partition("\n")[2]
    numbers = map(int, re.findall("[0-9]{1,18}", counts.replace(",", "")))
    heading = re.match(r'Plan for environment ".*?" in (.*)', wording["details"])
    return request | {
        "wording": wording | {"context": context},
        "counts": dict(zip(("create", "update", "delete", "risks"), numbers, strict=False)),
        "store": heading[1] if heading else "",
        "risks": request.get("risks") or [],
        "outdated": True,
    }


def _result(result: dict[str, Any]) -> dict[str, Any]:
    note = result.get("note", "") if result["status"] == "error" else ""
    return result | {
        "ending": next((name for start, name in _ENDINGS.items() if note.startswith(start)), None)
    }
