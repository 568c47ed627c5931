{"id": "support", "name": "Support", "runtime": {"type": "builtin", "builtin": {"model": {"llm_route_id": "two"}, "system_prompt": "The shop's code is ${SHOP_CODE}."}}, "routes": {"llm_route_ids": ["two"]}, "resources": {"mcp_service_ids": []}, "description": "Bad"}
---
{"id": "sales", "name": "Sales", "runtime": {"type": "builtin", "builtin": {"model": {"llm_route_id": "one"}}}, "routes": {"llm_route_ids": ["one"]}, "resources": {"mcp_service_ids": []}, "description": "Bad"}
---
{"id": "early", "name": "Early", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "Bad"}
---
{"id": "late", "name": "Late", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "Bad"}
---
{"id": "added", "name": "Added", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "Bad"}
