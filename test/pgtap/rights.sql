-- What the owner, a reader and a stranger can each do and see.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE staged (id integer, plan text);
INSERT INTO staged VALUES (1, 'free'), (2, 'private'), (NULL, 'private');
SELECT hevo.create_history('plans', 'staged', '{id}');
SELECT hevo.load('plans', 'staged', '2024-01-01', on_error => 'reject');
GRANT SELECT ON plans TO reader;
GRANT ALL ON staged TO reader, other;
SELECT oid::regclass AS memory FROM pg_class
WHERE relnamespace = 'hevo_internal'::regnamespace AND relname ~ '^memory' AND relkind = 'r' \gset

CREATE VIEW calls (call, reads) AS
    VALUES ($$changes('plans')$$, true), ($$diff('plans', now(), now())$$, true), ($$verify('plans')$$, true),
           ('as_of(NULL::plans, now())', true), ($$alter_history('plans', partial => true)$$, false),
           ($$seal('plans', now())$$, false), ($$prune('plans', now())$$, false),
           ($$erase('plans', '{"id": 1}')$$, false),
           ($$attach('plans', 'staged')$$, false), ($$track('plans', 'staged')$$, false),
           ($$detach('plans', 'staged')$$, false), ($$adopt('staged', '{id}', 'dbt')$$, false);
GRANT SELECT ON calls TO PUBLIC;

SET LOCAL ROLE other;
SELECT throws_ok('SELECT hevo.' || call, '42501', NULL, 'a stranger cannot ' || call) FROM calls;
SELECT is_empty('TABLE ' || oid::regclass, 'a stranger sees nothing in ' || relname)
FROM pg_class
WHERE relnamespace::regnamespace::text IN ('hevo', 'hevo_internal') AND relkind = 'v' AND relname <> 'sources';
SELECT throws_ok($$INSERT INTO hevo_internal.own_settings
                       (history, key, id_strategy, column_names, first_names, declared_columns)
                   VALUES ('staged', '{}', 'none', '{}', '{}', 0)$$, '44000', NULL,
                   'nor declare another''s table a history');

SET LOCAL ROLE reader;
SELECT CASE WHEN reads THEN lives_ok('SELECT hevo.' || call, 'a reader can ' || call)
            ELSE throws_ok('SELECT hevo.' || call, '42501', NULL, 'a reader cannot ' || call) END FROM calls;
SELECT isnt_empty('TABLE hevo.' || name, 'a reader sees ' || name)
FROM unnest('{histories, loads, rejects}'::text[]) name;
SELECT throws_ok('TABLE ' || :'memory', '42501', NULL, 'but not the memory');
SELECT hevo_internal.clear_memos('plans');
DELETE FROM hevo_internal.own_rejects;
SELECT isnt_empty('TABLE hevo.rejects', 'and cannot clear the rejects');
SELECT throws_ok('SELECT hevo_internal.forget_log(id) FROM hevo_internal.readable_settings', '42501', NULL,
                 'or the log');

RESET ROLE;
ALTER TABLE plans ENABLE ROW LEVEL SECURITY;
CREATE POLICY first_only ON plans USING (id = 1);
SET LOCAL ROLE reader;
SELECT results_eq($$SELECT key FROM hevo.changes('plans')$$, $$VALUES ('{"id": 1}'::jsonb)$$,
                  'a policy filters changes');
SELECT is_empty('TABLE hevo.' || name, 'and hides ' || name) FROM unnest('{loads, rejects}'::text[]) name;
SELECT throws_ok($$SELECT hevo.verify('plans')$$, '42501', NULL, 'verify would see false gaps');
RESET ROLE;

CREATE SCHEMA early;
CREATE FUNCTION early.wrong(timestamptz, timestamptz) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'called'; END$$;
CREATE OPERATOR early.<= (FUNCTION = early.wrong, LEFTARG = timestamptz, RIGHTARG = timestamptz);
CREATE OPERATOR early.> (FUNCTION = early.wrong, LEFTARG = timestamptz, RIGHTARG = timestamptz);
SET LOCAL search_path = early, pg_catalog, public;
SELECT lives_ok($$SELECT FROM plans p WHERE hevo.valid_at(p, now()); SELECT hevo.prune('plans', now())$$,
                'an operator early in the search_path is not called');
RESET search_path;

CREATE FUNCTION whoami() RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    ASSERT current_user = session_user;
    RETURN current_user;
END $$;
CREATE DOMAIN watched AS text CHECK (whoami() IS NOT NULL);
SELECT lives_ok($$ALTER TABLE plans ADD one text DEFAULT whoami(), ADD two watched DEFAULT 'x'$$,
                'mirroring a column runs its default and its domain as the caller');

SELECT * FROM finish();
ROLLBACK;
