
-- What the event triggers do about DDL on a tracked table. Most of it is in src/sources/tracking/migration.h.

CREATE OR REPLACE FUNCTION hevo_internal.follow_migration() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_follow_migration' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.follow_dropped_columns(live regclass, names text[]) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_follow_dropped_columns' LANGUAGE c STRICT;

-- Part of follow_drop. A tracked table that is gone is known by the triggers that went with it.
CREATE OR REPLACE FUNCTION hevo_internal.follow_tracked_drops() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped record;
    callers text;
BEGIN
    PERFORM hevo_internal.follow_dropped_columns(objid, array_agg(address_names[3]))
    FROM pg_event_trigger_dropped_objects() WHERE object_type = 'table column' GROUP BY objid;

    FOR dropped IN
        SELECT DISTINCT format('%I.%I', address_names[1], address_names[2]) AS live, original,
               hevo_internal.find_history(right(address_names[3], 32)::uuid) AS history
        FROM pg_event_trigger_dropped_objects()
        WHERE object_type = 'trigger' AND address_names[3] ~ '^hevo_(insert|update|delete|truncate)_[0-9a-f]{32}$'
    LOOP
        GET DIAGNOSTICS callers = PG_CONTEXT;
        -- The setting is off in pg_restore --clean.
        CONTINUE WHEN dropped.history IS NULL OR NOT current_setting('check_function_bodies')::boolean
                      OR callers LIKE '%hevo_internal.drop_feeding_triggers(%';
        IF dropped.original THEN
            RAISE WARNING 'history % misses changes to % without this trigger', dropped.history, dropped.live
                USING HINT = 'Call hevo.track to make it again, or hevo.detach to end the tracking.';
        ELSE
            RAISE WARNING 'history % tracked table %, and its records stay active', dropped.history, dropped.live
                USING HINT = 'Call hevo.track for the table that takes its place. To close the records, load an empty '
                             'snapshot with allow_empty => true.';
        END IF;
    END LOOP;

    DELETE FROM hevo_internal.renames
    WHERE live::oid IN (SELECT objid FROM pg_event_trigger_dropped_objects() WHERE object_type = 'table');
END $$;

-- A subscription fires no statement trigger.
CREATE OR REPLACE FUNCTION hevo_internal.warn_of_subscription(live regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = live) THEN
        RAISE WARNING 'tracking does not record the changes that a subscription makes to %', live
            USING HINT = 'Take snapshots of it with hevo.load_snapshot, or load the changes of its publisher.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_subscribed_tables() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.warn_of_subscription(srrelid) FROM pg_subscription_rel
    WHERE srsubid IN (SELECT objid FROM pg_event_trigger_ddl_commands())
      AND srrelid IN (SELECT tgrelid FROM pg_trigger WHERE tgfoid = 'hevo_internal.record_changes()'::regprocedure);
END $$;
