# yaml-language-server: $schema=../../../schemas/agent.schema.json
id: bug-fixer
name: Bug fixer
description: Drafts a fix for a bug that support has confirmed.
runtime:
  type: acp
  acp:
    agent_type: codex
    cwd: /srv/work/product
    idle_ttl: 15m
    max_instances: 2
    permission_mode: interactive
environments:
  # In dev and staging, the gateway's host is signed in already.
  prod:
    runtime:
      acp:
        env:
          OPENAI_API_KEY: ${OPENAI_API_KEY}
