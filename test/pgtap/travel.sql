-- Reading the database as it was: queries of every shape, and what is refused.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE TEMP TABLE moments (name text, at timestamptz);
CREATE FUNCTION mark(name text) RETURNS void LANGUAGE sql AS $$
    SELECT hevo.flush(), pg_sleep(0.003); INSERT INTO moments VALUES (name, clock_timestamp()); SELECT pg_sleep(0.003) $$;
CREATE FUNCTION moment(text) RETURNS timestamptz LANGUAGE sql AS 'SELECT at FROM moments WHERE name = $1';
CREATE FUNCTION go(text) RETURNS void RETURN hevo.travel_to(moment($1));
-- The rows that a query gives at a moment, or its error.
CREATE FUNCTION at(name text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result record;
    answer text[] := '{}';
BEGIN
    PERFORM go(name);
    FOR result IN EXECUTE query LOOP
        answer := answer || result::text;
    END LOOP;
    PERFORM hevo.travel_to(NULL);
    RETURN array_to_string(answer, ' ');
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || regexp_replace(SQLERRM, ' as of .*', '');
END $$;

CREATE DOMAIN short AS varchar(10) COLLATE "C";
CREATE TABLE items (gone integer, id integer PRIMARY KEY, name short, price numeric(6, 2), secret text, seen integer);
CREATE TABLE sales (id integer, year integer, item integer, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE sales_1 PARTITION OF sales FOR VALUES IN (1);
CREATE TABLE sales_rest (item integer, year integer NOT NULL, id integer NOT NULL);
ALTER TABLE sales ATTACH PARTITION sales_rest DEFAULT;
CREATE TABLE plain (id serial);
CREATE TABLE tags (gone integer, id integer PRIMARY KEY, label text);
ALTER TABLE items DROP gone;
ALTER TABLE tags DROP gone;
INSERT INTO items VALUES (1, 'pen', 2, 's', 0), (2, 'ink', 5, 's', 0);
INSERT INTO sales VALUES (1, 1, 1), (2, 2, 1), (3, 2, 2);
INSERT INTO tags VALUES (1, 'old');
CREATE VIEW all_items AS SELECT * FROM items;
CREATE VIEW takings AS SELECT name, sum(price) FROM all_items i JOIN sales s ON s.item = i.id GROUP BY 1;
CREATE MATERIALIZED VIEW frozen AS TABLE takings;
CREATE FUNCTION dear() RETURNS SETOF integer LANGUAGE sql STABLE AS 'SELECT id FROM items WHERE price > 3';
CREATE FUNCTION total() RETURNS numeric LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT sum(price) FROM items); END';
CREATE FUNCTION folded() RETURNS numeric LANGUAGE sql IMMUTABLE AS 'SELECT sum(price) FROM items';
CREATE FUNCTION next_id() RETURNS bigint RETURN nextval('plain_id_seq');

SELECT mark('untracked');
SELECT hevo.track(hevo.create_history('past_items', 'items', exclude => '{secret}', untracked => '{seen}'), 'items'),
       hevo.track(hevo.create_history('past_sales', 'sales', partitions => 2), 'sales'),
       hevo.track(hevo.create_history('past_tags', 'tags', time_type => 'timestamp'), 'tags');
SELECT mark('first');
UPDATE items SET price = 0 WHERE id = 1;
UPDATE sales SET year = 1 WHERE id = 2;
UPDATE tags SET label = 'new';
SELECT mark('second');
DELETE FROM items WHERE id = 2;
UPDATE items SET price = 9;
ALTER TABLE tags ADD colour text DEFAULT 'red';
ALTER TABLE tags RENAME label TO title;
SELECT mark('third');
SELECT total();

SELECT is(at(name, query), answer, query) FROM (VALUES
    ('first', 'SELECT id, name, price FROM items ORDER BY 1', '(1,pen,2.00) (2,ink,5.00)'),
    ('second', 'SELECT price FROM items WHERE id = 1', '(0.00)'),
    ('first', 'TABLE takings ORDER BY 1', '(ink,5.00) (pen,4.00)'),
    ('first', 'SELECT * FROM dear()', '(2)'),
    ('first', 'SELECT total(), folded()', '(7.00,7.00)'),
    ('second', 'SELECT total(), folded()', '(5.00,5.00)'),
    ('first', 'SELECT pg_typeof(name), pg_collation_for(name) FROM items LIMIT 1', '(short,"""C""")'),
    ('first', 'SELECT t, to_json(t) ->> ''title'' FROM tags t', '("(1,old,)",old)'),
    ('third', 'TABLE tags', '(1,new,red)'),
    ('first', 'SELECT id, name FROM items GROUP BY id ORDER BY 1', '(1,pen) (2,ink)'),
    ('first', 'SELECT i.id, t.title FROM items i LEFT JOIN tags t USING (id) ORDER BY 1', '(1,old) (2,)'),
    ('first', 'SELECT id FROM items i WHERE EXISTS (SELECT * FROM items WHERE price < i.price)', '(2)'),
    ('first', 'WITH c AS MATERIALIZED (TABLE items) SELECT max(price) FROM c', '(5.00)'),
    ('first', 'SELECT count(id) FROM (TABLE items UNION ALL TABLE items) u', '(4)'),
    ('first', 'WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT id FROM items, r WHERE id = n + 1) TABLE r', '(1) (2)'),
    ('first', 'SELECT n FROM items i, LATERAL (SELECT count(*) n FROM sales WHERE item = i.id) s ORDER BY id', '(2) (1)'),
    ('first', 'SELECT id FROM sales_1', '(1)'),
    ('second', 'SELECT id FROM sales_1 ORDER BY 1', '(1) (2)'),
    ('first', 'TABLE sales_rest ORDER BY id', '(1,2,2) (2,2,3)'),
    ('first', 'TABLE ONLY sales', ''),
    ('first', 'SELECT id FROM items WHERE 10 / price > 4', '(1)'),
    ('first', 'SELECT count(*) > 0 FROM pg_class, moments, information_schema.sql_features', '(t)'),
    ('first', 'SELECT id, price FROM past_items ORDER BY 1', '(1,2.00) (2,5.00)'),
    ('first', 'SELECT count(*) FROM (SELECT * FROM past_sales) s', '(3)'),
    ('first', 'SELECT label, __hevo__is_active FROM past_tags', '(old,f)'),
    ('first', $$SELECT count(*) FROM hevo.changes('past_items')$$, '(5)'),
    ('first', $$SELECT price, total() FROM hevo.as_of(NULL::past_items, moment('third'))$$, '(9.00,7.00)'),
    ('first', $$SELECT count(*) FROM hevo.status$$, '(3)')
) cases (name, query, answer);
SELECT is(total(), 9.00, 'NULL comes back to the present, cached plans too');

SELECT is(at('first', query), answer, query) FROM (VALUES
    ('TABLE plain', '55000 cannot read public.plain under hevo.travel_to, as it has no history'),
    ('TABLE frozen', '55000 cannot read public.frozen under hevo.travel_to, as it has no history'),
    ('TABLE plain_id_seq', '55000 cannot read public.plain_id_seq under hevo.travel_to, as it has no history'),
    ('TABLE all_items', '0A000 column "secret" of public.items has no past'),
    ('SELECT id FROM items ORDER BY seen', '0A000 column "seen" of public.items has no past'),
    ('SELECT seen FROM past_items', '0A000 column "seen" of public.past_items has no past'),
    ('SELECT i FROM items i', '0A000 column "secret" of public.items has no past'),
    ('SELECT id FROM (SELECT DISTINCT * FROM items) d', '0A000 column "secret" of public.items has no past'),
    ('SELECT id FROM (TABLE items UNION TABLE items) u', '0A000 column "secret" of public.items has no past'),
    ('SELECT 1 FROM items a JOIN all_items b USING (secret)', '0A000 column "secret" of public.items has no past'),
    ('WITH c AS (TABLE items) SELECT (SELECT max(secret) FROM c)', '0A000 column "secret" of public.items has no past'),
    ('SELECT xmin FROM items', '0A000 system column "xmin" of public.items has no past'),
    ('SELECT id FROM items TABLESAMPLE SYSTEM (50)', '0A000 cannot sample public.items under hevo.travel_to'),
    ('SELECT id FROM (TABLE past_tags) h WHERE __hevo__is_active',
     '0A000 cannot use metadata column "__hevo__is_active" of history public.past_tags in a query of one instant'),
    ('SELECT id FROM past_tags h WHERE hevo.valid_at(h, now())',
     '0A000 cannot use metadata column "__hevo__valid_from" of history public.past_tags in a query of one instant'),
    ('SELECT id FROM items FOR SHARE', '25006 cannot lock rows of public.items under hevo.travel_to'),
    ('WITH d AS (DELETE FROM tags RETURNING 1) TABLE d', '25006 cannot write to public.tags under hevo.travel_to'),
    ('UPDATE all_items SET price = 1 RETURNING 1', '25006 cannot write to public.items under hevo.travel_to'),
    ($$SELECT nextval('plain_id_seq')$$, '25006 cannot call nextval() under hevo.travel_to'),
    ('SELECT next_id()', '25006 cannot call nextval() under hevo.travel_to'),
    ('SELECT lo_create(0)', '25006 cannot call lo_create() under hevo.travel_to')
) cases (query, answer);

-- Statements that are not planned.
SELECT go('first');
SELECT throws_ok(statement, state, NULL, statement) FROM (VALUES
    ('TRUNCATE plain', '25006'), ('DROP TABLE plain', '25006'), ('CREATE TABLE kept AS TABLE tags', '25006'),
    ('EXPLAIN ANALYZE CREATE TABLE kept AS SELECT 1', '25006'), ('ALTER TABLE plain ADD x integer', '25006'),
    ('REFRESH MATERIALIZED VIEW frozen', '25006'), ('DECLARE held CURSOR WITH HOLD FOR TABLE tags', '0A000'),
    ('REINDEX TABLE items', '25006'), ($$SET hevo.travel = '0 10'$$, '22023')
) cases (statement, state);
CREATE TEMP TABLE kept (n serial, id integer, price numeric);
INSERT INTO kept (id, price) SELECT id, price FROM items;
CREATE INDEX ON kept (id);
SELECT is(sum(price), 7.00, 'the past can be kept in a temporary table') FROM kept;
DROP TABLE kept;

SAVEPOINT earlier;
SELECT go('second');
SELECT total();
ROLLBACK TO earlier;
SELECT is(total(), 7.00, 'a rollback to a savepoint undoes a travel');

DECLARE of_first CURSOR FOR SELECT price FROM items ORDER BY id;
DECLARE also_of_first CURSOR FOR SELECT price FROM items;
SELECT results_eq('FETCH of_first', 'VALUES (2.00)', 'a cursor reads the past');
SELECT go('second');
SELECT throws_like('FETCH of_first', 'cannot go on reading%', 'but not once the time has changed');
SELECT hevo.travel_to(NULL);
SELECT throws_like('FETCH also_of_first', 'cannot go on reading%', 'nor in the present');
DECLARE of_now CURSOR FOR TABLE plain;
SELECT go('first');
SELECT throws_like('FETCH of_now', 'cannot go on reading public.plain%', 'nor does an earlier cursor show the present');

CREATE TEMP TABLE plans AS SELECT * FROM (VALUES (at('first', 'EXPLAIN SELECT price FROM items WHERE id = 1'))) p (plan);
SELECT alike(plan, '%Skip%', 'a lookup by key goes straight to its version') FROM plans;

-- Coverage.
SELECT is(at('untracked', 'TABLE tags'), '55000 cannot read public.tags', 'not before tracking began');
SELECT hevo.travel_to(now() + interval '1 day');
SELECT throws_like('TABLE tags', 'cannot read public.tags as of %', 'nor in the future');
SELECT hevo.travel_to(NULL);
SELECT hevo.detach('past_tags', 'tags'), mark('detached');
SELECT hevo.track('past_tags', 'tags'), mark('tracked again');
ALTER TABLE tags DISABLE TRIGGER USER;
SELECT mark('disabled');
ALTER TABLE tags ENABLE TRIGGER USER;
SELECT mark('enabled');
SELECT results_eq($$SELECT name, at(name, 'SELECT id FROM tags'), covers @> moments.at FROM moments, hevo.status
                    WHERE history = 'past_tags'::regclass AND moments.at >= moment('third') ORDER BY moments.at$$,
                  $$VALUES ('third', '(1)', true), ('detached', '55000 cannot read public.tags', false),
                           ('tracked again', '(1)', true), ('disabled', '55000 cannot read public.tags', false),
                           ('enabled', '(1)', true)$$,
                  'nor while detached or disabled, as hevo.status shows');

CREATE FUNCTION hint_at(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM go(name);
    PERFORM FROM tags;
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN hint;
END $$;
INSERT INTO moments SELECT 'near ' || name, substring(hint_at(name) FROM 'is (.*)\.$')::timestamptz
FROM unnest('{untracked, detached, disabled}'::text[]) name;
SELECT is(at(name, 'SELECT id FROM tags'), '(1)', 'the hint names an instant that works')
FROM unnest('{near untracked, near detached, near disabled}'::text[]) name;

ALTER TABLE tags ALTER title TYPE integer USING 7;
SELECT mark('retyped');
SELECT is(at('first', 'SELECT title FROM tags'), '55000 cannot read column "title" of public.tags',
          'a column is refused for the time when its values are under _former');
SELECT is(at('first', 'SELECT id FROM tags') || at('retyped', 'SELECT title FROM tags'), '(1)(7)', 'and for no other');

SELECT hevo.prune('past_items', moment('second'));
SELECT is(at('first', 'SELECT total()') || ' ' || at('second', 'SELECT total()'), '55000 cannot read public.items (5.00)',
          'a prune ends the coverage before it');
CREATE VIEW recent AS TABLE past_items;
SELECT throws_like(query, 'cannot read history public.past_items as of %', query) FROM unnest(ARRAY[
    $$SELECT FROM hevo.as_of(NULL::past_items, moment('first'))$$, $$SELECT FROM hevo.as_of(NULL::recent, moment('first'))$$,
    $$SELECT FROM hevo.diff('past_items', now() + '1 day', moment('first'))$$,
    $$SELECT FROM hevo.series('recent', moment('first'), now() + '1 day', '1 day')$$]) query;

TRUNCATE past_sales;
SELECT is(covers, '{}', 'a history that was truncated covers nothing') FROM hevo.status WHERE history = 'past_sales'::regclass;
SELECT hevo.track('past_sales', 'sales'), mark('refilled');
SELECT is(at('refilled', 'SELECT count(*) FROM sales'), '(3)', 'until it is tracked again');

SELECT FROM hevo.load(hevo.create_history('loaded', 'tags'), 'tags', at => '2020-01-01');
SELECT is(at('untracked', 'SELECT id FROM loaded'), '(1)', 'a history that is only loaded covers all times');

SELECT * FROM finish();
ROLLBACK;
