# yaml-language-server: $schema=../../../schemas/mcp-service.schema.json
kind: MCPService
id: billing
name: Billing
transport: stdio
command: python3
args: [servers/samples.py, billing]
