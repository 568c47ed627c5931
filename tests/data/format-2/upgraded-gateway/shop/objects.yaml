{"id": "support", "name": "Support desk", "runtime": {"type": "builtin", "builtin": {"model": {"llm_route_id": "llm-support"}, "system_prompt": "Help.\nThe shop's code is ${SHOP_CODE}."}}, "routes": {"llm_route_ids": ["llm-support"]}, "resources": {"mcp_service_ids": []}, "description": "Third"}
---
{"kind": "AgentRoute", "agent_id": "support", "match_policy": {"path_prefix": "/agents/support"}, "auth_policy": {"require_virtual_key": true}, "id": "way-in"}
---
{"id": "coder", "name": "Coder", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "${CODER_ROOT}", "env": {"TOKEN": "planted-literal"}}}, "description": "First"}
---
{"id": "writer", "name": "Writer", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "${WRITER_ROOT}"}}, "description": "First"}
---
{"id": "greeter", "name": "Greeter", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "First"}
---
{"id": "patched", "name": "Patched", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "Second"}
---
{"id": "shared", "name": "Shared", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "First"}
---
{"kind": "Policy", "id": "described", "message": "Describe it.", "require": {"required": ["description"]}}
---
{"kind": "Provider", "id": "main", "provider_type": "openai", "api_key": "${MAIN_KEY}", "network": {"proxy_url": "http://ann:planted-literal@proxy.invalid:3128", "extra_headers": {"X-Team": "planted-literal"}}}
---
{"kind": "ManagedModel", "provider_id": "main", "upstream_model": "old/big", "enabled": false, "capability_overrides": {}}
---
{"kind": "ManagedModel", "provider_id": "main", "upstream_model": "small"}
---
{"kind": "LLMRoute", "id": "llm-support", "protocol": "openai", "match_policy": {"path_prefix": "/llm/llm-support"}, "target_policy": {"provider_target": {"provider_id": "main"}}, "auth_policy": {"require_virtual_key": true}}
---
{"kind": "LLMRoute", "id": "pool", "protocol": "openai", "match_policy": {"path_prefix": "/llm/pool"}, "target_policy": {"model_targets": [{"name": "fast", "candidates": [{"provider_id": "main", "upstream_model": "small"}]}]}, "auth_policy": {"require_virtual_key": true}}
---
{"kind": "MCPService", "id": "docs", "name": "Docs", "transport": "stdio", "command": "docs-server", "env": {"INDEX": "planted-literal"}}
---
{"kind": "MCPService", "id": "crm", "name": "Crm", "transport": "streamable_http", "url": "https://crm.invalid/mcp", "auth": {"type": "basic", "username": "ann", "password": "planted-literal"}}
---
{"kind": "MCPService", "id": "web", "name": "Web", "transport": "streamable_http", "url": "https://web.invalid/mcp", "auth": {"type": "api_key", "api_key": "planted-literal"}}
---
{"kind": "MCPRoute", "service_id": "docs", "match_policy": {"path_prefix": "/mcp/docs"}, "auth_policy": {"require_virtual_key": true}}
---
{"kind": "VirtualKey", "id": "support", "allowed_route_ids": ["way-in", "llm-support", "pool"]}
