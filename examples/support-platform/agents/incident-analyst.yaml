# yaml-language-server: $schema=../../../schemas/agent.schema.json
id: incident-analyst
name: Incident analyst
description: Finds what a wave of tickets has in common.
extends: [baseline]
runtime:
  builtin:
    system_prompt: Find the earliest sign of the incident, and say how sure you are.
    tools:
      - mcp_service_id: tickets
        tools: [search_tickets, get_ticket]
    topology:
      kind: deep
      max_iterations: 30
      sub_agents:
        - name: log-reader
          description: Searches the service logs for a time range.
          tools:
            - mcp_service_id: logs
              tools: [query]
    middlewares:
      reduction:
        enabled: true
        max_tokens_for_clear: 80000
      toolsearch:
        enabled: true
      plantask:
        enabled: true
    limits:
      turn_timeout_seconds: 600
