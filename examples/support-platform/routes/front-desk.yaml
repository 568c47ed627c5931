# yaml-language-server: $schema=../../../schemas/agent-route.schema.json
kind: AgentRoute
id: front-desk
agent_id: front-desk
match_policy:
  path_prefix: /agents/front-desk
auth_policy:
  require_virtual_key: true
