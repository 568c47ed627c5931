"""Inputs in which one thing is very many, to show that the cost grows no faster than the input."""

import json
import random
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.fleets import write_bundle


def _agent(number: int, **builtin: Any) -> dict[str, Any]:
    name, route = f"desk-{number:05}", f"chat-{number}"
    runtime = {"type": "builtin", "builtin": {"model": {"llm_route_id": route}, **builtin}}
    return {
        "id": name,
        "name": name,
        "description": "Serves one region",
        "runtime": runtime,
        "routes": {"llm_route_ids": [route]},
    }


def _route(agent_id: str, number: int) -> dict[str, Any]:
    return {
        "kind": "AgentRoute",
        "agent_id": agent_id,
        "match_policy": {"path_prefix": f"/desks/{number}"},
        "auth_policy": {"require_virtual_key": True},
    }


def _write(folder: Path, pieces: Iterable[str]) -> Path:
    (folder / "agents").mkdir(parents=True, exist_ok=True)
    with (folder / "agents" / "all.yaml").open("w", encoding="utf-8") as file:
        file.writelines(pieces)
    return folder


def _write_all(folder: Path, documents: Iterable[dict[str, Any]]) -> Path:
    return _write(folder, (f"---\n{json.dumps(document)}\n" for document in documents))


def write_documents(folder: Path, count: int) -> Path:
    """Agents without any finding, as the documents of one file."""
    return _write_all(folder, map(_agent, range(count)))


def write_stale_routes(folder: Path, count: int) -> Path:
    """Agents, and for each a route that still names it by an old id."""
    routes = (_route(f"old-desk-{number:05}", number) for number in range(count))
    return _write_all(folder, [*map(_agent, range(count)), *routes])


def write_unrestricted_keys(folder: Path, count: int) -> Path:
    """Agents, each behind a route that needs a key, and as many keys that may use every route."""
    tools = [{"mcp_service_id": "handbook", "tools": ["find", "open_page", "quote"]}]
    documents: list[dict[str, Any]] = []
    for number in range(count):
        agent = _agent(number, tools=tools) | {"resources": {"mcp_service_ids": ["handbook"]}}
        route = _route(f"desk-{number:05}", number)
        documents += [agent, route, {"kind": "VirtualKey", "id": f"key-{number:05}"}]
    return _write_all(folder, documents)


def write_prompt(folder: Path, kilobytes: int, edited: bool) -> Path:
    """One agent with a long prompt. The edit changes every other line."""
    choices, words = random.Random(1).choices, [f"w{number:03}" for number in range(1000)]
    lines = [" ".join(choices(words, k=10)) for _ in range(kilobytes * 20)]
    lines[::2] = [f"x{line}" if edited else line for line in lines[::2]]
    return _write_all(folder, [_agent(0, system_prompt="\n".join(lines))])


def write_sub_agents(folder: Path, count: int, edited: bool) -> Path:
    """One agent with many sub-agents. The edit changes the prompt of each."""
    verb = "Check" if edited else "Draft"
    children = [
        {"name": f"part-{number}", "description": "Does one part", "system_prompt": f"{verb} part {number}."}
        for number in range(count)
    ]
    return _write_all(folder, [_agent(0, topology={"kind": "supervisor", "sub_agents": children})])


def write_bundle_ending(folder: Path, ending: str) -> Path:
    """A bundle of 5 MB, with these lines at its end."""
    with (write_bundle(folder, 2800) / "agents" / "bundle.yaml").open("a", encoding="utf-8") as file:
        file.write(ending)
    return folder


def write_tiny_items(folder: Path) -> Path:
    """A list of one-letter items that fills 63 MiB."""
    return _write(folder, ["[", *["a," * 2**19] * 63, "]"])


def create_agents(count: int) -> None:
    """Create agents through a Manager, one call each, in the working directory's store."""
    from agentcfg import Manager  # a child's peak memory counts what the benchmark had loaded

    with Manager(".agentcfg/default.db") as manager:
        for number in range(count):
            manager.create(_agent(number))


if __name__ == "__main__":
    create_agents(int(sys.argv[1]))
