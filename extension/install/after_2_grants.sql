
-- Every grant on the extension's schemas and relations. There are no others, whatever the default privileges.

SELECT hevo_internal.revoke_from_others('SCHEMA ' || nspname, nspowner, nspacl)
FROM pg_namespace WHERE nspname IN ('hevo', 'hevo_internal');
SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class
WHERE relnamespace = 'hevo_internal'::regnamespace OR relnamespace = 'hevo'::regnamespace AND relkind = 'v';

GRANT USAGE ON SCHEMA hevo, hevo_internal TO PUBLIC;
GRANT USAGE ON SEQUENCE hevo_internal.load_ids TO PUBLIC;
GRANT SELECT ON hevo.sources, hevo.histories, hevo.loads, hevo.rejects, hevo.progress, hevo.status, hevo.follows
    TO PUBLIC;

GRANT SELECT ON hevo_internal.readable_settings, hevo_internal.readable_loads, hevo_internal.own_settings TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON hevo_internal.own_loads TO PUBLIC;
GRANT SELECT, UPDATE, DELETE ON hevo_internal.own_rejects TO PUBLIC;
GRANT SELECT, INSERT, DELETE ON hevo_internal.own_erasures TO PUBLIC;
GRANT SELECT, DELETE ON hevo_internal.own_markers TO PUBLIC;
-- No owner picks an id, which would open another history's rows, or rewrites the list of columns.
GRANT INSERT (history, key, untracked, exclude, local_columns, time_column, op_column, sequence_column, partial, evolve,
              source, id_strategy, long_key, column_names, first_names, declared_columns, skew)
    ON hevo_internal.own_settings TO PUBLIC;
GRANT UPDATE (untracked, exclude, time_column, op_column, sequence_column, partial, evolve, long_key, sealed_before,
              has_erasures, skew, kept_columns, kept_end_is_exclusive, kept_open_end, kept_last_fine_start, audit,
              local_columns, pruned_at, log_begins_at)
    ON hevo_internal.own_settings TO PUBLIC;

-- No owner picks a follow's id, which names the slot.
GRANT SELECT, DELETE, INSERT (name, server, publication, schema),
      UPDATE (slot, origin, position, earliest, sequence, source_time, last_sync)
    ON hevo_internal.own_follows TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON hevo_internal.own_followed_tables TO PUBLIC;
