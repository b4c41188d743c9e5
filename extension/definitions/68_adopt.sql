
CREATE OR REPLACE FUNCTION hevo_internal.lock_for_adoption(history regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.require_argument(history IS NOT NULL, 'history', 'Name the table to take over.');
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = history AND relkind IN ('r', 'p') AND relpersistence = 'p')
       OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = history) THEN
        RAISE wrong_object_type USING MESSAGE = format('cannot adopt %s', history),
            DETAIL = 'A history is a permanent, logged table that is not part of another.',
            HINT = 'Copy its rows with CREATE TABLE AS, and adopt the copy.';
    END IF;
    PERFORM hevo_internal.check_owns(history, 'adopt it');
    EXECUTE format('LOCK TABLE %s', history);
    PERFORM hevo_internal.check_sees_every_row(history);
    IF EXISTS (SELECT FROM hevo_internal.own_settings s WHERE s.history = lock_for_adoption.history) THEN
        RAISE duplicate_object USING MESSAGE = format('%s is a history already', history),
            HINT = 'Load into it with hevo.load. If it has lost its memo table, adopt a copy of it.';
    END IF;
END $$;

-- Adds each metadata column that is missing, and gives the others their proper spelling and type.
CREATE OR REPLACE FUNCTION hevo_internal.add_metadata(history regclass, time_type regtype) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
    changes text[];
BEGIN
    FOR wanted IN
        SELECT m.name, m.type, hevo_internal.find_column(history, m.name) AS spelled
        FROM (SELECT '__hevo_id', 'text'::regtype
              UNION ALL SELECT name, type FROM hevo_internal.metadata_columns(time_type)) m (name, type)
    LOOP
        IF wanted.spelled <> wanted.name THEN
            EXECUTE format('ALTER TABLE %s RENAME %I TO %I', history, wanted.spelled, wanted.name);
        END IF;
        IF wanted.spelled IS NULL THEN
            changes := changes || format('ADD %I %s', wanted.name, wanted.type);
        ELSIF hevo_internal.column_type(history, wanted.name) <> wanted.type THEN
            changes := changes || format('ALTER %1$I DROP DEFAULT, ALTER %1$I TYPE %2$s USING (%3$s)::%2$s',
                wanted.name, wanted.type,
                CASE wanted.type WHEN time_type THEN hevo_internal.as_instant(history, wanted.name)
                                 ELSE quote_ident(wanted.name) || '::text' END);
        END IF;
    END LOOP;
    IF changes IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s %s', history, array_to_string(changes, ', '));
    END IF;
END $$;

-- Clears away what would stand in the way of new versions, in which the other tool's columns are NULL.
CREATE OR REPLACE FUNCTION hevo_internal.retire_bookkeeping(settings hevo_internal.settings, bookkeeping text[])
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_key text[] := (SELECT columns FROM hevo_internal.primary_key_of(settings.history));
    old record;
    name text;
