{"id": "triage", "name": "Triage", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "Bad"}
---
{"id": "shared", "name": "Shared", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work"}}, "description": "First"}
