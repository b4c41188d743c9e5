-- What keeps a history right against its own users: edits by hand, dbt, NULL ends, settings and statistics.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE shape (id integer PRIMARY KEY, plan text);
SELECT hevo.create_history('plain', 'shape'), hevo.create_history('parted', 'shape', partitions => 1);
SELECT hevo.load(history, query => $$SELECT 1 id, 'free' plan$$, at => '2024-01-01') FROM hevo.histories;
CREATE TABLE spare AS TABLE plain;
UPDATE spare SET id = 2;

SELECT throws_ok(format(edit, target), '55000', NULL, format(edit, target))
FROM unnest('{plain, parted, parted_p0}'::text[]) target,
     unnest(ARRAY['INSERT INTO %s TABLE spare', $$UPDATE %s SET plan = 'pro'$$, 'DELETE FROM %s',
                  'UPDATE %s SET __hevo__loaded_at = now()',
                  'MERGE INTO %s h USING spare ON h.id = spare.id WHEN MATCHED THEN DELETE']) edit;

ALTER TABLE plain ADD note text;
SELECT hevo.alter_history('plain', local_columns => '{note}');
SELECT lives_ok($$UPDATE plain SET note = 'checked'$$, 'the table''s own column may be updated');
SELECT throws_ok($$UPDATE plain SET note = 'checked', plan = 'pro'$$, '55000', NULL, 'but not with another');

SET LOCAL hevo.allow_edits = on;
INSERT INTO parted TABLE spare;
SELECT is(count(*), 2::bigint, 'hevo.allow_edits lets an edit through') FROM parted;
SET LOCAL hevo.allow_edits = off;
SELECT is(hevo.erase('parted', '{"id": 2}'), 1::bigint, 'erase needs no such setting');
SELECT throws_ok('SET hevo.allow_edit = on', '42602', NULL, 'a misspelled setting is refused');

SELECT throws_ok('ALTER TABLE plain RENAME TO plain__dbt_backup', '0A000', NULL, 'dbt cannot set a history aside');
SELECT lives_ok('ALTER TABLE spare RENAME TO spare__dbt_backup', 'though it can another table');

CREATE TABLE from_dbt (id integer, plan text, dbt_valid_from timestamp, dbt_valid_to timestamp);
INSERT INTO from_dbt VALUES (1, 'free', '2024-01-01', NULL);
SELECT hevo.load(hevo.adopt('from_dbt', '{id}', 'dbt'), query => $$SELECT 1 id, 'pro' plan$$, at => '2024-02-01');
SELECT results_eq('SELECT plan, dbt_valid_from::date FROM from_dbt WHERE dbt_valid_to IS NULL',
                  $$VALUES ('pro', date '2024-02-01')$$, 'adopt keeps the other tool''s columns true');

-- The planner spells the predicates as comparisons, unless a time is volatile. Both must read NULLs alike.
CREATE TABLE by_hand (n integer, __hevo__valid_from timestamptz, __hevo__valid_to timestamptz,
                      __hevo__marked_deleted boolean);
INSERT INTO by_hand VALUES (1, '2024-01-01', NULL, NULL), (2, '2024-01-01', '2024-01-31 23:59:59.999', NULL),
                           (3, NULL, NULL, NULL);
SELECT results_eq(format($$SELECT hevo.valid_at(v, %1$s), hevo.valid_during(v, %1$s, NULL), hevo.period(v)
                           FROM %2$s v ORDER BY n$$, at, source),
                  $$VALUES (true, true, tstzrange('2024-01-01', NULL)),
                           (false, false, tstzrange('2024-01-01', '2024-02-01')), (NULL, NULL, NULL)$$,
                  format('NULL ends in %s at %s', source, at))
FROM unnest(ARRAY[$$'2024-03-01'$$, $$timestamptz '2024-03-01' + random() * interval '1 day'$$]) at,
     unnest(ARRAY['by_hand', '(TABLE by_hand OFFSET 0)']) source;
SELECT ok(hevo.valid_at(v, '2024-03-01'), 'an end that an outer join left NULL is open')
FROM (SELECT one.__hevo__valid_from, other.__hevo__valid_to, one.__hevo__marked_deleted
      FROM plain one LEFT JOIN plain other ON false) v;

SELECT hevo.load('parted', query => $$SELECT generate_series(2, 9) id, 'secret' plan$$, at => '2024-01-01');
CREATE INDEX ON parted (upper(plan));
CREATE STATISTICS pairs (mcv) ON id, plan FROM parted;
ANALYZE parted;
CREATE VIEW traces AS
    SELECT tablename FROM pg_stats WHERE concat(most_common_vals, histogram_bounds) ~* 'secret'
    UNION ALL SELECT tablename FROM pg_stats_ext WHERE most_common_vals::text ~ 'secret';
SELECT is(count(*), 4::bigint, 'the table, its partition, an index and extended statistics have a value') FROM traces;
SELECT hevo.erase('parted', '{"id": 9}');
SELECT is_empty('TABLE traces', 'until it is erased');
SELECT ok(most_common_vals IS NOT NULL, 'what the skip scan needs stays')
FROM pg_stats WHERE tablename = 'parted_p0' AND attname = '__hevo__is_active';

TRUNCATE parted;
SELECT is(skipped, 1::bigint, 'TRUNCATE keeps erasures')
FROM hevo.load('parted', query => $$SELECT generate_series(8, 9) id, 'secret' plan$$, at => '2024-01-01');

SELECT * FROM finish();
ROLLBACK;
