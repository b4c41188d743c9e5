-- hevo.attach, hevo.track and hevo.detach.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE staged (id integer, plan text, __hevo__source_modified_at timestamptz);
CREATE VIEW staged_view AS TABLE staged;
SELECT hevo.create_history('plans', 'staged', '{id}');

SELECT hevo.attach('plans', 'staged');
INSERT INTO staged VALUES (1, 'pro', '2024-02-01'), (1, 'free', '2024-01-01');
SELECT results_eq('SELECT plan FROM plans ORDER BY __hevo__valid_from', $$VALUES ('free'), ('pro')$$,
                  'an INSERT loads');
SELECT results_eq('SELECT staged FROM hevo.loads', 'VALUES (2::bigint)', 'as one batch');
SELECT throws_ok($$INSERT INTO staged VALUES (NULL, 'pro', now())$$, NULL, NULL, 'a bad row stops the INSERT');
SELECT hevo.attach('plans', 'staged', on_error => 'reject');
ALTER TABLE plans RENAME TO renamed;
INSERT INTO staged VALUES (NULL, 'pro', now());
ALTER TABLE renamed RENAME TO plans;
SELECT is(count(*), 1::bigint, 'attaching again replaces the options, and a rename does no harm') FROM hevo.rejects;

SELECT throws_ok('SELECT hevo.' || call, code, NULL, mistake)
FROM (VALUES ($$attach('staged', 'plans')$$, '42809', 'swapped arguments'),
             ($$attach('plans', 'plans')$$, '22023', 'a history as its own source'),
             ($$attach('plans', 'staged_view')$$, '42809', 'a view'),
             ($$attach('plans', NULL)$$, '22004', 'no source'),
             ($$attach('plans', 'staged', on_error => 'ignore')$$, '22023', 'an unknown on_error'),
             ($$track('plans', 'staged')$$, '42710', 'tracking what is attached'),
             ($$detach('plans', 'staged_view')$$, '42704', 'detaching what is not attached')) m (call, code, mistake);

SELECT hevo.detach('plans', 'staged');
INSERT INTO staged VALUES (2, 'free', now());
SELECT is(count(*), 2::bigint, 'detach stops the loading') FROM plans;

CREATE TABLE live (id integer PRIMARY KEY, plan text);
INSERT INTO live VALUES (1, 'free'), (2, 'free');
SELECT hevo.track(hevo.create_history('audit', 'live'), 'live');
PREPARE active AS SELECT id, plan FROM audit WHERE __hevo__is_active;
SELECT bag_eq('active', 'TABLE live', 'track loads the rows that are there');
INSERT INTO live VALUES (3, 'free');
UPDATE live SET plan = 'pro' WHERE id = 1;
UPDATE live SET id = 4 WHERE id = 2;
DELETE FROM live WHERE id = 3;
SELECT hevo.flush();
SELECT bag_eq('active', 'TABLE live', 'and follows inserts, updates, changed keys and deletes');

SELECT hevo.detach('audit', 'live');
DELETE FROM live WHERE id = 4;
SELECT hevo.load('audit', query => $$SELECT 1 id, 'ahead' plan$$, at => now() + interval '1 day');
SELECT hevo.track('audit', 'live'), hevo.track('audit', 'live');
SELECT bag_eq('active', 'TABLE live', 'tracking again catches up, even past an event in the future');
TRUNCATE live;
SELECT hevo.flush();
SELECT is_empty('active', 'TRUNCATE deletes every record');
SELECT is_empty($$SELECT hevo.verify('audit')$$, 'the history is sound');

CREATE TABLE unrelated (code text);
SELECT throws_ok($$SELECT hevo.track('audit', 'unrelated')$$, '42703', NULL, 'a table that lacks the key cannot be tracked');

SELECT hevo.attach('plans', 'staged');
DROP TABLE audit, plans;
SELECT is_empty($$SELECT FROM pg_trigger WHERE tgrelid IN ('live'::regclass, 'staged'::regclass)$$,
                'dropping a history drops the triggers that fed it');

CREATE TABLE inbox (id integer, __hevo__source_modified_at date) PARTITION BY RANGE (id);
CREATE TABLE inbox_low PARTITION OF inbox FOR VALUES FROM (0) TO (10);
SELECT hevo.attach(hevo.create_history('received', 'inbox', '{id}'), 'inbox');
INSERT INTO inbox VALUES (1, '2024-01-01');
INSERT INTO inbox_low VALUES (2, '2024-01-01');
SELECT results_eq('SELECT staged, versions_added FROM hevo.loads ORDER BY load_id',
                  'VALUES (1::bigint, 1::bigint), (1, 1)', 'an INSERT is loaded once, through a parent or a partition');

CREATE TABLE open_to_triggers (LIKE inbox);
GRANT TRIGGER ON open_to_triggers TO other;
SELECT format('CREATE TRIGGER sly AFTER INSERT ON open_to_triggers REFERENCING NEW TABLE AS rows
               EXECUTE FUNCTION hevo_internal.load_inserted(%L, stop, rows, '''')', upper(id::text)) AS sly
FROM hevo_internal.own_settings \gset
SET LOCAL ROLE other;
SELECT throws_ok(:'sly', '42501', NULL, 'the TRIGGER privilege does not let a role feed another''s history');
RESET ROLE;
SELECT hevo.detach('received', 'inbox');
SELECT is_empty($$SELECT FROM pg_trigger WHERE tgrelid = 'inbox_low'::regclass$$, 'detach covers the partitions');

CREATE FUNCTION change_key() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.id := 0; RETURN NEW; END$$;
SELECT hevo.create_history('hashed', 'live', long_key => true);
CREATE TRIGGER change_key BEFORE INSERT ON hashed FOR EACH ROW EXECUTE FUNCTION change_key();
SELECT throws_ok($$SELECT hevo.load('hashed', query => 'SELECT 1 id', at => now())$$, '27000', NULL,
                 'a user''s trigger may not change the key, though under long_key it is not indexed');

SELECT * FROM finish();
ROLLBACK;
