# yaml-language-server: $schema=../../../schemas/agent.schema.json
id: translator
name: Translator
description: A vendor's agent, listed so that its usage is put down to us.
runtime:
  type: http # agentcfg: ignore[http-not-runnable]
  http:
    endpoint: https://translate.example.com/agent
    auth_ref: translator-token
routes:
  llm_route_ids: [translation]
