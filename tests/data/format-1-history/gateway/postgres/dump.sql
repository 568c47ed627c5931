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
INSERT INTO public.agentcfg_gates VALUES ('http://localhost:40045', '{"approval":{"require":"risky","timeout":3153600000000000000,"telegram_executor":null},"protect":{"shop":["support"]}}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:40045', 1, '{"time":"2026-12-31T05:35:25Z","actor":"ann","project":"shop","environment":"default","plan_id":"6c3433d7f9acb9399607401de41b2644","outcome":"applied","changes":[["agent","billing","create"],["agent","coder","create"],["agent","greeter","create"],["agent","patched","create"],["agent","retired","create"],["agent","shared","create"],["agent","support","create"],["agent","writer","create"],["agent_route","agent:retired:agents-retired","create"],["agent_route","way-in","create"]],"commit":"c48bda999fc44e7ba2997e8467a0b9f07ca5f089","dirty":false,"approved_by":null,"risks":["root-widened","runtime-changed"],"claimed":0,"gates_changed":true,"number":1}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:40045', 2, '{"time":"2026-12-31T05:35:31Z","actor":"dee","project":"desk","environment":"default","plan_id":"97680f9bb3a2e988c68923a94b301621","outcome":"applied","changes":[["agent","triage","create"]],"commit":"d5570ae4b5933625dae25c384ff2ecbd28e09081","dirty":false,"approved_by":null,"risks":["root-widened"],"claimed":0,"gates_changed":false,"number":2}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:40045', 3, '{"time":"2026-12-31T05:35:40Z","actor":"bob","project":"shop","environment":"default","plan_id":"f702826f19ecb33bd2f7786279887f51","outcome":"applied","changes":[["agent","support","update"]],"commit":"99219bbfa9797aad712f97d9e5774f0e386bad9c","dirty":false,"approved_by":null,"risks":[],"claimed":0,"gates_changed":false,"number":3}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:40045', 4, '{"time":"2026-12-31T05:35:49Z","actor":"ann","project":"shop","environment":"default","plan_id":"9b3b1bc04af107beef26a7d36a858f76","outcome":"applied","changes":[["agent","retired","delete"],["agent_route","agent:retired:agents-retired","delete"]],"commit":"1d65e518d5542d10117203ebc120cf68594fdb90","dirty":false,"approved_by":null,"risks":["deleted"],"claimed":0,"gates_changed":false,"number":4}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:40045', 5, '{"time":"2026-12-31T05:35:56Z","actor":"ann","project":"shop","environment":"default","plan_id":"05a4a1e6a616651d40059bc06c240a3a","outcome":"applied","changes":[["agent","patched","update"]],"commit":"095df1f057c742d41a3a5b5121364894b6c53abf","dirty":false,"approved_by":null,"risks":["drift-overwritten"],"claimed":0,"gates_changed":false,"number":5}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:40045', 6, '{"time":"2026-12-31T05:36:00Z","actor":"ann","project":"shop","environment":"default","plan_id":"ab40f65cd63e3cf1299f8100e85f16ad","outcome":"applied","changes":[],"commit":"115622cf80f769a0c9d404103daa94afc76f6416","dirty":false,"approved_by":null,"risks":[],"claimed":0,"gates_changed":true,"number":6}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:40045', 7, '{"time":"2026-12-31T05:36:15Z","actor":"ann","project":"shop","environment":"default","plan_id":"17e36c9add227316a06391b9f83d8594","outcome":"applied","changes":[["agent","writer","update"]],"commit":"91cbc904904fa8483a8c01c557c41f2cf496cdc0","dirty":false,"approved_by":"bob","risks":["root-widened"],"claimed":0,"gates_changed":false,"number":7}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:40045', 8, '{"time":"2026-12-31T05:36:21Z","actor":"ann","project":"shop","environment":"default","plan_id":"db6ee084042f2d3edc28c3a26e15741a","outcome":"applied","changes":[["agent","support","update"]],"commit":"36b322ebab3dd7c6ced85058cfe322d80127468c","dirty":false,"approved_by":null,"risks":[],"claimed":0,"gates_changed":false,"number":8}');
INSERT INTO public.agentcfg_meta VALUES (1, '');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent', 'billing', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:01Z","secret_paths":[],"fingerprints":["0844e5c3c8909f7db4ec94393fe7dfae"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent', 'coder', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:02Z","secret_paths":[],"fingerprints":[]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent', 'greeter', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:02.000001Z","secret_paths":[],"fingerprints":["cc01c78fb41d19954baeadce5b613ab0"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent', 'support', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:09.501137Z","secret_paths":[["runtime","builtin","system_prompt"]],"fingerprints":[]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent', 'shared', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:05.500046Z","secret_paths":[],"fingerprints":["5464e25ce529fa7b0b6cb9adbe45eb99"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent', 'triage', '{"project":"desk","environment":"default","version":"2026-08-28T10:00:06.000886Z","secret_paths":[],"fingerprints":["9e811df829f1df383d4f1f2fdb9bb6ee"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent_route', 'way-in', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:06.000386Z","secret_paths":[],"fingerprints":["4023cf7f33bec508db10eedcf473a8ea"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent', 'patched', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:08.001136Z","secret_paths":[],"fingerprints":["7ca93268c752430e1683ba8be74090c9"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:40045', 'agent', 'writer', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:09.501136Z","secret_paths":[],"fingerprints":["bb275cba76ebfa43f419d67f99e2ae4f"]}');
INSERT INTO public.agentcfg_requests VALUES ('http://localhost:40045', 1, '596270608517-e6c57d02084f', '596270608517735fd16015a98ee794c0', 'success', '{"number":1,"request":{"correlation_id":"596270608517-e6c57d02084f","plan_id":"596270608517735fd16015a98ee794c0","project":"shop","environment":"default","requester":"ann","wording":{"question":"Apply 1 change to environment \"default\" of \"shop\"? Asked by \"ann\".","context":"0 to create, 1 to update, 0 to delete, 1 risk\n! agent \"coder\" can now work under \"/\"\nupdate agent \"coder\"\nStore: \"http://localhost:40045\"\nWhole plan: agentcfg approvals show 596270608517","details":"Plan for environment \"default\" in http://localhost:40045\n\nRisks:\n  ! root-widened  agent \"coder\" can now work under \"/\"\n\nUpdates:\n  ~ agent \"coder\"\n      * restarts its processes\n      ~ runtime.acp.cwd: /srv/work/code -> /\n      ~ runtime.acp.allowed_roots: [/srv/work/code] -> [/]\n\nPlan: 0 to create, 1 to update, 0 to delete, 7 unchanged. 1 risk.\nPlan id: 596270608517735fd16015a98ee794c0\nApplying it needs approval."},"timeout":3153600000.0},"created_at":1798695364.6696444,"expires_at":4952295364.669644,"message_id":0,"message_text":"","awaiting_text":false,"callbacks":[],"result":{"status":"success","selected_index":1,"by":"bob","channel":"command","note":"Too wide"},"resolved_at":1798695366.8286848,"used_at":null}');
INSERT INTO public.agentcfg_requests VALUES ('http://localhost:40045', 2, '17e36c9add22-c4d841f518d9', '17e36c9add227316a06391b9f83d8594', 'success', '{"number":2,"request":{"correlation_id":"17e36c9add22-c4d841f518d9","plan_id":"17e36c9add227316a06391b9f83d8594","project":"shop","environment":"default","requester":"ann","wording":{"question":"Apply 1 change to environment \"default\" of \"shop\"? Asked by \"ann\".","context":"0 to create, 1 to update, 0 to delete, 1 risk\n! agent \"writer\" can now work under \"/srv/work\"\nupdate agent \"writer\"\nStore: \"http://localhost:40045\"\nWhole plan: agentcfg approvals show 17e36c9add22","details":"Plan for environment \"default\" in http://localhost:40045\n\nRisks:\n  ! root-widened  agent \"writer\" can now work under \"/srv/work\"\n\nUpdates:\n  ~ agent \"writer\"\n      * restarts its processes\n      ~ runtime.acp.cwd: /srv/work/text -> /srv/work\n      ~ runtime.acp.allowed_roots: [/srv/work/text] -> [/srv/work]\n\nPlan: 0 to create, 1 to update, 0 to delete, 7 unchanged. 1 risk.\nPlan id: 17e36c9add227316a06391b9f83d8594\nApplying it needs approval."},"timeout":3153600000.0},"created_at":1798695369.1844542,"expires_at":4952295369.184454,"message_id":0,"message_text":"","awaiting_text":false,"callbacks":[],"result":{"status":"success","selected_index":0,"by":"bob","channel":"command","note":"Fine"},"resolved_at":1798695371.274134,"used_at":1798695375.6960585}');
INSERT INTO public.agentcfg_requests VALUES ('http://localhost:40045', 3, 'b374f54e52ca-31bae4d6ce02', 'b374f54e52cad6a3515a15887e437af4', 'success', '{"number":3,"request":{"correlation_id":"b374f54e52ca-31bae4d6ce02","plan_id":"b374f54e52cad6a3515a15887e437af4","project":"shop","environment":"default","requester":"ann","wording":{"question":"Apply 1 change to environment \"default\" of \"shop\"? Asked by \"ann\".","context":"0 to create, 1 to update, 0 to delete, 1 risk\n! agent \"writer\" can now work under \"/srv\"\nupdate agent \"writer\"\nStore: \"http://localhost:40045\"\nWhole plan: agentcfg approvals show b374f54e52ca","details":"Plan for environment \"default\" in http://localhost:40045\n\nRisks:\n  ! root-widened  agent \"writer\" can now work under \"/srv\"\n\nUpdates:\n  ~ agent \"writer\"\n      * restarts its processes\n      ~ runtime.acp.cwd: /srv/work -> /srv\n      ~ runtime.acp.allowed_roots: [/srv/work] -> [/srv]\n\nPlan: 0 to create, 1 to update, 0 to delete, 0 unchanged. 1 risk.\nPlan id: b374f54e52cad6a3515a15887e437af4\nApplying it needs approval."},"timeout":3153600000.0},"created_at":1798695388.6893404,"expires_at":4952295388.689341,"message_id":0,"message_text":"","awaiting_text":false,"callbacks":[],"result":{"status":"success","selected_index":0,"by":"bob","channel":"command","note":"Go on"},"resolved_at":1798695390.0638666,"used_at":null}');
INSERT INTO public.agentcfg_requests VALUES ('http://localhost:40045', 4, 'b4a60694a7ce-7e95efe4b304', 'b4a60694a7ce934278c523c12eb69600', 'pending', '{"number":4,"request":{"correlation_id":"b4a60694a7ce-7e95efe4b304","plan_id":"b4a60694a7ce934278c523c12eb69600","project":"shop","environment":"default","requester":"ann","wording":{"question":"Apply 1 change to environment \"default\" of \"shop\"? Asked by \"ann\".","context":"0 to create, 1 to update, 0 to delete, 1 risk\n! agent \"coder\" can now work under \"/srv\"\nupdate agent \"coder\"\nStore: \"http://localhost:40045\"\nWhole plan: agentcfg approvals show b4a60694a7ce","details":"Plan for environment \"default\" in http://localhost:40045\n\nRisks:\n  ! root-widened  agent \"coder\" can now work under \"/srv\"\n\nUpdates:\n  ~ agent \"coder\"\n      * restarts its processes\n      ~ runtime.acp.cwd: /srv/work/code -> /srv\n      ~ runtime.acp.allowed_roots: [/srv/work/code] -> [/srv]\n\nPlan: 0 to create, 1 to update, 0 to delete, 0 unchanged. 1 risk.\nPlan id: b4a60694a7ce934278c523c12eb69600\nApplying it needs approval."},"timeout":3153600000.0},"created_at":1798695396.3416693,"expires_at":4952295396.341669,"message_id":0,"message_text":"","awaiting_text":false,"callbacks":[],"result":{"status":"pending","selected_index":null,"by":null,"channel":null,"note":""},"resolved_at":null,"used_at":null}');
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
