-- Every row of every table. What comes from the clock or from chance is masked. So is the mark of an event that is in
-- no log, which 0.1.0 did not give to Stripe's. The variable `columns` may narrow the shared private tables to some
-- columns, as a list of table.column.
CREATE FUNCTION pg_temp.masked(line text) RETURNS text LANGUAGE sql
RETURN regexp_replace(regexp_replace(regexp_replace(line, 'log": -1\M', 'log": null'),
                                     '[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\M', 'UUID', 'g'),
                      '"20(2[5-9]|[3-9]\d)-[^"]*"', 'CLOCK', 'g');

CREATE FUNCTION pg_temp.rows_of(relation regclass) RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($query$SELECT to_jsonb(r) - '{elapsed, digest}'::text[] FROM %s r$query$, relation);
END $$;

SELECT pg_temp.masked(c.oid::regclass || ' ' || line)
FROM pg_class c, pg_temp.rows_of(c.oid) whole,
     LATERAL (SELECT jsonb_object_agg(key, value) FROM jsonb_each(whole)
              WHERE :'columns' = '' OR c.relnamespace = 'public'::regnamespace OR relname LIKE 'memory%'
                 OR relname || '.' || key = ANY (string_to_array(:'columns', ' '))) narrowed (line)
WHERE c.relkind = 'r' AND c.relnamespace IN ('public'::regnamespace, 'hevo_internal'::regnamespace) AND line IS NOT NULL
ORDER BY 1;