BEGIN
    PERFORM hevo_internal.drop_primary_key(settings.history);
    IF old_key <@ settings.local_columns AND NOT old_key && bookkeeping THEN -- a surrogate key
        EXECUTE format('ALTER TABLE %s ADD UNIQUE (%s)', settings.history, hevo_internal.quoted_list(old_key));
    END IF;
    FOREACH name IN ARRAY bookkeeping LOOP
        EXECUTE format('ALTER TABLE %1$s ALTER %2$I DROP NOT NULL, ALTER %2$I DROP DEFAULT', settings.history, name);
    END LOOP;
    -- A history that was restored alone has brought its own.
    FOR old IN
        SELECT tgname, tree.member FROM hevo_internal.table_tree(settings.history) tree
        JOIN pg_trigger ON tgrelid = tree.member
        WHERE tgfoid IN ('hevo_internal.truncated()'::regprocedure, 'hevo_internal.guard_edits()'::regprocedure)
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', old.tgname, old.member);
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.fill_metadata(settings hevo_internal.settings, layout hevo_internal.layout,
                                                       load_id bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    versions bigint;
BEGIN
    EXECUTE format($query$
        UPDATE %1$s h
        SET __hevo__valid_from = v.valid_from, __hevo__valid_to = v.valid_to,
            __hevo__is_active = v.active, __hevo__marked_deleted = v.deleted,
            __hevo_id = coalesce(h.__hevo_id, hevo_internal.id_of(ROW(%3$s))),
            __hevo_op_type = CASE WHEN h.__hevo_op_type IN ('I', 'R') THEN h.__hevo_op_type ELSE 'U' END,
            -- A version stands for the event that began it, so that event must fall in its first millisecond.
            __hevo__source_modified_at = CASE date_trunc('milliseconds', h.__hevo__source_modified_at)
                WHEN v.valid_from THEN h.__hevo__source_modified_at ELSE v.valid_from END,
            __hevo__ingested_at = coalesce(h.__hevo__ingested_at, now()),
            __hevo__loaded_at = coalesce(h.__hevo__loaded_at, now()), __hevo__load_id = $1
        FROM (%2$s) v WHERE h.tableoid = v.leaf AND h.ctid = v.place
        $query$, settings.history, hevo_internal.adoption_query(settings, layout),
        hevo_internal.qualified_list('h', hevo_internal.key_columns(settings)))
    USING load_id;
    GET DIAGNOSTICS versions = ROW_COUNT;
    EXECUTE format('ALTER TABLE %s %s', settings.history,
        (SELECT string_agg(format('ALTER %I %s NOT NULL', name, CASE WHEN required THEN 'SET' ELSE 'DROP' END), ', ')
         FROM hevo_internal.metadata_columns(NULL)));
    RETURN versions;
END $$;

-- Has loads write the other tool's columns, in the order of src/catalog/history.h.
CREATE OR REPLACE FUNCTION hevo_internal.keep_columns(settings hevo_internal.settings, layout hevo_internal.layout)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_dbt boolean := layout.end_is_exclusive;
    kept text[] := ARRAY[layout.starts, layout.ends, layout.active,
                         CASE WHEN is_dbt THEN hevo_internal.find_column(settings.history, 'dbt_updated_at') END,
                         CASE WHEN is_dbt THEN hevo_internal.find_column(settings.history, 'dbt_scd_id') END,
                         CASE WHEN NOT is_dbt THEN hevo_internal.find_column(settings.history, '_fivetran_synced') END,
                         layout.tombstone];
    starts text := hevo_internal.as_instant(settings.history, layout.starts);
    ends text := hevo_internal.as_instant(settings.history, layout.ends);
    open_end timestamptz;
    last_fine_start timestamptz;
BEGIN
    -- That of the newest current row, since dbt leaves older rows alone when dbt_valid_to_current is set or changed.
    EXECUTE format('SELECT %1$s FROM %2$s WHERE (__hevo__is_active OR %3$s) AND (%1$s <= now()) IS NOT TRUE
                    ORDER BY __hevo__valid_from DESC, 1 LIMIT 1',
                   ends, settings.history, hevo_internal.as_flag(layout.tombstone)) INTO open_end;
    EXECUTE format('SELECT max(%1$s) FROM %2$s WHERE %1$s > __hevo__valid_from', starts, settings.history)
    INTO last_fine_start;
    UPDATE hevo_internal.own_settings s
    SET kept_columns = kept, kept_end_is_exclusive = layout.end_is_exclusive, kept_last_fine_start = last_fine_start,
        kept_open_end = coalesce(open_end, CASE WHEN NOT is_dbt THEN timestamptz '9999-12-31 23:59:59.999+00' END)
    WHERE s.id = settings.id;

    -- No load will end a tombstone, so it would still look current after its record had returned.
    IF layout.tombstone IS NOT NULL THEN
        EXECUTE format('UPDATE %s SET %I = %I WHERE %s AND (%s <= now()) IS NOT TRUE', settings.history, layout.ends,
                       layout.starts, hevo_internal.as_flag(layout.tombstone), ends);
    END IF;
END $$;

-- In UTC, so that a timestamp without a zone is read and written as UTC.
CREATE OR REPLACE FUNCTION hevo.adopt(
    history regclass, key text[], layout text DEFAULT 'hevo', keep_columns boolean DEFAULT true)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    started_at timestamptz := clock_timestamp();
    settings hevo_internal.settings;
    marks hevo_internal.layout;
    bookkeeping text[];
    had_ids boolean;
    load_id bigint;
    versions bigint;
BEGIN
    PERFORM hevo_internal.lock_for_adoption(history);
    marks := hevo_internal.find_layout(history, layout);
    had_ids := hevo_internal.find_column(history, '__hevo_id') IS NOT NULL;
    settings.history := history;
    settings.key := hevo_internal.resolve_columns(history, nullif(key, '{__hevo_id}'), 'key');
    settings.id_strategy := CASE WHEN settings.key = '{}' AND had_ids THEN 'given' ELSE 'fields' END;
    settings.untracked := ARRAY[]::text[];
    settings.exclude := ARRAY[]::text[];
    settings.partial := false;
    settings.evolve := true;
    settings.long_key := hevo_internal.needs_long_key(settings, history) AND NOT had_ids;
    PERFORM hevo_internal.check_settings(settings, history);
    PERFORM hevo_internal.check_long_key(settings, history);

    PERFORM hevo_internal.add_metadata(history, CASE
        WHEN lower(marks.starts) = '__hevo__valid_from'
             AND hevo_internal.column_type(history, marks.starts) = 'timestamp'::regtype THEN 'timestamp'::regtype
        ELSE 'timestamptz' END);
    marks := hevo_internal.find_layout(history, layout);
    PERFORM hevo_internal.check_adoptable_rows(settings, marks);

    bookkeeping := ARRAY(SELECT name FROM unnest(hevo_internal.column_names(history)) name
                         WHERE name <> ALL (settings.key || '{__hevo_id}')
                           AND (lower(name) = ANY (marks.bookkeeping) OR hevo_internal.is_reserved(name))
                           AND name NOT IN (SELECT m.name FROM hevo_internal.metadata_columns(NULL) m));
    settings.local_columns := ARRAY(SELECT name FROM unnest(hevo_internal.column_names(history)) name
                                    WHERE name = ANY (bookkeeping)
                                       OR name <> ALL (settings.key) AND hevo_internal.fills_itself(history, name)
                                          AND NOT hevo_internal.is_reserved(name));
    PERFORM hevo_internal.retire_bookkeeping(settings, bookkeeping);
    load_id := nextval('hevo_internal.load_ids');
    versions := hevo_internal.fill_metadata(settings, marks, load_id);

    settings := hevo_internal.register(settings);
    IF keep_columns IS NOT FALSE AND NOT hevo_internal.is_reserved(marks.starts) THEN
        PERFORM hevo_internal.keep_columns(settings, marks);
    END IF;
    INSERT INTO hevo_internal.own_loads (history, load_id, kind, role, started_at, source, format, staged,
                                         versions_added, elapsed, columns_known, gave_ids)
    VALUES (settings.id, load_id, 'adopt', current_user, started_at, history::text, lower(layout), versions, versions,
            clock_timestamp() - started_at, settings.declared_columns, had_ids);
    RETURN history;
END $$;
COMMENT ON FUNCTION hevo.adopt IS 'take over, in place, a table of versions that hevo, fivetran or dbt filled';
