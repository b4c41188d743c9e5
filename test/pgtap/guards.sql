-- A load that would lose a value or store a secret is refused. Each hint is followed here, and what was loaded once
-- can be sent again.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE FUNCTION renew(columns text, options text DEFAULT '') RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h, shape;
    EXECUTE format($sql$CREATE TABLE shape (%s); SELECT hevo.create_history('h', 'shape', '{id}'%s)$sql$,
                   columns, options);
END $$;
-- These two give a statement, for a day of January.
CREATE FUNCTION changes(day integer, list text, options text DEFAULT '') RETURNS text
RETURN format($$SELECT load_id FROM hevo.load('h', at => '2024-01-%s', query => %L%s)$$, day, 'SELECT ' || list, options);
CREATE FUNCTION copy(day integer, list text, options text DEFAULT '') RETURNS text
RETURN replace(changes(day, list, options), 'hevo.load(', 'hevo.load_snapshot(');
CREATE FUNCTION run(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    load bigint;
BEGIN
    EXECUTE statement INTO load;
    RETURN load;
END $$;
CREATE FUNCTION hint_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE statement;
    RAISE assert_failure USING MESSAGE = 'not refused: ' || statement;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN hint;
END $$;
CREATE FUNCTION active() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg((SELECT string_agg(coalesce(value, '-'), ' ') FROM json_each_text(to_json(h))
                               WHERE key !~ '^__hevo'), ', ' ORDER BY id) FROM h WHERE __hevo__is_active);
