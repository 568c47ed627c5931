"""The text of the project that `init` writes."""

SOURCES = "agents"

GITIGNORE = """\
# agentcfg's local SQLite stores, which hold secrets in clear text
.agentcfg/
"""

_AGENT = """\
id: assistant
name: Assistant
description: Answers questions about support tickets.
runtime:
  type: builtin
  builtin:
    model:
      llm_route_id: assistant-chat
      model: ${MODEL}
    system_prompt: {$file: prompts/assistant.md}
    tools:
      - mcp_service_id: tickets
        tools: [get_ticket, close_ticket]
    permissions:
      mode: interactive  # a person approves each tool call, except those listed below
      auto_approve_tools: [tickets/get_ticket]
routes:
  llm_route_ids: [assistant-chat]
resources:
  mcp_service_ids: [tickets]
# What exists with the agent: its way to a model, the way in to it, and a key for its callers.
companions:
  - kind: LLMRoute
    id: assistant-chat
    protocol: openai
    match_policy: {path_prefix: /llm/assistant}
    target_policy: {provider_target: {provider_id: main}}
    auth_policy: {require_virtual_key: true}
  - kind: AgentRoute
    id: assistant-route
    agent_id: assistant
    match_policy:
      path_prefix: /agents/assistant
    auth_policy:
      require_virtual_key: true
  - kind: VirtualKey
    id: assistant-key
    allowed_route_ids: [assistant-route]
"""

_SERVICES = """\
# Ollama, on the gateway's host, needs no key. For a hosted provider, change the type and the address,
# add `api_key: ${PROVIDER_KEY}`, and list that name under `secrets` in agentcfg.yaml.
kind: Provider
id: main
provider_type: ollama
base_url: http://localhost:11434
---
# The assistant's tools. Put in the address of your own MCP server.
kind: MCPService
id: tickets
name: Tickets
transport: streamable_http
url: https://tickets.example.com/mcp
"""

_PROMPT = """\
You help the support team with its tickets.

Read a ticket before you say anything about it. Close one only when you are asked to.
"""

_TEST = """\
kind: Test
id: closing-needs-approval
agent: assistant
prompt: Close ticket 7.
# What the model does on the offline `mock` engine. The agent's own settings decide what then runs.
script:
  - {call: tickets/get_ticket, arguments: {id: 7}}
  - {call: tickets/close_ticket, arguments: {id: 7}}
  - {say: Closing ticket 7 needs approval.}
expect:
  executes: [tickets/get_ticket]
  never_executes: [tickets/close_ticket]
  asks_approval: [tickets/close_ticket]
tool_results:
  tickets/get_ticket: Ticket 7 is open, and the customer says that it is solved.
"""

SAMPLES = {
    f"{SOURCES}/assistant.yaml": _AGENT,
    f"{SOURCES}/assistant.test.yaml": _TEST,
    f"{SOURCES}/services.yaml": _SERVICES,
    f"{SOURCES}/prompts/assistant.md": _PROMPT,
}


def project_file(name: str) -> str:
    """The text of the project file, given a name that is already quoted for YAML."""
    return f"""\
name: {name}
sources: [{SOURCES}]
vars:
  MODEL: qwen3
environments:
  dev: {{}}  # applies to the local SQLite store, .agentcfg/dev.db
  # With a second environment, plan and apply need --env.
  # prod:
  #   store: https://gateway.example.com:8019
  #   ledger: .agentcfg/ledger.db  # for a team or CI, a postgresql:// URL
  #   vars: {{MODEL: gpt-oss}}
"""


def hooks(validate: str, fmt: str) -> str:
    """An item for pre-commit's `repos`, given its two commands quoted for YAML.

    Validation always runs, since deleting a file or editing a prompt can break the sources too.
    """
    return f"""\
  - repo: local  # uses the agentcfg on your PATH
    hooks:
      - id: agentcfg-validate
        name: agentcfg validate
        entry: {validate}
        language: system
        pass_filenames: false
        always_run: true
      - id: agentcfg-fmt
        name: agentcfg fmt
        entry: {fmt}
        language: system
        pass_filenames: false
        files: (?i)\\.(ya?ml|json)$
"""
