
-- The source tables, or kinds of object, that feeds have brought to a history: see src/sources/feeds/object_filter.h.
CREATE TABLE hevo_internal.objects (
    history uuid,
    load_id bigint,
    names text[] NOT NULL,                          -- those that this load was the first to bring
    PRIMARY KEY (history, load_id)
);
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.objects', '');
