-- Fails if plpgsql_check has anything to say about one of the extension's PL/pgSQL functions.
CREATE EXTENSION hevo_history;
CREATE EXTENSION plpgsql_check;
SET search_path = pg_catalog, pg_temp;

DO $$
DECLARE
    checked bigint;
    findings text;
BEGIN
    SELECT count(DISTINCT p.oid),
           string_agg(p.oid::regproc || ', line ' || coalesce(c.lineno, 0) || ': ' || c.message, E'\n')
    INTO checked, findings
    FROM pg_proc p
    JOIN pg_language l ON l.oid = p.prolang AND l.lanname = 'plpgsql'
    LEFT JOIN LATERAL public.plpgsql_check_function_tb(
        p.oid, CASE p.prorettype WHEN 'trigger'::regtype THEN 'hevo_internal.settings'::regclass ELSE 0 END,
        fatal_errors => false) c
        ON c.message NOT LIKE 'OUT variable % is maybe unmodified' -- as it says of every RETURN QUERY EXECUTE
    WHERE p.pronamespace IN ('hevo'::regnamespace, 'hevo_internal'::regnamespace);

    ASSERT checked > 0, 'found no function to check';
    ASSERT findings IS NULL, E'\n' || findings;
END $$;
