-- A database that uses every feature. later.sql then needs all that its histories remember.
-- It uses only what the release in the variable `release` has.
SELECT :'release' >= '0.2.0' AS since_0_2, :'release' >= '0.3.0' AS since_0_3 \gset
SELECT 'CREATE ROLE keeper' WHERE to_regrole('keeper') IS NULL \gexec
GRANT CREATE ON SCHEMA public TO keeper;
SET ROLE keeper;

CREATE TABLE staged (id text, gone integer, plan text, seats integer, seen text, secret text, __hevo_op_type text,
                     __hevo__source_modified_at timestamptz, __hevo__sequence bigint, __hevo__unchanged text[]);
SELECT hevo.create_history('accounts', 'staged', key => '{id}', untracked => '{seen}', exclude => '{secret}');
-- A dropped column makes attribute numbers differ after a restore.
ALTER TABLE accounts DROP COLUMN gone;
ALTER TABLE accounts ADD COLUMN gone integer; -- or it would be excluded, but only since 0.3.0
ALTER TABLE staged DROP COLUMN gone;
INSERT INTO staged VALUES
    ('quiet',   'free', 1,    'mon', 's',  'I', '2024-01-01', NULL, NULL),
    ('quiet',   'free', 1,    'wed', 's',  'U', '2024-01-03', NULL, NULL),
    ('early',   NULL,   NULL, NULL,  NULL, 'D', '2024-01-05', NULL, NULL),
    ('partial', 'free', 1,    NULL,  NULL, 'I', '2024-01-01', NULL, NULL),
    ('partial', NULL,   2,    NULL,  NULL, 'U', '2024-01-04', NULL, '{plan}'),
    ('tied',    'free', 1,    NULL,  NULL, 'I', '2024-01-01', 1,    NULL),
    ('erased',  'free', 1,    NULL,  NULL, 'I', '2024-01-01', NULL, NULL),
    (NULL,      'bad',  1,    NULL,  NULL, 'I', '2024-01-01', NULL, NULL);
SELECT staged, rejected FROM hevo.load('accounts', 'staged', on_error => 'reject', consume => true);
SELECT versions_changed FROM hevo.load('accounts', at => '2024-01-01', label => 'mistake',
    query => $$SELECT 'tied' id, 'wrong' plan, 1 seats, 'mon' seen, 's' secret, 'eu' region, 2 __hevo__sequence$$);
SELECT hevo.erase('accounts', '{"id": "erased"}');
SELECT hevo.seal('accounts', '2023-06-01');
ALTER TABLE accounts RENAME COLUMN region TO area;
ALTER TABLE accounts ALTER COLUMN seats TYPE bigint;
CREATE INDEX ON accounts (plan);
SELECT hevo.attach('accounts', 'staged');

CREATE TABLE stock (id integer PRIMARY KEY, plan text);
INSERT INTO stock VALUES (1, 'free');
SELECT hevo.create_history('copies', 'stock', partitions => 2, time_type => 'timestamp');
SELECT versions_added FROM hevo.load_snapshot('copies', 'stock', at => '2023-01-01');
SELECT versions_added FROM hevo.load_snapshot('copies', 'stock', at => '2024-01-10');

SELECT hevo.create_history('tracked', 'stock', long_key => true);
SELECT hevo.track('tracked', 'stock');
SELECT pg_sleep(0.001); -- a version takes a millisecond of its own
UPDATE stock SET plan = 'pro';

SELECT hevo.create_history('keyless', 'stock', key => '{}', source => 'Mixpanel');
SELECT versions_added FROM hevo.load('keyless', 'stock', at => '2024-01-01');
ALTER TABLE keyless RENAME COLUMN plan TO tier;

CREATE TABLE shape (id text, plan text);
CREATE TABLE webhooks (payload jsonb);
SELECT hevo.create_history('customers', 'shape', key => '{id}', source => 'Stripe');
SELECT hevo.attach('customers', 'webhooks', format => 'stripe', object => 'customer');
INSERT INTO webhooks VALUES ('{"object": "event", "type": "customer.updated", "created": 1704067200, "data": {
    "object": {"object": "customer", "id": "cus_1", "plan": "pro"}, "previous_attributes": {"plan": "team"}}}');

CREATE TABLE inbox (id integer, plan text, __hevo__source_modified_at date) PARTITION BY RANGE (id);
SELECT hevo.attach(hevo.create_history('received', 'inbox', '{id}'), 'inbox');
CREATE TABLE inbox_rest PARTITION OF inbox DEFAULT;

SELECT hevo.create_history('replicated', 'shape', key => '{id}');
SELECT staged FROM hevo.load('replicated', format => 'debezium', query => $$
    SELECT '{"op": "t", "source": {"table": "shape", "ts_ms": 1704412800000}}'$$);
SELECT hevo.alter_history('replicated', partial => true);

CREATE TABLE adopted (id integer, plan text, dbt_valid_from timestamp, dbt_valid_to timestamp);
INSERT INTO adopted VALUES (1, 'old', '2022-01-01', '2023-01-01'), (1, 'free', '2023-01-01', '2024-01-05');
SELECT format($$SELECT hevo.adopt('adopted', '{id}', 'dbt'%s)$$, CASE WHEN extversion >= '0.2.0' THEN ', false' END)
FROM pg_extension WHERE extname = 'hevo_history' \gexec
SELECT hevo.prune('adopted', '2023-06-01');

\if :since_0_2
SELECT hevo.create_history('scoped', 'shape', key => '{id}');
SELECT staged FROM hevo.load_snapshot('scoped', 'shape', '2024-01-05', allow_empty => true, scope => '{"plan": "late"}');

SELECT hevo.create_history('skewed', 'shape', key => '{id}', skew => '1 day');
SELECT staged FROM hevo.load('skewed', at => '2024-01-01', query => $$SELECT 'a' id, 'last' plan, 2 __hevo__sequence$$);
SELECT hevo.alter_history('skewed', skew => '0');

CREATE TABLE kept (id integer, plan text, dbt_valid_from timestamp, dbt_valid_to timestamp);
INSERT INTO kept VALUES (1, 'free', '2023-01-01', NULL);
SELECT hevo.adopt('kept', '{id}', 'dbt', keep_columns => true);

CREATE TABLE migrated (id integer PRIMARY KEY, plan text);
SELECT hevo.track(hevo.create_history('before_migration', 'migrated'), 'migrated');
ALTER TABLE migrated RENAME id TO number;
\endif

\if :since_0_3
RESET ROLE;
CREATE SCHEMA shop AUTHORIZATION keeper;
SET ROLE keeper;
CREATE TABLE shop.sales (id integer PRIMARY KEY, plan text, secret text) PARTITION BY RANGE (id);
CREATE TABLE shop.early_sales PARTITION OF shop.sales FOR VALUES FROM (0) TO (100);
SELECT history FROM hevo.track_schema('shop', 'public', exclude => '{*.secret}');
INSERT INTO shop.sales VALUES (1, 'free', 's'), (2, 'free', 's');
CREATE VIEW shop.plans AS SELECT plan, count(*) AS sales FROM shop.sales GROUP BY plan;
SELECT hevo.derive('plans', 'TABLE shop.plans', '{plan}'), pg_sleep(0.001);
-- This leaves it stale.
UPDATE shop.sales SET plan = 'pro' WHERE id = 2;
\endif
