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
INSERT INTO public.agentcfg_history VALUES ('http://localhost:36021', 1, '{"time":"2026-12-31T05:33:47Z","actor":"ann","project":"shop","environment":"default","plan_id":"739e3da120f19cd668754681d2944982","outcome":"applied","changes":[["agent","early","create"],["agent","late","create"],["agent","old","create"],["agent","sales","create"],["agent","support","create"]],"commit":"ff83111c3b58adb0b3d2990d51d9bc408ce4cb7a","dirty":false,"approved_by":null,"risks":["root-widened"],"claimed":0,"gates_changed":false,"number":1}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:36021', 2, '{"time":"2026-12-31T05:33:57Z","actor":"ann","project":"shop","environment":"default","plan_id":"50b984c7813b3b09ac1d4d6da1c29759","outcome":"applied","changes":[["agent","support","update"]],"commit":"bcecab85016deb057b4ae94817955e7e33e790dd","dirty":false,"approved_by":null,"risks":[],"claimed":0,"gates_changed":false,"number":2}');
INSERT INTO public.agentcfg_history VALUES ('http://localhost:36021', 3, '{"time":"2026-12-31T05:34:04Z","actor":"ann","project":"shop","environment":"default","plan_id":"3dfc38b3060bfee6067d4c1dad2e7286","outcome":"unfinished","changes":[["agent","added","create"],["agent","early","update"],["agent","late","update"],["agent","old","delete"],["agent","sales","update"],["agent","support","update"]],"commit":"e28dad3ac664561e3249a4c26e5c45fed29fffc1","dirty":false,"approved_by":null,"risks":["deleted","root-widened"],"claimed":0,"gates_changed":false,"number":3}');
INSERT INTO public.agentcfg_meta VALUES (1, '');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:36021', 'agent', 'added', '{"project":"shop","environment":"default","version":"","secret_paths":[],"fingerprints":["absent","8d11ed5399b43e89e6dca3fdd55a15d7"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:36021', 'agent', 'early', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:00.5Z","secret_paths":[],"fingerprints":["895c7520f36da9a9d1ae812f78b2544e","7b1d9b276fa66cc96b23821495974eb5"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:36021', 'agent', 'late', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:01.5Z","secret_paths":[],"fingerprints":["d4cd3bb9ae7d5c14058bce00e73763b2","3caba00ef4c9ac637f50515a651a2b23"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:36021', 'agent', 'old', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:02.5Z","secret_paths":[],"fingerprints":["b65112ba3a15c68dc50e9ffa9e0b8428","absent"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:36021', 'agent', 'sales', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:03Z","secret_paths":[],"fingerprints":["256691df4a968d72c13c4fc71bd1234a","34325a852bb237ba0fc03ffe2033b12d","a8c18646749b3ffafeaf788543e2fbd9"]}');
INSERT INTO public.agentcfg_owners VALUES ('http://localhost:36021', 'agent', 'support', '{"project":"shop","environment":"default","version":"2026-08-28T10:00:04.00025Z","secret_paths":[["runtime","builtin","system_prompt"]],"fingerprints":["e82898762539305fd583fc17e6a4579f","8fa49ab854adff05e27a6b591542441d"]}');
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
