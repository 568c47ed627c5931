# yaml-language-server: $schema=../../../schemas/agent-route.schema.json
kind: AgentRoute
id: support
agent_id: support
match_policy:
  path_prefix: /agents/support
auth_policy:
  require_virtual_key: true
