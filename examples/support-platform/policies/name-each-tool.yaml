# yaml-language-server: $schema=../../../schemas/policy.schema.json
kind: Policy
id: name-each-tool
message: Name the tools that an agent needs, or lock its services; a server may gain new ones.
hint: add a `tools` list beside `mcp_service_id`
require:
  # Applies itself to every mapping and list, so that sub-agents and roles are covered at any depth.
  $defs:
    anywhere:
      dependentRequired:
        mcp_service_id: [tools]
      additionalProperties: {$ref: "#/$defs/anywhere"}
      items: {$ref: "#/$defs/anywhere"}
  $ref: "#/$defs/anywhere"
