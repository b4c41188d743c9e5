
-- The module finds these tables' columns by name: see src/catalog/tables.h.

CREATE TABLE hevo_internal.settings (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),  -- survives a dump, so it names triggers and the memo table
    history hevo_internal.table_name NOT NULL,
    key text[] NOT NULL,                            -- empty where __hevo_id, or nothing, tells records apart
    untracked text[] NOT NULL DEFAULT '{}',
    exclude text[] NOT NULL DEFAULT '{}',
    local_columns text[] NOT NULL DEFAULT '{}',     -- the table's own, such as a surrogate key: never loaded
    time_column text,
    op_column text,
    sequence_column text,
    partial boolean NOT NULL DEFAULT false,
    evolve boolean NOT NULL DEFAULT true,
    source text,
    id_strategy text NOT NULL,
    long_key boolean NOT NULL DEFAULT false,
    -- Data columns in order of arrival. Remembered events refer to these places, so a dropped column leaves a NULL.
    column_names text[] NOT NULL,
    first_names text[] NOT NULL,                    -- each one's name before any rename
    declared_columns integer NOT NULL,              -- how many of them the history began with
    sealed_before timestamptz,
    salt uuid NOT NULL DEFAULT gen_random_uuid(),
    has_erasures boolean NOT NULL DEFAULT false,
    has_memory boolean NOT NULL DEFAULT false,      -- set once, so no empty memo table replaces a lost one
    skew interval,                                  -- NULL leaves it to each feed
    kept_columns text[],                            -- these four are NULL without adopt's keep_columns:
    kept_end_is_exclusive boolean,                  --   see KeptColumns in src/catalog/history.h
    kept_open_end timestamptz,
    kept_last_fine_start timestamptz,
    audit boolean,                                  -- NULL is false
    pruned_at timestamptz,                          -- when versions were last pruned
    log_begins_at timestamptz                       -- loads that ended earlier may be missing from the log
);
CREATE UNIQUE INDEX settings_history_key ON hevo_internal.settings (history) WHERE history <> 0::oid;

CREATE SEQUENCE hevo_internal.load_ids;

CREATE TABLE hevo_internal.loads (
    history uuid,
    load_id bigint,
    kind text NOT NULL,                             -- changes, snapshot, unload or adopt
    label text,
    role text NOT NULL,
    started_at timestamptz NOT NULL,
    source text,                                    -- the staged relation or query
    format text,
    snapshot_at timestamptz,
    unloaded bigint,                                -- the load that an unload took back
    staged bigint,                                  -- from here to columns_missing, NULL for none, which takes no room
    skipped bigint,
    rejected bigint,
    duplicates bigint,
    versions_added bigint,
    versions_changed bigint,
    versions_removed bigint,
    deleted bigint,
    columns_added text[],
    columns_missing text[],
    elapsed interval NOT NULL,
    oldest timestamptz,                             -- of the events it brought: a seal after this forbids unload
    columns_known integer NOT NULL,                 -- the length of column_names then: its events lack later columns
    partial boolean NOT NULL DEFAULT false,
    gave_ids boolean NOT NULL DEFAULT false,        -- its ids were staged, so they cannot be checked
    omits_unchanged boolean NOT NULL DEFAULT false, -- its feed leaves out of an update what did not change
    log bigint,                                     -- these two are of its events, unless a memo says otherwise:
    skew bigint,                                    --   see Log in src/core/event.h. NULL is 0
    scope jsonb,                                    -- see src/catalog/scope.h
    retired_events boolean,                         -- an unload that kept what it took out, for hevo.as_known
    newest timestamptz,                             -- with `oldest`, where unload looks for its events; NULL is open
    PRIMARY KEY (history, load_id)
);

CREATE TABLE hevo_internal.rejects (
    history uuid,
    load_id bigint,
    row_number bigint,
    reason text NOT NULL,
    "row" jsonb NOT NULL,
    digest bytea,                                   -- record_digest() where the row is about one known record
    PRIMARY KEY (history, load_id, row_number)
);

-- Snapshots and truncates: events for every key at once.
CREATE TABLE hevo_internal.markers (
    history uuid,
    at timestamptz,
    load_id bigint,
    place integer,                                  -- among the markers of its load
    sequence bigint,
    is_snapshot boolean NOT NULL,
    log bigint,                                     -- the rest of a truncate's position, as in a memo
    skew bigint,
    subsequence bytea,
    scope jsonb,                                    -- of a snapshot of a part of the source
    retired boolean NOT NULL DEFAULT false,         -- unloaded, and kept only for hevo.as_known
    PRIMARY KEY (history, at, load_id, place)
);

CREATE TABLE hevo_internal.erasures (
    history uuid,
    digest bytea,                                   -- record_digest()
    until timestamptz NOT NULL,                     -- the record's events up to this time are skipped
    PRIMARY KEY (history, digest)
);

-- A row for each load that brought a wider skew than any before it. The widest tells how far an event can have moved.
CREATE TABLE hevo_internal.skews (history uuid, skew bigint, load_id bigint, PRIMARY KEY (history, skew, load_id));

SELECT pg_catalog.pg_extension_config_dump('hevo_internal.settings',
    'WHERE history::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.load_ids', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.loads', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.rejects', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.markers', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.erasures', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.skews', '');
