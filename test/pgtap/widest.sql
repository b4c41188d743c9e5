-- Every reading function works on a history of as many columns as there can be, and with a key of very many.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

SELECT format('CREATE TABLE wide AS SELECT generate_series(1, 3) id, %s', string_agg('true c' || n, ', '))
FROM generate_series(1, 1581) n \gexec
SELECT hevo.create_history('by_id', 'wide', '{id}'),
       hevo.create_history('by_many', 'wide', ARRAY(SELECT 'c' || n FROM generate_series(2, 120) n) || '{id}');
SELECT throws_ok('ALTER TABLE by_id ADD one_more boolean', '54011', NULL, 'no history is wider');
SELECT hevo.load(history, 'wide', '2024-01-01') FROM hevo.histories;
UPDATE wide SET c1 = false;
DELETE FROM wide WHERE id = 3;
SELECT hevo.load_snapshot(history, 'wide', '2024-01-02') FROM hevo.histories;

SELECT results_eq(format('SELECT count(*)::integer FROM ' || call, history, record), ARRAY[expected],
                  format('%s of %s', split_part(call, '(', 1), history))
FROM hevo.histories,
     LATERAL (SELECT key FROM hevo.changes(history) WHERE key @> '{"id": 1}' LIMIT 1) first (record),
     (VALUES ($$hevo.changes(%L) WHERE after -> 'c1581' = 'true'$$, 5), ('hevo.changes(%L, %L)', 2),
             ($$hevo.diff(%L, '2024-01-01', '2024-01-03') WHERE before -> 'c1581' = 'true'$$, 3),
             ('hevo.as_of(NULL::%s, now())', 2), ('hevo.as_known(NULL::%s, clock_timestamp())', 5),
             ('hevo.events(%L)', 6), ('hevo.events(%L, %L)', 2), ($$hevo.touched(%L, '-infinity')$$, 3),
             ('hevo.verify(%L)', 0), ($$hevo.series(%L, '2024-01-01', '2024-01-03', '1 day', 'id', '{c1}')$$, 4),
             ($$hevo.versions(NULL::%s, 'wide', '2023-01-01')$$, 2),
             ('hevo.erase(%L, %L) versions WHERE versions = 2', 1)) reading (call, expected);

SELECT * FROM finish();
ROLLBACK;
