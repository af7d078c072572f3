-- Format 1. Tables live in the schema `store`; users read the views.
CREATE SCHEMA store;

CREATE TABLE store.format (product VARCHAR NOT NULL, version INTEGER NOT NULL);

-- One row each time a study is run.
CREATE TABLE store.studies (started_at TIMESTAMP, study JSON, versions JSON, notes JSON);

-- JSON by its digest: conditions, wordings, plug-in sources, fitted values.
CREATE TABLE store.documents (digest VARCHAR NOT NULL, body VARCHAR USING COMPRESSION zstd);

CREATE TABLE store.worlds (
    world_key VARCHAR NOT NULL,
    nodes VARCHAR[],
    world VARCHAR USING COMPRESSION zstd,
    truth VARCHAR USING COMPRESSION zstd
);

CREATE TABLE store.runs (
    run_id VARCHAR NOT NULL,
    position INTEGER,
    condition_id VARCHAR,
    condition_digest VARCHAR,
    world VARCHAR,
    world_key VARCHAR,
    replicate INTEGER,
    scenario VARCHAR,
    model VARCHAR,
    params JSON,
    seed BIGINT,
    synthetic BOOLEAN,
    uses_truth VARCHAR
);

-- A run with no row here has not ended. Nodes are positions in store.worlds.nodes, from 0.
CREATE TABLE store.outcomes (
    run_id VARCHAR NOT NULL,
    status VARCHAR,
    reason VARCHAR,
    digest VARCHAR,
    turns INTEGER,
    failed_turns INTEGER,
    counts JSON,
    failures JSON,
    sources INTEGER[],
    targets INTEGER[],
    node_values STRUCT(step INTEGER, node INTEGER, name VARCHAR, value VARCHAR)[],
    call_ids BIGINT[]
);

-- What a live run received from outside, in order.
CREATE TABLE store.inputs (run_id VARCHAR NOT NULL, position INTEGER, data JSON);

-- Text that calls share: rosters (as they stand inside a JSON string) and request settings.
CREATE TABLE store.parts (part_id BIGINT NOT NULL, text VARCHAR USING COMPRESSION zstd);

-- Every try. Its messages are head || part || tail. Only a settled one is a reply that a turn may use.
CREATE TABLE store.attempts (
    call_id BIGINT NOT NULL,
    key BLOB,
    sample BIGINT,
    run_id VARCHAR,
    turn VARCHAR,
    attempt SMALLINT,
    retry INTEGER,
    head VARCHAR USING COMPRESSION zstd,
    part_id BIGINT,
    tail VARCHAR USING COMPRESSION zstd,
    sent_id BIGINT,
    response VARCHAR,
    reasoning VARCHAR,
    finish VARCHAR,
    settled BOOLEAN,
    status VARCHAR,
    problem VARCHAR,
    http_status SMALLINT,
    identity VARCHAR,
    served VARCHAR,
    fingerprint VARCHAR,
    input_tokens INTEGER,
    cached_tokens INTEGER,
    cache_write_tokens INTEGER,
    output_tokens INTEGER,
    cost_usd DOUBLE,
    latency_s FLOAT,
    received_at TIMESTAMP
);

-- In USD: the most that can have been spent on this log, and the part that went on calls of unknown
-- fate. The last row stands.
CREATE TABLE store.reserves (position BIGINT, ceiling DOUBLE, unlogged DOUBLE);

-- Provider batches. States: an `item` for each key, `uploaded`, `submitted`, a `result` for each key, `closed`.
CREATE TABLE store.batches (
    batch VARCHAR, identity VARCHAR, state VARCHAR, key BLOB, facts VARCHAR USING COMPRESSION zstd
);

-- `basis` is a digest of all that the scores were worked out from.
CREATE TABLE store.scores (
    run_id VARCHAR NOT NULL,
    basis VARCHAR,
    scores STRUCT(metric VARCHAR, value DOUBLE, predictor VARCHAR, subset VARCHAR)[]
);

