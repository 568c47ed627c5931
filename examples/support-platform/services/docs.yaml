# yaml-language-server: $schema=../../../schemas/mcp-service.schema.json
kind: MCPService
id: docs
name: Documentation
transport: stdio
command: python3
args: [servers/samples.py, docs]
