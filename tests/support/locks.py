"""Projects with a lock file that no server was asked for."""

from agentcfg.model.lock import Lock, LockedTool, LockEntry
from agentcfg.source.lock_file import lock_text
from tests.support.builders import builtin_agent

READ_ONLY = {"read_only": True, "destructive": False, "idempotent": True}
FILES = {
    "read_file": {"description": "Read a file.", **READ_ONLY},
    "read_dir": {"description": "List a folder.", **READ_ONLY},
    "write_file": {"description": "Write a file."},
}


def service(name="files", **fields):
    settings = {"transport": "stdio", "command": f"/opt/{name}"}
    return {"kind": "MCPService", "id": name, "name": name.title(), **settings, **fields}


def entry(name, tools, **fields):
    """The entry for `service(name)`, unless the fields say otherwise. `tools` are fields by name."""
    if "environments" not in fields:
        fields.setdefault("settings", {"transport": "stdio", "command": f"/opt/{name}"})
    return LockEntry(tools=[LockedTool(name=tool, **rest) for tool, rest in tools.items()], **fields)


def write_lock(ws, **services):
    """Each service has its tools, or a list of entries."""
    entries = {
        name: each if isinstance(each, list) else [entry(name, each)] for name, each in services.items()
    }
    ws.write("agentcfg.lock", lock_text(Lock(services=entries)).encode())


def user(agent_id="a", *, exempt=None, **selections):
    """An agent with these tools of each service. None takes the service whole."""
    tools = [
        {"mcp_service_id": name} | ({"tools": names} if names else {}) for name, names in selections.items()
    ]
    asking = (
        {"mode": "auto_approve"} if exempt is None else {"mode": "interactive", "auto_approve_tools": exempt}
    )
    return builtin_agent(agent_id, services=selections, tools=tools, permissions=asking)


def write_sources(ws, *documents, **settings):
    ws.write("agentcfg.yaml", {"name": "demo", "sources": ["src"], **settings})
    for old in ws.root.glob("src/*"):
        old.unlink()
    for index, document in enumerate(documents):
        ws.write(f"src/{index}.yaml", document)
