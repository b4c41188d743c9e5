-- valid_at, valid_during, as_of, diff and changes, on both time types and away from UTC.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE staged (id citext, plan text, h integer, __hevo_op_type text, __hevo__source_modified_at timestamptz);
INSERT INTO staged VALUES ('a', 'free', 1, 'I', '2024-01-01'), ('a', 'pro', 1, 'U', '2024-02-01'),
                          ('a', 'free', 2, 'U', '2024-03-01'), ('b', 'free', 1, 'I', '2024-01-01'),
                          ('c', 'blip', 1, 'I', '2024-01-10');
SELECT hevo.create_history('plans', 'staged', '{id}', untracked => '{h}'),
       hevo.create_history('naive', 'staged', '{id}', untracked => '{h}', time_type => 'timestamp', partitions => 2);
SELECT hevo.load(history, 'staged', label => 'first') FROM hevo.histories;
INSERT INTO staged VALUES ('b', NULL, NULL, 'D', '2024-02-01'), ('b', 'team', 1, 'I', '2024-04-01'),
                          ('c', NULL, NULL, 'D', '2024-01-10');
SELECT hevo.load(history, 'staged', label => 'second') FROM hevo.histories;
SET LOCAL timezone = 'Asia/Kolkata';

CREATE FUNCTION plans_where(history regclass, condition text, OUT plans text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT string_agg(plan, '' '' ORDER BY id, __hevo__valid_from) FROM %s v WHERE %s',
                   history, condition) INTO plans;
END $$;

SELECT is(plans_where(history, format('hevo.valid_at(v, %L)', at)), plans, format('%s at %s', history, at))
FROM hevo.histories, (VALUES ('2023-12-31 23:59:59.999999+00', NULL), ('2024-01-01+00', 'free free'),
                             ('2024-01-10+00', 'free free'), ('2024-01-31 23:59:59.999999+00', 'free free'),
                             ('2024-02-01+00', 'pro'), ('infinity', 'free team'), (NULL, NULL)) cases (at, plans);
SELECT is(plans_where(history, format('hevo.valid_during(v, %L, %L)', since, until)), plans,
          format('%s during [%s, %s)', history, since, until))
FROM hevo.histories, (VALUES ('2024-02-01+00', '2024-03-01+00', 'pro'),
                             ('2024-01-31 23:59:59.9995+00', '2024-02-02+00', 'free pro free'),
                             (NULL, '2024-02-01+00', 'free free'), ('2024-03-01+00', NULL, 'free team'),
                             (NULL, NULL, 'free pro free free team'),
                             ('2024-01-05+00', '2024-01-05+00', NULL)) cases (since, until, plans);

CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan;
END $$;
SELECT matches(plan_of(format($$SELECT * FROM %s v WHERE id = 'a' AND hevo.%s$$, history, predicate)),
               'Index Cond[^\n]*__hevo__valid_from <', format('%s uses the index of %s', predicate, history))
FROM hevo.histories, unnest(ARRAY['valid_at(v, now())', $$valid_during(v, NULL, '2024-02-01')$$]) predicate;

SELECT doesnt_match(plan_of(format('SELECT * FROM %s v WHERE hevo.%s', history, predicate)),
                    'valid_at|valid_during|hevo_internal', format('%s is inlined for %s', predicate, history))
FROM hevo.histories, unnest(ARRAY['valid_at(v, now())', $$valid_during(v, '2024-01-01', now())$$]) predicate;

SELECT results_eq($$SELECT plan FROM hevo.as_of(NULL::naive, '2024-02-01+00')$$, $$VALUES ('pro')$$, 'as_of');
CREATE VIEW seen AS TABLE plans;
SELECT results_eq($$SELECT plan FROM hevo.as_of(NULL::seen, '2024-02-01+00')$$, $$VALUES ('pro')$$, 'as_of a view');
SELECT throws_ok($$SELECT hevo.as_of('plans'::regclass, now())$$, '42809', NULL, 'as_of takes a row type');

SELECT results_eq(format($$SELECT key, change, changed, before ->> 'plan', after ->> 'plan'
                           FROM hevo.diff(%L, '2024-01-01+00', '2024-02-01+00')$$, history),
                  $$VALUES ('{"id": "a"}'::jsonb, 'update', '{plan}'::text[], 'free', 'pro'),
                           ('{"id": "b"}', 'delete', NULL, 'free', NULL)$$, 'diff of ' || history)
FROM hevo.histories;
SELECT results_eq($$SELECT key ->> 'id', change FROM hevo.diff('plans', '2024-01-01+00', '2024-03-01+00')$$,
                  $$VALUES ('b', 'delete')$$, 'a record that changed back does not differ');
