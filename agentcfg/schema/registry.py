"""Every published schema, and the type that it is generated from."""

SCHEMAS = {
    # Documents after composition. The schemas for editors are derived from these.
    "compiled-agent": "agentcfg.model.agent:Agent",
    "compiled-agent-route": "agentcfg.model.route:AgentRoute",
    "compiled-policy": "agentcfg.model.policy:Policy",
    "compiled-test": "agentcfg.model.test:Test",
    "project": "agentcfg.model.project:ProjectFile",
    # What commands print and save.
    "validate-output": "agentcfg.model.outputs.validate:ValidateOutput",
    "compile-output": "agentcfg.model.outputs.objects:ObjectsOutput",
}
"""`schemas/<name>.schema.json`, from a pydantic model or a `typing_extensions.TypedDict`."""
