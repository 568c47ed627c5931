CREATE TABLE public.agentcfg_definers (
    store text NOT NULL,
    kind text NOT NULL,
    id text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.agentcfg_disabled (
    store text NOT NULL,
    kind text NOT NULL,
    id text NOT NULL,
    body text NOT NULL
);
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
CREATE TABLE public.agentcfg_snapshots (
    store text NOT NULL,
    kind text NOT NULL,
    id text NOT NULL,
    number integer NOT NULL,
    body text NOT NULL
);
INSERT INTO public.agentcfg_history VALUES ('http://localhost:44841', 1, '{"command":"apply","reason":null,"emergency":false,"rolled_back_to":null,"time":"2026-12-31T05:31:54Z","actor":"ann","project":"shop","environment":"default","plan_id":"4301937c4ec6dacd697ddfb06185334b","outcome":"applied","changes":[["agent","early","create"],["agent","late","create"],["agent","old","create"],["agent","sales","create"],["agent","support","create"]],"commit":"fbabde65f4690d699b3a02411fb2975d49cac6ea","dirty":false,"commit_time":1798695112,"commit_parents":[],"matched_commit":null,"approved_by":null,"risks":["root-widened","secret-exposed"],"claimed":0,"gates_changed":false,"number":1,"owners":[],"shown_risks":[["agent","early","root-widened","agent \"early\" can now work under \"/srv/work\""],["agent","late","root-widened","agent \"late\" can now work under \"/srv/work\""],["agent","old","root-widened","agent \"old\" can now work under \"/srv/work\""],["agent","support","secret-exposed","agent \"support\" now has the secret SHOP_CODE in runtime.builtin.system_prompt"]],"has_snapshots":true}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:44841', 2, '{"command":"apply","reason":null,"emergency":false,"rolled_back_to":null,"time":"2026-12-31T05:31:57Z","actor":"ann","project":"shop","environment":"default","plan_id":"beea3f1be649094968a50e9264423290","outcome":"applied","changes":[["agent","support","update"]],"commit":"01def371145c422061af00d3a7231a5e4fd67da6","dirty":false,"commit_time":1798695115,"commit_parents":["fbabde65f4690d699b3a02411fb2975d49cac6ea"],"matched_commit":null,"approved_by":null,"risks":[],"claimed":0,"gates_changed":false,"number":2,"owners":[],"shown_risks":[],"has_snapshots":true}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:44841', 3, '{"command":"apply","reason":null,"emergency":false,"rolled_back_to":null,"time":"2026-12-31T05:32:00Z","actor":"ann","project":"shop","environment":"default","plan_id":"ed6fd68a4d18485258c5e24e0977e10b","outcome":"unfinished","changes":[["agent","added","create"],["agent","early","update"],["agent","late","update"],["agent","old","delete"],["agent","sales","update"],["agent","support","update"]],"commit":"6c43697b94d4d87c70f9ba2cabc3dc2d4090521c","dirty":false,"commit_time":1798695118,"commit_parents":["01def371145c422061af00d3a7231a5e4fd67da6"],"matched_commit":null,"approved_by":null,"risks":["deleted","root-widened"],"claimed":0,"gates_changed":false,"number":3,"owners":[],"shown_risks":[["agent","added","root-widened","agent \"added\" can now work under \"/srv/work\""],["agent","old","deleted","agent \"old\" is deleted"]],"has_snapshots":true}');
INSERT INTO public.agentcfg_meta VALUES (2, '');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:44841', 'agent', 'added', '{"project":"shop","environment":"default","version":"","secret_paths":[],"fingerprints":["absent","8d11ed5399b43e89e6dca3fdd55a15d7"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:44841', 'agent', 'early', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:00.5Z","secret_paths":[],"fingerprints":["895c7520f36da9a9d1ae812f78b2544e","7b1d9b276fa66cc96b23821495974eb5"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:44841', 'agent', 'late', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:01.5Z","secret_paths":[],"fingerprints":["d4cd3bb9ae7d5c14058bce00e73763b2","3caba00ef4c9ac637f50515a651a2b23"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:44841', 'agent', 'old', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:02.5Z","secret_paths":[],"fingerprints":["b65112ba3a15c68dc50e9ffa9e0b8428","absent"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:44841', 'agent', 'sales', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:03Z","secret_paths":[],"fingerprints":["256691df4a968d72c13c4fc71bd1234a","34325a852bb237ba0fc03ffe2033b12d","a8c18646749b3ffafeaf788543e2fbd9"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:44841', 'agent', 'support', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:04.00025Z","secret_paths":[["runtime","builtin","system_prompt"]],"fingerprints":["e82898762539305fd583fc17e6a4579f","8fa49ab854adff05e27a6b591542441d"]}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'old', 1, '{"number":1,"project":"shop","environment":"default","wire":{"id":"old","name":"Old","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'late', 1, '{"number":1,"project":"shop","environment":"default","wire":{"id":"late","name":"Late","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'sales', 1, '{"number":1,"project":"shop","environment":"default","wire":{"id":"sales","name":"Sales","description":"First","runtime":{"type":"builtin","builtin":{"model":{"llm_route_id":"two"},"topology":{"kind":"single"}}},"routes":{"llm_route_ids":["two"]},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'early', 1, '{"number":1,"project":"shop","environment":"default","wire":{"id":"early","name":"Early","description":"First","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'support', 1, '{"number":1,"project":"shop","environment":"default","wire":{"id":"support","name":"Support","description":"First","runtime":{"type":"builtin","builtin":{"model":{"llm_route_id":"one"},"system_prompt":"The shop''s code is \ufdd0SHOP_CODE\ufdd1.","topology":{"kind":"single"}}},"routes":{"llm_route_ids":["one"]},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'support', 2, '{"number":2,"project":"shop","environment":"default","wire":{"id":"support","name":"Support","description":"Second","runtime":{"type":"builtin","builtin":{"model":{"llm_route_id":"one"},"system_prompt":"The shop''s code is \ufdd0SHOP_CODE\ufdd1.","topology":{"kind":"single"}}},"routes":{"llm_route_ids":["one"]},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'added', 3, '{"number":3,"project":"shop","environment":"default","wire":{"id":"added","name":"Added","description":"Bad","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":false,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'early', 3, '{"number":3,"project":"shop","environment":"default","wire":{"id":"early","name":"Early","description":"Bad","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":false,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'late', 3, '{"number":3,"project":"shop","environment":"default","wire":{"id":"late","name":"Late","description":"Bad","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":false,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'old', 3, '{"number":3,"project":"shop","environment":"default","wire":null,"lacks":[],"certain":false,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'sales', 3, '{"number":3,"project":"shop","environment":"default","wire":{"id":"sales","name":"Sales","description":"Bad","runtime":{"type":"builtin","builtin":{"model":{"llm_route_id":"one"},"topology":{"kind":"single"}}},"routes":{"llm_route_ids":["one"]},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":false,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('http://localhost:44841', 'agent', 'support', 3, '{"number":3,"project":"shop","environment":"default","wire":{"id":"support","name":"Support","description":"Bad","runtime":{"type":"builtin","builtin":{"model":{"llm_route_id":"two"},"system_prompt":"The shop''s code is \ufdd0SHOP_CODE\ufdd1.","topology":{"kind":"single"}}},"routes":{"llm_route_ids":["two"]},"resources":{},"policy":{},"disabled":false},"lacks":[],"certain":false,"inherited":false}');
ALTER TABLE ONLY public.agentcfg_definers
    ADD CONSTRAINT agentcfg_definers_pkey PRIMARY KEY (store, kind, id);
ALTER TABLE ONLY public.agentcfg_disabled
    ADD CONSTRAINT agentcfg_disabled_pkey PRIMARY KEY (store, kind, id);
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
ALTER TABLE ONLY public.agentcfg_snapshots
    ADD CONSTRAINT agentcfg_snapshots_pkey PRIMARY KEY (store, kind, id, number);
