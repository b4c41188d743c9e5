-- System-versioned history for an ordinary table.
\set ECHO none
\i sql/include/setup.sql

CREATE TABLE live (id integer PRIMARY KEY, v text);
INSERT INTO live VALUES (1, 'a'), (2, 'a');
SELECT hevo.create_history('h', 'live');
SELECT hevo.track('h', 'live');
CREATE VIEW versions AS
    SELECT id, v, :op, __hevo__is_active AS active, __hevo__marked_deleted AS deleted,
           __hevo__load_id IS NOT NULL AS has_load
    FROM h ORDER BY id, __hevo__valid_from;
-- Changes within one millisecond would be one version.
\set tick 'DO $$ BEGIN PERFORM pg_sleep(0.003); END $$'

-- A transaction is recorded when it commits, with one time, and gives each record its last state.
BEGIN;
:tick;
UPDATE live SET v = 'b' WHERE id = 1;
:tick;
UPDATE live SET v = 'c' WHERE id = 1;
UPDATE live SET v = v;
SAVEPOINT doubt;
DELETE FROM live;
ROLLBACK TO doubt;
UPDATE live SET id = 3 WHERE id = 2;
COPY live FROM stdin;
4	copied
\.
SELECT count(*) AS recorded, clock_timestamp() AS before_commit FROM h WHERE __hevo__load_id IS NULL \gset
COMMIT;
SELECT :recorded AS recorded_before_commit, count(*) AS recorded, count(DISTINCT :time) AS times,
       bool_and(:time BETWEEN :'before_commit' AND clock_timestamp()) AS at_commit
FROM h WHERE __hevo__load_id IS NULL;
TABLE versions;
SELECT kind, source, staged FROM hevo.loads;

-- A new column comes with the first change that has it.
ALTER TABLE live ADD extra integer;
:tick;
UPDATE live SET extra = 7 WHERE id = 4;
SELECT id, extra FROM h WHERE __hevo__is_active ORDER BY 1;

TRUNCATE live;
SELECT count(*) FILTER (WHERE __hevo__is_active) AS active, count(*) FILTER (WHERE __hevo__marked_deleted) AS deleted
FROM h;

-- A change comes after the key's last event and any snapshot, even those ahead of the clock.
TRUNCATE h;
SELECT date_trunc('day', now()) + interval '9 years' AS ahead \gset
SELECT :counts FROM hevo.load_snapshot('h', 'live', :'ahead', allow_empty => true);
SELECT :counts FROM hevo.load('h', query => $$SELECT 1 id, 'loaded' v, 0 extra$$, at => '3000-01-01');
INSERT INTO live VALUES (1, 'live'), (2, 'live');
SELECT id, v, :time - since AS time_after, __hevo__valid_from - since AS begins_after, __hevo__is_active
FROM h JOIN (VALUES (1, timestamptz '3000-01-01'), (2, :'ahead')) ahead (id, since) USING (id) ORDER BY 1, 3;

-- Tracking again catches up with what was missed.
SELECT hevo.detach('h', 'live');
DELETE FROM live WHERE id = 1;
UPDATE live SET v = 'missed';
SELECT hevo.track('h', 'live');
SELECT id, v FROM h WHERE __hevo__is_active;

-- A column's new type is the history's too.
ALTER TABLE live ALTER extra TYPE text;
UPDATE live SET extra = '1.5';
SELECT id, extra FROM h WHERE __hevo__is_active;

-- Control columns control nothing here, in the first rows or in later ones.
CREATE TABLE stamped (id integer PRIMARY KEY, updated_at date, __hevo__marked_deleted boolean DEFAULT true);
INSERT INTO stamped VALUES (1, '2001-01-01'), (2, 'infinity');
SELECT hevo.create_history('by_clock', 'stamped', time_column => 'updated_at');
SELECT hevo.track('by_clock', 'stamped');
INSERT INTO stamped VALUES (3, '2001-01-01'), (4, NULL);
SELECT id, updated_at, __hevo__valid_from > '2002-01-01' AS by_clock, __hevo__is_active FROM by_clock ORDER BY 1;
