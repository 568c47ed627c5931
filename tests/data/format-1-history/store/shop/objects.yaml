{"id": "support", "name": "Support desk", "runtime": {"type": "builtin", "builtin": {"model": {"llm_route_id": "llm-support"}, "system_prompt": "Help.\nThe shop's code is ${SHOP_CODE}."}}, "routes": {"llm_route_ids": ["llm-support"]}, "resources": {"mcp_service_ids": []}, "description": "Second"}
---
{"kind": "AgentRoute", "agent_id": "support", "match_policy": {"path_prefix": "/agents/support"}, "auth_policy": {"require_virtual_key": true}, "id": "way-in"}
---
{"id": "coder", "name": "Coder", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "${CODER_ROOT}", "env": {"TOKEN": "planted-literal"}}}, "description": "First"}
---
{"id": "writer", "name": "Writer", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "${WRITER_ROOT}"}}, "description": "First"}
---
{"id": "billing", "name": "Billing", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "First"}
---
{"id": "greeter", "name": "Greeter", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "First"}
---
{"id": "patched", "name": "Patched", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "Second"}
---
{"id": "shared", "name": "Shared", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "First"}
---
{"kind": "Policy", "id": "described", "message": "Describe it.", "require": {"required": ["description"]}}
