
-- hevo.track_schema: see extension/definitions/55_track_schema.sql.

CREATE TABLE hevo_internal.tracked_schemas (
    live name PRIMARY KEY,
    histories name NOT NULL,
    audit boolean NOT NULL,
    grants_usage boolean NOT NULL                   -- the caller owned `histories`, and lets tables' owners use it
);

-- Patterns for ILIKE. An empty one for the column excludes the whole table.
CREATE TABLE hevo_internal.schema_exclusions (
    live name,
    table_pattern text,
    column_pattern text,
    PRIMARY KEY (live, table_pattern, column_pattern)
);

-- The histories that it has made.
CREATE TABLE hevo_internal.schema_histories (
    history uuid PRIMARY KEY,
    live hevo_internal.table_name NOT NULL,         -- 0 once the history has lost its table, and waits for another
    renamed_in xid8,                                -- the transaction that last renamed or moved the table
    former_schema name,                             -- these two are as they were before that
    former_name name
);
CREATE INDEX schema_histories_live ON hevo_internal.schema_histories (live);

-- The tables that it saw being made, and could not track yet.
CREATE TABLE hevo_internal.waiting_tables (live hevo_internal.table_name PRIMARY KEY, made_at timestamptz NOT NULL);

SELECT pg_catalog.pg_extension_config_dump('hevo_internal.tracked_schemas', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.schema_exclusions', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.schema_histories', '');
