
-- What the event triggers do about DDL on a tracked table. Most of it is in src/sources/tracking/migration.h.

CREATE OR REPLACE FUNCTION hevo_internal.note_alteration() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_follow_migration' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.note_table(live regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_follow_dropped_columns' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.before_type_drop() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_before_type_drop' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.turn_into_text(history regclass, name text) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_turn_into_text' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.align_columns(history regclass, live regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_align_columns' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.track_new_table(history regclass, live regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_track_new_table' LANGUAGE c STRICT;

-- For a column that was kept out, and no longer is: the next flush records its values in the tracked tables.
CREATE OR REPLACE FUNCTION hevo_internal.catch_up_on_columns() RETURNS trigger
    AS 'MODULE_PATHNAME', 'hevo_catch_up_on_columns' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.reread_at_flush(history regclass, live regclass, requester oid) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_reread_at_flush' LANGUAGE c STRICT;

-- Renaming a value of an enum changes a tracked table's rows, and not a history that keeps the column as text.
CREATE OR REPLACE FUNCTION hevo_internal.record_renamed_enum(enum oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.reread_at_flush(s.history, t.source_table,
                                          CASE WHEN owner = hevo_internal.owner_of(s.history) THEN owner::oid
                                               ELSE (SELECT typowner FROM pg_type WHERE oid = enum) END)
    FROM hevo_internal.settings s, hevo_internal.feeding_tables(s) t, hevo_internal.owner_of(t.source_table) owner
    WHERE t.tracks
      AND EXISTS (SELECT name FROM hevo_internal.key_types(t.source_table, hevo_internal.column_names(t.source_table))
                  WHERE type = enum AND name <> ALL (s.exclude)
                  EXCEPT
                  SELECT name FROM hevo_internal.key_types(s.history, s.column_names) WHERE type = enum);
END $$;

-- Part of the event trigger on drops.
CREATE OR REPLACE FUNCTION hevo_internal.note_tracked_drops() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables oid[] := ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects()
                          WHERE object_type = 'table' AND NOT is_temporary);
    schema text;
BEGIN
    PERFORM hevo_internal.note_table(objid)
    FROM pg_event_trigger_dropped_objects() WHERE object_type = 'table column' GROUP BY objid;
    -- The catalogs no longer say whose index it was. It may have been a table's key, with a wider one in its place.
    IF EXISTS (SELECT FROM pg_event_trigger_dropped_objects() WHERE object_type = 'index' AND original) THEN
        PERFORM hevo_internal.note_table(made.live) FROM hevo_internal.schema_histories made
        WHERE hevo_internal.schema_of(made.live) IN (SELECT schema_name FROM pg_event_trigger_dropped_objects())
          AND hevo_internal.has_wider_key(hevo_internal.find_history(made.history), made.live);
    END IF;

    IF tables <> '{}' THEN
        DELETE FROM hevo_internal.renames WHERE live::oid = ANY (tables);
        DELETE FROM hevo_internal.waiting_tables WHERE live::oid = ANY (tables);
        UPDATE hevo_internal.schema_histories SET live = 0::regclass WHERE live::oid = ANY (tables);
    END IF;
    FOR schema IN
        SELECT t.live FROM pg_event_trigger_dropped_objects() d
        JOIN hevo_internal.tracked_schemas t ON d.object_type = 'schema' AND d.object_name IN (t.live, t.histories)
    LOOP
        PERFORM hevo_internal.forget_schema(schema);
    END LOOP;
END $$;

-- The tables and columns that dropping these objects would take along, where the role may drop them. A role among the
-- objects stands for all that it owns.
CREATE OR REPLACE FUNCTION hevo_internal.doomed_by(dropper oid, catalogs oid[], objects oid[])
RETURNS TABLE (relation oid, number integer) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH RECURSIVE named (catalog, object) AS (
        SELECT * FROM unnest(catalogs, objects) given (catalog, object)
        WHERE EXISTS (
            SELECT FROM (SELECT unnest(ARRAY[t.typowner, n.nspowner])
                         FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
                         WHERE (t.tableoid, t.oid) = (catalog, object)
                         UNION ALL
                         SELECT nspowner FROM pg_namespace n WHERE (n.tableoid, n.oid) = (catalog, object)
                         UNION ALL
                         SELECT extowner FROM pg_extension e WHERE (e.tableoid, e.oid) = (catalog, object)
                         UNION ALL
                         SELECT object WHERE catalog = 'pg_authid'::regclass) owners (owner)
            WHERE pg_has_role(dropper, owner, 'USAGE'))
    ), doomed (catalog, object, part) AS (
        SELECT catalog, object, 0 FROM named
        UNION
        SELECT s.classid, s.objid, 0
        FROM named JOIN pg_shdepend s ON (s.refclassid, s.refobjid, s.deptype) = (catalog, object, 'o')
        WHERE s.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
        UNION
        SELECT d.classid, d.objid, d.objsubid
        FROM doomed JOIN pg_depend d ON (d.refclassid, d.refobjid) = (catalog, object) WHERE part = 0)
    SELECT object, part FROM doomed WHERE catalog = 'pg_class'::regclass;
END;

-- In the histories that track_schema made, the columns that are about to lose their type become text.
CREATE OR REPLACE FUNCTION hevo_internal.release_types(dropper oid, catalogs oid[], objects oid[], cascades boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    outliving record;
BEGIN
    IF NOT EXISTS (SELECT FROM hevo_internal.schema_histories) THEN
        RETURN;
    END IF;
    FOR outliving IN
        WITH doomed AS MATERIALIZED (SELECT * FROM hevo_internal.doomed_by(dropper, catalogs, objects))
        SELECT s.history::regclass, a.attname
        FROM hevo_internal.schema_histories made JOIN hevo_internal.settings s ON s.id = made.history
        JOIN doomed ON doomed.relation = s.history
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (doomed.relation, doomed.number)
        WHERE (doomed.relation, 0) NOT IN (TABLE doomed)
          -- Otherwise the statement will fail.
          AND (cascades OR (made.live::oid, 0) IN (TABLE doomed) OR made.live::oid NOT IN (SELECT relation FROM doomed))
    LOOP
        PERFORM hevo_internal.turn_into_text(outliving.history, outliving.attname);
    END LOOP;
END $$;
