# yaml-language-server: $schema=../../schemas/project.schema.json
name: support-platform
sources: [agents, services, templates, policies, tests]
vars:
  MODEL: fast
  TURNS_AT_ONCE: 2
secrets: [OPENAI_API_KEY]
factories: [triage-router]
rules:
  unbounded-loop: error
gateway: {version: 0.5}
environments:
  dev:
    prune: true
  staging:
    vars:
      MODEL: smart
    prune: true
  prod:
    store: https://gateway.example.com:8019
    ledger: ${LEDGER_URL}
    vars:
      MODEL: smart
      TURNS_AT_ONCE: 16
    prune: true
    protect: [support]
    approval:
      require: risky
