"""The lint for a route of any kind that no request matches."""

import re
from collections.abc import Iterator

from agentcfg.data.scalars import trim
from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.model.llm_route import UntrimmedMatchPolicy
from agentcfg.model.route import MatchPolicy

_PLAIN_HOST, _PLAIN_PREFIX = re.compile(r"[\w.-]*"), re.compile(r"(?:/[\w/.-]*)?")
_METHOD = re.compile(r"(?i)GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT|TRACE|QUERY")
_HOST_FAULTS = (
    (r"/", "`host` holds a scheme or a path", "write only the host's name, and put a path in `path_prefix`"),
    (r"[*?^{|]|^\.", "`host` is plain text, with no wildcard", "write one whole name, or remove it for any"),
    (r"[,\s]", "`host` is one name, not a list", "give each host a route of its own"),
    (r"^(?:\[.*\]|[^:]*):\d*$", "a request's port is taken off before `host` is compared", "remove the port"),
)
_PREFIX_FAULTS = (
    (r"://", "`path_prefix` is a path, not a URL", "write only the path, and put the name in `host`"),
    (r"[*^]|\$$|\{.*\}|/:\w", "`path_prefix` is plain text, with no pattern", "keep only the fixed start"),
    (r"^[^/]", "every path starts with a slash", "start it with `/`"),
    (r"[?#]", "a query or a fragment is no part of the path", "remove the `?` or `#`, and what follows it"),
)
"""A pattern, what is wrong, and the hint. The first that fits is reported."""


def unmatchable(match: MatchPolicy | UntrimmedMatchPolicy) -> Iterator[Finding]:
    """A finding for each part of a `match_policy` that no ordinary request has."""
    for key, text, plain, faults in (
        ("host", match.host, _PLAIN_HOST, _HOST_FAULTS),
        ("path_prefix", match.path_prefix, _PLAIN_PREFIX, _PREFIX_FAULTS),
    ):
        for pattern, fault, hint in () if plain.fullmatch(text) else faults:
            if re.search(pattern, trim(text)):
                yield _finding((key,), f"no request matches this route: {fault}", hint)
                break
    for index, method in enumerate(map(trim, match.methods)):
        if not _METHOD.fullmatch(method):
            message = f"no request has {'this' if method else 'a blank'} method"
            hint = "write one method for each item, as in [GET, POST]; to take all, remove `methods`"
            yield _finding(("methods", index), message, hint)


def _finding(path: KeyPath, message: str, hint: str) -> Finding:
    return Finding("unmatchable-route", ("match_policy", *path), message, hint)
