
-- From the tables of 0.1.0 to those of 0.2.0. Released, so never edited. extension/install/ describes the columns.

DROP TABLE hevo_internal.claims;
ALTER TABLE hevo_internal.settings ADD skew interval;
ALTER TABLE hevo_internal.loads ADD log bigint, ADD skew bigint, ADD scope jsonb;
ALTER TABLE hevo_internal.markers ADD log bigint, ADD skew bigint, ADD subsequence bytea, ADD scope jsonb;

CREATE TABLE hevo_internal.key_claims (
    hash bigint, turn bigint, claimant xid, PRIMARY KEY (hash, turn) INCLUDE (claimant));

CREATE TABLE hevo_internal.skews (history uuid, skew bigint, load_id bigint, PRIMARY KEY (history, skew, load_id));
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.skews', '');

ALTER TABLE hevo_internal.settings
    ADD kept_columns text[], ADD kept_end_is_exclusive boolean, ADD kept_open_end timestamptz,
    ADD kept_last_fine_start timestamptz;

ALTER TABLE hevo_internal.settings
    ADD audit boolean,
    ADD pruned_at timestamptz,
    ADD log_begins_at timestamptz;

ALTER TABLE hevo_internal.markers ADD retired boolean NOT NULL DEFAULT false;
ALTER TABLE hevo_internal.loads ADD retired_events boolean;


CREATE TABLE hevo_internal.follows (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL UNIQUE,
    owner name NOT NULL DEFAULT current_user,
    server name NOT NULL,
    publication name NOT NULL,
    schema name NOT NULL,
    slot name,
    origin text,
    position pg_lsn,
    earliest timestamptz,
    sequence bigint NOT NULL DEFAULT 0,
    source_time timestamptz,
    last_sync timestamptz
);

CREATE TYPE hevo_internal.followed_column AS (
    number integer,
    name text,
    type bigint,
    typmod integer,
    former_names text[],
    is_published boolean,
    declaration text,
    target text,
    place integer
);

CREATE TABLE hevo_internal.followed_tables (
    follow uuid,
    origin text,
    relation bigint,
    description jsonb NOT NULL,
    history uuid,
    state text NOT NULL,
    next_state text,
    copy_reason text,
    problem jsonb,
    columns hevo_internal.followed_column[] NOT NULL,
    parts bigint[] NOT NULL,
    keeps_order boolean NOT NULL,
    PRIMARY KEY (follow, origin, relation)
);

SELECT pg_catalog.pg_extension_config_dump('hevo_internal.follows', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.followed_tables', '');

ALTER TABLE hevo_internal.loads ADD newest timestamptz;

CREATE TABLE hevo_internal.renames (
    live hevo_internal.table_name,
    history uuid,
    live_name text,
    name text NOT NULL,
    PRIMARY KEY (live, history, live_name)
);
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.renames',
    'WHERE live::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');