END $$;
-- The active versions after the statement, once the step in its hint has been taken. Changes nothing.
CREATE FUNCTION following(step text, statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE regexp_replace(substring(hint_of(statement) FROM step || ' (.*?)\.(?: [A-Z]|$)'), '^hevo', 'SELECT hevo');
    EXECUTE statement;
    RAISE SQLSTATE 'UNDO0' USING MESSAGE = active();
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
END $$;

-- Lacking columns.
SELECT renew('id integer, plan text, "No. of seats" integer');
SELECT run(changes(10, $$1 id, 'free' plan, 3 "No. of seats"$$));
SELECT run(changes(20, $$1 id, 'team' plan, NULL "No. of seats"$$));
SELECT throws_ok(statement, '42703', 'the query lacks a column of history public.h: "No. of seats"', about)
FROM (VALUES (changes(15, $$1 id, 'pro' plan$$), 'a change would blank a value'),
             (changes(10, $$1 id, 'free' plan$$), 'also in the instant that it came'),
             (changes(15, $$1 id, 'pro' plan$$, ', on_error => ''reject'''), 'which is no bad row'),
             (copy(15, $$1 id, 'free' plan$$), 'so would a snapshot'),
             ($$SELECT hevo.versions(NULL::h, at => '2024-01-15', query => 'SELECT 1 id, 1 plan')$$, 'a preview says so'))
     refusals (statement, about);
SELECT lives_ok(statement, about)
FROM (VALUES (changes(5, $$1 id, 'trial' plan$$), 'a file from before the column had values loads'),
             (copy(6, $$1 id, 'trial' plan$$), 'as does such a snapshot'),
             (changes(21, $$1 id, 'pro' plan$$), 'and a change after the value was NULL'),
             (changes(12, $$1 id, 'D' __hevo_op_type$$), 'and a delete'),
             (changes(13, $$1 id, 'back' plan$$), 'and a record that returns'),
             (changes(4, $$1 id, 'first' plan, 1 "No. of seats"$$), 'when a late event gives it an earlier value,'),
             (changes(5, $$1 id, 'trial' plan$$), 'the file can still be sent again'),
             (copy(6, $$1 id, 'trial' plan$$), 'and the snapshot too')) allowed (statement, about);

SELECT renew('id integer, plan text, seats integer, "It''s" text');
SELECT run(changes(1, $$1 id, 'free' plan, 3 seats, 'x' "It's"$$));
SELECT is(following('call', changes(2, $$1 id, 'pro' plan$$)), '1 pro - -', 'the hint makes the columns optional');
SELECT is(following('run', changes(2, $$1 id, 'pro' plan, 4 n_seats, 'x' "It's"$$)), '1 pro 4 x', 'or renames one');
SELECT unalike(hint_of(copy(2, '1 id')), '%unchanged%', 'a snapshot cannot leave them unchanged');
SELECT run(changes(2, $$1 id, 'pro' plan, $$ || substring(hint_of(changes(2, '1 id, 1 plan')) FROM 'stage (.*?)\.')));
SELECT is(active(), '1 pro 3 x', 'but changes can');
SELECT hevo.alter_history('h', optional => '{SEATS}');
ALTER TABLE h RENAME seats TO places;
SELECT is(optional, '{places}', 'optional follows a rename') FROM hevo.histories;
SELECT is(following('call', changes(3, '1 id, 1 plan')), '1 1 - -', 'and the hint keeps what it has');
SELECT throws_ok($$SELECT hevo.alter_history('h', optional => '{id}')$$, '22023', NULL, 'a key is never optional');

SELECT renew('id integer, plan text, seen integer', $$, untracked => '{seen}'$$);
SELECT run(changes(1, $$1 id, 'free' plan$$)), run(changes(9, $$1 id, 'free' plan, 9 seen$$));
SELECT lives_ok(changes(5, $$1 id, 'free' plan$$), 'a late event does not touch an untracked value');
SELECT throws_ok(changes(10, $$1 id, 'free' plan$$), '42703', NULL, 'the newest would');
ALTER TABLE h ADD region text DEFAULT 'eu';
SELECT run(changes(11, $$1 id, 'pro' plan, 9 seen$$));
SELECT is(active(), '1 pro 9 eu', 'a default replaces no value that equals it');
SELECT run(changes(12, $$1 id, 'pro' plan, 9 seen, 'us' region$$));
SELECT throws_ok(changes(13, $$1 id, 'pro' plan, 9 seen$$), '42703', NULL, 'but it would another');

SELECT renew('id integer, plan text, seats integer', ', partial => true');
SELECT run(changes(1, $$1 id, 'free' plan, 3 seats$$)), run(changes(2, $$1 id, 'pro' plan$$));
SELECT is(active(), '1 pro 3', 'a partial history keeps the value');
SELECT throws_ok(copy(3, $$1 id, 'pro' plan$$), '42703', NULL, 'but not through a snapshot');

-- Control columns.
SELECT renew('id integer, plan text');
SELECT run(changes(1, $$1 id, 'free' plan$$));
SELECT hevo.alter_history('h', op_column => 'action', sequence_column => 'revision');
SELECT throws_like(changes(2, '1 id, 1 plan, 7 revision'), '%lacks "action"%', 'changes need their op_column');
SELECT throws_like(changes(2, $$1 id, 1 plan, 'U' "action"$$), '%lacks "revision"%', 'and their sequence_column');
SELECT throws_like(changes(2, $$'{"id": 1, "revision": 1}'::jsonb$$, $$, format => 'json'$$), '%lacks "action"%',
                   'as JSON too');
SELECT lives_ok(changes(1, $$1 id, 'free' plan$$), 'a batch from before the setting can be sent again');
SELECT lives_ok(changes(2, '1 id, 1 plan, NULL "action", NULL revision'), 'NULL will do');
SELECT lives_ok(copy(3, '1 id, 1 plan'), 'a snapshot needs neither');
SELECT throws_ok(statement, '42809', NULL, 'versions are no changes: ' || statement)
FROM unnest(ARRAY[changes(4, '* FROM h'), copy(4, '1 id, 1 plan, now() "__HEVO__VALID_TO"'),
                  changes(4, 'to_jsonb(h) FROM h', $$, format => 'json'$$)]) statement;

-- Snapshots.
SELECT renew('id integer');
SELECT run(copy(1, 'generate_series(1, 20) id'));
SELECT throws_like(copy(2, 'generate_series(1, 9) id'), '%11 of the 20 records%', 'a snapshot may not delete over half');
SELECT throws_like(copy(2, '1 id', $$, scope => '{"id": {"until": 11}}'$$), '%9 of the 10 records%', 'of its scope');
SELECT lives_ok(statement, about)
FROM (VALUES (copy(9, 'generate_series(1, 10) id'), 'half is allowed'),
             (copy(10, '1 id', ', max_deleted => 1'), 'and more with max_deleted'),
             (copy(10, '1 id'), 'which it does not need when it is sent again'),
             (copy(11, '2 id'), 'most of a few records may go'),
             (copy(12, '1 id LIMIT 0', ', allow_empty => true'), 'an empty snapshot'),
             (copy(12, '1 id LIMIT 0'), 'can be sent again too')) allowed (statement, about);
SELECT throws_like(copy(5, '1 id'), '%19 of the 20 records%', 'a late snapshot counts the records of its time');
SELECT lives_ok(copy(5, '1 id', ', allow_empty => true'), 'allow_empty lifts the limit');
CREATE VIEW one_unreadable AS SELECT CASE n WHEN 7 THEN '#7' ELSE n::text END id FROM generate_series(1, 20) n;
SELECT matches(hint_of(copy(2, '* FROM one_unreadable', $$, on_error => 'reject'$$)), 'max_deleted',
               'an unreadable key may be that of a deleted record');
SELECT lives_ok(copy(2, '* FROM one_unreadable', $$, on_error => 'reject'$$ || more), 'one unreadable key' || more)
FROM unnest(ARRAY[', max_deleted => 0.05', '']) more;
CREATE FUNCTION copy_in(ahead interval) RETURNS text
RETURN format($$SELECT hevo.load_snapshot('h', query => 'SELECT 1 id', at => now() + %L)$$, ahead);
SELECT throws_ok(copy_in('10 years 1 day'), '22008', NULL, 'a snapshot cannot be over ten years ahead');
SELECT lives_ok(copy_in('9 years 364 days'), 'but it can be less');

SELECT renew('id integer PRIMARY KEY, gone integer');
SELECT run(changes(1, 'generate_series(1, 20) id, 1 gone'));
ALTER TABLE shape DROP gone;
INSERT INTO shape VALUES (1);
SELECT run(replace(changes(1, '1 id, 1 gone'), '2024', '2999'));
SELECT hevo.track('h', 'shape');
SELECT is(active(), '1 -', 'the copy of a tracked table is exempt from all these');

-- Unload.
SELECT renew('id integer');
SELECT run(changes(1, 'generate_series(1, 2) id')) AS first \gset
SELECT run(changes(1, 'generate_series(2, 3) id')) AS second \gset
SELECT run(changes(1, '3 id')) AS third \gset
CREATE FUNCTION unload(load bigint, force boolean DEFAULT false) RETURNS text
RETURN format($$SELECT hevo.unload('h', %s, %L)$$, load, force);
SELECT throws_ok(unload(:first), '2BP01',
                 format('load %s of history public.h has events that load %s also brought', :first, :second),
                 'an unload does not take what a later load brought too');
SELECT throws_like(unload(:second), format('%%load %s also%%', :third), 'even if that brought nothing else');
SELECT lives_ok(unload(load), 'the latest can go first') FROM unnest(ARRAY[:third, :second, :first]) load;
SELECT is(active(), NULL, 'until nothing is left');
SELECT run(copy(2, '1 id')) AS first \gset
SELECT run(copy(2, '1 id')) AS second \gset
SELECT throws_ok(unload(:first), '2BP01', NULL, 'a snapshot that was sent again stays');
SELECT lives_ok(unload(:first, true), 'unless it is forced');
SELECT is(active(), NULL, 'and then both lose it');
SELECT run(copy(3, '1 id')) AS first \gset
SELECT run(copy(4, '1 id')), run(changes(3, '1 id'));
SELECT lives_ok(unload(:first), 'equal rows of another time or kind are no repeats');
SELECT changes(5, $$'{"action": "T", "table": "t", "lsn": "0/1"}'::jsonb$$, $$, format => 'wal2json'$$) AS truncate \gset
SELECT run(:'truncate') AS first \gset
SELECT run(:'truncate');
SELECT throws_ok(unload(:first), '2BP01', NULL, 'a truncate can be one');
SELECT hevo.trim_log('h', 'infinity');
SELECT throws_ok(unload(:first), '2BP01', NULL, 'which trimming the log does not forget');
TRUNCATE h;
SELECT is_empty('TABLE hevo_internal.own_repeats', 'but TRUNCATE does');

-- What must stay out.
SELECT renew('id integer, plan text');
SELECT run(changes(1, $query$7 id, concat(E'a\'b', $x$c$x$, U&'\0064', 'e'
                                   'f', -1.5e3, B'1', X'f', TRUE) /* g */ "plan" -- h$query$));
SELECT is(source, 'SELECT $1 id, concat($2, $3, $4, $5, -$6, $7, $8, $9) "plan"',
          'the log has no constant and no comment') FROM hevo.loads;
INSERT INTO hevo_internal.own_loads (history, load_id, kind, role, started_at, elapsed, columns_known, source)
SELECT id, -n, 'changes', 'r', now(), '0', 0, query
FROM hevo_internal.own_settings, unnest(ARRAY[$$SELECT 'a', $1$$, $$public."it's 1"$$, $$SELECT 'a\''$$])
     WITH ORDINALITY restored (query, n);
SELECT results_eq('SELECT source FROM hevo.loads WHERE load_id < 0 ORDER BY load_id DESC',
                  ARRAY['SELECT $1, $1', $$public."it's 1"$$, NULL], 'nor has one that a restore brings');

SELECT renew('id integer, plan text, ssn text', $$, untracked => '{ssn}'$$);
SELECT run(changes(1, $$1 id, 'free' plan, 'secret' ssn$$));
ALTER TABLE h DROP ssn;
SELECT throws_like(changes(2, $$1 id, 'pro' plan, 'secret' tax_id$$), '"tax_id"%excluded "ssn"%',
                   'a dropped column does not come back under a new name');
SELECT run(changes(2, $$1 id, 'pro' plan, 'secret' "SSN"$$));
SELECT is(active(), '1 pro', 'or under its own');
SELECT lives_ok($$SELECT hevo.alter_history('h', evolve => true)$$, 'it may be untracked and excluded at once');
SELECT hevo.alter_history('h', exclude => '{card}');
SELECT is(exclude, '{card, ssn}', 'a new list of exclusions keeps it') FROM hevo.histories;
SELECT hevo.alter_history('h', exclude => '{}');
SELECT run(changes(2, $$1 id, 'pro' plan, 'secret' ssn$$));
SELECT is(active(), '1 pro', 'as does an empty one');
ALTER TABLE h ADD ssn text;
SELECT run(changes(3, $$1 id, 'pro' plan, 'known' ssn$$));
SELECT is(active(), '1 pro known', 'adding it by hand lets it in');
ALTER TABLE h DROP ssn;
ALTER TABLE h RENAME plan TO ssn;
SELECT is(exclude, '{}', 'as does giving its name to another') FROM hevo.histories;

SELECT renew('id integer, ssn integer, home jsonb');
SELECT run(changes(1, list, $$, on_error => 'reject'$$ || format))
FROM (VALUES ($$1 id, 'secret' "SSN", '{"street": "secret", "town": "kept"}'::jsonb home$$, ''),
             ($$'{"ssn": "secret", "home": {"street": "secret", "town": "kept"}}'::text$$, $$, format => 'json'$$),
             ($$'{"action": "I", "table": "t", "columns": [{"name": "id", "value": "kept"},
                                                           {"name": "ssn", "value": "secret"}]}'::jsonb$$,
              $$, format => 'wal2json'$$)) bad (list, format);
