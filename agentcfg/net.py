"""What the HTTP clients share. It imports no HTTP library."""

import json
from ipaddress import ip_address
from typing import Any


def is_local(host: str) -> bool:
    """Whether to bypass proxies: one can't reach our loopback, and should not see its credentials."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def json_object(content: bytes) -> dict[str, Any] | None:
    """None unless the content is a JSON object."""
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
