# yaml-language-server: $schema=../../../schemas/agent.schema.json
id: account-mover
name: Account mover
description: Plans and carries out a move between subscription plans.
extends: [baseline]
runtime:
  builtin:
    topology:
      kind: planexecute
      max_iterations: 5
      plan_execute:
        planner:
          generation:
            temperature: 0
        executor:
          tools:
            - mcp_service_id: billing
              tools: [get_subscription, change_plan]
          max_iterations: 8
    permissions:
      mode: interactive
      timeout_seconds: 900
      auto_approve_tools: [billing/get_subscription]
