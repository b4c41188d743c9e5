-- What hevo.derive takes and refuses, and what it makes. test/python/test_derive.py covers the operators.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TYPE account AS (id integer, name citext, region varchar(10), seats integer, seen date, tags text[]);
SELECT hevo.create_history('accounts', 'account', '{id}', untracked => '{seen}', optional => '{*}');
CREATE PROCEDURE account(day integer, id integer, name text, region text, seats integer) LANGUAGE sql AS $$
    SELECT hevo.load('accounts', at => date '2024-12-31' + day, query => format(
        'SELECT %s id, %L AS name, %L region, %L seats, ARRAY[%3$L, ''all''] tags, %5$L __hevo__marked_deleted',
        id, name, region, seats, name IS NULL)) $$;
CALL account(1, 1, 'Kim', 'eu', 2);
CALL account(3, 2, 'kim', 'eu', 5);
CALL account(4, 1, NULL, NULL, NULL);
CALL account(6, 1, 'Lee', 'us', 3);

-- Each version as its values and its days.
CREATE FUNCTION versions(history regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format($q$
        SELECT string_agg(format('%%s %%s-%%s', data, to_char(lower(period), 'FMDD'), to_char(upper(period), 'FMDD')),
                          '; ' ORDER BY lower(period), data)
        FROM (SELECT hevo.period(h), (SELECT string_agg(coalesce(value, '~'), ' ') FROM json_each_text(to_json(h))
                                      WHERE key !~ '^__hevo') AS data FROM %s h) v $q$, history) INTO result;
    RETURN result;
END $$;
CREATE FUNCTION derived(query text, key text[] DEFAULT '{id}', periods jsonb DEFAULT '{}') RETURNS text
LANGUAGE sql AS $$
    DROP TABLE IF EXISTS d;
    SELECT versions(hevo.derive('d', query, key, periods)) $$;

SELECT is(derived('SELECT 1 AS id, count(*) AS n FROM accounts WHERE region = ''eu'''),
          '1 0 -1; 1 1 1-3; 1 2 3-4; 1 1 4-', 'a count is zero from -infinity');
SELECT results_eq($$SELECT at, change FROM hevo.changes('d') LIMIT 2$$,
                  $$VALUES (timestamptz '-infinity', 'insert'), ('2025-01-01', 'update')$$, 'changes reads that');
SELECT results_eq($$SELECT after FROM hevo.diff('d', '1900-01-01', '2025-01-03')$$,
                  $$VALUES (jsonb '{"id": 1, "n": 2}')$$, 'so does diff');
SELECT results_eq($$SELECT n FROM hevo.as_of(NULL::d, '1900-01-01')$$, 'VALUES (0::bigint)', 'and as_of');
SELECT results_eq($$SELECT total FROM hevo.series('d', '2024-12-31', '2025-01-02', '1 day', 'n')$$,
                  'VALUES (0::numeric), (1)', 'and series');
SELECT is_empty($$SELECT * FROM hevo.verify('d')$$, 'and verify');

SELECT is(derived('SELECT region, bool_or(seats > 9) FROM accounts GROUP BY 1', '{REGION}'), 'eu false 1-; us false 6-',
          'versions are as long as they can be');
SELECT is(derived('SELECT id, seats FROM accounts WHERE id = 1'), '1 2 1-4; 1 3 6-', 'a gap stays');
SELECT results_eq($$SELECT __hevo__valid_to, __hevo__marked_deleted, __hevo_op_type, __hevo_id = hevo.id(id) FROM d
                    ORDER BY 1$$,
                  $$VALUES (timestamptz '2025-01-04', true, 'I', true), ('9999-12-31 23:59:59', false, 'I', true)$$,
                  'and begins as a delete does');
SELECT is(derived('SELECT name, count(*) FROM accounts WHERE region = ''eu'' GROUP BY 1', '{name}'),
          'Kim 1 1-3; Kim 2 3-4; kim 1 4-', 'a group is spelled as one of the rows that it has at the time');
SELECT is(derived($$SELECT one::text AS id FROM (SELECT round(1, id) AS one FROM accounts WHERE region = 'eu') a
                    GROUP BY one$$), '1.0 1-4; 1.00 4-', 'and so is a number');
SELECT is(derived($$SELECT 1 AS id, sum(CASE seats WHEN 2 THEN 1e30::float8 ELSE seats END) FROM accounts
                    HAVING count(*) > 0 AND min(seats) > 2$$), '1 5 4-6; 1 8 6-', 'a sum does not drift');
SELECT is(derived($$SELECT 1 AS id, avg(seats * interval '1 hour'), sum(seats::money) > 6::money AS large,
                           max(tags) AS tags FROM accounts HAVING count(*) = 2 AND max(id) = 2 AND min(seats) = 2$$),
          '1 03:30:00 true ["eu","all"] 3-4', 'other types are totalled too');
SELECT is(derived($$SELECT 1 AS id, string_agg(id::text, '') FROM (SELECT id FROM accounts ORDER BY seats DESC) a
                    HAVING count(*) = 2$$), '1 21 3-4; 1 21 6-', 'an aggregate keeps the order of its subquery');
SELECT is(derived('SELECT 1 AS id, range_intersect_agg(int4range(seats, 9)) FROM accounts HAVING count(*) = 2'),
          '1 [5,9) 3-4; 1 [5,9) 6-', 'an aggregate whose function runs nowhere else');
SELECT is(derived($$SELECT 1 AS id, count(DISTINCT name) AS names, count(*) AS n,
                           count(DISTINCT (id, region)) FILTER (WHERE seats > 2) AS large FROM accounts$$),
          '1 0 0 0 -1; 1 1 1 0 1-3; 1 1 2 1 3-4; 1 1 1 1 4-6; 1 2 2 2 6-', 'distinct values are counted beside rows');
SELECT is(derived('SELECT 1 AS id, (SELECT sum(1) FROM generate_series(1, 2)) FROM accounts GROUP BY 1'), '1 2 1-',
          'a constant of a subquery is not the constant that is grouped by');
SELECT is(derived($$SELECT id, to_json(old), (SELECT max(tag) FROM unnest(tags) tag)
                    FROM (SELECT id, tags FROM accounts WHERE id = 2) old$$),
          '2 {"id":2,"tags":["eu","all"]} eu 3-', 'a whole row, and a subquery that reads no table');
SELECT is(derived($$SELECT id, n, x FROM accounts, unnest(tags) WITH ORDINALITY t (tag, n),
                    jsonb_to_record(jsonb_build_object('x', tag)) r (x text) WHERE id = 2$$, '{id, n}'),
          '2 1 eu 3-; 2 2 all 3-', 'functions in FROM');

CREATE TYPE quota AS (region text, seats integer);
SELECT hevo.create_history('quotas', 'quota', '{region}');
SELECT hevo.load('quotas', query => $$
    SELECT 'eu' AS region, seats, op AS __hevo_op_type, date '2024-12-31' + day AS __hevo__source_modified_at
    FROM (VALUES (5, 'U', 1), (0, 'U', 2), (0, 'D', 2), (4, 'U', 3)) v (seats, op, day) $$);
SELECT is(derived($$SELECT id, share FROM (SELECT id, 6 / (q.seats - a.seats) AS share FROM accounts a
                    JOIN quotas q USING (region) WHERE 20 / q.seats > 0) s WHERE share < 0$$),
          '2 -6 3-', 'nothing is computed from rows that never held together, or never held');
SELECT is(derived($$SELECT region, (SELECT sum(6 / (a.seats - 3)) FROM accounts a WHERE a.region = q.region)
                    FROM quotas q$$, '{region}'),
          'eu -6 1-2; eu -3 3-4; eu 3 4-', 'nor from rows that no outer row asks for');
SELECT is(derived(format('SELECT id, %s AS x FROM accounts a WHERE id = 1', replace(guarded, '...',
                         'FROM quotas q WHERE q.seats = 4 / (a.seats - 2)'))),
          '1 0 1-4; 1 1 6-', 'nor in a subquery that is not reached: ' || guarded)
FROM unnest(ARRAY['CASE WHEN seats <> 2 THEN (SELECT count(*) ...) ELSE 0 END',
                  'CASE seats WHEN 2 THEN 0 ELSE (SELECT count(*) ...) END',
                  'coalesce(nullif(seats - 2, 1), (SELECT count(*) ...))',
                  '(seats <> 2 AND EXISTS (SELECT ...))::integer',
                  '1 - (seats = 2 OR 4 / (seats - 2) NOT IN (SELECT seats FROM quotas))::integer']) guarded;
SELECT is(derived('SELECT * FROM quotas', '{region}'), 'eu 5 1-2; eu 4 3-', '* leaves out the metadata');
SELECT is(derived('SELECT region, __hevo_id = hevo.id(region) AS same FROM quotas', '{region}'),
          'eu true 1-2; eu true 3-', 'the id may be used');

CREATE TABLE plain (id integer PRIMARY KEY);
CREATE TEMP VIEW fleeting AS SELECT id FROM accounts;
CREATE FUNCTION lookup(integer) RETURNS integer LANGUAGE sql STABLE RETURN 1;
SELECT unnest(ARRAY[throws_like(format('SELECT derived(%L)', query), '%' || named || '%', 'refused by name: ' || named),
                    throws_ok(format('SELECT derived(%L)', query), '0A000', NULL, 'as not supported')])
FROM (VALUES ('TABLE plain', 'plain'), ('TABLE fleeting', 'temporary'), ('DELETE FROM accounts', 'one SELECT'),
             ('SELECT 1 id; SELECT 2', 'one SELECT'), ('SELECT id INTO x FROM accounts', 'writes'),
             ('SELECT id FROM accounts FOR UPDATE', 'FOR UPDATE'),
             ('SELECT id FROM accounts TABLESAMPLE SYSTEM (5)', 'TABLESAMPLE'),
             ('SELECT id FROM accounts GROUP BY ROLLUP (id)', 'ROLLUP'),
             ('WITH RECURSIVE r AS (SELECT 1 id UNION SELECT id FROM r) TABLE r', 'RECURSIVE'),
             ('SELECT id, ARRAY(SELECT seats FROM quotas) FROM accounts', 'ARRAY'),
             ('SELECT id, random() FROM accounts', 'random'), ('SELECT id, now() FROM accounts', 'now'),
             ('SELECT id, current_date FROM accounts', 'CURRENT_DATE'),
             ('SELECT id, ''Today''::date FROM accounts', 'today'), ('SELECT 1 id, ''now''::text::date', 'now'),
             ('SELECT 1 id, ''[today,)''::daterange', 'today'), ('SELECT 1 id, ''{yesterday}''::date[]', 'yesterday'),
             ('SELECT 1 id, timestamp ''04:00 tomorrow''', 'tomorrow'), ('SELECT 1 id, $$now$$::date', 'now'),
             ('SELECT 1 id, ''{[now,)}''::tstzmultirange', 'now'), ('SELECT 1 id, E''today''::date', 'today'),
             ('SELECT id, age(timestamp ''2020-01-01'') FROM accounts', 'age'),
             ('SELECT id, (SELECT current_setting(''a.b'')) FROM accounts', 'current_setting'),
             ('SELECT lookup(id) AS id FROM accounts', 'lookup'), ('SELECT id, ctid FROM accounts', 'ctid'),
             ('SELECT id, seen FROM accounts', 'seen'), ('SELECT * FROM accounts', 'seen'),
             ('SELECT id FROM accounts WHERE __hevo__is_active', '__hevo__is_active'),
             ('SELECT id, __hevo__valid_from AS since FROM accounts', '__hevo__valid_from'),
             ('SELECT 1 id, to_jsonb(q) FROM quotas q', '__hevo')) refused (query, named);

SELECT lives_ok($$SELECT hevo.derive('fixed_days', key => '{id}', query =>
    'SELECT 1 id, NULL::date AS never, ''[2020-01-01,)''::daterange AS today, ''today'' AS word')$$,
    'a date that is written out, and text that names a day, do not read the clock');
DROP TABLE fixed_days;

SELECT throws_ok($$SELECT derived('SELECT region AS id FROM accounts')$$, '23505',
                 'the query of history public.d gives two rows with key (id)=(eu) at 2025-01-03 00:00:00+00');
SELECT throws_ok($$SELECT derived('SELECT nullif(id, 2) AS id FROM accounts')$$, '23502',
                 'the query of history public.d gives a row with key (id)=(null) at 2025-01-03 00:00:00+00');
SELECT throws_ok($$SELECT derived('SELECT 1 AS id, (SELECT id FROM accounts) AS only')$$, '21000', NULL,
                 'a scalar subquery may not have two rows at any instant');
SELECT is(derived('SELECT id FROM (SELECT id, (SELECT id FROM accounts) AS unused FROM accounts) a WHERE id = 2'), '2 3-',
          'unless nothing reads it');
SELECT is(derived('SELECT id, json_arrayagg(seats RETURNING text) FROM accounts WHERE id = 2 GROUP BY 1'), '2 [5] 3-',
          'SQL/JSON aggregates')
WHERE current_setting('server_version_num')::integer >= 160000;
SELECT throws_ok($$SELECT derived('SELECT id FROM accounts', '{}')$$, '22023', 'a derived history needs a key');
SELECT throws_ok($$SELECT derived('SELECT id FROM accounts', '{name}')$$, '42703', NULL,
                 'the key is among the columns');
SELECT throws_ok($$SELECT derived('SELECT id, id FROM accounts')$$, '42701', NULL, 'which have different names');
SELECT throws_ok($$SELECT derived('SELECT id, 1 AS __hevo__sequence FROM accounts')$$, '42939', NULL,
                 'and no reserved one');
SELECT throws_ok($$SELECT hevo.derive('plain', 'SELECT id FROM accounts', '{id}', replace => true)$$, '42P07', NULL,
                 'only a derived history is replaced');

-- Periods
CREATE TYPE price AS (entry integer, sku text, cents integer, since timestamp, until timestamp, note text);
SELECT hevo.create_history('prices', 'price', '{entry}', untracked => '{note}');
CREATE PROCEDURE price(entry integer, cents integer, since timestamp, until timestamp, note text DEFAULT '')
LANGUAGE sql AS $$
    SELECT pg_sleep(0.002);
    SELECT hevo.load('prices', at => clock_timestamp(), query => format(
        'SELECT %s entry, ''tea'' sku, %s cents, %L since, %L until, %L note', entry, cents, since, until, note)) $$;
CALL price(1, 300, '2025-01-02 00:00:00.0009', '9999-01-01');
CALL price(2, 250, '2025-01-05', '2025-01-08');
CALL price(3, 100, '2025-01-06', '2025-01-06');
SET LOCAL timezone = 'Asia/Tokyo';
SELECT is(derived('SELECT DISTINCT ON (sku) sku, cents FROM prices ORDER BY sku, entry DESC', '{sku}',
                  '{"prices": "tsrange(since, until, ''(]'')"}'),
          'tea 300 2-5; tea 250 5-8; tea 300 8-', 'the latest statement wins, and the year 9999 is open');
SET LOCAL timezone = 'UTC';
CALL price(2, 240, '2025-01-04', '2025-01-08');
SELECT hevo.refresh('d');
SELECT results_eq('SELECT cents, __hevo__valid_from FROM d ORDER BY 2 LIMIT 2',
                  $$VALUES (300, timestamptz '2025-01-01 15:00'), (240, '2025-01-03 15:00')$$,
                  'a correction rewrites the past, in the zone of derive and to the millisecond');
SELECT is((SELECT periods ->> 'prices' FROM hevo.histories WHERE history = 'd'::regclass),
          'tsrange(since, until, ''(]'')');
CALL price(7, 1, '2025-02-02', '2025-02-01');
SELECT throws_like($$SELECT hevo.refresh('d')$$, 'record (entry)=(7) of history public.prices has no valid period%');
CALL price(7, 1, '2025-02-02', '2025-02-02');
SELECT lives_ok($$SELECT hevo.refresh('d')$$, 'until that is corrected');

SELECT is(derived('SELECT entry AS id, note FROM prices',
                  periods => '{"public.prices": "CASE entry WHEN 1 THEN tstzrange(NULL, NULL) END"}'),
          '1  -', 'a NULL range never holds, and one with no bounds always');
CALL price(1, 300, '2025-01-02 00:00:00.0009', '9999-01-01', 'later');
SELECT hevo.refresh('d');
SELECT is(versions('d'), '1 later -', 'and an untracked column has its latest value');
SELECT throws_ok(format('SELECT derived(''SELECT entry AS id FROM prices'', periods => %L)', periods), '22023', NULL,
                 'bad periods: ' || periods)
FROM unnest(ARRAY['[]', '{"prices": 1}', '{"prices": "since"}', '{"prices": "int4range(1, 2)"}',
                  '{"accounts": "tsrange(NULL, NULL)"}',
                  '{"prices": "tsrange(NULL, NULL)", "public.prices": "tsrange(NULL, NULL)"}']) periods;

SELECT * FROM finish();
ROLLBACK;
