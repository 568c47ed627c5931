# yaml-language-server: $schema=../../../schemas/template.schema.json
kind: Template
id: baseline
extends: [own-llm-route]
runtime:
  type: builtin
  builtin:
    model:
      llm_route_id: ${AGENT_ID}-chat
      model: ${MODEL}
    permissions:
      mode: auto_approve  # outside prod, the services hold only test data
    limits:
      max_concurrent_turns: ${TURNS_AT_ONCE}
      turn_timeout_seconds: 120
policy:
  max_agent_depth: 3
environments:
  prod:
    runtime:
      builtin:
        permissions:
          mode: interactive
