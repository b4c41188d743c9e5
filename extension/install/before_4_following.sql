
-- Following another PostgreSQL: see src/sources/following/sync.h.

CREATE TABLE hevo_internal.follows (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL UNIQUE,
    owner name NOT NULL DEFAULT current_user,
    server name NOT NULL,
    publication name NOT NULL,
    schema name NOT NULL,                           -- where new histories go
    slot name,                                      -- set before the slot is made, so that none is ever forgotten
    origin text,                                    -- the source's cluster, database and publication, by their ids
    position pg_lsn,                                -- all that committed before it is loaded; NULL with no slot
    earliest timestamptz,                           -- no later change gets a time before this
    sequence bigint NOT NULL DEFAULT 0,             -- of the last change
    source_time timestamptz,                        -- the source's clock at the position
    last_sync timestamptz
);

CREATE TYPE hevo_internal.followed_column AS (
    number integer,                                 -- these four are as in the source's pg_attribute
    name text,
    type bigint,
    typmod integer,
    former_names text[],                            -- which unloaded changes may use; NULL once none can have it
    is_published boolean,
    declaration text,                               -- the type that stands for it here
    target text,                                    -- its name in the history, or among the excluded columns
    place integer                                   -- in settings.column_names; NULL if it is not stored
);

CREATE TABLE hevo_internal.followed_tables (
    follow uuid,
    origin text,
    relation bigint,                                -- its OID in that origin
    description jsonb NOT NULL,                     -- see src/sources/following/source_catalog.cpp
    history uuid,
    state text NOT NULL,                            -- copying, following, left out or unpublished
    next_state text,                                -- once its remaining changes are loaded
    copy_reason text,                               -- why it must be copied, if it must
    problem jsonb,                                  -- the error that stops sync: code, message, detail and hint
    columns hevo_internal.followed_column[] NOT NULL,
    -- These two also cover the changes that are not yet loaded.
    parts bigint[] NOT NULL,                        -- the table and its partitions
    keeps_order boolean NOT NULL,                   -- columns were only appended, so a position tells which is which
    PRIMARY KEY (follow, origin, relation)
);

SELECT pg_catalog.pg_extension_config_dump('hevo_internal.follows', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.followed_tables', '');
