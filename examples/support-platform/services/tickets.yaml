# yaml-language-server: $schema=../../../schemas/mcp-service.schema.json
kind: MCPService
id: tickets
name: Tickets
transport: stdio
command: python3
args: [servers/samples.py, tickets]
