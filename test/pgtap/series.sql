-- hevo.series. test/python/test_skip_scan.py compares it with a join, on random histories.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE staged (id integer, "Plan %s" citext, records numeric, span float8, renews timestamptz,
                     __hevo_op_type text, __hevo__source_modified_at timestamptz);
INSERT INTO staged VALUES
    (1, 'free', 1.5, 0.1, '2025-01-01', 'I', '2024-01-01'), (1, 'FREE', 2, 'NaN', '2025-01-01', 'U', '2024-01-02'),
    (1, NULL, NULL, '-Infinity', '2025-01-01', 'U', '2024-01-03'),
    (1, NULL, NULL, 0.2, '2025-01-01', 'U', '2024-01-04'),
    (2, 'brief', 9, 9, NULL, 'I', '2024-01-01 06:00'), (2, NULL, NULL, NULL, NULL, 'D', '2024-01-02');
SELECT hevo.load(hevo.create_history('plans', 'staged', '{id}', time_type => 'timestamp', partitions => 2), 'staged');

SELECT results_eq($$SELECT extract(day FROM at)::integer, lower(labels ->> 'Plan %s'), records::integer, total
                    FROM hevo.series('plans', '2024-01-01', '2024-01-04', '1 day', 'RECORDS', '{"plan %s"}')$$,
                  $$VALUES (1, 'free', 1, 1.5), (1, NULL, 0, 0), (2, 'free', 1, 2), (2, NULL, 0, 0),
                           (3, 'free', 0, 0), (3, NULL, 1, 0)$$,
                  'every instant of each group that is in force at one; groups go by their type''s equality');
SELECT results_eq($$SELECT total FROM hevo.series('plans', '2023-12-31', '2024-01-05', '1 day', 'span')$$,
                  $$VALUES (0), (0.1), ('NaN'), ('-Infinity'), (0.2)$$,
                  'a value that is no number ends with its version');
SELECT results_eq($$SELECT labels, records::integer, total
                    FROM hevo.series('plans', '2020-01-01', '2020-01-02', '1 day')$$,
                  $$VALUES (jsonb '{}', 0, NULL::numeric)$$,
                  'without groups there is always a row, and no total unasked');
SELECT is_empty($$SELECT hevo.series('plans', '2024-01-02', '2024-01-02', '1 day')$$, 'until is exclusive');
SELECT results_eq($$SELECT at::date::text FROM hevo.series('plans', '2024-01-31', '2024-04-01', '1 month')$$,
                  ARRAY['2024-01-31', '2024-02-29', '2024-03-31'], 'months are counted from the first');

CREATE VIEW doubled AS SELECT 2 * records AS twice, __hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted
                       FROM plans WHERE id = 1;
CREATE VIEW lasting AS
    SELECT __hevo__valid_from, nullif(__hevo__valid_to, '9999-12-31 23:59:59') AS __hevo__valid_to,
           nullif(__hevo__marked_deleted, false) AS __hevo__marked_deleted FROM plans;
SELECT results_eq($$SELECT records FROM hevo.series('lasting', '2024-01-01 12:00', '2024-01-06', '2 days')$$,
                  'VALUES (2::bigint), (1), (1)', 'a NULL end is open');
SELECT results_eq($$SELECT total FROM hevo.series('doubled', '2024-01-01 12:00', '2024-01-02', '1 day', 'twice')$$,
                  'VALUES (3.0)', 'a view filters and computes');

SET LOCAL timezone = 'Europe/Berlin';
SELECT results_eq($$SELECT at, labels
                    FROM hevo.series('plans', '2024-03-31', '2024-04-02', '1 day', NULL, '{renews, id}')$$,
                  $$SELECT at, jsonb '{"id": 1, "renews": "2025-01-01T00:00:00+00:00"}'
                    FROM unnest('{2024-03-30 23:00+00, 2024-03-31 22:00+00}'::timestamptz[]) at$$,
                  'days are those of the connection''s zone, and labels are not');

SELECT is(count(*), 100000::bigint, 'the longest series')
FROM hevo.series('plans', '2024-01-01', timestamptz '2024-01-01' + interval '100000 s', '1 s');
SELECT throws_ok(format('SELECT hevo.series(%s)', arguments), state, NULL, arguments) FROM (VALUES
    ($$'plans', '2024-01-01', '2025-01-01', '1 microsecond'$$, '54000'),
    ($$'plans', '2024-01-01', '2025-01-01', '0'$$, '22023'),
    ($$'plans', '2024-01-01', '2025-01-01', '-1 day'$$, '22023'),
    ($$'plans', '2023-02-01', '2025-01-01', '1 month -29 days'$$, '22023'),
    ($$'plans', '2024-01-01', 'infinity', '1 day'$$, '22023'),
    ($$'plans', NULL, '2025-01-01', '1 day'$$, '22004'),
    ($$NULL, '2024-01-01', '2025-01-01', '1 day'$$, '22004'),
    ($$'staged', '2024-01-01', '2025-01-01', '1 day'$$, '42809'),
    ($$'plans', '2024-01-01', '2025-01-01', '1 day', 'renews'$$, '42804'),
    ($$'plans', '2024-01-01', '2025-01-01', '1 day', 'id + 1'$$, '42703'),
    ($$'plans', '2024-01-01', '2025-01-01', '1 day', NULL, '{id, NULL}'$$, '42703')) cases (arguments, state);

SELECT throws_ok($$SELECT hevo.series(999999, '2024-01-01', '2025-01-01', '1 day')$$, '42809', NULL, 'a stale oid');

CREATE VIEW floats AS SELECT *, real '1234567.9' AS single, float8 '9007199254740992' AS double FROM plans;
SELECT is(total, digits, 'every digit of a ' || name)
FROM (VALUES ('single', 1234567.9), ('double', 9007199254740992)) floats (name, digits),
     hevo.series('floats', '2024-02-01', '2024-02-02', '1 day', name);

CREATE TABLE rates AS SELECT citext 'FREE' AS plan, 3 AS rate;
CREATE FUNCTION rate_of(citext) RETURNS integer LANGUAGE sql STABLE AS 'SELECT rate FROM rates WHERE plan = $1';
CREATE VIEW rated AS SELECT *, rate_of("Plan %s") AS rate FROM plans;
CREATE FUNCTION unnest(timestamptz[]) RETURNS timestamptz RETURN NULL::timestamptz;
CREATE FUNCTION cardinality(timestamptz[]) RETURNS integer RETURN 0;
SELECT is(array_agg(total), '{3}', 'a view''s functions have the caller''s search_path, which hides no built-in one')
FROM hevo.series('rated', '2024-01-01 02:00', '2024-01-01 03:00', '1 day', 'rate');
SELECT is(array_agg(rate), '{3}', 'so it is in as_of') FROM hevo.as_of(NULL::rated, '2024-01-01 02:00');

CREATE TEMPORARY VIEW rated AS SELECT * FROM plans WHERE false;
SET LOCAL search_path = public, pg_temp;
SELECT is_empty($$SELECT hevo.as_of(NULL::pg_temp.rated, '2024-02-01')$$, 'a temporary view is not its namesake');

SELECT * FROM finish();
ROLLBACK;
