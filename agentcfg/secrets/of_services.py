"""The credentials in an MCP service's settings, which its server or a model may repeat."""

import re
from urllib.parse import unquote

from agentcfg.data.trees import Wire
from agentcfg.secrets.by_name import filling
from agentcfg.secrets.by_value import hide_literals
from agentcfg.secrets.in_arguments import hide_argument, hide_arguments

_SCHEME = re.compile(r"(?i)^(?:bearer|basic|token|bot|apikey)\s+")


def credentials(service: Wire) -> list[str]:
    """A service's credentials: those of `auth`, and those that `env`, `args` and the URL show to be such."""
    auth, env = service.get("auth") or {}, service.get("env") or {}
    found = [auth.get("api_key", ""), password := auth.get("password", "")]
    found += [f"{auth.get('username', '')}:{password}"] if password else []
    words = service.get("args") or ()
    named = (*env.items(), *((key, service.get(key, "")) for key in ("url", "post_url")))
    settings = [(hide_literals(name, text), text) for name, text in named]
    # A server may repeat only the credential inside a value: a header, JSON or a connection string.
    settings += [(hide_argument("", text), text) for text in (*env.values(), *words)]
    for shown, text in (*settings, *zip(hide_arguments(words), words, strict=True)):
        for part in filling(shown, text) or ():
            bare = _SCHEME.sub("", part).rpartition(":")[2]
            found += [part, bare, unquote(bare)]
    return found
