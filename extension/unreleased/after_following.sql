
GRANT INSERT (audit), UPDATE (timeline) ON hevo_internal.own_follows TO PUBLIC;
