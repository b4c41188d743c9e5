
-- What the event triggers do about DDL on a tracked table. Most of it is in src/sources/tracking/migration.h.

CREATE OR REPLACE FUNCTION hevo_internal.follow_migration() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_follow_migration' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.follow_dropped_columns(live regclass, names text[]) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_follow_dropped_columns' LANGUAGE c STRICT;

-- Part of follow_drop.
CREATE OR REPLACE FUNCTION hevo_internal.follow_tracked_drops() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.follow_dropped_columns(objid, array_agg(address_names[3]))
    FROM pg_event_trigger_dropped_objects() WHERE object_type = 'table column' GROUP BY objid;

    DELETE FROM hevo_internal.renames
    WHERE live::oid IN (SELECT objid FROM pg_event_trigger_dropped_objects() WHERE object_type = 'table');
END $$;
