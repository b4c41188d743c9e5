
SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class
WHERE relnamespace = 'hevo_internal'::regnamespace
  AND relname IN ('tracked_schemas', 'schema_exclusions', 'schema_histories', 'waiting_tables');
