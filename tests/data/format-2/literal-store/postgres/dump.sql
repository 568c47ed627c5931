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
INSERT INTO public.agentcfg_history VALUES ('', 1, '{"command":"apply","reason":null,"emergency":false,"rolled_back_to":null,"time":"2026-12-31T09:53:00Z","actor":"ann","project":"shop","environment":"default","plan_id":"977b450937840a730994d3f14c1f9db7","outcome":"applied","changes":[["agent","coder","create"],["agent","writer","create"]],"commit":"abc777c6f81b1cffb0ea7055bc4dfd683ccf7953","dirty":false,"commit_time":1798710780,"commit_parents":[],"matched_commit":null,"approved_by":null,"risks":["root-widened","runtime-changed"],"claimed":0,"gates_changed":false,"number":1,"owners":[],"shown_risks":[["agent","coder","root-widened","agent \"coder\" can now work under \"/srv/work\""],["agent","coder","runtime-changed","agent \"coder\" sets \"MODE\" in its process''s env"],["agent","writer","root-widened","agent \"writer\" can now work under \"/srv/work\""],["agent","writer","runtime-changed","agent \"writer\" sets \"MODE\" in its process''s env"]],"has_snapshots":true}');
INSERT INTO public.agentcfg_history VALUES ('', 2, '{"command":"apply","reason":null,"emergency":false,"rolled_back_to":null,"time":"2026-12-31T09:53:01Z","actor":"ann","project":"shop","environment":"default","plan_id":"7194097b7ba0fd5f5c68366ab941363e","outcome":"applied","changes":[["agent","coder","update"],["agent","writer","update"]],"commit":"2ff5c73fc9d3cd5be7207572044aea7e453548aa","dirty":false,"commit_time":1798710781,"commit_parents":["abc777c6f81b1cffb0ea7055bc4dfd683ccf7953"],"matched_commit":null,"approved_by":null,"risks":["runtime-changed"],"claimed":0,"gates_changed":false,"number":2,"owners":[],"shown_risks":[["agent","coder","runtime-changed","agent \"coder\" changes \"MODE\" in its process''s env"]],"has_snapshots":true}');
INSERT INTO public.agentcfg_meta VALUES (2, '1687de81eff205fd');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'coder', '{"id":"coder","name":"Coder","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"env":{"MODE":"bad"},"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T09:53:00.775014Z', '2026-12-31T09:53:01.943183Z');
INSERT INTO public.agentcfg_objects VALUES ('agent', 'writer', '{"id":"writer","name":"Writer","description":"bad","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"env":{"MODE":"same"},"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false}', '2026-12-31T09:53:00.775014Z', '2026-12-31T09:53:01.943183Z');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'coder', '{"project":"shop","environment":"default","version":"2026-12-31T09:53:01.943183Z","secret_paths":[],"fingerprints":[]}');
INSERT INTO public.agentcfg_owners VALUES ('', 'agent', 'writer', '{"project":"shop","environment":"default","version":"2026-12-31T09:53:01.943183Z","secret_paths":[],"fingerprints":[]}');
INSERT INTO public.agentcfg_snapshots VALUES ('', 'agent', 'coder', 1, '{"number":1,"project":"shop","environment":"default","wire":{"id":"coder","name":"Coder","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"env":{"MODE":"(sensitive)"},"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[["runtime","acp","env","MODE"]],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('', 'agent', 'writer', 1, '{"number":1,"project":"shop","environment":"default","wire":{"id":"writer","name":"Writer","description":"good","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"env":{"MODE":"(sensitive)"},"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[["runtime","acp","env","MODE"]],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('', 'agent', 'writer', 2, '{"number":2,"project":"shop","environment":"default","wire":{"id":"writer","name":"Writer","description":"bad","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"env":{"MODE":"(sensitive)"},"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[["runtime","acp","env","MODE"]],"certain":true,"inherited":false}');
INSERT INTO public.agentcfg_snapshots VALUES ('', 'agent', 'coder', 2, '{"number":2,"project":"shop","environment":"default","wire":{"id":"coder","name":"Coder","runtime":{"type":"acp","acp":{"agent_type":"codex","cwd":"/srv/work","allowed_roots":["/srv/work"],"env":{"MODE":"(sensitive)"},"permission_mode":"deny"}},"routes":{},"resources":{},"policy":{},"disabled":false},"lacks":[["runtime","acp","env","MODE"]],"certain":true,"inherited":false}');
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
