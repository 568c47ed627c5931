# yaml-language-server: $schema=../../../schemas/mcp-service.schema.json
kind: MCPService
id: logs
name: Service logs
transport: stdio
command: python3
args: [servers/samples.py, logs]
