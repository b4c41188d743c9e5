-- Values are the same if a dump would print them alike, to the loader, to diff and to changes.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE TABLE place (id integer, city text);
INSERT INTO place VALUES (1, 'Oslo');
CREATE FUNCTION stored_place() RETURNS place LANGUAGE plpgsql STABLE
    AS 'DECLARE found place; BEGIN SELECT * INTO found FROM place; RETURN found; END';

-- Loads two expressions on two days, by changes and by snapshots, and says what each way and each reader finds.
CREATE FUNCTION outcome(type text, first text, second text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('CREATE TABLE shape (id integer PRIMARY KEY, v %s)', type);
    PERFORM hevo.create_history('changed', 'shape'), hevo.create_history('copied', 'shape');
    PERFORM hevo.load('changed', query => query, at => at), hevo.load_snapshot('copied', query => query, at => at)
    FROM (VALUES (first, timestamptz '2024-01-01'), (second, '2024-01-03')) day (value, at),
         format('SELECT 1 id, (%s)::%s v', value, type) query;
    EXECUTE $query$SELECT concat_ws(' ', (SELECT count(*) FROM changed), (SELECT count(*) FROM copied),
                                    (SELECT changed FROM hevo.diff('changed', '2024-01-02', '2024-01-04')),
                                    (SELECT changed FROM hevo.changes('changed', since => '2024-01-02')))$query$
    INTO result;
    DROP TABLE shape, changed, copied;
    RETURN result;
END $$;

SELECT is(outcome(type, first, second), '1 1', format('the same %s: %s, %s', type, first, second))
FROM (VALUES ('text[]', $$'{a,b}'$$, $$('{a,b,NULL}'::text[])[1:2]$$),
             ('place', $$ROW(1, 'Oslo')$$, 'stored_place()'),
             ('place[]', $$ARRAY[ROW(1, 'Oslo')]$$, 'ARRAY[stored_place()]'),
             ('float8', $$'NaN'$$, $$-'NaN'::float8$$),
             ('real', $$'NaN'$$, $$-'NaN'::real$$),
             ('float8[]', $$'{NaN}'$$, $$ARRAY[-'NaN'::float8]$$),
             ('point', $$'(NaN,1)'$$, $$point(-'NaN'::float8, 1)$$),
             ('numeric', '1.0', '1.00')) same (type, first, second);
SELECT is(outcome(type, first, second), '2 2 {v} {v}', format('another %s: %s, %s', type, first, second))
FROM (VALUES ('json', $$'{"a":1}'$$, $$'{"a": 1}'$$),
             ('jsonb', $$'[1.0]'$$, $$'[1]'$$),
             ('jsonb', $$'null'$$, 'NULL'),
             ('float8', '0', $$'-0'$$),
             ('text[]', $$'{a}'$$, $$'[2:2]={a}'$$),
             ('numeric[]', $$'{1.0}'$$, $$'{1}'$$),
             ('citext', $$'a'$$, $$'A'$$)) other (type, first, second);

-- The last version begins with the snapshot's row, which in some orders changed nothing when it came.
CREATE FUNCTION spellings(type text, one text, other text, steps integer[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    step integer;
    result text;
BEGIN
    EXECUTE format('CREATE TABLE shape (id %s PRIMARY KEY, v text)', type);
    PERFORM hevo.create_history('spelled', 'shape');
    FOREACH step IN ARRAY steps LOOP
        EXECUTE format('SELECT hevo.%s(''spelled'', query => $1, at => $2)',
                       CASE step WHEN 4 THEN 'load_snapshot' ELSE 'load' END)
        USING format('SELECT %L id, %L v', (ARRAY[one, other, one, other])[step], (ARRAY['a', 'a', 'b', 'a'])[step]),
              make_date(2024, 1, step)::timestamptz;
    END LOOP;
    EXECUTE 'SELECT string_agg(id::text, '', '' ORDER BY __hevo__valid_from) FROM spelled
             WHERE __hevo_id = hevo.id(id)' INTO result;
    DROP TABLE shape, spelled;
    RETURN result;
END $$;

SELECT is(spellings(type, one, other, steps), concat_ws(', ', one, one, other), format('%s keys in order %s', type, steps))
FROM (VALUES ('citext', 'kim', 'Kim'), ('numeric', '1.0', '1'), ('interval', '1 day', '24:00:00')) key (type, one, other),
     (VALUES ('{1,2,3,4}'::integer[]), ('{1,4,3,2}'), ('{2,4,1,3}'), ('{4,1,3,2}')) orders (steps);

CREATE TYPE size AS ENUM ('s', 'm');
CREATE TYPE measured AS (length float8);
CREATE DOMAIN span AS interval;
CREATE TABLE keys (a interval, b jsonb, c float8, d numeric[], e bpchar, f measured, g span, h numrange, i citext[],
                   numeric numeric, scaled numeric(4, 2)[], padded char(3), dates daterange, sizes size[]);
SELECT throws_ok(format('SELECT hevo.create_history(''hashed'', ''keys'', ''{%s}'', long_key => true)', name), '0A000',
                 NULL, format('long_key would split equal keys of type %s', format_type(atttypid, atttypmod)))
FROM pg_attribute, quote_ident(attname) name WHERE attrelid = 'keys'::regclass AND length(attname) = 1;
SELECT lives_ok($$SELECT hevo.create_history('hashed', 'keys', '{numeric, scaled, padded, dates, sizes}',
                                             long_key => true)$$, 'but not those of other types');
SELECT hevo.create_history('plain', 'keys', '{b}');
SELECT throws_ok($$SELECT hevo.alter_history('plain', long_key => true)$$, '0A000', NULL, 'nor can it be set later');
SELECT throws_ok($$ALTER TYPE size RENAME VALUE 's' TO 'small'$$, '0A000', NULL, 'a value in a long key keeps its name');
SELECT lives_ok($$ALTER TYPE size ADD VALUE 'l'$$, 'but its enum can grow');

SELECT * FROM finish();
ROLLBACK;
