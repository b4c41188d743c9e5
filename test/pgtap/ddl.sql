-- A history keeps what it remembers through DDL, refuses DDL that would break it, and leaves nothing when dropped.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE TABLE shape (id integer PRIMARY KEY, plan varchar(5), note text, seen integer);
SELECT hevo.create_history('plans', 'shape', untracked => '{seen}');
-- Only the memory knows of the events on the 5th.
SELECT hevo.load('plans', query => $$SELECT 1 id, 'free' plan, 'n' note, 0 seen$$, at => at)
FROM unnest('{2024-01-01, 2024-01-05}'::timestamptz[]) at;
SELECT hevo.load('plans', query => $$SELECT 2 id, 'D' __hevo_op_type$$, at => '2024-01-05');

CREATE SCHEMA moved;
ALTER TABLE plans RENAME id TO account;
ALTER TABLE plans RENAME seen TO visits;
ALTER TABLE plans ALTER account TYPE bigint, ALTER plan TYPE text, DROP note, ADD region text DEFAULT 'eu',
    ADD number bigint GENERATED ALWAYS AS IDENTITY, ADD stamped timestamptz DEFAULT now(),
    ADD loud text GENERATED ALWAYS AS (upper(region)) STORED;
ALTER TABLE plans SET SCHEMA moved;
ALTER TABLE moved.plans RENAME TO kept;
SELECT results_eq('SELECT history::text, key, untracked, local_columns FROM hevo.histories',
                  $$VALUES ('moved.kept', '{account}'::text[], '{visits}'::text[], '{number, stamped, loud}'::text[])$$,
                  'the settings follow');

SELECT hevo.load('moved.kept', at => '2024-01-03',
                 query => $$SELECT account, 'business' plan, 'us' region, 0 visits
                            FROM generate_series(1, 2) account$$);
SELECT results_eq('SELECT account::integer, plan, loud, __hevo__marked_deleted FROM moved.kept
                   ORDER BY 1, __hevo__valid_from',
                  $$VALUES (1, 'free', 'EU', false), (1, 'business', 'US', false), (1, 'free', 'EU', false),
                           (2, 'business', 'US', true)$$, 'and so does the memory');
SELECT is(columns_added, '{}', 'no load brings a dropped column back')
FROM hevo.load('moved.kept', query => $$SELECT 3 account, 5 note$$, at => '2024-01-09');
SELECT is_empty($$SELECT hevo.verify('moved.kept')$$, 'the history is sound');

SELECT throws_ok('ALTER TABLE moved.kept ' || change, '0A000', NULL, 'refused: ' || change)
FROM unnest(ARRAY['DROP account', 'DROP __hevo__valid_to', 'DROP __hevo_id', 'RENAME __hevo__is_active TO active',
                  'ALTER __hevo__valid_to TYPE timestamp', 'ALTER __hevo__load_id TYPE integer', 'SET UNLOGGED',
                  'ADD __hevo__unchanged text[]', 'ADD __hevo_memo_x text', 'RENAME plan TO "__HEVO_ID"']) change;

CREATE TYPE mood AS ENUM ('fine');
ALTER TABLE moved.kept ADD mood mood;
SELECT throws_ok('DROP TYPE mood CASCADE', '2BP01', NULL, 'a column does not go with its type');
ALTER TABLE moved.kept DROP mood;
SELECT lives_ok($$SELECT hevo.load('moved.kept', query => 'SELECT 4 account', at => '2024-01-09')$$,
                'but can be dropped');

GRANT ALL ON SCHEMA moved TO other;
ALTER TABLE moved.kept OWNER TO other;
SELECT is(relowner::regrole::text, 'other', 'the memo table changes hands too')
FROM pg_class WHERE relnamespace = 'hevo_internal'::regnamespace AND relname ~ '^memory' AND relkind = 'r';
SET LOCAL ROLE other;
SELECT hevo.seal('moved.kept', '2024-01-04');
TRUNCATE moved.kept;
SELECT is_empty('TABLE hevo.loads', 'TRUNCATE clears the log');
SELECT hevo.load('moved.kept', query => 'SELECT 2 account', at => '2024-01-03');
SELECT ok(__hevo__is_active, 'the seal and the memory') FROM moved.kept;
DROP TABLE moved.kept;
RESET ROLE;

SELECT hevo.create_history('parted', 'shape', partitions => 2);
SELECT hevo.load('parted', query => $$SELECT generate_series(1, 20) id, 'D' __hevo_op_type$$, at => '2024-01-05');
TRUNCATE parted_p0;
SELECT hevo.load('parted', query => 'SELECT generate_series(1, 20) id', at => '2024-01-01');
SELECT bag_eq('SELECT DISTINCT tableoid::regclass::text AS part, __hevo__is_active FROM parted',
              $$VALUES ('parted_p0', true), ('parted_p1', false)$$, 'a truncated partition forgets its own records');
SELECT throws_ok(change, '0A000', NULL, 'refused: ' || change)
FROM unnest(ARRAY['DROP TABLE parted_p0', 'ALTER TABLE parted DETACH PARTITION parted_p0',
                  'ALTER TABLE parted_p1 SET UNLOGGED']) change;
ALTER TABLE parted ADD extra integer;
ALTER TABLE parted RENAME extra TO more;
ALTER TABLE parted DROP note;
SELECT is(columns_added, '{}', 'a partitioned history follows its columns')
FROM hevo.load('parted', query => 'SELECT 1 id, 1 more', at => '2024-02-01');

CREATE TABLE ranged (id integer, dbt_valid_from timestamp, dbt_valid_to timestamp) PARTITION BY RANGE (id);
SELECT hevo.adopt('ranged', '{id}', 'dbt');
CREATE TABLE low PARTITION OF ranged FOR VALUES FROM (0) TO (10);
CREATE TABLE high (LIKE ranged);
ALTER TABLE ranged ATTACH PARTITION high DEFAULT;
SELECT is(count(*), 2::bigint, 'new partitions get the TRUNCATE trigger')
FROM pg_trigger WHERE tgrelid IN ('low'::regclass, 'high'::regclass) AND tgenabled = 'A';

DROP TABLE parted, ranged;
SELECT is_empty($$SELECT FROM pg_class WHERE relnamespace = 'hevo_internal'::regnamespace AND relname ~ '^memory'$$,
                'DROP takes the memo table');
SELECT lives_ok($$SELECT hevo.create_history('parted', 'shape')$$, 'and frees the name');

SELECT * FROM finish();
ROLLBACK;
