id: support
name: Support desk
runtime:
  type: builtin
  builtin:
    model: {llm_route_id: chat}
    system_prompt: The shop's code is ${SHOP_CODE}.
routes: {llm_route_ids: [chat]}
---
kind: AgentRoute
agent_id: support
auth_policy: {require_virtual_key: true}
---
kind: Test
id: greets
agent: support
prompt: Hello
script: [{say: Welcome}]
expect: {contains: [welcome]}
