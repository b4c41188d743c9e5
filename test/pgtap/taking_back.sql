-- hevo.restore, and the parts of hevo.trail that need no commit. hevo.revert is in test/python/test_taking_back.py.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();

-- Several transactions in one millisecond.
CREATE TABLE staged (id integer, price integer, note text, __hevo_op_type text, __hevo__source_modified_at timestamptz,
                     __hevo__actor text, __hevo__transaction text);
SELECT hevo.create_history('goods', 'staged', '{id}', audit => true, partitions => 2);
INSERT INTO staged SELECT id, price, note, op, timestamptz '2024-01-01' + later::interval, actor, transaction FROM (VALUES
    (1, 1, 'a', 'I', '0', 'ann', 't1'), (2, 1, 'a', 'I', '0', 'ann', 't1'),
    (1, 2, 'a', 'U', '1.0001', 'bob', 't2'), (1, 2, 'a', 'U', '1.0002', 'idle', 't3'), (1, 2, 'b', 'U', '1.0003', 'cat', 't4'),
    (2, 5, 'a', 'U', '2.0001', 'bob', 't5'), (2, 6, 'a', 'U', '2.0002', 'bob', 't5'), (2, 1, 'a', 'U', '2.0003', 'cat', 't6'),
    (1, NULL, NULL, 'D', '3.0001', 'dan', 't7'), (1, 9, 'z', 'I', '3.0002', 'eve', 't8'),
    (2, 1, 'a', 'U', '4', 'idle', 't9'), (2, NULL, NULL, 'D', '5', 'dan', NULL)) e (id, price, note, op, later, actor, transaction);
SELECT hevo.load('goods', 'staged');

CREATE FUNCTION trail(since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, id text DEFAULT NULL) RETURNS text
RETURN (SELECT string_agg(concat_ws(':', transaction_id, actor, key -> 'id', change, changed, before -> 'price', after -> 'price'),
                          ' ' ORDER BY ordinality)
        FROM hevo.trail(since, until, id) WITH ORDINALITY);
CREATE TEMP TABLE whole AS SELECT trail();
SELECT is(replace(trail, 't1:ann:2:insert:1 t1:ann:1:insert:1', 't1:ann:1:insert:1 t1:ann:2:insert:1'),
          't1:ann:1:insert:1 t1:ann:2:insert:1 t2:bob:1:update:{price}:1:2 t4:cat:1:update:{note}:2:2 '
          't5:bob:2:update:{price}:1:6 t6:cat:2:update:{price}:6:1 t7:dan:1:delete:2 t8:eve:1:insert:9 dan:2:delete:1',
          'the trail has each transaction''s net change of each record') FROM whole;
SELECT is(trail(id => 't6'), 't6:cat:2:update:{price}:6:1', 'of one transaction, even if it left no version');
SELECT is(trail('2024-01-01 00:00:01.0002', '2024-01-01 00:00:02.0003'),
          't4:cat:1:update:{note}:2:2 t5:bob:2:update:{price}:1:6', 'or of a time, to the microsecond');
SELECT results_eq($$SELECT change, changed, after ->> '__hevo__actor' FROM hevo.changes('goods', '{"id": 1}')$$,
                  $$VALUES ('insert', NULL::text[], 'ann'), ('update', '{price}', 'bob'), ('update', '{note}', 'cat'),
                           ('delete', NULL, NULL), ('insert', NULL, 'eve')$$,
                  'changes names the right actor of each column');
SELECT is(count(*), 9::bigint, 'also for all records') FROM hevo.changes('goods');

SELECT hevo.seal('goods', '2024-02-01');
SELECT is(trail(), trail, 'a seal leaves the trail whole') FROM whole;
SELECT is_empty($$SELECT FROM hevo.events('goods') WHERE transaction = 't9'$$, 'and frees an event that changed nothing');
SELECT is_empty($$SELECT * FROM hevo.verify('goods')$$, 'the history is sound');
SELECT hevo.prune('goods', '2024-01-01 00:00:04');
SELECT is(trail(), 'dan:2:delete:1', 'a prune ends the trail before it');
SELECT is_empty($$SELECT FROM hevo.events('goods') WHERE actor IN ('bob', 'cat')$$, 'and what the seal had kept');

SET ROLE reader;
SELECT is(trail(), NULL, 'the trail leaves out a history that the role may not read');
RESET ROLE;
GRANT SELECT ON goods TO reader;
SET ROLE reader;
SELECT isnt(trail(), NULL, 'until it may');
RESET ROLE;
ALTER TABLE goods ENABLE ROW LEVEL SECURITY;
SET ROLE reader;
SELECT is(trail(), NULL, 'or whose policies apply to it');
RESET ROLE;

-- restore
CREATE TEMP TABLE moments (name text, at timestamptz);
CREATE FUNCTION mark(name text) RETURNS void LANGUAGE sql AS $$
    SELECT hevo.flush(), pg_sleep(0.003); INSERT INTO moments VALUES (name, clock_timestamp()); SELECT pg_sleep(0.003) $$;
CREATE FUNCTION moment(text) RETURNS timestamptz LANGUAGE sql AS 'SELECT at FROM moments WHERE name = $1';

CREATE TABLE nodes (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, parent integer REFERENCES nodes, name citext,
                    doc jsonb, list integer[], h json, loud text GENERATED ALWAYS AS (upper(name)) STORED, unused text);
