-- verify, alter_history, seal and prune.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SET LOCAL hevo.allow_edits = on;
SELECT no_plan();

CREATE TABLE staged (id integer, plan text, __hevo_op_type text, __hevo__source_modified_at timestamptz);
INSERT INTO staged VALUES (1, 'free', 'I', '2024-01-01'), (1, 'pro', 'U', '2024-01-03'), (1, 'pro', 'U', '2024-01-04'),
                          (1, 'team', 'U', '2024-01-10'), (1, 'team', 'U', '2024-01-20'),
                          (2, 'free', 'I', '2024-01-01'), (2, NULL, 'D', '2024-01-02');
SELECT hevo.load(hevo.create_history('plans', 'staged', '{id}'), 'staged');

-- What verify finds after a change by hand, which is then taken back.
CREATE FUNCTION found_after(change text, OUT problems text[]) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE change;
    problems := ARRAY(SELECT DISTINCT problem FROM hevo.verify('plans') ORDER BY 1);
    RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
END $$;

SELECT is(found_after(change), problems::text[], change)
FROM (VALUES ('SELECT', '{}'),
             ($$UPDATE plans SET __hevo__valid_to = '2024-01-10' WHERE plan = 'pro'$$, '{overlap}'),
             ($$DELETE FROM plans WHERE plan = 'pro'$$, '{gap}'),
             ($$DELETE FROM plans WHERE plan = 'team'$$, '{gap}'),
             ($$UPDATE plans SET __hevo__is_active = true WHERE plan = 'pro'$$, '{flag}'),
             ($$UPDATE plans SET __hevo__is_active = false WHERE plan = 'team'$$, '{flag}'),
             ($$UPDATE plans SET __hevo_id = NULL WHERE id = 2$$, '{id}')) damage (change, problems);

SELECT hevo.create_history('tuned', 'staged', '{id}');
SELECT hevo.alter_history('tuned', untracked => '{PLAN}', exclude => '{secret}', time_column => 'at',
                          op_column => 'op');
SELECT hevo.alter_history('tuned', op_column => '', partial => true);
SELECT results_eq($$SELECT untracked, exclude, time_column, op_column, partial, evolve FROM hevo.histories
                    WHERE history = 'tuned'::regclass$$,
                  $$VALUES ('{plan}'::text[], '{secret}'::text[], 'at', NULL::text, true, true)$$,
                  'alter_history changes what it is given');
SELECT results_eq($$SELECT versions_added, columns_added FROM hevo.load('tuned', query =>
                    'SELECT 1 id, ''free'' plan, ''x'' secret, date ''2024-01-01'' at')$$,
                  $$VALUES (1::bigint, '{at}'::text[])$$, 'for later loads');
SELECT throws_ok($$SELECT hevo.alter_history('tuned', exclude => '{id}')$$, '22023', NULL, 'the key stays stored');
SELECT throws_ok('ALTER TABLE tuned RENAME plan TO secret', '0A000', NULL, 'no column is renamed into exclusion');

SELECT hevo.alter_history('plans', long_key => true);
SELECT col_is_pk('plans', ARRAY['__hevo_id', '__hevo__valid_from'], 'long_key changes the primary key');
SELECT is(duplicates, 7::bigint, 'and keeps the memory') FROM hevo.load('plans', 'staged');
SELECT hevo.alter_history('plans', long_key => false);
SELECT is(duplicates, 7::bigint, 'both ways') FROM hevo.load('plans', 'staged');
SELECT hevo.create_history('parted', 'staged', '{id}', partitions => 2);
SELECT throws_ok($$SELECT hevo.alter_history('parted', long_key => true)$$, '55000', NULL, 'but not across partitions');

SELECT hevo.seal('plans', '2024-01-05 00:00:00.0009'), hevo.seal('plans', '2023-01-01');
SELECT is(sealed_before, '2024-01-05', 'a seal is cut to the millisecond, and never moves back')
FROM hevo.histories WHERE history = 'plans'::regclass;
SELECT throws_like($$SELECT hevo.load('plans', query => 'SELECT 1 id', at => '2024-01-04')$$, '%seal%',
                   'an older event is a bad row');
