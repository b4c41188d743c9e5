-- Every row that is written to an attached table is loaded once, by whatever statement and through whatever partition.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE inbox (id integer PRIMARY KEY, plan text, __hevo__source_modified_at date) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF inbox FOR VALUES FROM (0) TO (10);
SELECT hevo.attach(hevo.create_history('plans', 'inbox'), 'inbox');

-- The active versions after the statements, and the size of each batch that they made.
CREATE FUNCTION after(statements text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    last bigint := (SELECT coalesce(max(load_id), 0) FROM hevo.loads);
BEGIN
    EXECUTE statements;
    RETURN concat((SELECT string_agg(id || plan, ' ' ORDER BY id) FROM plans WHERE __hevo__is_active), ' ',
                  ARRAY(SELECT staged FROM hevo.loads WHERE load_id > last ORDER BY staged));
END $$;

SELECT is(after($$INSERT INTO inbox VALUES (1, 'a', '2024-01-01'), (2, 'a', '2024-01-01')$$), '1a 2a {2}', 'INSERT');
SELECT is(after($$UPDATE inbox SET plan = 'b', __hevo__source_modified_at = '2024-01-02' WHERE id = 1$$), '1b 2a {1}',
          'UPDATE');
SELECT is(after($$INSERT INTO inbox VALUES (1, 'c', '2024-01-03'), (2, 'c', '2024-01-03'), (3, 'c', '2024-01-03')
                  ON CONFLICT (id) DO UPDATE SET (plan, __hevo__source_modified_at) = ('c', '2024-01-03')$$),
          '1c 2c 3c {1,2}', 'an upsert');
SELECT is(after($$MERGE INTO low USING generate_series(3, 4) n ON id = n
                  WHEN MATCHED THEN UPDATE SET plan = 'd' WHEN NOT MATCHED THEN INSERT VALUES (n, 'd', '2024-01-04')$$),
          '1c 2c 3d 4d {1,1}', 'MERGE, into a partition');
SELECT is(after('UPDATE inbox SET plan = plan WHERE false; DELETE FROM inbox WHERE id > 1'), '1c 2c 3d 4d {}',
          'no new row is no batch');
SELECT is(array_agg(plan ORDER BY __hevo__valid_from), '{a,b,c}', 'the past stays') FROM plans WHERE id = 1;

TRUNCATE inbox, plans;
CREATE TABLE high PARTITION OF inbox FOR VALUES FROM (10) TO (30) PARTITION BY RANGE (id);
CREATE TABLE teens PARTITION OF high FOR VALUES FROM (10) TO (20);
CREATE SCHEMA elsewhere CREATE TABLE twenties PARTITION OF public.high FOR VALUES FROM (20) TO (30);
SELECT is(after($$INSERT INTO high VALUES (10, 'a', '2024-01-01'); INSERT INTO teens VALUES (11, 'a', '2024-01-01');
                  INSERT INTO elsewhere.twenties VALUES (20, 'a', '2024-01-01')$$),
          '10a 11a 20a {1,1,1}', 'later partitions, at any depth');
SELECT is(after('UPDATE inbox SET id = 5 WHERE id = 20'), '5a 10a 11a 20a {1}', 'a row that moves between them');

TRUNCATE inbox, plans;
CREATE TABLE bulk (__hevo__source_modified_at date, plan text, id integer NOT NULL);
INSERT INTO bulk VALUES ('2024-01-01', 'a', 30), ('2024-01-01', 'a', 31);
SELECT is(after('ALTER TABLE inbox ATTACH PARTITION bulk FOR VALUES FROM (30) TO (40)'), '30a 31a {2}',
          'a table that becomes a partition brings its rows');
SELECT is(after($$UPDATE bulk SET plan = 'b' WHERE id = 30$$), '30b 31a {1}', 'and is attached from then on');
SELECT is(after($$ALTER TABLE inbox DETACH PARTITION bulk; UPDATE bulk SET plan = 'c';
                  INSERT INTO bulk VALUES ('2024-01-01', 'c', 32)$$), '30b 31a {}', 'until it leaves');

SELECT hevo.attach('plans', 'inbox', on_error => 'reject');
SELECT is(after($$INSERT INTO teens VALUES (12, 'a', NULL); UPDATE teens SET plan = 'b'$$), '30b 31a {1,1}',
          'new arguments reach every trigger');
SELECT hevo.attach('plans', 'teens');
SELECT is(after($$INSERT INTO teens VALUES (13, 'a', '2024-01-01')$$), '13a 30b 31a {1}',
          'a partition that is also attached by name loads once');
SELECT is(after(format($$ALTER TABLE inbox DISABLE TRIGGER %I; UPDATE inbox SET plan = 'x' WHERE id = 13$$, tgname)),
          '13a 30b 31a {}', 'disabling the trigger for INSERT stops that for UPDATE too')
FROM pg_trigger WHERE tgrelid = 'inbox'::regclass AND tgname ~ '^hevo_load_';
SELECT hevo.detach('plans', 'inbox');
SELECT is_empty($$SELECT FROM pg_trigger WHERE tgfoid = 'hevo_internal.load_inserted'::regproc$$,
                'detach leaves no trigger');

-- As a dump of an earlier release makes them: for INSERT alone, and only on the partitions that there were at attach.
TRUNCATE inbox, plans;
CREATE FUNCTION restore_trigger(staged regclass) RETURNS text
RETURN (SELECT format('CREATE TRIGGER hevo_load_%s AFTER INSERT ON %s REFERENCING NEW TABLE AS hevo_new
                       EXECUTE FUNCTION hevo_internal.load_inserted(%L, stop, rows, '''');',
                      replace(id::text, '-', ''), staged, id) FROM hevo_internal.own_settings);
SELECT after(restore_trigger('high') || restore_trigger('inbox') || restore_trigger('low'));
SELECT is(after($$INSERT INTO low VALUES (1, 'a', '2024-01-01'); INSERT INTO teens VALUES (11, 'a', '2024-01-01');
                  UPDATE inbox SET plan = 'b'; UPDATE low SET plan = 'c'$$), '1c 11b {1,1,1,2}',
          'restored triggers are completed, in any order');

CREATE TABLE staged (LIKE inbox) PARTITION BY RANGE (id);
SELECT hevo.attach(hevo.create_history('shared', 'staged', '{id}'), 'staged');
GRANT CREATE ON SCHEMA public TO other;
GRANT SELECT, INSERT, UPDATE, DELETE ON shared TO other;
ALTER TABLE staged OWNER TO other;
SET LOCAL ROLE other;
CREATE TABLE rest PARTITION OF staged DEFAULT;
INSERT INTO rest VALUES (1, 'a', '2024-01-01');
SELECT is(count(*), 1::bigint, 'making a partition takes no ownership of the history') FROM shared;
RESET ROLE;

SELECT throws_ok($$SELECT hevo.attach('shared', 'plans')$$, '42809', NULL, 'a table of versions cannot be attached');

SELECT * FROM finish();
ROLLBACK;
