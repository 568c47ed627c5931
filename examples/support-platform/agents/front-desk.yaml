# yaml-language-server: $schema=../../../schemas/agent.schema.json
id: front-desk
name: Front desk
description: Hands each question to the specialist for it.
extends: [long-conversation, served]
runtime:
  builtin:
    system_prompt:
      $join:
        - Work out what the customer needs, then hand over to one specialist.
        - {$file: ../prompts/house-style.md}
    topology:
      kind: supervisor
      sub_agents:
        - name: billing
          description: Invoices, charges and payment methods.
          system_prompt: Explain the charge from the invoice. Never guess an amount.
          tools:
            - mcp_service_id: billing
              tools: [get_invoice]
        - name: technical
          description: Errors, set-up and how-to questions.
          system_prompt: Answer from the documentation, and link the page that you used.
          tools:
            - mcp_service_id: docs
              tools: [search, read_page]
environments:
  prod:
    runtime:
      builtin:
        permissions:
          auto_approve_tools: [docs/search, docs/read_page]
