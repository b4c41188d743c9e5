
-- The triggers that feed a history from another table. Their argument is its id, which outlives renames and dumps.

CREATE OR REPLACE FUNCTION hevo.flush() RETURNS void AS 'MODULE_PATHNAME', 'hevo_flush' LANGUAGE c;
COMMENT ON FUNCTION hevo.flush IS 'record the transaction''s changes to tracked tables now, and not when it commits';

-- The tracked table that a trigger on this one serves: the table itself, or one that it is a partition of.
CREATE OR REPLACE FUNCTION hevo_internal.tracked_root(member regclass, history uuid) RETURNS regclass
    AS 'MODULE_PATHNAME', 'hevo_tracked_root' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.feeding_triggers(settings hevo_internal.settings)
RETURNS TABLE (source_table regclass, name name, tracks boolean)
LANGUAGE sql STABLE ROWS 4
BEGIN ATOMIC
    SELECT tgrelid, tgname, tgfoid = 'hevo_internal.record_changes()'::regprocedure FROM pg_trigger
    WHERE tgfoid IN ('hevo_internal.load_inserted()'::regprocedure, 'hevo_internal.record_changes()'::regprocedure)
      AND position(convert_to((settings).id::text, 'UTF8') IN tgargs) = 1 AND tgparentid = 0;
END;

CREATE OR REPLACE FUNCTION hevo_internal.feeding_tables(settings hevo_internal.settings)
RETURNS TABLE (source_table regclass, tracks boolean)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT DISTINCT t.source_table, t.tracks FROM hevo_internal.feeding_triggers(settings) t
    WHERE NOT t.tracks OR hevo_internal.tracked_root(t.source_table, (settings).id) = t.source_table;
END;

-- The table itself, and those of its partitions that can have a transition table.
CREATE OR REPLACE FUNCTION hevo_internal.partitions_of(source_table regclass) RETURNS TABLE (member regclass)
LANGUAGE sql STABLE ROWS 4
BEGIN ATOMIC
    SELECT tree.member FROM hevo_internal.table_tree(source_table) tree JOIN pg_class c ON c.oid = tree.member
    WHERE tree.member = source_table OR c.relispartition AND c.relkind <> 'f';
END;

-- From one table and its partitions, or with NULL from all.
CREATE OR REPLACE FUNCTION hevo_internal.drop_feeding_triggers(settings hevo_internal.settings, source_table regclass)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    feeder record;
BEGIN
    FOR feeder IN SELECT * FROM hevo_internal.feeding_triggers(settings) LOOP
        CONTINUE WHEN source_table IS NOT NULL
                      AND feeder.source_table NOT IN (SELECT member FROM hevo_internal.partitions_of(source_table));
        EXECUTE format('DROP TRIGGER %I ON %s', feeder.name, feeder.source_table);
    END LOOP;
END $$;

-- These triggers may load with the rights of the history's owner, so the TRIGGER privilege is not enough to make one.
CREATE OR REPLACE FUNCTION hevo_internal.check_new_feeder() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    fed uuid;
BEGIN
    FOR fed IN
        SELECT split_part(encode(tgargs, 'escape'), '\000', 1)::uuid
        FROM pg_trigger WHERE oid = ANY (ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands()))
          AND tgfoid IN ('hevo_internal.load_inserted()'::regprocedure, 'hevo_internal.record_changes()'::regprocedure)
          AND tgnargs > 0
    LOOP
        PERFORM hevo_internal.check_owns(hevo_internal.find_history(fed), 'feed it by trigger');
        -- So that an older transaction, which cannot see this trigger, fails to drop the history without it.
        UPDATE hevo_internal.own_settings s SET evolve = s.evolve WHERE s.id = fed;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.note_late_settings() RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_note_late_settings' LANGUAGE c;

-- See note_late_settings() in src/catalog/feeders.h.
CREATE OR REPLACE FUNCTION hevo_internal.check_restored_settings() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM hevo_internal.feeding_triggers(NEW)) THEN
        PERFORM hevo_internal.note_late_settings();
    END IF;
    RETURN NULL;
END $$;

-- Checks both tables, and takes no lock: the source's must come first, as it does for the source's writers.
CREATE OR REPLACE FUNCTION hevo_internal.settings_to_feed(
    history regclass, source_table regclass, argument text, tracks boolean)
RETURNS hevo_internal.settings LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_read(history);
BEGIN
    PERFORM hevo_internal.check_owns(history, 'feed it by trigger');
    PERFORM hevo_internal.require_argument(source_table IS NOT NULL, argument, 'Name the table to load from.');
    IF coalesce(pg_partition_root(source_table), source_table) = history THEN
        RAISE invalid_parameter_value USING MESSAGE = format('history %s cannot feed itself', history),
            HINT = 'The second argument is the table to load from.';
    ELSIF (hevo_internal.relation_kind(source_table) IN ('r', 'p')) IS NOT TRUE THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', source_table),
            HINT = 'Load a view or foreign table with hevo.load or hevo.load_snapshot.';
    ELSIF NOT has_table_privilege(source_table, 'SELECT') THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for table %s', source_table),
            HINT = format('Its owner can run GRANT SELECT, TRIGGER ON %s TO %I.', source_table, current_user);
    ELSIF EXISTS (SELECT FROM hevo_internal.feeding_triggers(settings) t
                  WHERE t.source_table = settings_to_feed.source_table AND t.tracks <> settings_to_feed.tracks) THEN
        RAISE duplicate_object USING
            MESSAGE = format('history %s is already fed from %s by hevo.%s', history, source_table,
                             CASE WHEN tracks THEN 'attach' ELSE 'track' END),
            HINT = 'Call hevo.detach first.';
    END IF;
    RETURN settings;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.detach(history regclass, source_table regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_read(history);
    sources regclass[] := ARRAY(SELECT t.source_table FROM hevo_internal.feeding_tables(settings) t);
BEGIN
    PERFORM hevo_internal.check_owns(history, 'detach it');
    PERFORM hevo_internal.require_argument(source_table IS NOT NULL, 'source_table', 'Name the table that feeds it.');
    IF source_table <> ALL (sources) THEN
        RAISE undefined_object USING MESSAGE = format('history %s is not fed from %s', history, source_table),
            HINT = CASE WHEN sources = '{}' THEN 'No table feeds it, so there is nothing to detach.'
                        ELSE format('It is fed from %s.', array_to_string(sources, ', ')) END;
    ELSIF NOT hevo_internal.detach_tracked_table(history, source_table) THEN
        PERFORM hevo_internal.drop_feeding_triggers(settings, source_table);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo.detach(history regclass, source_table regclass) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT hevo.flush();
    SELECT hevo_internal.detach(history, source_table);
END;
COMMENT ON FUNCTION hevo.detach IS 'undo attach or track; the history keeps its rows';
