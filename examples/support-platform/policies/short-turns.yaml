# yaml-language-server: $schema=../../../schemas/policy.schema.json
kind: Policy
id: short-turns
message: A turn may take ten minutes at most.
require:
  properties:
    runtime:
      properties:
        builtin:
          properties:
            limits:
              properties:
                turn_timeout_seconds: {maximum: 600}
