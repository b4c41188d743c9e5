
-- The triggers and grants that 0.2.0 added. Released, so never edited.

SELECT hevo_internal.add_memo_columns(to_regclass(hevo_internal.memo_table(s))) FROM hevo_internal.settings s;
GRANT INSERT (skew), UPDATE (skew) ON hevo_internal.own_settings TO PUBLIC;

CREATE TRIGGER settings_restored AFTER INSERT ON hevo_internal.settings
    FOR EACH ROW EXECUTE FUNCTION hevo_internal.check_restored_settings();

SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class WHERE oid = 'hevo_internal.skews'::regclass;

GRANT UPDATE (kept_columns, kept_end_is_exclusive, kept_open_end, kept_last_fine_start)
    ON hevo_internal.own_settings TO PUBLIC;

SELECT hevo_internal.revoke_from_others('hevo.status', relowner, relacl) FROM pg_class WHERE oid = 'hevo.status'::regclass;
GRANT SELECT ON hevo.status TO PUBLIC;
GRANT DELETE ON hevo_internal.own_loads TO PUBLIC;
GRANT UPDATE (audit, local_columns, pruned_at, log_begins_at) ON hevo_internal.own_settings TO PUBLIC;

SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class
WHERE oid = ANY ('{hevo_internal.follows, hevo_internal.followed_tables, hevo_internal.own_follows,
                   hevo_internal.own_followed_tables, hevo.follows}'::regclass[]);

GRANT SELECT ON hevo.follows TO PUBLIC;
GRANT SELECT, DELETE, INSERT (name, server, publication, schema),
      UPDATE (slot, origin, position, earliest, sequence, source_time, last_sync)
    ON hevo_internal.own_follows TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON hevo_internal.own_followed_tables TO PUBLIC;

SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class WHERE oid = 'hevo_internal.renames'::regclass;