SELECT is(count(*), 3::bigint, 'rejects have the values') FROM hevo.rejects r WHERE r::text ~ 'secret';
SELECT hevo.alter_history('h', exclude => '{home.street}');
ALTER TABLE h DROP ssn;
SELECT is(count(*), 3::bigint, 'until they are excluded or dropped')
FROM hevo.rejects r WHERE r::text !~ 'secret' AND r::text ~ 'kept';

SELECT renew('id text, plan text, pin text, card text, home jsonb');
SELECT run(changes(1, quote_literal('{"object": "event", "type": "customer.updated", "created": 1704067200, "data": {
    "object": {"object": "customer", "id": "c", "plan": "pro", "pin": "1", "card": "2", "home": {}},
    "previous_attributes": {"plan": "free", "pin": "secret", "card": "secret",
                            "home": {"street": "secret", "town": "kept"}}}}') || '::jsonb', $$, format => 'stripe'$$));
SELECT hevo_internal.memo_table(s) AS memos FROM hevo_internal.settings_to_read('h') s \gset
ALTER TABLE h RENAME pin TO code;
ALTER TABLE h DROP code;
SELECT is(__hevo_memo_link - 'home', '{"plan": "free", "card": "secret"}',
          'the values that a Stripe event replaced go with their column') FROM :memos;
ALTER TABLE h RENAME home TO house;
CREATE FUNCTION expect_owner() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    ASSERT current_user = 'other';
    RETURN NULL;
END $$;
GRANT CREATE ON SCHEMA public TO other;
ALTER TABLE h OWNER TO other;
CREATE TRIGGER owners_code AFTER UPDATE ON :memos EXECUTE FUNCTION expect_owner();
SELECT hevo.alter_history('h', exclude => '{card, house.street}');
SELECT is(__hevo_memo_link, '{"plan": "free", "home": {"town": "kept"}}',
          'or when they are excluded, with the rights of the owner') FROM :memos;
SELECT is_empty($$SELECT * FROM hevo.verify('h')$$, 'which leaves the history sound');

SELECT renew('id integer, pin text, home jsonb', $$, exclude => '{pin, home.street}'$$);
SELECT run(changes(1, $$1 id, '1' pin, '{"street": "x"}'::jsonb home$$));
SELECT changes(2, $$1 id, '1' code, '{}'::jsonb home$$) AS renamed \gset
SELECT is(following('call', :'renamed'), '1 {}', 'the hint excludes a new name');
SELECT is(following('run', :'renamed'), '1 {} 1', 'or adds its column');
SELECT is(following('call', changes(2, $$1 id, '1' pin2, '{}'::jsonb home, 5 seats$$)), '1 {} 5',
          'beside a column that is really new');
SELECT is(following('call', changes(2, $$2 id, '1' pin, '{"street": "x", "town": "y"}'::jsonb house$$)),
          '1 {} -, 2 - {"town": "y"}', 'a path moves with its column');
SELECT run(changes(2, $$1 id, '{}'::jsonb home$$));
SELECT lives_ok(:'renamed', 'only the previous batch counts');
ALTER TABLE h ADD pin text;
SELECT is(exclude, '{pin, home.street}', 'a column that was never dropped stays excluded') FROM hevo.histories;

SELECT throws_like($$SELECT hevo.create_history('typo', 'shape', '{id}', exclude => '{Hoem.street}')$$,
                   '%no column "Hoem"%has "home"', 'a misspelled path is refused');
SELECT throws_like(format($$SELECT hevo.alter_history('h', exclude => '{%s}')$$, name), '%has "home"',
                   'later too: ' || name) FROM unnest('{hom.street, homes}'::text[]) name;
SELECT throws_like($$SELECT hevo.alter_history('h', time_column => 'homee')$$, '%has "home"', 'as is a time_column');
SELECT lives_ok($$SELECT hevo.alter_history('h', exclude => '{card.number, ip, tax_id}')$$,
                'a column may be yet to come');

-- Declaring.
SELECT throws_ok(format($$SELECT hevo.create_history('keyless', 'shape', %s)$$, key), '22023', NULL, 'no key: ' || key)
FROM unnest(ARRAY['NULL', $$'{}'$$]) key;
CREATE TABLE with_id (__hevo_id text);
SELECT lives_ok(format('SELECT hevo.create_history(%L, %s)', 'keyless_' || n, arguments), arguments)
FROM unnest(ARRAY[$$'shape', id_strategy => 'payload'$$, $$'shape', source => 'Mixpanel'$$, $$'with_id'$$])
     WITH ORDINALITY allowed (arguments, n);
SELECT throws_ok(format($$SELECT hevo.create_history('parts', 'shape', '{id}', partitions => %s)$$, n), '22023', NULL,
                 n || ' partitions') FROM unnest('{0, 1025, 2147483647}'::integer[]) n;

-- A dropped column that comes back in another case.
SELECT renew('id integer, "Mail" text, "Phone" text, fax text');
ALTER TABLE h DROP "Mail", DROP "Phone";
ALTER TABLE h ADD mail text;
ALTER TABLE h RENAME fax TO phone;
SELECT hevo.alter_history('h', evolve => true);
SELECT hevo.load('h', at => '2024-01-01', query => $$SELECT 1 id, 'm' mail, 'p' phone$$);
SELECT results_eq('SELECT mail, phone FROM h', $$VALUES ('m', 'p')$$, 'is loaded, also after alter_history');

-- The excluded part of a value.
CREATE TYPE place AS (street text, town text);
SELECT renew('id integer, home jsonb, note varchar(10), work place, others jsonb[]',
             $$, exclude => '{home.street, note.street, work.street, others.street}', optional => '{*}'$$);
SELECT throws_like($$SELECT hevo.load('h', at => '2024-01-01', query => 'SELECT 1 id, (1, 2)::place AS work')$$,
                   '%cannot be taken out of type place', 'is not stored in a composite');
SELECT is(rejected, 1::bigint, 'a bad row: ' || value)
FROM unnest(ARRAY[$$'{"street": "hush", oops' home$$, $$'{"street": "hush"}' note$$, $$('hush', 'x')::place work$$,
                  $$'(hush,x)' work$$, $$ARRAY['{"street": "hush"}'::jsonb] others$$]) value,
     hevo.load('h', at => '2024-01-01', on_error => 'reject',
               query => 'SELECT 1 id, ' || regexp_replace(value, ' (\w+)$', ' AS \1'));
SELECT hevo.load('h', at => '2024-01-01', on_error => 'reject', format => 'json',
                 query => $$SELECT '{"id": 1, "home": {"street": "hush'$$);
SELECT is_empty($$SELECT * FROM hevo.rejects r WHERE r::text ~ 'hush'$$, 'is in no reject and no reason');
SELECT is(versions_added, 1::bigint, 'an array without that part loads')
FROM hevo.load('h', at => '2024-01-01', query => $$SELECT 1 id, ARRAY['{"town": "x"}'::jsonb] AS others$$);

SELECT renew('id integer, pin text');
SELECT hevo.erase('h', '{"id": 1}');
SELECT results_eq($sql$SELECT skipped, rejected FROM hevo.load('h', at => '2024-01-01', on_error => 'reject',
                                                               query => $$SELECT 1 id, '?' __hevo_op_type$$)$sql$,
                  'VALUES (1::bigint, 0::bigint)', 'an erased record does not come back as a reject');

SELECT * FROM finish();
ROLLBACK;
