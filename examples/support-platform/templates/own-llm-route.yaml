# yaml-language-server: $schema=../../../schemas/template.schema.json
# Each agent has an LLM route of its own, so that the gateway puts its usage down to it.
kind: Template
id: own-llm-route
companions:
  - kind: LLMRoute
    id: ${AGENT_ID}-chat
    protocol: openai
    match_policy:
      path_prefix: /llm/${AGENT_ID}
    target_policy:
      default_model: fast
      model_targets:
        - name: fast
          candidates: [{provider_id: main, upstream_model: gpt-4o-mini}]
        - name: smart
          candidates: [{provider_id: main, upstream_model: gpt-4o}]
    auth_policy:
      require_virtual_key: true