SELECT is(after, '{"id": "b", "plan": "team", "h": 1}', 'a record shows its data columns')
FROM hevo.diff('plans', '2024-03-01+00', 'infinity');

SELECT results_eq(format($$SELECT at, change, label FROM hevo.changes(%L, '{"ID": "B"}') JOIN hevo.loads USING (load_id)
                           ORDER BY at$$, history),
                  $$VALUES (timestamptz '2024-01-01+00', 'insert', 'first'), ('2024-02-01+00', 'delete', 'second'),
                           ('2024-04-01+00', 'insert', 'second')$$, 'changes of a citext key in ' || history)
FROM hevo.histories;
SELECT results_eq($$SELECT key ->> 'id', change, before ->> 'plan'
                    FROM hevo.changes('naive', since => '2024-02-01+00', until => '2024-03-01+00')$$,
                  $$VALUES ('a', 'update', 'free'), ('b', 'delete', 'free')$$, 'changes in a half-open span');
SELECT results_eq($$SELECT change FROM hevo.changes('plans', '{"id": "c"}')$$, $$VALUES ('insert'), ('delete')$$,
                  'an insert and a delete at one instant');

CREATE TABLE odd (code char(4), amount numeric(4, 1));
INSERT INTO odd VALUES ('ab', 1.5), ('ab', 1.5);
SELECT hevo.create_history('hashed', 'odd', '{code, amount}', long_key => true),
       hevo.create_history('appended', 'odd', id_strategy => 'none');
SELECT hevo.load('hashed', 'odd', now()), hevo.load('appended', 'odd', now());
SELECT isnt_empty($$SELECT hevo.changes('hashed', '{"code": "ab", "amount": 1.50}')$$, 'a record under long_key');
SELECT is_empty($$SELECT hevo.changes('hashed', '{"code": "ab", "amount": 1.51}')$$, 'is not rounded into another');
SELECT results_eq($$SELECT change FROM hevo.changes('appended')$$, $$VALUES ('insert'), ('insert')$$,
                  'with neither key nor id, each row is a record');

CREATE TABLE many AS SELECT n::text::citext AS id, n::text::varchar(9) AS code FROM generate_series(1, 3000) n;
CREATE FUNCTION rows_read_for(history regclass, record jsonb) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    earlier bigint := (SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables WHERE relname ~ '^by_');
BEGIN
    PERFORM hevo.changes(history, record);
    RETURN (SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables WHERE relname ~ '^by_') - earlier;
END $$;
SELECT hevo.load(hevo.create_history(name, 'many', key::text[], long_key => long_key, partitions => partitions),
                 'many', now())
FROM (VALUES ('by_citext', '{id}', false, NULL), ('by_varchar', '{code}', false, 2), ('by_hash', '{code}', true, NULL))
     histories (name, key, long_key, partitions);
SELECT is(rows_read_for(history::regclass, record::jsonb), 1::bigint, 'changes reads one record alone from ' || history)
FROM (VALUES ('by_citext', '{"id": "7"}'), ('by_varchar', '{"code": "7"}'), ('by_hash', '{"code": "7"}'))
     records (history, record);

SELECT throws_ok(format('SELECT hevo.changes(''plans'', %L)', record), '22023', NULL, 'not a record: ' || record)
FROM unnest(ARRAY['"a"', '{}', '{"id": null}', '{"plan": "pro"}', '{"id": "a", "plan": "pro"}']) record;
SELECT throws_like($$SELECT hevo.changes('hashed', '{"code": "ab", "amount": "much"}')$$, '%does not name a record%',
                   'nor is a value of the wrong type');
SELECT throws_ok($$SELECT hevo.changes('staged')$$, '42809', NULL, 'not a history');
SELECT throws_ok($$SELECT hevo.diff('plans', NULL, now())$$, '22004', NULL, 'diff needs both instants');

CREATE TYPE person AS (id citext, plan text);
SELECT hevo.load(hevo.create_history('respelled', 'person', '{id}'), query => $$
    SELECT id::citext, plan, at::date AS __hevo__source_modified_at
    FROM (VALUES ('kim', 'free', '2024-01-01'), ('KIM', 'pro', '2024-02-01')) v (id, plan, at)$$);
SELECT is(key ->> 'id', after ->> 'id', 'diff spells a key as its second instant does: ' || until)
FROM (VALUES (date '2024-01-15', date '2024-02-15'), ('2024-02-15', '2024-01-15')) instants (since, until),
     hevo.diff('respelled', since, until);

SELECT * FROM finish();
ROLLBACK;
