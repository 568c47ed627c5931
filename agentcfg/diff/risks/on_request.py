"""`model-changed` and `prompt-changed`, which are reported only where `approval.risks` names them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from agentcfg.data.trees import format_path, leaves
from agentcfg.diff.model import Change, Risk
from agentcfg.text import Message, series

_NODE = r"runtime\.builtin\.(.*\.)?"
_FIELDS = {
    "model-changed": rf"{_NODE}(llm_route_id|model)|(runtime\.acp\.|target_policy\.)?default_model"
    r"|target_policy\.(model_targets.*|model_selector_strategy|fallback.*|provider_target.*)",
    "prompt-changed": rf"{_NODE}(system_prompt|description)|{_NODE}middlewares\.(skill|agentsmd)\..*",
}
"""For each rule, the paths of the values that cause it, in any kind of object."""


def with_requested_risks(changes: Collection[Change], rules: Collection[str]) -> list[Change]:
    """The changes, with those of the two risks that are among `rules`."""
    return [replace(change, risks=(*change.risks, *_risks(change, rules))) for change in changes]


def _risks(change: Change, rules: Collection[str]) -> Iterator[Risk]:
    for rule in (rule for rule in _FIELDS if rule in rules and change.action == "update"):
        labels = [
            field.label
            for field in change.fields
            if any(
                re.fullmatch(_FIELDS[rule], f"{field.path}.{format_path(path)}".rstrip("."))
                for side in (field.before, field.after)
                for path, _ in leaves(side)
            )
        ]
        if labels:
            yield Risk.about(change.key, rule, Message("changes its {}", series(labels, limit=3)))
