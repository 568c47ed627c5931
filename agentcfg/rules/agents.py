"""Rules for what every agent has, and for the runtimes `acp` and `http`."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address

from agentcfg.data.scalars import path_contains, trim
from agentcfg.diagnostics import Finding, removal
from agentcfg.model.agent import (
    AGENT_TYPES,
    CARD_KEYS,
    CODEX_ADAPTER,
    HTTP_PROTOCOLS,
    PERMISSION_MODES,
    RUNTIMES,
    Acp,
    Http,
)
from agentcfg.rules.common import (
    CheckedAgent,
    awkward,
    missing,
    negatives,
    not_a_url,
    not_one_of,
)
from agentcfg.text import Message, quote

_TYPE = ("runtime", "type")
_ACP = ("runtime", "acp")
_CWD = (*_ACP, "cwd")
_ROOTS = (*_ACP, "allowed_roots")
_AGENT_TYPE = (*_ACP, "agent_type")
_ABSOLUTE = "write the whole path on the gateway's host, starting with `/`"
_HTTP = ("runtime", "http")
_ENDPOINT, _CARD_URL = (*_HTTP, "endpoint"), (*_HTTP, "card_url")
# What Go's `url.Parse` takes, of the URLs that have a host. Python's parsers differ from it both ways.
_GO_URL = r"""(?sx)
    (?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://
    (?P<userinfo>[^/?#]*@)?
    (?: \[(?P<address>[0-9A-Fa-f:.]+)(?P<zone>%25[\w.~-]+)?\]
      | (?P<name>(?:[A-Za-z0-9_.~!$&'()*+,;=<>"-]|[^\x00-\x7f]|%25|%[89A-Fa-f][0-9A-Fa-f])+) )
    (?::[0-9]*)?
    (?:/(?:[^%?#\x00-\x1f\x7f]|%[0-9A-Fa-f]{2})*)?
    (?:\?[^#\x00-\x1f\x7f]*)?
    (?:\#(?P<fragment>.*))?"""


def is_addressable(agent_id: str) -> bool:
    """Whether a path of the Admin API leads to an agent with this id. The gateway creates it either way."""
    return agent_id != "/" and agent_id.partition("/")[0] != "routes"


def names(subject: CheckedAgent) -> Iterator[Finding]:
    """The name is given, and the id is one that the Admin API's paths can reach."""
    agent = subject.agent
    if not agent.id:
        yield missing(("id",), "give the agent a unique `id`")
    elif not is_addressable(agent.id):
        message = Message("an agent with the id {} could never be read, changed or deleted", quote(agent.id))
        hint = "choose another: the Admin API has no path for `/`, `routes` or an id that starts `routes/`"
        yield Finding("reserved-id", ("id",), message, hint)
    else:
        yield from awkward(agent.id)
    if not agent.name:
        yield missing(("name",), "give the agent a `name` for people to read")


def runtime(subject: CheckedAgent) -> Iterator[Finding]:
    """The runtime has a known type, the block for that type, and no other block."""
    chosen = subject.agent.runtime
    if "runtime" not in subject.written:
        hint = "add `runtime` with a `type` of `acp`, `http` or `builtin`, or extend a template that has one"
        yield Finding("missing-key", _TYPE, "the agent has no `runtime`", hint)
        return
    if chosen.type not in RUNTIMES:
        yield not_one_of(_TYPE, chosen.type, RUNTIMES)
        return
    if getattr(chosen, chosen.type) is None:
        yield missing(("runtime", chosen.type), f"`type: {chosen.type}` needs a block of that name", _TYPE)
    for key in subject.written["runtime"]:
        if key not in ("type", chosen.type):
            message = f"the gateway would drop the `{key}` block, because the type is `{chosen.type}`"
            hint = f"change the type or remove the block; `{key}: null` removes a template's"
            yield Finding(
                "foreign-runtime", ("runtime", key), message, hint, (_TYPE,), at_key=True, fix=removal(key)
            )


def policy(subject: CheckedAgent) -> Iterator[Finding]:
    """The policy's limits are not negative, and it has a budget only if the gateway takes one."""
    block = subject.agent.policy
    yield from negatives(("policy",), block, "max_agent_depth")
    if not subject.version.refuses_budget:
        yield from negatives(("policy", "budget"), block.budget, "max_turns_per_day", "max_tokens_per_day")
    elif block.budget is not None:
        message = f"gateway {subject.version} refuses `policy.budget`"
        hint = "remove it: gateways up to v0.7.2 stored it, but never enforced it"
        yield Finding("removed-key", ("policy", "budget"), message, hint, at_key=True, fix=removal("budget"))


def acp_settings(subject: CheckedAgent, acp: Acp) -> Iterator[Finding]:
    """The agent type and permission mode are known, and the numbers and option names make sense."""
    if acp.agent_type not in AGENT_TYPES:
        yield not_one_of(_AGENT_TYPE, acp.agent_type, AGENT_TYPES)
    if acp.permission_mode not in PERMISSION_MODES:
        yield not_one_of((*_ACP, "permission_mode"), acp.permission_mode, PERMISSION_MODES)
    yield from negatives(_ACP, acp, "max_instances")
    if acp.idle_ttl < 0:
        message = "a negative `idle_ttl` means that idle processes are never stopped"
        yield Finding(
            "negative-idle-ttl", (*_ACP, "idle_ttl"), message, "write 0 for that, or a time such as 5m"
        )
    for key in acp.config_overrides:
        if not trim(key):
            path, message = (*_ACP, "config_overrides", key), "the gateway skips an option with a blank name"
            yield Finding("blank-override-key", path, message, "name the option or remove it", at_key=True)


def acp_directories(subject: CheckedAgent, acp: Acp) -> Iterator[Finding]:
    """`cwd` and the allowed roots are absolute, and `cwd` lies under a root."""
    if not acp.cwd:
        yield missing(_CWD, _ABSOLUTE)
    elif not acp.cwd.startswith("/"):
        message = Message("`cwd` {} is not an absolute path", quote(acp.cwd))
        yield Finding("relative-path", _CWD, message, _ABSOLUTE)
    if not subject.written["runtime"]["acp"].get("allowed_roots"):
        return
    relative = [(index, root) for index, root in enumerate(acp.allowed_roots) if not root.startswith("/")]
    for index, root in relative:
        message = Message("the root {} is not absolute", quote(root))
        yield Finding("relative-path", (*_ROOTS, index), message, _ABSOLUTE)
    if (
        not relative
        and acp.cwd.startswith("/")
        and not any(path_contains(r, acp.cwd) for r in acp.allowed_roots)
    ):
        message = Message("`cwd` {} is under none of the allowed roots", quote(acp.cwd))
        hint = "add a root that holds it, or leave `allowed_roots` out to allow just `cwd`"
        yield Finding("cwd-outside-roots", _CWD, message, hint, (_ROOTS,), ((_ROOTS, "the roots"),))


def acp_environment(subject: CheckedAgent, acp: Acp) -> Iterator[Finding]:
    """Each variable can be given to a process, and is given once."""
    first: dict[str, str] = {}
    for key, value in subject.written["runtime"]["acp"].get("env", {}).items():
        path, name = (*_ACP, "env", key), trim(key)
        if not name or "=" in name or "\0" in name:
            message = "a variable's name can't be blank, or hold `=` or NUL"
            yield Finding("bad-env-entry", path, message, "write `NAME: value`", at_key=True)
        elif first.setdefault(name, key) != key:
            message = f"{quote(name)} is given twice once spaces are trimmed; the gateway keeps one at random"
            related = (((*_ACP, "env", first[name]), "first given here"),)
            yield Finding("duplicate-key", path, message, "keep one of them", (), related, at_key=True)
        if "\0" in value:
            yield Finding("bad-env-entry", path, "a variable's value can't hold NUL", "remove that character")


def codex(subject: CheckedAgent, acp: Acp) -> Iterator[Finding]:
    """The `codex` block is on a codex agent, and names the one adapter that the gateway launches."""
    path, reads = (*_ACP, "codex"), (_AGENT_TYPE,)
    if acp.codex is None or acp.agent_type not in AGENT_TYPES:
        return
    if acp.agent_type != "codex":
        message = f"the `codex` block has no effect on `{acp.agent_type}`"
        yield Finding(
            "unused-codex",
            path,
            message,
            "remove it, or set `agent_type: codex`",
            reads,
            at_key=True,
            fix=removal("codex"),
        )
    elif acp.codex.mode != "adapter":
        yield not_one_of(
            (*path, "mode"), acp.codex.mode, ("adapter",), "remove it: gateway v0.5 has no other mode"
        )
    elif acp.codex.adapter_command.rstrip("/").rpartition("/")[2] != CODEX_ADAPTER:
        message = f"the gateway launches only `{CODEX_ADAPTER}`, not {quote(acp.codex.adapter_command)}"
        hint = f"name `{CODEX_ADAPTER}` or a path to it; arguments go in `adapter_args`"
        yield Finding("wrong-adapter", (*path, "adapter_command"), message, hint)


def http(subject: CheckedAgent) -> Iterator[Finding]:
    """The block has the form that the gateway's version takes."""
    if block := subject.agent.runtime.http:
        yield from (_card_form if subject.version.runs_http_agents else _endpoint_form)(subject, block)


def _endpoint_form(subject: CheckedAgent, block: Http) -> Iterator[Finding]:
    later = [key for key in CARD_KEYS if getattr(block, key)]
    for key in later:
        instead = "use `endpoint`" if key == "card_url" else "remove it"
        hint = f"this key came with gateway v0.6: set `gateway.version`, or {instead}"
        yield _unknown_key(subject, key, hint)
    if block.endpoint:
        yield from not_a_url(_ENDPOINT, block.endpoint)
    elif "card_url" not in later:
        yield missing(_ENDPOINT, "set it to the service's URL", _CARD_URL)
    if subject.agent.runtime.type == "http":
        message = f"gateway {subject.version} stores an http agent, but runs no turns on it"
        hint = "if it is only there for the record, add `# agentcfg: ignore[http-not-runnable]`"
        yield Finding("http-not-runnable", ("runtime", "type"), message, hint)


def _card_form(subject: CheckedAgent, block: Http) -> Iterator[Finding]:
    if block.endpoint:
        hint = "this key belongs to gateway v0.5: later ones take `card_url` and `protocol: a2a` in its place"
        yield _unknown_key(subject, "endpoint", hint)
    if not block.card_url:
        yield missing(_CARD_URL, "set it to the URL of the Agent Card, often /.well-known/agent-card.json")
    elif fault := _card_url_fault(block.card_url):
        yield Finding("bad-card-url", _CARD_URL, *fault)
    if block.protocol not in HTTP_PROTOCOLS and (block.protocol or block.card_url or not block.endpoint):
        yield not_one_of((*_HTTP, "protocol"), block.protocol, HTTP_PROTOCOLS, "write `a2a`")
    yield from negatives(_HTTP, block, "timeout_seconds")
    if block.auth_ref and not subject.version.stores_agent_credentials:
        message = f"gateway {subject.version} can't store an agent's credential, so the agent won't be ready"
        hint = "`auth_ref` works from gateway v0.7.3: upgrade, or let the remote agent take anonymous calls"
        yield Finding("http-not-runnable", (*_HTTP, "auth_ref"), message, hint)


def _unknown_key(subject: CheckedAgent, key: str, hint: str) -> Finding:
    message = f"gateway {subject.version} has no key `{key}` here, and would drop it"
    return Finding("unknown-key", (*_HTTP, key), message, hint, at_key=True)


def _card_url_fault(text: str) -> tuple[str, str] | None:
    """The message and hint for a URL that the gateway refuses. Neither quotes it: it may hold a password."""
    url = re.fullmatch(_GO_URL, text)
    if not url or (url["address"] and not isinstance(_address(url["address"]), IPv6Address)):
        return "`card_url` is not an absolute URL", "write https://HOST[:PORT]/PATH, with `%` as %25"
    if url["userinfo"]:
        return "`card_url` can't hold a user or a password", "remove it, and name a credential in `auth_ref`"
    if url["fragment"]:
        return "`card_url` can't have a fragment", "remove the `#` and what follows it"
    scheme, host = url["scheme"].lower(), url["name"] or url["address"]
    if scheme == "https" or (scheme == "http" and not url["zone"] and _is_loopback(host)):
        return None
    return "`card_url` must use https", "plain http is only for `localhost`, 127.0.0.0/8 and [::1]"


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    if (address := _address(host)) is None:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
