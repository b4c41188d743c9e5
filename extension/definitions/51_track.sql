
-- Records the changes to a live table.

CREATE OR REPLACE FUNCTION hevo_internal.check_trackable(settings hevo_internal.settings, live regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF hevo_internal.relation_kind(live) <> 'r' OR EXISTS (SELECT FROM pg_inherits WHERE live IN (inhrelid, inhparent))
    THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot track %s, which takes part in partitioning or inheritance', live),
            DETAIL = 'Its statement triggers would miss the changes made through the other tables.',
            HINT = 'Take snapshots of it with hevo.load_snapshot, or load its changes from wal2json.';
    ELSIF settings.key = '{}' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('history %s has no key to track rows by', settings.history),
            HINT = 'Create the history with a key.';
    END IF;
    PERFORM hevo_internal.check_sees_every_row(live);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.track(caller_path text, history regclass, live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_feed(history, live, 'live', tracks => true);
    watched record;
BEGIN
    PERFORM hevo_internal.check_trackable(settings, live);
    FOR watched IN
        SELECT * FROM (VALUES ('insert', 'AFTER', 'REFERENCING NEW TABLE AS hevo_new'),
                              ('update', 'AFTER', 'REFERENCING OLD TABLE AS hevo_old NEW TABLE AS hevo_new'),
                              ('delete', 'AFTER', 'REFERENCING OLD TABLE AS hevo_old'),
                              ('truncate', 'BEFORE', '')) events (event, timing, transition_tables)
    LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER %I %s %s ON %s %s EXECUTE FUNCTION hevo_internal.record_changes(%L)',
                       format('hevo_%s_%s', watched.event, hevo_internal.compact_id(settings)), watched.timing,
                       watched.event, live, watched.transition_tables, settings.id);
    END LOOP;

    settings := hevo_internal.settings_to_change(history);
    PERFORM hevo_internal.execute_under(
        caller_path, format('SELECT hevo_internal.load_live(%L, %L, $1)', history::oid, live::oid),
        hevo_internal.next_instant(settings));
    PERFORM hevo_internal.warn_of_subscription(live);
END $$;

CREATE OR REPLACE FUNCTION hevo.track(history regclass, live regclass) RETURNS void
LANGUAGE sql RETURN hevo_internal.track(current_setting('search_path'), history, live);
COMMENT ON FUNCTION hevo.track IS 'load a table''s rows, then record its every INSERT, UPDATE, DELETE and TRUNCATE';
