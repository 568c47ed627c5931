# yaml-language-server: $schema=../../../schemas/agent.schema.json
id: support
name: Support
description: Answers customers, and closes tickets once a person agrees.
extends: [long-conversation, served]
runtime:
  builtin:
    model:
      retry:
        max_retries: 2
    system_prompt: {$file: ../prompts/support.md}
    generation:
      temperature: 0.2
    tools:
      - mcp_service_id: docs
        tools: [search, read_page]
      - mcp_service_id: tickets
        tools: ["*_ticket"]
    middlewares:
      agentsmd:
        enabled: true
        docs:
          - path: STYLE.md
            content: {$file: ../prompts/house-style.md}
      skill:
        enabled: true
        skills:
          - $skill: ../skills/refund
          - $skill: ../skills/escalate
    permissions:
      mode: interactive
      auto_approve_tools: [docs/search, docs/read_page, tickets/get_ticket]
