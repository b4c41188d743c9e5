-- Staged rows as people have them.
\set ECHO none
\i sql/include/setup.sql

CREATE TABLE shape (id integer PRIMARY KEY, plan text, price numeric(6, 2));
SELECT hevo.create_history('h', 'shape');

-- All text, in another order and letter case, under the older name of the time.
CREATE TABLE texts ("PRICE" text, "Plan" text, "ID" text, "__HEVO_OP_TYPE" text, __hevo_source_modified_at text);
INSERT INTO texts VALUES ('9.5', ' pro ', ' 1', 'insert', '2024-01-01'), ('', '', '2', '', '1704153600000');
SELECT :counts, columns_added, columns_missing FROM hevo.load('h', 'texts');
SELECT id, quote_nullable(plan) AS plan, price, :op, :span FROM h ORDER BY 1;

-- The exact name wins, and two that could both be meant are refused.
SELECT id, plan FROM hevo.versions(NULL::h, query => $$SELECT 3 id, 'other' "PLAN", 'exact' plan$$, at => '2024-01-01');
SELECT hevo.load('h', query => $$SELECT 3 id, 'x' "PLAN", 'y' "Plan"$$, at => '2024-01-01');
SELECT hevo.load('h', query => 'SELECT * FROM shape a, shape b');
SELECT hevo.load('h', query => 'SELECT id, now() __hevo__ingested_at, now() __hevo_ingested_at FROM shape');

-- Each spelling of an operation.
SELECT op, :op AS began, __hevo__marked_deleted AS deleted
FROM unnest('{I,u,R,c,Insert,CREATE," update ",read,d," Delete"}'::text[]) op,
     hevo.versions(NULL::h, at => '2024-02-01',
                   query => format($$SELECT 1 id, 'new' plan, 1 price, %L __hevo_op_type$$, op))
WHERE __hevo__is_active OR __hevo__marked_deleted;
SELECT flag, bool_or(__hevo__marked_deleted) AS deleted
FROM unnest('{true,Y,1,f,""}'::text[]) flag,
     hevo.versions(NULL::h, at => '2024-02-01',
                   query => format($$SELECT 1 id, 'new' plan, 1 price, %L __hevo__marked_deleted$$, flag))
GROUP BY 1 ORDER BY flag COLLATE "C";

-- Each spelling of a sequence.
SELECT staged, __hevo__sequence
FROM unnest(ARRAY['7::smallint', $$' -7 '$$, $$'7.0'$$, '1e15::float8', $$'1/0'$$, $$''::character(3)$$]) staged,
     hevo.versions(NULL::h, at => '2024-02-01', query => format('SELECT 3 id, %s __hevo__sequence', staged));
SELECT hevo.load('h', at => '2024-02-01', query => 'SELECT 3 id, 7.5 __hevo__sequence');

-- A source's own columns can stand in for the control columns. Positions in the log compare as numbers.
CREATE TABLE cdc (id integer, plan text, updated_at timestamp, action text, lsn pg_lsn);
INSERT INTO cdc VALUES (1, 'last', '2024-01-01', 'update', '0/10'), (1, 'first', '2024-01-01', 'insert', '0/F');
SELECT hevo.create_history('own', 'cdc', key => '{id}', time_column => 'updated_at', op_column => 'action',
                           sequence_column => 'lsn');
SELECT :counts FROM hevo.load('own', 'cdc');
SELECT plan, updated_at, :op, __hevo__sequence, :span FROM own;
SELECT * FROM data_columns('own');

-- A history's own columns are never data, but other __hevo_ columns are. Versions cannot be staged as they are.
SELECT hevo.create_history('copy', 'h');
SELECT hevo.load('copy', 'h');
CREATE TABLE beginnings AS SELECT *, 1 AS __hevo_batch FROM h;
ALTER TABLE beginnings DROP __hevo__valid_from, DROP __hevo__valid_to;
SELECT :counts, columns_added FROM hevo.load('copy', 'beginnings');

-- A view, and a table with a dropped column.
TRUNCATE h;
ALTER TABLE cdc DROP action;
CREATE VIEW latest AS SELECT id, plan, 0 AS price, updated_at AS :time FROM cdc WHERE lsn > '0/F';
SELECT :counts FROM hevo.load('h', 'latest');
SELECT :counts FROM hevo.load('own', 'cdc');

-- A CSV file, read in place.
TRUNCATE h;
SELECT current_setting('data_directory') || '/staging.csv' AS file \gset
COPY (VALUES ('1', 'pro, "yearly"', '90', '2024-01-02'), ('1', 'free', NULL, '2024-01-01'), ('2', 'x', 'n/a', ''))
    TO :'file' (FORMAT csv);
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE csv (id text, plan text, price text, :time text) SERVER files
    OPTIONS (filename :'file', format 'csv');
SELECT :counts FROM hevo.load('h', 'csv', at => '2024-01-03', on_error => 'reject');
SELECT id, plan, price, :span FROM h ORDER BY valid_from;
TABLE last_rejects;

-- consume deletes what was loaded or rejected, and nothing if the load fails.
INSERT INTO texts VALUES ('dear', 'x', '3', 'I', '2024-01-01');
SELECT hevo.load('h', 'texts', consume => true);
SELECT count(*) FROM texts;
SELECT :counts FROM hevo.load('h', 'texts', consume => true, on_error => 'reject');
SELECT count(*) FROM texts;

-- A query that has a portal of its own may give more rows than fit in memory.
CREATE TABLE numbers (id integer PRIMARY KEY, n integer);
PREPARE many AS SELECT id, id n FROM generate_series(1, 30000) id;
SET maintenance_work_mem = '1MB';
SELECT :counts FROM hevo.load(hevo.create_history('counted', 'numbers'), at => '2024-01-01', query => 'EXECUTE many');
RESET maintenance_work_mem;

-- A query cannot change the history under the load's feet.
CREATE FUNCTION run(statement text) RETURNS integer LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; RETURN 1; END';
\set VERBOSITY terse
SELECT hevo.load('counted', at => '2024-01-02',
                 query => $$SELECT 1 id, run('ALTER TABLE counted ALTER n TYPE numeric') n$$);
SELECT hevo.load_snapshot('counted', at => '2024-01-02',
                          query => $$SELECT 1 id, run('SELECT hevo.load(''counted'', ''numbers'')') n$$);
