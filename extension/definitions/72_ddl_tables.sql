
-- What the event triggers do about whole tables. pg_restore makes tables before it loads the settings, and
-- keys and triggers after, so nothing here may insist on those.

CREATE OR REPLACE FUNCTION hevo_internal.mirror_owner(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    memos regclass := to_regclass(hevo_internal.memo_table(settings));
    owner regrole := (SELECT relowner::regrole FROM pg_class WHERE oid = settings.history);
BEGIN
    IF owner <> (SELECT relowner FROM pg_class WHERE oid = memos) THEN
        EXECUTE format('ALTER TABLE %s OWNER TO %s', memos, owner);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_permanent(history regclass) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT hevo_internal.refuse_ddl(history, 'turn off logging', 'A crash would empty it. Keep it a logged table.')
    FROM hevo_internal.table_tree(history) tree JOIN pg_class c ON c.oid = tree.member WHERE c.relpersistence <> 'p';
END;

-- dbt replaces a model's table by giving it this suffix, building another, and dropping the first.
CREATE OR REPLACE FUNCTION hevo_internal.check_not_dbt_backup(history regclass) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT hevo_internal.refuse_ddl(history, 'let dbt take the place',
                                    'dbt would drop it next. Give the model back its materialization, or first rename '
                                    'or drop the history yourself.')
    FROM pg_class WHERE oid = history AND relname LIKE '%\_\_dbt\_backup';
END;

-- It runs before the statement, since DETACH CONCURRENTLY commits half of its work before it ends.
CREATE OR REPLACE FUNCTION hevo_internal.refuse_detach() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'hevo_refuse_detach' LANGUAGE c;

-- ENABLE TRIGGER ALL, with which a data-only restore ends, would leave ours off in a replica session.
CREATE OR REPLACE FUNCTION hevo_internal.restore_always(altered oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    trigger_name name;
BEGIN
    FOR trigger_name IN
        SELECT tgname FROM pg_trigger
        WHERE tgrelid = altered AND tgenabled = 'O'
          AND tgfoid IN ('hevo_internal.truncated()'::regprocedure, 'hevo_internal.settings_changed()'::regprocedure,
                         'hevo_internal.markers_changed()'::regprocedure,
                         'hevo_internal.copy_changed_settings()'::regprocedure)
    LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', altered::regclass, trigger_name);
    END LOOP;
END $$;

-- The other event triggers would not notice a history that their transaction cannot see.
CREATE OR REPLACE FUNCTION hevo_internal.check_altered_is_visible() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.check_settings_are_visible(objid) FROM pg_event_trigger_ddl_commands()
    WHERE classid = 'pg_class'::regclass;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.mirror_alteration() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    altered record;
    settings hevo_internal.settings;
BEGIN
    PERFORM hevo_internal.restore_always(objid) FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table';
    -- A restored dump brings memo tables as its release made them.
    PERFORM hevo_internal.add_memo_columns(objid) FROM pg_event_trigger_ddl_commands()
    WHERE command_tag = 'CREATE TABLE' AND schema_name = 'hevo_internal' AND object_identity ~ 'memory_[0-9a-f]{32}';
    FOR altered IN
        SELECT DISTINCT s AS settings, a.attname::text AS renamed_column
        FROM pg_event_trigger_ddl_commands() command
        JOIN hevo_internal.settings s ON s.history = coalesce(pg_partition_root(command.objid), command.objid)
        LEFT JOIN pg_attribute a ON a.attrelid = command.objid AND a.attnum = command.objsubid
        WHERE command.classid = 'pg_class'::regclass AND s.has_memory
    LOOP
        settings := altered.settings;
        PERFORM hevo_internal.check_metadata(settings);
        PERFORM hevo_internal.check_new_names(settings);
        PERFORM hevo_internal.check_permanent(settings.history);
        PERFORM hevo_internal.check_not_dbt_backup(settings.history);
        IF altered.renamed_column IS NULL THEN
            PERFORM hevo_internal.mirror_additions(settings);
        ELSE
            PERFORM hevo_internal.mirror_rename(settings, altered.renamed_column);
        END IF;
        PERFORM hevo_internal.mirror_owner(settings);
        CONTINUE WHEN hevo_internal.relation_kind(settings.history) <> 'p';

        -- A dump brings each partition's trigger itself, and is known by this setting.
        IF TG_TAG = 'CREATE TABLE' OR current_setting('check_function_bodies')::boolean THEN
            PERFORM hevo_internal.watch_truncation(settings);
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.forget_history(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    memos regclass := to_regclass(hevo_internal.memo_table(settings));
BEGIN
    DELETE FROM hevo_internal.settings s WHERE s.id = settings.id;
    DELETE FROM hevo_internal.renames r WHERE r.history = settings.id;
    DELETE FROM hevo_internal.schema_histories made WHERE made.history = settings.id;
    PERFORM hevo_internal.forget_log(settings.id);
    PERFORM hevo_internal.forget_derivation(settings.id);
    PERFORM hevo_internal.drop_feeding_triggers(settings, NULL);
    IF memos IS NOT NULL THEN
        EXECUTE format('DROP TABLE %s', memos);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.mirror_drops() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped record;
    parent regclass;
BEGIN
    PERFORM hevo_internal.check_settings_are_visible(objid) FROM pg_event_trigger_dropped_objects()
    WHERE object_type IN ('table', 'table column');
    FOR dropped IN
        SELECT s AS settings, bool_or(d.objsubid = 0) AS whole, array_agg(d.address_names[3]) AS columns,
               min(d.address_names[3]) FILTER (WHERE NOT d.original AND d.address_names[3] = ANY (s.column_names))
                   AS taken
        FROM pg_event_trigger_dropped_objects() d JOIN hevo_internal.settings s ON s.history = d.objid
        WHERE d.classid = 'pg_class'::regclass GROUP BY s.id
    LOOP
        IF dropped.whole THEN
            PERFORM hevo_internal.forget_history(dropped.settings);
        ELSIF dropped.taken IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('cannot drop column "%s" of history %s along with what it depends on', dropped.taken,
                                 (dropped.settings).history),
                DETAIL = 'Its past values would be lost.',
                HINT = format('First run ALTER TABLE %s ALTER COLUMN %I TYPE text; Or drop the column yourself.',
                              (dropped.settings).history, dropped.taken);
        ELSE
            PERFORM hevo_internal.mirror_drop(dropped.settings, dropped.columns);
        END IF;
    END LOOP;
    PERFORM hevo_internal.note_tracked_drops();

    -- A partition is known by the trigger that went with it. pg_restore --clean drops the triggers beforehand.
    FOR dropped IN
        SELECT address_names AS names FROM pg_event_trigger_dropped_objects()
        WHERE object_type = 'trigger' AND NOT original AND address_names[3] ~ '^hevo_truncated_[0-9a-f]{32}$'
    LOOP
        parent := hevo_internal.find_history(right(dropped.names[3], 32)::uuid);
        PERFORM hevo_internal.check_settings_are_visible(parent);
        IF hevo_internal.relation_kind(parent) = 'p' THEN
            PERFORM hevo_internal.refuse_ddl(parent, format('drop partition %I.%I', dropped.names[1], dropped.names[2]),
                'To remove its records, TRUNCATE it. To remove old versions, use hevo.prune.');
        END IF;
    END LOOP;
END $$;
