
SELECT hevo_internal.revoke_from_others('hevo.status', relowner, relacl) FROM pg_class WHERE oid = 'hevo.status'::regclass;
GRANT SELECT ON hevo.status TO PUBLIC;
GRANT DELETE ON hevo_internal.own_loads TO PUBLIC;
GRANT UPDATE (audit, local_columns, pruned_at, log_begins_at) ON hevo_internal.own_settings TO PUBLIC;
