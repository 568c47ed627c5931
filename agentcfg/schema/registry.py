"""Every published schema, and the type that it is generated from."""

SCHEMAS = {
    # Documents after composition. The schemas for editors are derived from these.
    "compiled-agent": "agentcfg.model.agent:Agent",
    "compiled-agent-route": "agentcfg.model.route:AgentRoute",
    "compiled-policy": "agentcfg.model.policy:Policy",
    "compiled-test": "agentcfg.model.test:Test",
    "compiled-project": "agentcfg.model.project:ProjectFile",
    "compiled-composition": "agentcfg.model.envelope:Composition",
    "compiled-bundle": "agentcfg.model.envelope:Bundle",
    # What commands print and save.
    "validate-output": "agentcfg.model.outputs.validate:ValidateOutput",
    "import-output": "agentcfg.model.outputs.imported:ImportOutput",
    "compile-output": "agentcfg.model.outputs.objects:ObjectsOutput",
    "plan-output": "agentcfg.model.outputs.plan:PlanOutput",
    "plan-file": "agentcfg.model.outputs.plan:PlanFile",
    "apply-output": "agentcfg.model.outputs.plan:ApplyOutput",
    "approvals-output": "agentcfg.model.outputs.approvals:ApprovalsOutput",
    "test-output": "agentcfg.model.outputs.reports:TestOutput",
    "run-report": "agentcfg.model.outputs.reports:RunReport",
    "session-report": "agentcfg.model.outputs.reports:SessionReport",
    "history-output": "agentcfg.model.outputs.plan:HistoryOutput",
}
"""`schemas/<name>.schema.json`, from a pydantic model or a `typing_extensions.TypedDict`."""
