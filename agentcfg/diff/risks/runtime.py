"""`runtime-changed`, and what an ACP process may do: `root-widened` and `approval-removed`."""

import re
from collections.abc import Iterator, Mapping
from functools import partial

from agentcfg.data.scalars import path_contains, trim
from agentcfg.data.trees import KeyPath
from agentcfg.diff.model import ForAnyNumber, Risk
from agentcfg.diff.risks.wording import all_named, named, risk
from agentcfg.model.agent import CODEX_ADAPTER, PERMISSION_MODES, Acp, Agent, Http, Runtime
from agentcfg.model.builtin import BUILTIN
from agentcfg.model.mcp import MCPService
from agentcfg.model.provider import ManagedModel, Provider, type_name
from agentcfg.text import Message, series

_ACP, _HTTP = ("runtime", "acp"), ("runtime", "http")
_MODE_EFFECTS = {
    "interactive": "can now be granted the permissions that it asks for",
    "auto_approve": "now gets every permission that it asks for, without approval",
}
_PASSWORD = re.compile(r"^(\w+://[^/?#@:]*):[^/?#]*@")
_changed = partial(risk, "runtime-changed")


def runtime_risks(old: Agent | None, new: Agent) -> Iterator[Risk]:
    """The risks of an agent's changed runtime. After a change of its type, every setting counts as new."""
    before, after = old.runtime if old else None, new.runtime
    if after.acp:
        yield from _permission_risks(before.acp if before else None, after.acp)
    if before and before.type != after.type:
        yield _replaced(("runtime", "type"), "runtime", before.type, after.type)
    if after.http:
        yield from _http_risks(before.http if before else None, after.http)
    if after.acp:
        yield from _process_risks(before.acp if before else None, after.acp)
    was, now, path = _factory(before), _factory(after), (*BUILTIN, "topology", "factory")
    if was and now and now != was:
        yield _changed(path, "now runs the factory {} in place of {}", named(now), named(was))
    elif now and not was:
        yield _changed(path, "now runs the factory {}, whose code no approval gate covers", named(now))
    elif was and not now and after.builtin:
        yield _changed(path, "no longer runs the factory {}, nor any check in its code", named(was))


def service_risks(old: MCPService | None, new: MCPService) -> Iterator[Risk]:
    """Another program or server behind a service's tools, or other settings for that program or server."""
    was = old or MCPService()
    if old and old.transport != new.transport:
        yield _replaced(("transport",), "transport", old.transport, new.transport)
    if new.command and was.command != new.command:
        yield _changed(("command",), "is now started by the command {}", named(new.command))
    if old and old.args != new.args:
        yield _changed(("args",), "is started with other arguments (args)")
    yield from _address_risks("url", was.url, new.url)
    yield from _address_risks("post_url", was.post_url, new.post_url)
    yield from _map_risks(("env",), "process's env", was.env, new.env)
    if old and (old.auth, old.auto_auth) != (new.auth, new.auto_auth):
        yield _changed(("auto_auth" if old.auth == new.auth else "auth",), "changes how it signs in (auth)")
    if was.audit.capture_tool_args and not new.audit.capture_tool_args:
        yield _changed(("audit", "capture_tool_args"), "no longer records the arguments of its calls (audit)")


def provider_risks(old: Provider | None, new: Provider) -> Iterator[Risk]:
    """Another address, proxy or setting, or an erased key. The type decides the default address."""
    (kind, url, proxy), (new_kind, new_url, new_proxy) = provider_address(old), provider_address(new)
    if old and kind != new_kind:
        yield _replaced(("provider_type",), "provider_type", old.provider_type, new.provider_type)
    yield from _address_risks("base_url", url, new_url)
    if proxy != new_proxy:
        which = "another" if proxy and new_proxy else "a" if new_proxy else "no"
        yield _changed(("network", "proxy_url"), "now connects through {} proxy (proxy_url)", which)
    elif old and old.network.proxy_url != proxy == new.network.proxy_url:
        yield _changed(("network", "proxy_url"), "loses the password of its proxy (proxy_url)")
    if old and old.api_key and not new.api_key:
        yield _changed(("api_key",), "loses its stored api_key, of which the ledger has no copy")
    if old:
        yield from _map_risks(("options",), "options", old.options, new.options)
        headers = old.network.extra_headers, new.network.extra_headers
        yield from _map_risks(("network", "extra_headers"), "extra_headers", *headers)


def model_risks(old: ManagedModel | None, new: ManagedModel) -> Iterator[Risk]:
    """Other credentials for the model's calls."""
    if (was := old.credential_scope if old else "") != new.credential_scope:
        yield _replaced(("credential_scope",), "credential_scope", was, new.credential_scope)


def provider_address(provider: Provider | None) -> tuple[str, str, str]:
    """The provider's type, URL and proxy. A new password leads to the same proxy."""
    if provider is None:
        return "", "", ""
    proxy = _PASSWORD.sub(r"\1@", provider.network.proxy_url)
    return type_name(provider.provider_type), provider.base_url, proxy


