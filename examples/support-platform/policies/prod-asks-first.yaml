# yaml-language-server: $schema=../../../schemas/policy.schema.json
kind: Policy
id: prod-asks-first
message: Agents in prod must ask before they run a tool.
only_in: [prod]
when:
  properties:
    runtime:
      required: [builtin]
require:
  properties:
    runtime:
      properties:
        builtin:
          required: [permissions]
          properties:
            permissions:
              required: [mode]
              properties:
                mode: {const: interactive}
