# yaml-language-server: $schema=../../../schemas/agent.schema.json
id: translator
name: Translator
description: A vendor's agent, listed so that its usage is put down to us.
extends: [own-llm-route]
runtime:
  type: http # agentcfg: ignore[http-not-runnable]
  http:
    endpoint: https://translate.example.com/agent
    auth_ref: translator-token
routes:
  llm_route_ids: [translator-chat]
companions:
  - kind: VirtualKey
    id: translator-key
    description: Lets the vendor's agent call our models.
    allowed_route_ids: [translator-chat]
