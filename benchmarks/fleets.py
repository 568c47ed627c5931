"""Repeatable fleets to measure on: agents of about 1.5 KB, over every runtime and seven topologies.

As in a real repository, many agents have warnings, so finding their positions is a part of every figure.
"""

import subprocess
from pathlib import Path
from textwrap import indent

from agentcfg.model.lock import Lock, LockedTool, LockEntry
from agentcfg.source.lock_file import lock_text

_KINDS = ("single", "sequential", "parallel", "loop", "supervisor", "planexecute", "deep")

_SHARED = """\
system_prompt: |
  You look after the merchants of one region, and only those.
  Check the handbook before you answer, and name the page.
  Raise a case when a question needs somebody from finance.
generation:
  max_tokens: 2048
  temperature: 0.3
tools:
  - mcp_service_id: handbook
    tools: [find, open_page]
  - mcp_service_id: cases
    tools: [raise_case, show_case]
middlewares:
  summarization: {enabled: true, trigger_tokens: 48000}
  skill:
    enabled: true
    skills:
      - name: chargeback
        description: Explain a chargeback
        content: Find the payment first, then give the deadline to dispute it.
permissions:
  mode: interactive
  timeout_seconds: 240
  auto_approve_tools: [handbook/find, handbook/open_page]
limits: {max_concurrent_turns: 6, turn_timeout_seconds: 180}
"""
_POLICY = "policy:\n  max_agent_depth: 2\n  budget: {max_turns_per_day: 5000, max_tokens_per_day: 4000000}\n"
_SERVICES = "resources:\n  mcp_service_ids: [handbook, cases]\n"
SERVICE = "kind: MCPService\nid: {0}\nname: {0}\ntransport: stdio\ncommand: /opt/{0}\n"
_PROJECT = """\
name: fleet
sources: [agents]
vars: {MODEL: small}
environments:
  dev: {}
  staging: {vars: {MODEL: medium}}
  prod: {vars: {MODEL: large}}
"""
_SERVED = """\
kind: Template
id: served
companions:
  - kind: LLMRoute
    id: ${AGENT_ID}-chat
    protocol: openai
    match_policy: {path_prefix: "/llm/${AGENT_ID}"}
    target_policy: {provider_target: {provider_id: main}}
    auth_policy: {require_virtual_key: true}
  - kind: AgentRoute
    id: ${AGENT_ID}
    agent_id: ${AGENT_ID}
    match_policy: {path_prefix: "/agents/${AGENT_ID}"}
    auth_policy: {require_virtual_key: true}
  - kind: VirtualKey
    id: ${AGENT_ID}-key
    allowed_route_ids: ["${AGENT_ID}"]
"""


def _topology(kind: str) -> str:
    text = f"topology:\n  kind: {kind}\n"
    if kind in ("loop", "planexecute", "deep"):
        text += "  max_iterations: 4\n"
    if kind == "planexecute":
        text += "  plan_execute:\n    planner:\n      generation: {temperature: 0}\n"
        text += "    executor:\n      max_iterations: 6\n"
    elif kind != "single":
        text += "  sub_agents:\n"
        for name in ("finder", "drafter", "checker"):
            text += f"    - name: {name}\n      description: Does the {name}'s share of a case\n"
            text += f"      system_prompt: You are the {name}. Keep to what the handbook says.\n"
            text += "      tools:\n        - mcp_service_id: handbook\n          tools: [find, open_page]\n"
    return text


def _builtin(content: str) -> str:
    return "runtime:\n  type: builtin\n  builtin:\n" + indent(content, "    ")


def agent(number: int, *, templated: bool = False) -> str:
    """One agent's file."""
    kind = _KINDS[number % len(_KINDS)]
    head = (
        f"# Region {number}\nid: desk-{number:05}\nname: Desk {number}\ndescription: Serves region {number}\n"
    )
    routes = f"routes:\n  llm_route_ids: [chat-{number}]\n"
    if number % 10 == 4:
        body = f"runtime:\n  type: http\n  http:\n    endpoint: https://desks.example.com/{number}\n"
    elif number % 10 == 9:
        body = f"runtime:\n  type: acp\n  acp:\n    agent_type: opencode\n    cwd: /srv/desk-{number}\n"
        body += f"    allowed_roots: [/srv/desk-{number}]\n    permission_mode: deny\n    max_instances: 3\n"
    elif templated:
        return f"{head}extends: [{kind}]\n{_builtin(f'model: {{llm_route_id: chat-{number}}}')}\n{routes}"
    else:
        model = f"model:\n  llm_route_id: chat-{number}\n  model: large\n"
        body = _builtin(model + _SHARED + _topology(kind)) + routes + _SERVICES
    return head + body + _POLICY