CREATE TABLE parts (id integer, year integer, v text, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2);
CREATE TABLE logins (name text PRIMARY KEY, visits integer, password text);
CREATE TABLE leaves (node integer REFERENCES nodes ON DELETE SET NULL);
INSERT INTO nodes (parent, name, doc, list, h) VALUES (2, 'a', 'null', '[0:1]={1,2}', '{"b": 1,  "a": 2}'), (1, 'b', NULL, '{}', NULL);
INSERT INTO parts VALUES (1, 1, 'a'), (2, 2, 'a');
INSERT INTO logins VALUES ('ann', 1, 'x'), ('bob', 1, 'y');
SELECT hevo.track(hevo.create_history('past_' || t, t::regclass, exclude => e), t::regclass)
FROM (VALUES ('nodes', '{}'::text[]), ('parts', '{}'), ('logins', '{password}')) v (t, e);
CREATE TEMP TABLE first_nodes AS SELECT n::text FROM nodes n;
SELECT mark('first');

DELETE FROM nodes;
INSERT INTO nodes (name) VALUES ('c');
SELECT is(hevo.restore('nodes', moment('first')), 3::bigint, 'restore flushes, and counts the records');
SELECT set_eq('SELECT n::text FROM nodes n', 'TABLE first_nodes', 'values come back exactly, in a cycle of references too');
SELECT is(hevo.restore('nodes', moment('first')), 0::bigint, 'a second time there is nothing to do');

ALTER TABLE nodes ADD later text;
ALTER TABLE nodes RENAME id TO number;
SELECT mark('added');
UPDATE nodes SET name = upper(name), unused = 'x', later = 'x';
SELECT is(hevo.restore('nodes', moment('first'), '{"number": 1}'), 1::bigint, 'one record, by the table''s name for its key');
SELECT results_eq('SELECT name::text, unused, later FROM nodes ORDER BY number', $$VALUES ('a', NULL, 'x'), ('B', 'x', 'x')$$,
                  'a later column stays, and one that was all NULL does not');
SELECT hevo.restore('nodes', moment('added'));
SELECT is(count(later), 0::bigint, 'nor does the later one, for a time when it was there') FROM nodes;

UPDATE parts SET v = 'b';
SELECT is(hevo.restore('parts_2', moment('first')), 1::bigint, 'a partition is restored within its bounds');
SELECT is(string_agg(v, '' ORDER BY id), 'ba', 'and no other') FROM parts;

INSERT INTO nodes (name) VALUES ('d');
INSERT INTO leaves VALUES (4);
SELECT throws_ok($$SELECT hevo.restore('nodes', moment('first'))$$, '23503',
                 'cannot restore public.nodes: a row of public.leaves that refers to (4) in "node" is in the way',
                 'a foreign key may not change a row that is to stay, even an untracked one');
DELETE FROM leaves;

CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS
    $$BEGIN UPDATE nodes SET unused = 'moved' WHERE number = 2; RETURN NULL; END$$;
CREATE TRIGGER meddle AFTER DELETE ON nodes EXECUTE FUNCTION meddle();
SELECT throws_ok($$SELECT hevo.restore('nodes', moment('first'))$$, '55000',
                 'cannot restore public.nodes: column "unused" of record (number)=(2) of public.nodes is in the way',
                 'nor may a trigger move a record that was right');

UPDATE logins SET visits = 2, password = 'new';
DELETE FROM logins WHERE name = 'bob';
SELECT throws_ok($$SELECT hevo.restore('logins', moment('first'))$$, '55000',
                 'cannot restore public.logins: column "password" of record (name)=(bob) of public.logins is in the way',
                 'a row does not come back without its excluded values');
SELECT hevo.restore('logins', moment('first'), '{"name": "ann"}');
SELECT results_eq('TABLE logins', $$VALUES ('ann', 1, 'new')$$, 'but one that stayed keeps them');
SELECT hevo.alter_history('past_logins', exclude => '{}'), mark('included');
SELECT throws_like($$SELECT hevo.restore('logins', moment('first'))$$, 'cannot read column "password" of %',
                   'a column that is no longer excluded has no earlier past');
UPDATE logins SET password = 'newer';
SELECT hevo.restore('logins', moment('included'));
SELECT is(password, 'new', 'but one from then on') FROM logins;

SELECT throws_ok(format('SELECT hevo.restore(%s)', arguments), state, NULL, arguments) FROM (VALUES
    ($$'parts', '2020-01-01'$$, '55000'), ($$'parts', 'infinity'$$, '55000'), ($$'leaves', now()$$, '55000'),
    ($$'past_parts', now()$$, '55000'), ($$NULL, now()$$, '22004'), ($$'parts', NULL$$, '22004'),
    ($$'parts', moment('first'), '{"id": 1}'$$, '22023'), ($$'parts', moment('first'), '[1]'$$, '22023'),
    ($$'pg_tables', now()$$, '42809')) cases (arguments, state);

GRANT SELECT ON moments TO other;
GRANT ALL ON parts TO other;
SET ROLE other;
SELECT throws_ok($$SELECT hevo.restore('parts', moment('first'))$$, '42501', NULL, 'it takes SELECT on the history');
RESET ROLE;
GRANT SELECT ON past_parts TO other;
ALTER TABLE past_parts ENABLE ROW LEVEL SECURITY;
SET ROLE other;
SELECT throws_ok($$SELECT hevo.restore('parts', moment('first'))$$, '42501', NULL, 'and on all its rows');
RESET ROLE;
ALTER TABLE past_parts DISABLE ROW LEVEL SECURITY;
SET ROLE other;
SELECT is(hevo.restore('parts', moment('first')), 1::bigint, 'and no more');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
