# yaml-language-server: $schema=../../../schemas/policy.schema.json
kind: Policy
id: say-what-it-is-for
message: Give each agent a description, for whoever is on call.
severity: warning
require:
  required: [description]
