{"id": "coder", "name": "Coder", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work", "env": {"MODE": "bad"}}}}
---
{"id": "writer", "name": "Writer", "runtime": {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv/work", "env": {"MODE": "same"}}}, "description": "bad"}
