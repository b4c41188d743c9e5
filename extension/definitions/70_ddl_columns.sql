
-- Keeps a history's settings and memo table in step with its columns. All but the two event triggers are called
-- with raised rights, and so must evaluate no expression of a user's.

CREATE OR REPLACE FUNCTION hevo_internal.unknown_columns(settings hevo_internal.settings) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT name FROM unnest(hevo_internal.column_names((settings).history)) name
             WHERE name NOT IN (SELECT unnest(array_remove((settings).column_names, NULL) || (settings).local_columns))
               AND NOT hevo_internal.is_reserved(name));

CREATE OR REPLACE FUNCTION hevo_internal.refuse_ddl(history regclass, what text, hint text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE feature_not_supported USING MESSAGE = format('cannot %s of history %s', what, history), HINT = hint;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_metadata(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    time_type regtype := hevo_internal.column_type(settings.history, '__hevo__valid_from');
    wanted record;
    actual regtype;
BEGIN
    FOR wanted IN
        SELECT name, type
        FROM hevo_internal.metadata_columns(CASE time_type WHEN 'timestamp'::regtype THEN time_type
                                                           ELSE 'timestamptz' END)
        UNION ALL
        SELECT '__hevo_id', 'text' WHERE settings.id_strategy <> 'none'
        UNION ALL
        SELECT unnest(hevo_internal.audit_columns(settings)), 'text'
    LOOP
        actual := hevo_internal.column_type(settings.history, wanted.name);
        IF actual IS NULL THEN
            PERFORM hevo_internal.refuse_ddl(settings.history, format('drop or rename column "%s"', wanted.name),
                                             'Loads need it. To hide it or show it under another name, make a view.');
        ELSIF actual <> wanted.type THEN
            PERFORM hevo_internal.refuse_ddl(settings.history, 'change the type of a metadata column',
                format('Column "%s" must stay %s. To show it as another type, make a view.', wanted.name, wanted.type));
        END IF;
    END LOOP;
END $$;

-- An adopted table may have come with a reserved name, which is then among its local columns.
CREATE OR REPLACE FUNCTION hevo_internal.check_new_names(settings hevo_internal.settings) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT hevo_internal.refuse_ddl((settings).history, format('use the reserved name "%s" for a column', name),
                                    'Choose a name that does not begin with __hevo_.')
    FROM unnest(hevo_internal.column_names((settings).history)) name
    WHERE hevo_internal.is_reserved(name) AND name <> ALL ((settings).local_columns)
      AND name NOT IN (SELECT m.name FROM hevo_internal.metadata_columns(NULL) m)
      AND (name <> '__hevo_id' OR (settings).id_strategy = 'none');
END;

-- A dropped column is excluded only until the table is given a column of that name again, in any case as loads match
-- names. Returns NULL if no such column was dropped.
CREATE OR REPLACE FUNCTION hevo_internal.readmit_column(settings hevo_internal.settings, name text) RETURNS boolean
    LANGUAGE sql
BEGIN ATOMIC
    UPDATE hevo_internal.settings s
    SET exclude = ARRAY(SELECT entry FROM unnest(s.exclude) entry
                        WHERE lower(entry) <> lower(name) OR entry <> ALL (s.dropped_columns)),
        dropped_columns = ARRAY(SELECT entry FROM unnest(s.dropped_columns) entry WHERE lower(entry) <> lower(name))
    WHERE s.id = (settings).id AND lower(name) IN (SELECT lower(unnest(s.dropped_columns)))
    RETURNING true;
END;

CREATE OR REPLACE FUNCTION hevo_internal.mirror_rename(settings hevo_internal.settings, new_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    memos regclass := to_regclass(hevo_internal.memo_table(settings));
    old_name text := (SELECT min(name) FROM unnest(settings.column_names || settings.local_columns) name
                      WHERE hevo_internal.column_type(settings.history, name) IS NULL);
BEGIN
    IF old_name IS NULL THEN
        RETURN;
    END IF;
    IF hevo_internal.readmit_column(settings, new_name) IS NULL
       AND new_name = ANY (hevo_internal.unstored_columns(settings)) THEN
        PERFORM hevo_internal.refuse_ddl(settings.history, format('use the name "%s" for a column', new_name),
            'Loads do not store a column of that name. Choose another, or change that with hevo.alter_history.');
    END IF;
    UPDATE hevo_internal.settings s
    SET key = array_replace(s.key, old_name, new_name),
        untracked = array_replace(s.untracked, old_name, new_name),
        optional = array_replace(s.optional, old_name, new_name),
        exclude = ARRAY(SELECT CASE WHEN starts_with(name || '.', old_name || '.') -- it may be a nested field
                                    THEN new_name || substr(name, length(old_name) + 1) ELSE name END
                        FROM unnest(s.exclude) name),
        local_columns = array_replace(s.local_columns, old_name, new_name),
        kept_columns = array_replace(s.kept_columns, old_name, new_name),
        column_names = array_replace(s.column_names, old_name, new_name),
        time_column = CASE s.time_column WHEN old_name THEN new_name ELSE s.time_column END
    WHERE s.id = settings.id;
    IF hevo_internal.column_type(memos, old_name) IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s RENAME %I TO %I', memos, old_name, new_name);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.mirror_drop(settings hevo_internal.settings, dropped text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    memos regclass := to_regclass(hevo_internal.memo_table(settings));
    name text;
BEGIN
    FOREACH name IN ARRAY dropped LOOP
        IF name = ANY (settings.key || hevo_internal.audit_columns(settings))
           OR hevo_internal.is_reserved(name) AND name <> ALL (settings.local_columns) THEN
            PERFORM hevo_internal.refuse_ddl(settings.history, format('drop column "%s"', name),
                'Loads need the key and the metadata columns. To hide one, make a view.');
        END IF;
        PERFORM hevo_internal.check_not_in_a_scope(settings, name, 'drop');
        PERFORM hevo_internal.forget_replaced_values(settings.history, ARRAY[name]);
        -- Else the next batch that has it would add it again. Names match in any case, so another may answer to it.
        UPDATE hevo_internal.settings s
        SET exclude = array_remove(s.exclude, name) || name, dropped_columns = s.dropped_columns || name
        WHERE s.id = settings.id AND NOT hevo_internal.is_reserved(name)
          AND hevo_internal.find_column(settings.history, name) IS NULL;
        UPDATE hevo_internal.settings s
        SET column_names = array_replace(s.column_names, name, NULL),
            kept_columns = array_replace(s.kept_columns, name, NULL),
            local_columns = array_remove(s.local_columns, name)
        WHERE s.id = settings.id;
        IF name = ANY (settings.column_names) AND hevo_internal.column_type(memos, name) IS NOT NULL THEN
            EXECUTE format('ALTER TABLE %s DROP %I', memos, name);
        END IF;
    END LOOP;
    PERFORM hevo_internal.excuse_payload_ids(settings);
END $$;

-- Under long_key, and once erased, a record is known by a hash of its key's text, which a new type must leave as it is.
-- The memo table still has the former types.
CREATE OR REPLACE FUNCTION hevo_internal.check_retyped_key() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings;
BEGIN
    FOR settings IN
        SELECT * FROM hevo_internal.own_settings
        WHERE history = ANY (ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table'))
          AND (long_key OR has_erasures) AND id_strategy = 'fields'
    LOOP
        CONTINUE WHEN NOT EXISTS (
            SELECT FROM hevo_internal.columns_of(settings.history) new
            JOIN hevo_internal.columns_of(to_regclass(hevo_internal.memo_table(settings))) old USING (name)
            WHERE name = ANY (settings.key)
              AND (new.base_declaration, new.collation_id) <> (old.base_declaration, old.collation_id));
        PERFORM hevo_internal.check_long_key(settings, settings.history);
        CONTINUE WHEN EXISTS (SELECT FROM hevo_internal.own_loads WHERE history = settings.id AND gave_ids);
        IF hevo_internal.has_other_ids(settings) THEN
            PERFORM hevo_internal.refuse_ddl(settings.history, 'change the text of the key',
                'Its records, or its erased ones, are known by a hash of that text. Choose a type that prints alike.');
        END IF;
    END LOOP;
END $$;

-- Renaming a value of an enum changes the text of the keys and the scopes that have it.
CREATE OR REPLACE FUNCTION hevo_internal.mirror_renamed_enum() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings;
    affected record;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE hevo_internal.renames_enum_value(command)) THEN
        RETURN;
    END IF;
    FOR affected IN
        SELECT s AS settings, part.name, part.is_nested
        FROM hevo_internal.settings s, hevo_internal.key_types(s.history, s.column_names) part
        WHERE part.type IN (SELECT objid FROM pg_event_trigger_ddl_commands())
    LOOP
        settings := affected.settings;
        IF affected.name = ANY (settings.key) AND (settings.long_key OR settings.has_erasures) THEN
            PERFORM hevo_internal.refuse_ddl(settings.history, 'change the text of the key',
                'Its records, or its erased ones, are known by a hash of that text. Add a value to the enum instead.');
        ELSIF affected.is_nested THEN
            PERFORM hevo_internal.check_not_in_a_scope(settings, affected.name, 'rename a value inside');
        ELSE
            PERFORM hevo_internal.relabel_scopes(settings.id, array_position(settings.column_names, affected.name) - 1,
                                                 command)
            FROM pg_event_trigger_ddl_commands();
        END IF;
    END LOOP;
    PERFORM hevo_internal.record_renamed_enum(objid) FROM pg_event_trigger_ddl_commands();
END $$;

-- Runs with the rights of whoever altered the table, because it evaluates their defaults. Remembered events get a
-- new column's default just as the versions do.
CREATE OR REPLACE FUNCTION hevo_internal.extend_memo_table() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings;
    memos regclass;
    unknown text[];
    added record;
BEGIN
    FOR settings IN
        SELECT * FROM hevo_internal.own_settings
        WHERE history = ANY (ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table'))
    LOOP
        memos := to_regclass(hevo_internal.memo_table(settings));
        unknown := hevo_internal.unknown_columns(settings);
        CONTINUE WHEN memos IS NULL OR unknown = '{}';
        FOR added IN
            SELECT c.*, pg_get_expr(d.adbin, d.adrelid) AS default_value
            FROM hevo_internal.columns_of(settings.history) c
            LEFT JOIN pg_attrdef d ON d.adrelid = settings.history AND d.adnum = c.number
            WHERE c.name = ANY (unknown) AND NOT hevo_internal.fills_itself(settings.history, c.name)
            ORDER BY c.number
        LOOP
            EXECUTE format('ALTER TABLE %s ADD %I %s%s %s', memos, added.name, added.base_declaration,
                           added.collating, 'DEFAULT (' || added.default_value || ')');
            IF added.default_value IS NOT NULL THEN
                EXECUTE format('ALTER TABLE %s ALTER %I DROP DEFAULT', memos, added.name);
                PERFORM hevo_internal.excuse_payload_ids(settings);
            END IF;
        END LOOP;
    END LOOP;
END $$;

-- Follows extend_memo_table.
CREATE OR REPLACE FUNCTION hevo_internal.mirror_additions(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY hevo_internal.unknown_columns(settings) LOOP
        PERFORM hevo_internal.readmit_column(settings, name);
        IF hevo_internal.fills_itself(settings.history, name) THEN
            UPDATE hevo_internal.settings s SET local_columns = local_columns || name WHERE s.id = settings.id;
        ELSIF hevo_internal.column_type(to_regclass(hevo_internal.memo_table(settings)), name) IS NOT NULL THEN
            UPDATE hevo_internal.settings s SET column_names = column_names || name, first_names = first_names || name
            WHERE s.id = settings.id;
        END IF;
    END LOOP;
END $$;
