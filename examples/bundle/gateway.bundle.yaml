# yaml-language-server: $schema=../../schemas/bundle.schema.json
# A file for the gateway's own CLI. agentcfg manages every object in it.
apiVersion: gateway.agw/v1alpha1
kind: GatewayBundle
providers:
  - id: openai
    provider_type: openai
    api_key: ${OPENAI_API_KEY}
llmRoutes:
  - id: handbook-chat
    protocol: openai
    match_policy:
      path_prefix: /llm/handbook
    target_policy:
      provider_target:
        provider_id: openai
    auth_policy:
      require_virtual_key: true
agents:
  - id: handbook
    name: Handbook
    description: Answers staff questions about the handbook.
    runtime:
      type: builtin
      builtin:
        model:
          llm_route_id: handbook-chat
          model: gpt-4o
        system_prompt: Answer in two sentences, and name the handbook's section.
    routes:
      llm_route_ids: [handbook-chat]
agentRoutes:
  - agent_id: handbook
    match_policy:
      path_prefix: /agents/handbook
    auth_policy:
      require_virtual_key: true
