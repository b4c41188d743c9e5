
-- Functions as they were in 0.1.0, before they gained arguments. An update moves the old ones here, so that the views
-- and functions which call them go on working. In schema hevo they would make calls ambiguous.

CREATE OR REPLACE FUNCTION hevo_internal.create_history_0_1(
    name text, like_table regclass, key text[] DEFAULT NULL, untracked text[] DEFAULT '{}', exclude text[] DEFAULT '{}',
    time_column text DEFAULT NULL, op_column text DEFAULT NULL, sequence_column text DEFAULT NULL,
    partial boolean DEFAULT false, evolve boolean DEFAULT true, source text DEFAULT NULL, id_strategy text DEFAULT NULL,
    long_key boolean DEFAULT false, time_type regtype DEFAULT 'timestamptz', partitions integer DEFAULT NULL)
RETURNS regclass LANGUAGE sql
RETURN hevo.create_history(name, like_table, key, untracked, exclude, time_column, op_column, sequence_column, partial,
                           evolve, source, id_strategy, long_key, time_type, partitions);
COMMENT ON FUNCTION hevo_internal.create_history_0_1 IS 'calls hevo.create_history';

CREATE OR REPLACE FUNCTION hevo_internal.alter_history_0_1(
    history regclass, untracked text[] DEFAULT NULL, exclude text[] DEFAULT NULL, time_column text DEFAULT NULL,
    op_column text DEFAULT NULL, sequence_column text DEFAULT NULL, partial boolean DEFAULT NULL,
    evolve boolean DEFAULT NULL, long_key boolean DEFAULT NULL)
RETURNS void LANGUAGE sql
RETURN hevo.alter_history(history, untracked, exclude, time_column, op_column, sequence_column, partial, evolve,
                          long_key);
COMMENT ON FUNCTION hevo_internal.alter_history_0_1 IS 'calls hevo.alter_history';

CREATE OR REPLACE FUNCTION hevo_internal.load_snapshot_0_1(
    history regclass, staged regclass DEFAULT NULL, at timestamptz DEFAULT NULL, query text DEFAULT NULL,
    on_error text DEFAULT 'stop', format text DEFAULT 'rows', object text DEFAULT NULL, label text DEFAULT NULL,
    allow_empty boolean DEFAULT false)
RETURNS SETOF hevo.load_result LANGUAGE sql ROWS 1
BEGIN ATOMIC
    SELECT * FROM hevo.load_snapshot(history, staged, at, query, on_error, format, object, label, allow_empty);
END;
COMMENT ON FUNCTION hevo_internal.load_snapshot_0_1 IS 'calls hevo.load_snapshot';

CREATE OR REPLACE FUNCTION hevo_internal.adopt_0_1(history regclass, key text[], layout text DEFAULT 'hevo')
RETURNS regclass LANGUAGE sql
RETURN hevo.adopt(history, key, layout);
COMMENT ON FUNCTION hevo_internal.adopt_0_1 IS 'calls hevo.adopt';

-- Lets a GRANT or REVOKE from an older dump or script, which lists a function's arguments, find the present function.
CREATE OR REPLACE FUNCTION hevo_internal.resolve_earlier_signatures() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_resolve_earlier_signatures' LANGUAGE c;
