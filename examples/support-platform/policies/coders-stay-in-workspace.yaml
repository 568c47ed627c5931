# yaml-language-server: $schema=../../../schemas/policy.schema.json
kind: Policy
id: coders-stay-in-workspace
message: Coding agents work under /srv/work, and never approve their own requests.
require:
  properties:
    runtime:
      properties:
        acp:
          properties:
            allowed_roots:
              items:
                pattern: ^/srv/work/
                not: {pattern: '/\.\.(/|$)'}
            permission_mode:
              enum: [deny, interactive]
