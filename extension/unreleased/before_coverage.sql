
-- The spans of time that a history cannot answer for: see src/catalog/coverage.h.
CREATE TABLE hevo_internal.lapses (
    history uuid,
    cause text,
    place integer,                                  -- of one column in settings.column_names, from 1; 0 for all
    name text,                                      -- of a column that the history had yet to gain, or empty
    since timestamptz,
    until timestamptz NOT NULL,
    PRIMARY KEY (history, cause, place, name, since)
);
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.lapses', '');

CREATE INDEX followed_tables_history ON hevo_internal.followed_tables (history);
