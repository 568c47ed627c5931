# yaml-language-server: $schema=../../../schemas/template.schema.json
# For agents that talk with one person for a long time.
kind: Template
id: long-conversation
extends: [baseline]
runtime:
  builtin:
    middlewares:
      summarization:
        enabled: true
        trigger_tokens: 60000
      patchtoolcalls:
        enabled: true
