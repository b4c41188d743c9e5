-- Snapshots of a part of the source, and the guards against a bad file.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE TABLE live AS
    SELECT id, (ARRAY['eu', 'us'])[1 + id % 2] region, date '2024-01-01' + id % 10 placed, id % 3 tier, 0 seen
    FROM generate_series(1, 200) id;
SELECT hevo.create_history('orders', 'live', '{id}', untracked => '{seen}');
SELECT hevo.load_snapshot('orders', 'live', '2024-02-01');

-- Returns how many records it deleted.
CREATE FUNCTION part(picked text, scope jsonb, day integer DEFAULT 1, on_error text DEFAULT 'stop',
                     max_deleted numeric DEFAULT NULL) RETURNS integer
RETURN (SELECT deleted FROM hevo.load_snapshot('orders', query => 'SELECT * FROM live WHERE ' || picked, scope => scope,
            at => make_date(2024, 3, day), on_error => on_error, allow_empty => true, max_deleted => max_deleted));

-- Runs the statement and takes it back.
CREATE FUNCTION tried(statement text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    result integer;
BEGIN
    EXECUTE statement INTO result;
    RAISE sqlstate 'P0100';
EXCEPTION WHEN sqlstate 'P0100' THEN
    RETURN result;
END $$;

SELECT is(tried(format($$SELECT part('false', %L)$$, scope)), deleted, 'an empty ' || scope)
FROM (VALUES ('{}', 200), ('{"REGION": "eu"}', 100), ('{"region": ["eu", "us", "eu"]}', 200), ('{"region": []}', 0),
             ('{"region": null}', 0), ('{"id": {"from": 10, "until": "20"}}', 10),
             ('{"id": {"until": 3, "from": null}}', 2), ('{"placed": {"from": "9 Jan 2024"}}', 40),
             ('{"region": "eu", "tier": [0, null]}', 33), ($${"region": "eu' OR true --"}$$, 0)) scopes (scope, deleted);
SELECT throws_ok(format($$SELECT part('false', %L)$$, scope), state, NULL, 'refused: ' || scope)
FROM (VALUES ('[]', '22023'), ('"eu"', '22023'), ('null', '22023'), ('{"nowhere": 1}', '42703'),
             ('{"__hevo_id": "x"}', '42703'), ('{"seen": 0}', '42P10'), ('{"id": "many"}', '22P02'),
             ('{"id": 1.5}', '22P02'), ('{"id": ""}', '22023'), ('{"id": [[1]]}', '22023'),
             ('{"id": {"to": 5}}', '22023'), ('{"id": {"from": 5, "until": 5}}', '22023'),
             ('{"id": 1, "ID": 2}', '22023'), ('{"placed": "01/02/2024"}', '22007')) scopes (scope, state);

SELECT is(part($$region = 'eu' AND id > 10$$, '{"region": "eu"}'), 5, 'a part deletes only within its scope');
SELECT is(part($$region = 'eu' AND id > 10$$, '{"region": ["eu"]}'), 0, 'and can be sent again');
SELECT throws_ok(statement, state, NULL, what)
FROM (VALUES ($$SELECT part('id % 2 = 0', '{"region": "eu"}')$$, '23505', 'but not with other rows'),
             ($$SELECT part('true', NULL)$$, '23P01', 'the whole overlaps it'),
             ($$SELECT part('tier = 1', '{"tier": 1}')$$, '23P01', 'so may a scope on another column'),
             ($$SELECT part('false', '{"region": {"from": "a", "until": "f"}}')$$, '23P01', 'and a range'),
             ($$SELECT part('true', '{"region": "us"}')$$, '23514', 'a row outside the scope is bad'),
             ($$SELECT hevo.load_snapshot('orders', query => $q$SELECT 12 id, 'us' region$q$, at => '2024-03-01',
                                          scope => '{"region": "us"}')$$, '23505', 'a key has a row in one scope only'))
     refusals (statement, state, what);

UPDATE live SET region = 'us' WHERE id = 2;
SELECT part($$region = 'us' OR id = 4$$, '{"region": "us"}', on_error => 'reject');
SELECT results_eq('SELECT id, region, __hevo__marked_deleted FROM orders WHERE id IN (2, 4) ORDER BY 1, 2',
                  $$VALUES (2, 'eu', false), (2, 'us', false), (4, 'eu', false)$$,
                  'a row in another scope outranks an absence, even a rejected one');
SELECT is(l.scope, '{"region": "eu"}', 'changes names the snapshot that deleted')
FROM hevo.changes('orders', '{"id": 6}') JOIN hevo.loads l USING (load_id) WHERE change = 'delete';

SELECT part('id > 150', '{"id": {"from": 151}}', 2), part($$placed = '2024-01-02'$$, '{"placed": "2024-01-02"}', 3);
ALTER TABLE orders RENAME region TO area;
ALTER TABLE orders ALTER area TYPE varchar(5) USING upper(area), ALTER id TYPE bigint;
SET LOCAL timezone = 'Asia/Kolkata';
ALTER TABLE orders ALTER placed TYPE timestamptz;
SELECT hevo.load('orders', at => '2024-02-15', query => $$
    SELECT * FROM (VALUES (-1, 'EU', NULL), (-2, 'x', timestamptz '2024-01-02'), (-3, 'x', NULL), (999, 'x', NULL))
                  late (id, area, placed)$$);
SET LOCAL timezone = 'UTC';
SELECT results_eq('SELECT id::integer, __hevo__valid_to::date::text FROM orders WHERE id NOT BETWEEN 1 AND 200 ORDER BY 1',
                  $$VALUES (-3, '9999-12-31'), (-2, '2024-03-03'), (-1, '2024-03-01'), (999, '2024-03-02')$$,
                  'scopes follow a rename and new types, and apply to late events');
SELECT is(count(*), 3::bigint, 'the log has the new name') FROM hevo.loads WHERE scope ? 'area';
SELECT throws_ok(statement, state, NULL, statement)
FROM (VALUES ('ALTER TABLE orders DROP area', '2BP01'), ('ALTER TABLE orders ALTER id TYPE text', '0A000'),
             ($$SELECT hevo.alter_history('orders', untracked => '{area}')$$, '2BP01'),
             ($$SELECT hevo.alter_history('orders', exclude => '{area}')$$, '2BP01')) refusals (statement, state);
SELECT is_empty($$SELECT hevo.verify('orders')$$, 'the history is sound');
SELECT hevo.seal('orders', '2024-03-04');
SELECT lives_ok('ALTER TABLE orders DROP area', 'once a seal has passed, the column can go');
ALTER TABLE live DROP region;

SELECT part('id IN (177, 178)', '{"id": [177, 178]}', 5), part('id = 177', '{"id": 177}', 6);
SELECT hevo.erase('orders', '{"id": 177}');
SELECT is(part('id IN (177, 178)', '{"id": [177, 178]}', 5), 0, 'a scope that spells an erased key can be sent again');
SELECT results_eq($$SELECT scope::text FROM hevo.loads WHERE snapshot_at > '2024-03-04' ORDER BY load_id$$,
                  ARRAY['{"id": [178]}', '{"id": []}', '{"id": [178]}'], 'and spells it no more');

SELECT throws_like($$SELECT part('id BETWEEN 101 AND 108', '{"id": {"from": 101, "until": 111}}', 7, 'stop', 0.1)$$,
                   '%2 of the 10 records%', 'max_deleted is a share of the scope');
SELECT is(part('id BETWEEN 101 AND 109', '{"id": {"from": 101, "until": 111}}', 7, 'stop', 0.1), 1,
          'which may be reached');
SELECT throws_ok(format($$SELECT part('true', NULL, 8, max_deleted => %L)$$, share), '22023', NULL, 'not ' || share)
FROM unnest('{-0.1, 10, NaN}'::text[]) share;

SELECT hevo.load(hevo.create_history('plain', 'live', '{id}', optional => '{*}'), 'live', '2024-01-01');
CREATE FUNCTION with_ids(id text, max_deleted numeric DEFAULT NULL) RETURNS integer
RETURN (SELECT deleted FROM hevo.load_snapshot('plain', query => format('SELECT %s id, tier FROM live', id),
                                               at => '2024-02-01', on_error => 'reject', allow_empty => true,
                                               max_deleted => max_deleted));
SELECT is(tried($$SELECT with_ids('concat(CASE WHEN id <= 20 THEN chr(35) END, id)', 1)$$), 20,
          'with max_deleted, a tenth of the keys may be unreadable');
SELECT throws_like($$SELECT with_ids('concat(CASE WHEN id <= 21 THEN chr(35) END, id)', 1)$$, '%21 of%200 rows%',
                   'but no more');
SELECT is(tried($$SELECT with_ids('CASE WHEN id > 50 THEN id END')$$), 50, 'a missing key is not an unreadable one');
SELECT throws_like(format('SELECT with_ids(%L)', id), 'every row%' || reason, 'all rows rejected: ' || id)
FROM (VALUES ($$'#' || id$$, '%"#1"%'), ('NULL::integer', '%NULL or missing'), ('1', '%same key%')) ids (id, reason);

CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TYPE side AS ENUM ('left');
CREATE TABLE feelings AS
    SELECT 1 id, mood 'sad' mood, '{left}'::side[] sides, timestamp '2024-01-01 10:00' felt,
           5 AS a_name_that_is_longer_than_the_63_bytes_that_postgresql_keeps_of_it;
SELECT hevo.load_snapshot(hevo.create_history('moods', 'feelings', '{id}'), 'feelings', '2024-02-01', scope => $${
    "mood": "sad", "sides": "{left}", "felt": {"from": "2024-01-01 09:00", "until": "2024-01-01 11:00"},
    "a_name_that_is_longer_than_the_63_bytes_that_postgresql_keeps_of_it": {"from": 1, "until": 9}}$$);
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
UPDATE feelings SET id = 2;
SELECT hevo.load('moods', 'feelings', at => '2024-01-15');
SELECT is(array_agg(id), '{2}', 'a scope follows a renamed value of an enum, and takes a column by its uncut name')
FROM moods WHERE __hevo__marked_deleted;
SELECT throws_ok(statement, state, NULL, statement)
FROM (VALUES ($$ALTER TYPE side RENAME VALUE 'left' TO 'port'$$, '2BP01'),
             ('ALTER TABLE moods ALTER felt TYPE date', '0A000'),
             ($$ALTER TABLE moods ALTER felt TYPE timestamp USING date '2025-01-01' - (felt - '2024-01-01')$$, '0A000'))
     refusals (statement, state);

SELECT * FROM finish();
ROLLBACK;