CREATE VIEW runs AS
SELECT
    r.run_id, r.scenario, r.model, r.world, r.replicate, r.params, r.seed, r.condition_id,
    coalesce(o.status, 'incomplete') AS status,
    CASE WHEN o.run_id IS NULL THEN 'stopped before its end' ELSE o.reason END AS reason,
    o.turns, o.failed_turns, o.counts, r.synthetic, r.uses_truth
FROM store.runs r LEFT JOIN store.outcomes o USING (run_id);

-- A call that several runs share stands once for each, with its tokens and cost on the first alone.
CREATE VIEW calls AS
WITH links AS (SELECT run_id, unnest(call_ids) AS call_id FROM store.outcomes),
uses AS (
    SELECT a.*, a.run_id AS used_by, false AS reused FROM store.attempts a
    UNION ALL
    SELECT a.*, l.run_id, true FROM store.attempts a JOIN links l USING (call_id) WHERE l.run_id != a.run_id
)
SELECT
    u.call_id, u.used_by AS run_id, u.turn, u.attempt, u.retry,
    u.head || p.text || u.tail AS messages,
    u.response, u.status, u.problem,
    CASE WHEN u.reused THEN 0 ELSE u.input_tokens END AS input_tokens,
    CASE WHEN u.reused THEN 0 ELSE u.cached_tokens END AS cached_tokens,
    CASE WHEN u.reused THEN 0 ELSE u.cache_write_tokens END AS cache_write_tokens,
    CASE WHEN u.reused THEN 0 ELSE u.output_tokens END AS output_tokens,
    CASE WHEN u.reused THEN 0 ELSE u.cost_usd END AS cost_usd,
    u.latency_s::DOUBLE AS latency_s, u.reused, u.finish, u.reasoning, u.http_status,
    u.served AS served_model, u.fingerprint, s.text AS request, u.received_at
FROM uses u
JOIN store.parts p ON p.part_id = u.part_id
LEFT JOIN store.parts s ON s.part_id = u.sent_id;

-- Which calls each run's outcome rests on. Calls from an earlier wording of a prompt are not here.
CREATE VIEW run_calls AS SELECT run_id, unnest(call_ids) AS call_id FROM store.outcomes;

CREATE VIEW store.nodes AS
SELECT world_key, unnest(range(len(nodes))) AS position, unnest(nodes) AS node FROM store.worlds;

CREATE VIEW ties AS
SELECT t.run_id, s.node AS source, d.node AS target
FROM (SELECT run_id, unnest(sources) AS source, unnest(targets) AS target FROM store.outcomes) t
JOIN store.runs r USING (run_id)
JOIN store.nodes s ON s.world_key = r.world_key AND s.position = t.source
JOIN store.nodes d ON d.world_key = r.world_key AND d.position = t.target;

CREATE VIEW true_ties AS
SELECT r.run_id, r.world, s.node AS source, d.node AS target
FROM (
    SELECT world_key, unnest(from_json(json_extract(truth, '$.ties'), '[["INTEGER"]]')) AS tie FROM store.worlds
) t
JOIN store.runs r USING (world_key)
JOIN store.nodes s ON s.world_key = t.world_key AND s.position = t.tie[1]
JOIN store.nodes d ON d.world_key = t.world_key AND d.position = t.tie[2];

CREATE VIEW node_values AS
SELECT v.run_id, v.entry.step AS step, n.node, v.entry.name AS name, v.entry.value::JSON AS value
FROM (SELECT run_id, unnest(node_values) AS entry FROM store.outcomes) v
JOIN store.runs r USING (run_id)
LEFT JOIN store.nodes n ON n.world_key = r.world_key AND n.position = v.entry.node;

CREATE VIEW estimates AS
SELECT run_id, step, node, try_cast(value AS DOUBLE) AS value FROM node_values WHERE name = 'estimate';

CREATE VIEW scores AS
SELECT
    s.run_id, s.entry.predictor AS predictor, s.entry.metric AS metric, s.entry.subset AS subset,
    s.entry.value AS value, r.synthetic, r.uses_truth
FROM (SELECT run_id, unnest(scores) AS entry FROM store.scores) s
JOIN store.runs r USING (run_id);
