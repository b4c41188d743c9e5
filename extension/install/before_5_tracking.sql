
-- The columns of tracked tables that their histories know by other names: see src/catalog/renames.h.
CREATE TABLE hevo_internal.renames (
    live hevo_internal.table_name,
    history uuid,
    live_name text,
    name text NOT NULL,
    PRIMARY KEY (live, history, live_name)
);
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.renames',
    'WHERE live::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