def _replaced(path: KeyPath, setting: str, old: str, new: str) -> Risk:
    return _changed(path, "changes its {} from {} to {}", setting, named(old), named(new))


def _address_risks(setting: str, old: str, new: str) -> Iterator[Risk]:
    """The risk of another address, if there is one. An empty address is not set."""
    if old == new:
        return
    was, now = named(old), named(new)
    if not (old and new):
        wording = "now connects to {now} ({0})" if new else "loses its {0} (was {was})"
    else:
        wording = "changes its {0}" if was == now else "now connects to {now}, not {was} ({0})"
    yield _changed((setting,), wording, setting, was=was, now=now)


def _factory(runtime: Runtime | None) -> str:
    topology = runtime.builtin.topology if runtime and runtime.builtin else None
    return topology.factory if topology and topology.kind == "custom" else ""


def _http_risks(old: Http | None, new: Http) -> Iterator[Risk]:
    target = Message("the agent whose card is at {}" if new.card_url else "{}", named(new.url))
    setting = "card_url" if new.card_url else "endpoint"
    if old is None or not old.url:
        yield _changed((*_HTTP, setting), "now sends its turns to {}", target)
    elif (old.endpoint, old.card_url) != (new.endpoint, new.card_url):
        was = named(old.url)
        wording = "changes its {0}" if was == named(new.url) else "now sends its turns to {1}, not {2}"
        yield _changed((*_HTTP, setting), wording, setting, target, was)
    if old and old.auth_ref != new.auth_ref:
        yield _changed((*_HTTP, "auth_ref"), "changes the credential that it presents (auth_ref)")


def _permission_risks(old: Acp | None, new: Acp) -> Iterator[Risk]:
    was, now = old.permission_mode if old else "deny", new.permission_mode
    # A mode that isn't known counts as the strictest where it stood, and as the loosest where it comes.
    if was != now and _looseness(now, unknown=len(PERMISSION_MODES)) > _looseness(was, unknown=0):
        wording = "gets a looser permission_mode"
        if effect := _MODE_EFFECTS.get(now):
            wording = effect + (" (permission_mode {}, was {})" if old else " (permission_mode {})")
        yield risk("approval-removed", (*_ACP, "permission_mode"), wording, named(now), named(was))
    covered = old.allowed_roots if old else ()
    added = [root for root in new.allowed_roots if not any(path_contains(known, root) for known in covered)]
    if added:
        first = ("allowed_roots", new.allowed_roots.index(added[0]))
        cause = ("cwd",) if new.allowed_roots == (new.cwd,) else first
        yield Risk("root-widened", ForAnyNumber("can now work under {}", all_named(added)), (*_ACP, *cause))


def _looseness(mode: str, unknown: int) -> int:
    return PERMISSION_MODES.index(mode) if mode in PERMISSION_MODES else unknown


def _process_risks(old: Acp | None, new: Acp) -> Iterator[Risk]:
    if old and old.agent_type != new.agent_type:
        types = named(new.agent_type), named(old.agent_type)
        yield _changed((*_ACP, "agent_type"), "now runs {} in place of {}", *types)
    if new.agent_type == "codex":
        (old_command, old_arguments), (command, arguments) = _launch(old), _launch(new)
        codex, whose = (*_ACP, "codex"), Message("other" if old else "its own")
        if command != old_command:
            yield _changed((*codex, "adapter_command"), "is now started by the command {}", named(command))
        if arguments != old_arguments:
            yield _changed((*codex, "adapter_args"), "is started with {} arguments (adapter_args)", whose)
    yield from _map_risks((*_ACP, "env"), "process's env", old.env if old else {}, new.env)
    yield from _map_risks((*_ACP, "config_overrides"), "config_overrides", _overrides(old), _overrides(new))


def _launch(acp: Acp | None) -> tuple[str, tuple[str, ...]]:
    codex = acp.codex if acp and acp.agent_type == "codex" else None
    return (codex.adapter_command, codex.adapter_args) if codex else (CODEX_ADAPTER, ())


def _overrides(acp: Acp | None) -> Mapping[str, str]:
    """The `config_overrides` without blank keys, which the gateway skips."""
    return {key: value for key, value in acp.config_overrides.items() if trim(key)} if acp else {}


def _map_risks(
    path: KeyPath, noun: str, old: Mapping[str, object], new: Mapping[str, object]
) -> Iterator[Risk]:
    """One risk for all keys that are set, changed or removed. A removed entry may have been a restriction."""
    groups = {
        "sets {}": [key for key in new if key not in old],
        "changes {}": [key for key in new if key in old and old[key] != new[key]],
        "removes {}": [key for key in old if key not in new],
    }
    if edits := [Message(verb, series([*map(named, keys)])) for verb, keys in groups.items() if keys]:
        first = [key for key in new if old.get(key) != new[key]][:1]
        yield _changed((*path, *first), "{} in its {}", series(edits), Message(noun))
