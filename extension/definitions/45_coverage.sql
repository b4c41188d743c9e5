
-- The spans of time that a history can answer for: see src/catalog/coverage.h. A NULL time is the clock's.

CREATE OR REPLACE FUNCTION hevo_internal.begin_coverage(history regclass, at timestamptz DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_begin_coverage' LANGUAGE c;

-- The cause is detached, disabled or gap.
CREATE OR REPLACE FUNCTION hevo_internal.end_coverage(history regclass, cause text, at timestamptz DEFAULT NULL)
RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_end_coverage' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.begin_column_coverage(history regclass, name text, at timestamptz DEFAULT NULL)
RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_begin_column_coverage' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.record_added_column(history regclass, name text, at timestamptz DEFAULT NULL)
RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_record_added_column' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.record_prune(history regclass, before timestamptz) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_record_prune' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.record_truncated_partition(history regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_record_truncated_partition' LANGUAGE c STRICT;

-- A column that was untracked or excluded has a past only from now on, and a tracked table must first be copied for it.
CREATE OR REPLACE FUNCTION hevo_internal.cover_newly_tracked(old hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    new hevo_internal.settings := hevo_internal.settings_to_read(old.history);
BEGIN
    IF NOT new.exclude @> old.exclude THEN
        PERFORM hevo.track(new.history, t.source_table) FROM hevo_internal.feeding_tables(new) t WHERE t.tracks;
        new := hevo_internal.settings_to_read(old.history);
    END IF;
    PERFORM hevo_internal.begin_column_coverage(new.history, name) FROM unnest(hevo_internal.tracked_columns(new)) name
    WHERE name = ANY (old.untracked || old.exclude);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.coverage(history regclass) RETURNS tstzmultirange
    AS 'MODULE_PATHNAME', 'hevo_coverage' LANGUAGE c STABLE STRICT;

-- Of every history that the relation is, or reads.
CREATE OR REPLACE FUNCTION hevo_internal.check_not_pruned(relation regclass, at timestamptz) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_check_not_pruned' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
