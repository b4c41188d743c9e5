-- The present module on a release's catalog: each call either works, or says to update.
BEGIN;
CREATE TABLE unrelated (id integer);
ALTER TABLE unrelated ALTER id TYPE bigint, ADD more text;
DROP TABLE unrelated;
SELECT count(*) FROM hevo.as_of(NULL::accounts, now());
SELECT count(*) FROM hevo.loads;

DO $$
DECLARE
    statement text;
    hint text;
    refusals integer := 0;
BEGIN
    FOREACH statement IN ARRAY ARRAY[
        'SELECT hevo.load(''copies'', ''stock'', now())', 'SELECT hevo.load_snapshot(''copies'', ''stock'', now())',
        'SELECT hevo.versions(NULL::copies, ''stock'', now())', 'SELECT hevo.unload(''accounts'', 2)',
        'SELECT hevo.changes(''accounts'')', 'SELECT hevo.verify(''accounts'')', 'UPDATE stock SET plan = plan',
        'INSERT INTO webhooks VALUES (NULL)', 'SELECT hevo.seal(''accounts'', ''2023-07-01'')',
        'SELECT hevo.erase(''accounts'', ''{"id": "tied"}'')', 'SELECT hevo.create_history(''another'', ''stock'')',
        'ALTER TABLE keyless ALTER id TYPE bigint, ADD more text', 'TRUNCATE replicated', 'DROP TABLE replicated']
    LOOP
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN object_not_in_prerequisite_state THEN
            GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
            ASSERT hint LIKE '%ALTER EXTENSION hevo_history UPDATE%', statement || ': ' || SQLERRM;
            refusals := refusals + 1;
        END;
    END LOOP;
    ASSERT refusals > 0, 'the module takes the old catalog for its own';
END $$;
ROLLBACK;
