-- After each change of a column or a setting, a late event still meets the remembered ones as they should now read.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

-- Each record's event on the 5th is known only to the memory. That of 1 changed nothing, that of 2 was partial, and
-- that of 3 was hidden by another in its millisecond, which a load of its own brought.
CREATE TABLE staged (id integer, plan varchar(5), cents integer, __hevo__source_modified_at timestamptz,
                     __hevo__sequence bigint, __hevo__unchanged text[]);
INSERT INTO staged VALUES (1, 'free', 150, '2024-01-01', 1, NULL), (1, 'free', 150, '2024-01-05', 1, NULL),
                          (2, 'free', 150, '2024-01-01', 1, NULL), (2, NULL, 250, '2024-01-05', 1, '{plan}'),
                          (3, 'hid', 350, '2024-01-05', 1, NULL);
SELECT hevo.load(hevo.create_history('plans', 'staged', '{id}'), 'staged');
SELECT hevo.load('plans', at => '2024-01-05', label => 'cover',
                 query => $$SELECT 3 id, 'cover' plan, 0 cents, 2 __hevo__sequence$$);

-- Makes the change, loads late events for 1 and 2, and uncovers 3. Returns the records on the 6th, then rolls back.
CREATE FUNCTION records_after(change text, late_columns text, OUT records text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE change;
    PERFORM hevo.load('plans', at => '2024-01-03', query => 'SELECT generate_series(1, 2) id, ' || late_columns);
    PERFORM hevo.unload(history, load_id) FROM hevo.loads WHERE label = 'cover';
    SELECT string_agg((SELECT string_agg(coalesce(value, '-'), ' ' ORDER BY key) FROM jsonb_each_text(after - 'id')),
                      ', ' ORDER BY key)
           || (SELECT coalesce(min(', unsound: ' || problem), '') FROM hevo.verify('plans'))
    INTO records FROM hevo.diff('plans', '-infinity', '2024-01-06');
    RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
END $$;

CREATE TYPE tier AS ENUM ('free', 'late', 'hid', 'cover');
CREATE DOMAIN known AS text NOT NULL;
CREATE DOMAIN amount AS numeric(6, 1) CHECK (VALUE >= 0);

SELECT is(records_after(change, $$'late' plan, 9 cents$$), records, change)
FROM (VALUES
    ('SELECT', '150 free, 250 late, 350 hid'),
    ('ALTER TABLE plans ALTER cents TYPE bigint, ALTER plan TYPE text', '150 free, 250 late, 350 hid'),
    ('ALTER TABLE plans ALTER id TYPE bigint', '150 free, 250 late, 350 hid'),
    ('ALTER TABLE plans ALTER id TYPE text', '150 free, 250 late, 350 hid'),
    ('ALTER TABLE plans ALTER cents TYPE numeric(6, 2) USING cents / 100.0', '1.50 free, 2.50 late, 3.50 hid'),
    ('ALTER TABLE plans ALTER cents TYPE bigint USING cents + id', '151 free, 252 late, 353 hid'),
    ('ALTER TABLE plans ALTER plan TYPE text USING upper(plan)', '150 FREE, 250 late, 350 HID'),
    ('ALTER TABLE plans ALTER plan TYPE text COLLATE "C"', '150 free, 250 late, 350 hid'),
    ('ALTER TABLE plans ALTER plan TYPE tier USING plan::tier', '150 free, 250 late, 350 hid'),
    ('ALTER TABLE plans ALTER plan TYPE known', '150 free, 250 late, 350 hid'),
    ('ALTER TABLE plans ALTER cents TYPE amount', '150.0 free, 250.0 late, 350.0 hid'),
    ('ALTER TABLE plans ALTER plan SET NOT NULL', '150 free, 250 late, 350 hid'),
    ('ALTER TABLE plans ADD region text', '150 free -, 250 late -, 350 hid -'),
    ($$ALTER TABLE plans ADD region text DEFAULT 'eu'$$, '150 free eu, 250 late eu, 350 hid eu'),
    ('ALTER TABLE plans DROP cents, ADD cents text', '- free, - late, - hid'),
    ('ALTER TABLE plans RENAME plan TO tier; ALTER TABLE plans RENAME tier TO plan', '150 free, 250 late, 350 hid'),
    ('CLUSTER plans USING plans_pkey', '150 free, 250 late, 350 hid'),
    ($$SELECT hevo.alter_history('plans', untracked => '{cents}')$$, '150 free, 250 late, 350 hid'),
    ($$SELECT hevo.alter_history('plans', long_key => true)$$, '150 free, 250 late, 350 hid')
    ) cases (change, records);

SELECT is(records_after('ALTER TABLE plans DROP plan', '9 cents'), '150, 250, 350',
          'dropping a column does not shift the marks of a partial event');
SELECT is(records_after('ALTER TABLE plans RENAME plan TO tier', $$'late' tier, 9 cents$$),
          '150 free, 250 late, 350 hid', 'nor does renaming it');
SELECT is(records_after($$SELECT hevo.alter_history('plans', untracked => '{cents}')$$, $$'free' plan, 9 cents$$),
          '150 free, 250 free, 350 hid', 'a column that is no longer tracked keeps its newest value');

SELECT throws_ok('ALTER TABLE plans ALTER cents TYPE "char" USING (cents / 2)::"char"', '22003', NULL,
                 'a type that a remembered value does not fit is refused');

SELECT throws_ok('ALTER TABLE plans ALTER plan TYPE text USING __hevo__valid_from', '42703', NULL,
                 'so is a USING that remembered events have no column for');

ALTER VIEW plans RENAME plan TO tier;
SELECT is(column_names @> '{tier}', true, 'ALTER VIEW renames a table''s column too, and is mirrored')
FROM hevo_internal.own_settings WHERE history = 'plans'::regclass;
ALTER TABLE plans RENAME tier TO plan;

-- The event triggers let these pass, so the next load must notice.
SELECT throws_ok(format('SELECT records_after(%L, ''9 cents'')', change), code, NULL, 'no load after ' || change)
FROM (VALUES ('ALTER TABLE plans DROP CONSTRAINT plans_pkey', '55000'),
             ('CREATE TABLE child () INHERITS (plans)', '0A000')) changes (change, code);

SELECT hevo.erase('plans', '{"id": 1}');
SELECT throws_ok('ALTER TABLE plans ALTER id TYPE money', '0A000', NULL, 'an erased key must keep its text');
ALTER TABLE plans ALTER id TYPE bigint;
SELECT is(skipped, 2::bigint, 'an erasure outlives the widening of its key') FROM hevo.load('plans', 'staged');

CREATE TABLE dated (day date PRIMARY KEY, plan text);
SELECT hevo.load(hevo.create_history('hashed', 'dated', long_key => true), at => '2024-01-01',
                 query => $$SELECT date '2020-01-01' AS day, 'free' plan$$);
SELECT throws_ok('ALTER TABLE hashed ALTER day TYPE timestamp', '0A000', NULL,
                 'under long_key, a key keeps a type that gives the same ids');
SELECT lives_ok('ALTER TABLE hashed ALTER day TYPE text', 'such as its own text');
SELECT throws_ok('ALTER TABLE hashed ALTER day TYPE citext', '0A000', NULL, 'and in which equal keys print alike');

SELECT * FROM finish();
ROLLBACK;