SELECT throws_ok($$SELECT hevo.unload(history, min(load_id))
                   FROM hevo.loads WHERE history = 'plans'::regclass GROUP BY history$$,
                 NULL, NULL, 'and its load stays');
SELECT throws_ok($$SELECT hevo.seal('plans', now() + interval '1 year')$$, '22023', NULL,
                 'the future cannot be sealed');
SELECT hevo.load('plans', query => $$SELECT 1 id, 'late' plan$$, at => '2024-01-15');
PREPARE versions AS SELECT plan FROM plans ORDER BY id, __hevo__valid_from;
SELECT results_eq('versions', $$SELECT unnest('{free, pro, team, late, team, free}'::text[])$$,
                  'what is newer is remembered');

SELECT is(hevo.prune('plans', '2024-01-10'), 2::bigint, 'prune counts the versions that it deletes');
SELECT results_eq('versions', $$SELECT unnest('{pro, team, late, team}'::text[])$$,
                  'and keeps the one in force just before');
SELECT is_empty($$SELECT hevo.verify('plans')$$, 'the history is sound');

SELECT hevo.alter_history('plans', untracked => '{plan}');
SELECT hevo.load('plans', query => $$SELECT 1 id, 'later' plan$$, at => '2024-01-12');
SELECT cmp_ok(count(*), '<', 4::bigint, 'a late event merges versions that differ in a column no longer tracked')
FROM plans;

-- Sealing and pruning change no answer from then on, whatever is loaded or taken back afterwards.
SELECT setseed(0.25);
CREATE TABLE events AS
    SELECT (random() * 20)::integer AS batch, (random() * 30)::integer AS id, chr(65 + random()::integer) AS plan,
           random()::integer AS seats, random() < 0.15 AS __hevo__marked_deleted, n AS __hevo__sequence,
           CASE WHEN random() < 0.4 THEN '{plan}'::text[] END AS __hevo__unchanged,
           timestamptz '2024-01-01' + (random() * 18)::integer * interval '1 day' AS __hevo__source_modified_at
    FROM generate_series(1, 600) n;
CREATE TABLE twins AS
    SELECT hevo.create_history(name, 'events', '{id}', exclude => '{batch}') AS history
    FROM unnest('{whole, sealed, pruned}'::text[]) name;
CREATE FUNCTION batch(number integer, newer boolean) RETURNS text
RETURN format($$SELECT * FROM events WHERE batch = %s AND (__hevo__source_modified_at >= '2024-01-10') = %L$$,
              number, newer);
SELECT FROM twins, generate_series(0, 20) n, hevo.load(history, query => batch(n, false));
SELECT FROM twins, generate_series(0, 10) n, hevo.load(history, query => batch(n, true), label => 'early ' || n % 2);
SELECT FROM twins, unnest('{4, 9, 10, 14}'::integer[]) day,
            hevo.load_snapshot(history, at => make_date(2024, 1, day), label => 'snapshot ' || day, max_deleted => 1,
                               query => format($$SELECT generate_series(%s, 30, 2) id, 'A' plan, 0 seats$$, day));
SELECT hevo.seal('sealed', '2024-01-10'), hevo.prune('pruned', '2024-01-10');
SELECT FROM twins, generate_series(11, 20) n, hevo.load(history, query => batch(n, true));
SELECT FROM (SELECT * FROM hevo.loads WHERE label IN ('early 1', 'snapshot 10')) l,
            hevo.unload(l.history, l.load_id, force => true);

CREATE FUNCTION recent(history text) RETURNS text
RETURN format($$SELECT key, at, before, after FROM hevo.changes(%L, since => '2024-01-10')$$, history);
SELECT isnt_empty(recent('whole'), 'a history that was never sealed has changes');
SELECT results_eq(recent(name), recent('whole'), format('and the %s one has the same', name))
FROM unnest('{sealed, pruned}'::text[]) name;

SELECT * FROM finish();
ROLLBACK;
