CREATE TABLE public.agentcfg_gates (
    store text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.agentcfg_history (
    store text NOT NULL,
    number integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.agentcfg_meta (
    schema_version integer NOT NULL,
    revision text NOT NULL
);
CREATE TABLE public.agentcfg_objects (
    kind text NOT NULL,
    id text NOT NULL,
    body text NOT NULL,
    created_at text NOT NULL,
    updated_at text NOT NULL
);
CREATE TABLE public.agentcfg_owners (
    store text NOT NULL,
    kind text NOT NULL,
    id text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.agentcfg_prompts (
    store text NOT NULL,
    correlation_id text NOT NULL,
    message_id bigint NOT NULL
);
CREATE TABLE public.agentcfg_requests (
    store text NOT NULL,
    number integer NOT NULL,
    correlation_id text NOT NULL,
    plan_id text NOT NULL,
    status text NOT NULL,
    body text NOT NULL
);
INSERT INTO public.agentcfg_gates VALUES ('', '{"approval":{"require":"risky","timeout":3153600000000000000,"telegram_executor":null},"protect":{"shop":["support"]}}');
INSERT INTO public.agentcfg_history VALUES ('', 1, '{"time":"2026-12-31T05:44:59Z","actor":"ann","project":"shop","environment":"default","plan_id":"5616dc469d2c5415144770d35ed5b04f","outcome":"applied","changes":[["agent","billing","create"],["agent","coder","create"],["agent","greeter","create"],["agent","patched","create"],["agent","retired","create"],["agent","shared","create"],["agent","support","create"],["agent","writer","create"],["agent_route","agent:retired:agents-retired","create"],["agent_route","way-in","create"]],"commit":"0d7185554a8c7433a9371dad4c59dd74920f9c77","dirty":false,"approved_by":null,"risks":["root-widened","runtime-changed"],"claimed":0,"gates_changed":true,"number":1}');
INSERT INTO public.agentcfg_history VALUES ('', 2, '{"time":"2026-12-31T05:45:03Z","actor":"dee","project":"desk","environment":"default","plan_id":"fa116de35a5111e6aa9f906f4d5df53a","outcome":"applied","changes":[["agent","triage","create"]],"commit":"5d00cda4fc1c080b21d67393bf0819a63dde50c0","dirty":false,"approved_by":null,"risks":["root-widened"],"claimed":0,"gates_changed":false,"number":2}');
INSERT INTO public.agentcfg_history VALUES ('', 3, '{"time":"2026-12-31T05:45:07Z","actor":"bob","project":"shop","environment":"default","plan_id":"cbc37b8167016b93bab70fc86c7ed6b2","outcome":"applied","changes":[["agent","support","update"]],"commit":"ebe697b07736a1722624fb25099b17e29c012568","dirty":false,"approved_by":null,"risks":[],"claimed":0,"gates_changed":false,"number":3}');
INSERT INTO public.agentcfg_history VALUES ('', 4, '{"time":"2026-12-31T05:45:11Z","actor":"ann","project":"shop","environment":"default","plan_id":"1c39c87f240b6cbf7cdaa0970b0dd4df","outcome":"applied","changes":[["agent","retired","delete"],["agent_route","agent:retired:agents-retired","delete"]],"commit":"894c8adedeb1988cce38b8f6b5795d6e2e3e5c0c","dirty":false,"approved_by":null,"risks":["deleted"],"claimed":0,"gates_changed":false,"number":4}');
INSERT INTO public.agentcfg_history VALUES ('', 5, '{"time":"2026-12-31T05:45:16Z","actor":"ann","project":"shop","environment":"default","plan_id":"c90dd5152b21d281de86222749e42f94","outcome":"applied","changes":[["agent","patched","update"]],"commit":"33f9b9eb37b14990f1f3635a2b8f68417d1d68fd","dirty":false,"approved_by":null,"risks":["drift-overwritten"],"claimed":0,"gates_changed":false,"number":5}');
INSERT INTO public.agentcfg_history VALUES ('', 6, '{"time":"2026-12-31T05:45:23Z","actor":"ann","project":"shop","environment":"default","plan_id":"0a3fc971204f96f3cf861037bb5d4585","outcome":"applied","changes":[],"commit":"660b8c80bea5d75121c819a8bc9c89c27b30d0dc","dirty":false,"approved_by":null,"risks":[],"claimed":0,"gates_changed":true,"number":6}');
INSERT INTO public.agentcfg_history VALUES ('', 7, '{"time":"2026-12-31T05:45:42Z","actor":"ann","project":"shop","environment":"default","plan_id":"e8afb707b85905ea203524678599d933","outcome":"applied","changes":[["agent","writer","update"]],"commit":"64c5f169ab234803b0101f16fb60d3fcf661515b","dirty":false,"approved_by":"bob","risks":["root-widened"],"claimed":0,"gates_changed":false,"number":7}');
INSERT INTO public.agentcfg_history VALUES ('', 8, '{"time":"2026-12-31T05:45:50Z","actor":"ann","project":"shop","environment":"default","plan_id":"29c9c7b4e488d0debce9a2ba8ba7c16b","outcome":"applied","changes":[["agent","support","update"]],"commit":"dd1ef2705f054389827b42e58aa583289bbb218d","dirty":false,"approved_by":null,"risks":[],"claimed":0,"gates_changed":false,"number":8}');
INSERT INTO public.agentcfg_meta VALUES (1, '6ba9cf7a360603ed');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'billing', '{"id":"billing","name":"Billing","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:44:59.624171Z', '2026-12-31T05:44:59.624171Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'coder', '{"id":"coder","name":"Coder","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work/code","allowed_roots":["/srv/work/code"],"env":{"TOKEN":"planted-literal"},"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:44:59.624171Z', '2026-12-31T05:44:59.624171Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'greeter', '{"id":"greeter","name":"Greeter","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:44:59.624171Z', '2026-12-31T05:44:59.624171Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'shared', '{"id":"shared","name":"Shared","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:44:59.624171Z', '2026-12-31T05:44:59.624171Z');
INSERT INTO public.agentcfg_objects VALUES ('agent_route', 'way-in', '{"id":"way-in","kind":"agent","protocol":"agent","disabled":false,"agent_id":"support","match_policy":{"path_prefix":"/agents/support"},"auth_policy":{"require_virtual_key":true}}', '2026-12-31T05:44:59.624171Z', '2026-12-31T05:44:59.624171Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'triage', '{"id":"triage","name":"Triage","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:45:03.588199Z', '2026-12-31T05:45:03.588199Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'stray', '{"id":"stray","name":"Stray","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:45:20.503195Z', '2026-12-31T05:45:20.503195Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'writer', '{"id":"writer","name":"Writer","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:44:59.624171Z', '2026-12-31T05:45:42.288120Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'support', '{"id":"support","name":"Support desk","description":"Second","runtime":{"type":"builtin","builtin":{"model":{"llm_route_id":"llm-support"},"system_prompt":"Help.\nThe shop''s code is planted-shop-code.","topology":{"kind":"single"}}},"routes":{"llm_route_ids":["llm-support"]},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:44:59.624171Z', '2026-12-31T05:45:50.293744Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'patched', '{"id":"patched","name":"Patched","description":"Hotfix","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T05:44:59.624171Z', '2026-12-31T05:45:55.890440Z');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'billing', '{"project":"shop","environment":"default","version":"2026-12-31T05:44:59.624171Z","secret_paths":[],"fingerprints":["0844e5c3c8909f7db4ec94393fe7dfae"]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'coder', '{"project":"shop","environment":"default","version":"2026-12-31T05:44:59.624171Z","secret_paths":[],"fingerprints":[]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'greeter', '{"project":"shop","environment":"default","version":"2026-12-31T05:44:59.624171Z","secret_paths":[],"fingerprints":["cc01c78fb41d19954baeadce5b613ab0"]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'shared', '{"project":"shop","environment":"default","version":"2026-12-31T05:44:59.624171Z","secret_paths":[],"fingerprints":["5464e25ce529fa7b0b6cb9adbe45eb99"]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent_route', 'way-in', '{"project":"shop","environment":"default","version":"2026-12-31T05:44:59.624171Z","secret_paths":[],"fingerprints":["4023cf7f33bec508db10eedcf473a8ea"]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'triage', '{"project":"desk","environment":"default","version":"2026-12-31T05:45:03.588199Z","secret_paths":[],"fingerprints":["9e811df829f1df383d4f1f2fdb9bb6ee"]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'patched', '{"project":"shop","environment":"default","version":"2026-12-31T05:45:16.900050Z","secret_paths":[],"fingerprints":["7ca93268c752430e1683ba8be74090c9"]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'writer', '{"project":"shop","environment":"default","version":"2026-12-31T05:45:42.288120Z","secret_paths":[],"fingerprints":["bb275cba76ebfa43f419d67f99e2ae4f"]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'support', '{"project":"shop","environment":"default","version":"2026-12-31T05:45:50.293744Z","secret_paths":[["runtime","builtin","system_prompt"]],"fingerprints":[]}');
INSERT INTO public.agentcfg_requests VALUES ('', 1, '57283fc908ea-cbbd332f4ab4', '57283fc908eafe5b389590d526c6db2d', 'success', '{"number":1,"request":{"correlation_id":"57283fc908ea-cbbd332f4ab4","plan_id":"57283fc908eafe5b389590d526c6db2d","project":"shop","environment":"default","requester":"ann","wording":{"question":"Apply 1 change to environment \"default\" of \"shop\"? Asked by \"ann\".","context":"0 to create, 1 to update, 0 to delete, 1 risk\n! agent \"coder\" can now work under \"/\"\nupdate agent \"coder\"\nStore: \"postgresql://localhost:37193/test_0\"\nWhole plan: agentcfg approvals show 57283fc908ea","details":"Plan for environment \"default\" in postgresql://localhost:37193/test_0\n\nRisks:\n  ! root-widened  agent \"coder\" can now work under \"/\"\n\nUpdates:\n  ~ agent \"coder\"\n      ~ runtime.acp.cwd: /srv/work/code -> /\n      ~ runtime.acp.allowed_roots: [/srv/work/code] -> [/]\n\nPlan: 0 to create, 1 to update, 0 to delete, 7 unchanged. 1 risk.\nPlan id: 57283fc908eafe5b389590d526c6db2d\nApplying it needs approval."},"timeout":3153600000.0},"created_at":1798695927.1198997,"expires_at":4952295927.1199,"message_id":0,"message_text":"","awaiting_text":false,"callbacks":[],"result":{"status":"success","selected_index":1,"by":"bob","channel":"command","note":"Too wide"},"resolved_at":1798695930.2851036,"used_at":null}');
INSERT INTO public.agentcfg_requests VALUES ('', 3, '5ef6b148409d-764987443f6f', '5ef6b148409d87255906578937ef7f1f', 'success', '{"number":3,"request":{"correlation_id":"5ef6b148409d-764987443f6f","plan_id":"5ef6b148409d87255906578937ef7f1f","project":"shop","environment":"default","requester":"ann","wording":{"question":"Apply 1 change to environment \"default\" of \"shop\"? Asked by \"ann\".","context":"0 to create, 1 to update, 0 to delete, 1 risk\n! agent \"writer\" can now work under \"/srv\"\nupdate agent \"writer\"\nStore: \"postgresql://localhost:37193/test_0\"\nWhole plan: agentcfg approvals show 5ef6b148409d","details":"Plan for environment \"default\" in postgresql://localhost:37193/test_0\n\nRisks:\n  ! root-widened  agent \"writer\" can now work under \"/srv\"\n\nUpdates:\n  ~ agent \"writer\"\n      ~ runtime.acp.cwd: /srv/work -> /srv\n      ~ runtime.acp.allowed_roots: [/srv/work] -> [/srv]\n\nPlan: 0 to create, 1 to update, 0 to delete, 0 unchanged. 1 risk.\nPlan id: 5ef6b148409d87255906578937ef7f1f\nApplying it needs approval."},"timeout":3153600000.0},"created_at":1798695960.9741876,"expires_at":4952295960.974188,"message_id":0,"message_text":"","awaiting_text":false,"callbacks":[],"result":{"status":"success","selected_index":0,"by":"bob","channel":"command","note":"Go on"},"resolved_at":1798695963.1280494,"used_at":null}');
INSERT INTO public.agentcfg_requests VALUES ('', 2, 'e8afb707b859-8bbfe1115ab5', 'e8afb707b85905ea203524678599d933', 'success', '{"number":2,"request":{"correlation_id":"e8afb707b859-8bbfe1115ab5","plan_id":"e8afb707b85905ea203524678599d933","project":"shop","environment":"default","requester":"ann","wording":{"question":"Apply 1 change to environment \"default\" of \"shop\"? Asked by \"ann\".","context":"0 to create, 1 to update, 0 to delete, 1 risk\n! agent \"writer\" can now work under \"/srv/work\"\nupdate agent \"writer\"\nStore: \"postgresql://localhost:37193/test_0\"\nWhole plan: agentcfg approvals show e8afb707b859","details":"Plan for environment \"default\" in postgresql://localhost:37193/test_0\n\nRisks:\n  ! root-widened  agent \"writer\" can now work under \"/srv/work\"\n\nUpdates:\n  ~ agent \"writer\"\n      ~ runtime.acp.cwd: /srv/work/text -> /srv/work\n      ~ runtime.acp.allowed_roots: [/srv/work/text] -> [/srv/work]\n\nPlan: 0 to create, 1 to update, 0 to delete, 7 unchanged. 1 risk.\nPlan id: e8afb707b85905ea203524678599d933\nApplying it needs approval."},"timeout":3153600000.0},"created_at":1798695933.7803347,"expires_at":4952295933.780334,"message_id":0,"message_text":"","awaiting_text":false,"callbacks":[],"result":{"status":"success","selected_index":0,"by":"bob","channel":"command","note":"Fine"},"resolved_at":1798695938.544036,"used_at":1798695942.2737715}');
INSERT INTO public.agentcfg_requests VALUES ('', 4, '1d5ad088547d-29d89f734170', '1d5ad088547dc909a1bc3ba7241dd783', 'pending', '{"number":4,"request":{"correlation_id":"1d5ad088547d-29d89f734170","plan_id":"1d5ad088547dc909a1bc3ba7241dd783","project":"shop","environment":"default","requester":"ann","wording":{"question":"Apply 1 change to environment \"default\" of \"shop\"? Asked by \"ann\".","context":"0 to create, 1 to update, 0 to delete, 1 risk\n! agent \"coder\" can now work under \"/srv\"\nupdate agent \"coder\"\nStore: \"postgresql://localhost:37193/test_0\"\nWhole plan: agentcfg approvals show 1d5ad088547d","details":"Plan for environment \"default\" in postgresql://localhost:37193/test_0\n\nRisks:\n  ! root-widened  agent \"coder\" can now work under \"/srv\"\n\nUpdates:\n  ~ agent \"coder\"\n      ~ runtime.acp.cwd: /srv/work/code -> /srv\n      ~ runtime.acp.allowed_roots: [/srv/work/code] -> [/srv]\n\nPlan: 0 to create, 1 to update, 0 to delete, 0 unchanged. 1 risk.\nPlan id: 1d5ad088547dc909a1bc3ba7241dd783\nApplying it needs approval."},"timeout":3153600000.0},"created_at":1798695969.787794,"expires_at":4952295969.787794,"message_id":0,"message_text":"","awaiting_text":false,"callbacks":[],"result":{"status":"pending","selected_index":null,"by":null,"channel":null,"note":""},"resolved_at":null,"used_at":null}');
ALTER TABLE ONLY public.agentcfg_gates
    ADD CONSTRAINT agentcfg_gates_pkey PRIMARY KEY (store);
ALTER TABLE ONLY public.agentcfg_history
    ADD CONSTRAINT agentcfg_history_pkey PRIMARY KEY (store, number);
ALTER TABLE ONLY public.agentcfg_objects
    ADD CONSTRAINT agentcfg_objects_pkey PRIMARY KEY (kind, id);
ALTER TABLE ONLY public.agentcfg_owners
    ADD CONSTRAINT agentcfg_owners_pkey PRIMARY KEY (store, kind, id);
ALTER TABLE ONLY public.agentcfg_prompts
    ADD CONSTRAINT agentcfg_prompts_pkey PRIMARY KEY (store);
ALTER TABLE ONLY public.agentcfg_requests
    ADD CONSTRAINT agentcfg_requests_pkey PRIMARY KEY (store, number);
