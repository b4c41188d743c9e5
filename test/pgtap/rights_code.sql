-- No code of a caller's runs with another role's rights (compare CVE-2021-33204 and CVE-2023-23554).
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE staged (id integer, plan text, __hevo__source_modified_at timestamptz DEFAULT '2024-01-01');
CREATE TABLE live (id integer PRIMARY KEY, plan text);
SELECT hevo.attach(hevo.create_history('plans', 'staged', '{id}'), 'staged', on_error => 'reject'),
       hevo.track(hevo.create_history('audit', 'live'), 'live');
GRANT ALL ON staged, live, plans TO other;
CREATE SCHEMA early;
GRANT ALL ON SCHEMA early TO other;
SET LOCAL ROLE other;

-- A twin of each built-in function and operator on the types that the extension uses, found first on the path.
DO $do$
DECLARE
    types CONSTANT oid[] := '{bool, int2, int4, int8, oid, name, text, text[], uuid, bytea, jsonb, regclass, regtype,
                              timestamp, timestamptz, interval, \"char\"}'::regtype[];
    original record;
BEGIN
    FOR original IN
        SELECT p.oid, proname, oidvectortypes(proargtypes) AS arguments, prorettype::regtype FROM pg_proc p
        WHERE pronamespace = 'pg_catalog'::regnamespace AND proargtypes::oid[] <@ types AND prorettype = ANY (types)
    LOOP
        EXECUTE format($$CREATE FUNCTION early.%I(%s) RETURNS %s LANGUAGE plpgsql
                         AS 'BEGIN RAISE assert_failure USING MESSAGE = ''called %1$s''; END'$$,
                       original.proname, original.arguments, original.prorettype);
    END LOOP;
    FOR original IN
        SELECT oprname, proname, oprleft::regtype, oprright::regtype FROM pg_operator JOIN pg_proc p ON p.oid = oprcode
        WHERE oprnamespace = 'pg_catalog'::regnamespace AND ARRAY[oprleft, oprright, oprresult] <@ types
          AND proargtypes[0] = oprleft AND proargtypes[1] = oprright
    LOOP
        EXECUTE format('CREATE OPERATOR early.%s (FUNCTION = early.%I, LEFTARG = %s, RIGHTARG = %s)',
                       original.oprname, original.proname, original.oprleft, original.oprright);
    END LOOP;
END $do$;
CREATE TEMPORARY TABLE pg_class ();
CREATE TEMPORARY TABLE pg_attribute ();

CREATE FUNCTION early.among_twins(statement text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_temp, early, pg_catalog, public AS $$
BEGIN
    EXECUTE statement;
    RETURN 'none called';
EXCEPTION WHEN assert_failure THEN
    RETURN SQLERRM;
END $$;
SET LOCAL search_path = pg_catalog, public, pg_temp;

SELECT is(early.among_twins('SELECT 1 = 1'), 'called int4eq', 'the twins come first');
SELECT is(early.among_twins(statement), 'none called', statement)
FROM unnest(ARRAY[
    $$INSERT INTO staged VALUES (1, 'free'), (NULL, 'bad')$$,
    $$INSERT INTO live VALUES (1, 'free'); UPDATE live SET id = 2; DELETE FROM live$$,
    $$TRUNCATE live$$,
    $$SELECT hevo.load('plans', 'staged', on_error => 'reject', consume => true)$$,
    $$TRUNCATE plans$$,
    $$SELECT hevo.create_history('early.own', 'live')$$,
    $$SELECT hevo.load('own', query => 'SELECT 1 id, ''free'' plan, 1 seats', at => '2024-01-01')$$,
    $$SELECT hevo.load_snapshot('own', 'live', '2024-01-03', allow_empty => true)$$,
    $$SELECT hevo.versions(NULL::own, 'live', '2024-01-02')$$,
    $$SELECT FROM own o WHERE hevo.valid_at(o, '2024-01-02') AND hevo.valid_during(o, '2024-01-02', '2024-01-03')$$,
    $$SELECT hevo.as_of(NULL::own, '2024-01-02'), hevo.diff('own', '2024-01-02', '2024-01-04'), hevo.verify('own')$$,
    $$SELECT hevo.changes('own', '{"id": 1}')$$,
    $$SELECT hevo.series('own', '2024-01-01', '2024-01-04', '1 day', 'seats', '{plan}'), hevo.period(o) FROM own o$$,
    $$SELECT FROM hevo.histories, hevo.loads, hevo.rejects, hevo.progress$$,
    $$SELECT hevo.unload(history, load_id) FROM hevo.loads ORDER BY load_id DESC LIMIT 1$$,
    $$SELECT hevo.alter_history('own', long_key => true), hevo.prune('own', '2023-01-01')$$,
    $$SELECT hevo.erase('own', '{"id": 1}')$$,
    $$ALTER TABLE own ADD region text DEFAULT 'eu', DROP seats, ALTER id TYPE bigint$$,
    $$ALTER TABLE own RENAME plan TO tier$$,
    $$CREATE TABLE early.copied AS TABLE own; SELECT hevo.adopt('copied', '{id}')$$,
    $$SELECT hevo.track(hevo.create_history('early.copied_audit', 'copied', '{id}'), 'copied')$$,
    $$DROP TABLE own$$]) statement;

-- Each of the caller's casts, checks, defaults and queries notes who runs it.
CREATE TABLE early.runs (what text, who name);
GRANT ALL ON early.runs TO PUBLIC;
CREATE FUNCTION early.note(what text) RETURNS boolean LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO early.runs VALUES (what, current_user) RETURNING true;
END;
CREATE TYPE early.tier AS ENUM ('pro');
CREATE FUNCTION early.spell(early.tier) RETURNS text RETURN CASE WHEN early.note('cast') THEN 'pro' END;
CREATE CAST (early.tier AS text) WITH FUNCTION early.spell AS ASSIGNMENT;
CREATE FUNCTION early.to_json(early.tier) RETURNS json RETURN CASE WHEN early.note('cast to json') THEN json '1' END;
CREATE CAST (early.tier AS json) WITH FUNCTION early.to_json(early.tier);
CREATE DOMAIN early.checked AS text CHECK (early.note('domain'));

SELECT hevo.load('plans', at => '2024-02-01', on_error => 'reject',
                 query => $$SELECT unnest('{1, NULL}'::int[]) id, 'pro'::early.tier plan WHERE early.note('query')$$);
SELECT hevo.create_history('early.checked_plans', 'live');
SELECT hevo.load('early.checked_plans', query => $$SELECT 1 id, 'pro' plan$$, at => at)
FROM unnest('{2024-01-01, 2024-01-02}'::timestamptz[]) at;
ALTER TABLE early.checked_plans ALTER plan TYPE early.checked USING CASE WHEN early.note('using') THEN plan END;

-- The tables have different owners, so the trigger loads as the writer.
CREATE TABLE early.theirs (id integer, plan early.tier, __hevo__source_modified_at timestamptz);
GRANT ALL ON early.theirs TO tester;
RESET ROLE;
SELECT hevo.attach('plans', 'early.theirs');
SET LOCAL ROLE other;
INSERT INTO early.theirs VALUES (2, 'pro', '2024-01-01');

SELECT set_eq('SELECT what, who::text FROM early.runs',
              $$SELECT unnest('{cast, cast to json, query, domain, using}'::text[]), 'other'$$,
              'casts, checks and queries run as the caller');

SELECT * FROM finish();
ROLLBACK;
