# yaml-language-server: $schema=../../../schemas/agent.schema.json
id: article-writer
name: Article writer
description: Turns a solved ticket into a help article.
extends: [baseline]
runtime:
  builtin:
    topology:
      kind: sequential
      sub_agents:
        - name: gather
          topology:
            kind: parallel
            sub_agents:
              - name: ticket-reader
                system_prompt: Summarize the problem and the fix in the ticket.
                tools:
                  - mcp_service_id: tickets
                    tools: [get_ticket]
              - name: docs-reader
                system_prompt: List the existing pages on this topic, and what they leave out.
                tools:
                  - mcp_service_id: docs
                    tools: [search]
        - name: polish
          topology:
            kind: loop
            max_iterations: 3
            sub_agents:
              - name: writer
                system_prompt: {$file: ../prompts/house-style.md}
              - name: editor
                model:
                  llm_route_id: ${AGENT_ID}-chat
                  model: smart
                system_prompt: Point out anything unclear or untrue in the draft.
