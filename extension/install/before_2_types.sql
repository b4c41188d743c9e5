
-- A regclass that reads as 0 where the table does not exist. A dump restores all settings in one COPY, which as
-- regclass would fail for every history if the dump left one out.

CREATE TYPE hevo_internal.table_name;
CREATE FUNCTION hevo_internal.table_name_in(cstring) RETURNS hevo_internal.table_name
    AS 'MODULE_PATHNAME', 'hevo_table_name_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION hevo_internal.table_name_out(hevo_internal.table_name) RETURNS cstring
    AS 'regclassout' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
CREATE TYPE hevo_internal.table_name (
    INPUT = hevo_internal.table_name_in, OUTPUT = hevo_internal.table_name_out, LIKE = regclass, CATEGORY = 'N');

CREATE CAST (hevo_internal.table_name AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (hevo_internal.table_name AS regclass) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (regclass AS hevo_internal.table_name) WITHOUT FUNCTION AS ASSIGNMENT;

CREATE TYPE hevo.load_result AS (
    load_id bigint, staged bigint, skipped bigint, rejected bigint, duplicates bigint,
    versions_added bigint, versions_changed bigint, versions_removed bigint, deleted bigint,
    columns_added text[], columns_missing text[], elapsed interval);
COMMENT ON TYPE hevo.load_result IS 'what a load read and wrote';

-- How another tool marks its versions. `bookkeeping` lists the columns of its own that it may add.
CREATE TYPE hevo_internal.layout AS (
    starts text, ends text, active text, deleted text, tombstone text, end_is_exclusive boolean, bookkeeping text[]);
