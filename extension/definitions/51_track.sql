
-- Records the changes to a live table. src/sources/tracking/recorder.h says how.

CREATE OR REPLACE FUNCTION hevo_internal.create_tracking_triggers(history regclass, live regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_create_tracking_triggers' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.copy_tracked_table(history regclass, live regclass, has_future boolean)
RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_copy_tracked_table' LANGUAGE c STRICT;

-- Returns false if the history does not track the table.
CREATE OR REPLACE FUNCTION hevo_internal.detach_tracked_table(history regclass, live regclass) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_detach_tracked_table' LANGUAGE c STRICT;

-- See src/sources/tracking/triggers.h for these three.
CREATE OR REPLACE FUNCTION hevo_internal.start_tracking(history regclass, live regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_start_tracking' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION hevo_internal.stop_tracking(history regclass, live regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_stop_tracking' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION hevo_internal.update_tracking_trigger(trigger oid) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_update_tracking_trigger' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.are_triggers_on(history regclass, live regclass) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_are_triggers_on' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.track(caller_path text, history regclass, live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_feed(history, live, 'live', tracks => true);
    newest timestamptz;
BEGIN
    IF settings.key = '{}' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('history %s has no key to track rows by', settings.history),
            HINT = 'Create the history with a key.';
    END IF;
    PERFORM hevo_internal.check_sees_every_row(live);
    PERFORM hevo_internal.execute_under(
        caller_path, format('SELECT hevo_internal.create_tracking_triggers($1, %L)', live::oid), history);
    settings := hevo_internal.settings_to_change(history);
    -- So that an older transaction, which cannot see the triggers, fails to drop the history without them.
    UPDATE hevo_internal.own_settings s SET evolve = s.evolve WHERE s.id = settings.id;
    EXECUTE hevo_internal.newest_event_query(settings, 'true') INTO newest;
    PERFORM hevo_internal.execute_under(
        caller_path, format('SELECT hevo_internal.copy_tracked_table(%L, %L, $1)', history::oid, live::oid),
        coalesce(newest > clock_timestamp(), false));
END $$;

CREATE OR REPLACE FUNCTION hevo.track(history regclass, live regclass) RETURNS void
LANGUAGE sql RETURN hevo_internal.track(current_setting('search_path'), history, live);
COMMENT ON FUNCTION hevo.track IS 'load a table''s rows, then record its every INSERT, UPDATE, DELETE and TRUNCATE';

-- For the event triggers: what DDL does to a tracked table's triggers and partitions, and the table's end.
CREATE OR REPLACE FUNCTION hevo_internal.record_ddl() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_record_ddl' LANGUAGE c;