def _templates() -> str:
    base = (
        "kind: Template\nid: base\n" + _builtin("model:\n  model: ${MODEL}\n" + _SHARED) + _SERVICES + _POLICY
    )
    base += "environments:\n  prod:\n    runtime: {builtin: {limits: {max_concurrent_turns: 32}}}\n"
    kinds = (f"kind: Template\nid: {kind}\nextends: [base]\n{_builtin(_topology(kind))}" for kind in _KINDS)
    return "---\n".join((base, *kinds))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def write_files(folder: Path, count: int, *, broken: bool = False, templated: bool = False) -> Path:
    """A file an agent under `agents`. A broken fleet has one misspelt key in each."""
    for number in range(count):
        text = agent(number, templated=templated)
        text = text.replace("description:", "descripton:", 1) if broken else text
        _write(folder / "agents" / f"team-{number % 20:02}" / f"desk-{number:05}.yaml", text)
    if templated:
        _write(folder / "agents" / "templates.yaml", _templates())
        _write(folder / "agentcfg.yaml", _PROJECT)
    return folder


def write_served(folder: Path, count: int) -> Path:
    """The same files, in a project where a template gives each agent an LLM route, a route and a key."""
    for number in range(count):
        text = agent(number).replace(f"chat-{number}", f"desk-{number:05}-chat") + "extends: [served]\n"
        _write(folder / "agents" / f"team-{number % 20:02}" / f"desk-{number:05}.yaml", text)
    _write(folder / "agents" / "served.yaml", _SERVED)
    _write(folder / "agentcfg.yaml", "name: fleet\nsources: [agents]\n")
    return folder


def write_teams(folder: Path, teams: int, count: int) -> Path:
    """A repository with a project for each team, and the template of `write_served` in a shared folder."""
    for team in range(teams):
        root = write_served(folder / f"team-{team}", count)
        (root / "agents" / "served.yaml").unlink()
        _write(root / "agentcfg.yaml", f"name: team-{team}\nsources: [agents]\nshared: [../common]\n")
    _write(folder / "common" / "served.yaml", _SERVED)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return folder


def write_with_services(folder: Path, count: int, *, locked: bool) -> Path:
    """The same files, with 50 services of 40 tools. Each builtin agent takes one of them whole, too."""
    names = {"handbook": ["find", "open_page"], "cases": ["raise_case", "show_case"]}
    names |= {f"store-{number:02}": [] for number in range(48)}
    for number in range(count):
        own = f"store-{number % 48:02}"
        text = agent(number).replace("cases]", f"cases, {own}]")
        text = text.replace("\n    tools:\n", f"\n    tools:\n      - mcp_service_id: {own}\n")
        _write(folder / "agents" / f"team-{number % 20:02}" / f"desk-{number:05}.yaml", text)
    _write(folder / "agents" / "services.yaml", "---\n".join(map(SERVICE.format, names)))
    _write(folder / "agentcfg.yaml", "name: fleet\nsources: [agents]\n")
    if locked:
        entries = {name: [_lock_entry(name, tools)] for name, tools in names.items()}
        _write(folder / "agentcfg.lock", lock_text(Lock(services=entries)))
    return folder


def _lock_entry(service: str, names: list[str]) -> LockEntry:
    """40 tools, each with 280 characters of description and four described parameters."""
    parameter = {"type": "string", "description": "What to look for, as the merchant wrote it."}
    properties = dict.fromkeys(("query", "region", "since", "until"), parameter)
    schema = {"type": "object", "properties": properties, "required": ["query"]}
    names = [*names, *(f"{service}_tool_{number}" for number in range(40 - len(names)))]
    description = "Looks one record up, and returns its fields as text, in order of age. " * 4
    tools = [LockedTool(name=name, description=description, input_schema=schema) for name in names]
    return LockEntry(settings={"transport": "stdio", "command": f"/opt/{service}"}, tools=tools)


def commit(folder: Path) -> Path:
    """Make the folder a repository, with all that it holds in one commit."""
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "The fleet"]):
        subprocess.run([*git, *words], cwd=folder, check=True, capture_output=True)
    return folder


def commit_and_edit(folder: Path) -> Path:
    """Commit a fleet, and then let a tenth of its agents call one more tool."""
    for path in commit(folder).glob("agents/*/desk-*0.yaml"):
        _write(path, path.read_text(encoding="utf-8").replace("show_case]", "show_case, close_case]"))
    return folder


def write_bundle(folder: Path, count: int) -> Path:
    """The same agents as one GatewayBundle under `agents`."""
    items = ("  - " + indent(agent(number).partition("\n")[2], "    ").lstrip() for number in range(count))
    frame = "apiVersion: gateway.agw/v1alpha1\nkind: GatewayBundle\nagents:\n"
    _write(folder / "agents" / "bundle.yaml", frame + "".join(items))
    return folder
