
-- What makes a table a history: its settings row, primary key, memo table and TRUNCATE triggers.

CREATE OR REPLACE FUNCTION hevo_internal.memo_table(settings hevo_internal.settings) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 'hevo_internal.memory_' || hevo_internal.compact_id(settings);

-- The name holds the history's id, so it tells whose a table was even after the table is dropped or detached.
CREATE OR REPLACE FUNCTION hevo_internal.truncate_trigger(settings hevo_internal.settings) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 'hevo_truncated_' || hevo_internal.compact_id(settings);

CREATE OR REPLACE FUNCTION hevo_internal.primary_key_of(relation regclass) RETURNS TABLE (name name, columns text[])
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT conname, ARRAY(SELECT attname::text COLLATE "default" FROM pg_attribute
                          WHERE attrelid = relation AND attnum = ANY (conkey) ORDER BY array_position(conkey, attnum))
    FROM pg_constraint WHERE conrelid = relation AND contype = 'p';
END;

CREATE OR REPLACE FUNCTION hevo_internal.drop_primary_key(relation regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    constraint_name name := (SELECT name FROM hevo_internal.primary_key_of(relation));
BEGIN
    IF constraint_name IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', relation, constraint_name);
    END IF;
END $$;

-- Only a superuser may make an index in this schema. Anyone may call this: it acts only where the index is missing,
-- and PostgreSQL builds an index as its table's owner.
CREATE OR REPLACE FUNCTION hevo_internal.create_memo_index(history regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := (SELECT s FROM hevo_internal.settings s
                                        WHERE s.history = create_memo_index.history);
    memos regclass := to_regclass(hevo_internal.memo_table(settings));
BEGIN
    IF memos IS NOT NULL AND to_regclass(hevo_internal.memo_table(settings) || '_pkey') IS NULL THEN
        EXECUTE format('CREATE UNIQUE INDEX memory_%s_pkey ON %s (%s, __hevo_memo_millisecond, __hevo_memo_place)',
                       hevo_internal.compact_id(settings), memos,
                       hevo_internal.quoted_list(hevo_internal.identity_columns(settings)));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.add_primary_keys(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    identity text[] := hevo_internal.identity_columns(settings);
    memos text := hevo_internal.memo_table(settings);
BEGIN
    IF identity = '{}' THEN
        -- Without this, a publication of all tables would forbid deleting from it.
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', memos);
        RETURN;
    END IF;
    EXECUTE format('ALTER TABLE %s ADD PRIMARY KEY (%s, __hevo__valid_from)', settings.history,
                   hevo_internal.quoted_list(identity));
    PERFORM hevo_internal.create_memo_index(settings.history);
    EXECUTE format('ALTER TABLE %s ADD PRIMARY KEY USING INDEX memory_%s_pkey', memos,
                   hevo_internal.compact_id(settings));
EXCEPTION WHEN undefined_object THEN
    RAISE undefined_object USING MESSAGE = format('the key of %s cannot be indexed', settings.history),
        DETAIL = SQLERRM, HINT = 'Give each key column a type that can be sorted, such as jsonb in place of json.';
END $$;

-- The triggers of a history, or of one of its partitions. The guard does not fire for a subscriber.
CREATE OR REPLACE FUNCTION hevo_internal.watch_table(member regclass, history uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    suffix text := replace(history::text, '-', '');
BEGIN
    EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE INSERT OR UPDATE OR DELETE ON %s
                    EXECUTE FUNCTION hevo_internal.guard_edits()', 'hevo_guard_' || suffix, member);
    EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER TRUNCATE ON %s EXECUTE FUNCTION hevo_internal.truncated(%L)',
                   'hevo_truncated_' || suffix, member, history);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.watch_truncation(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    trigger_name text := hevo_internal.truncate_trigger(settings);
    unwatched regclass[] := ARRAY(
        SELECT tree.member FROM hevo_internal.table_tree(settings.history) tree
        WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = tree.member AND tgname = trigger_name));
    member regclass;
BEGIN
    FOREACH member IN ARRAY unwatched LOOP
        PERFORM hevo_internal.watch_table(member, settings.id);
    END LOOP;
    -- Only now, as each ALTER TABLE comes back here through an event trigger.
    FOREACH member IN ARRAY unwatched LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', member, trigger_name);
    END LOOP;
END $$;

-- The dump of a release before 0.3.0 has no guard. It is known by a TRUNCATE trigger with no argument.
CREATE OR REPLACE FUNCTION hevo_internal.guard_restored_history() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.watch_table(tgrelid, right(tgname, 32)::uuid)
    FROM pg_trigger WHERE oid = ANY (ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands()))
      AND tgfoid = 'hevo_internal.truncated()'::regprocedure AND tgnargs = 0 AND tgname ~ '_[0-9a-f]{32}$';
END $$;

-- Gives a memo table the columns that came after 0.1.0, if it has room. See also src/catalog/history.h.
CREATE OR REPLACE FUNCTION hevo_internal.add_memo_columns(memos regclass) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    additions text[] := ARRAY(
        SELECT format('ADD %s %s', name, type)
        FROM (VALUES ('__hevo_memo_moved_by', 'bigint'), ('__hevo_memo_log', 'bigint'), ('__hevo_memo_skew', 'bigint'),
                     ('__hevo_memo_subsequence', 'bytea'), ('__hevo_memo_names_row', 'boolean')) later (name, type)
        WHERE hevo_internal.column_type(memos, name) IS NULL);
BEGIN
    IF additions <> '{}' AND cardinality(additions) + (SELECT relnatts FROM pg_class WHERE oid = memos) <= 1600 THEN
        EXECUTE format('ALTER TABLE %s %s', memos, array_to_string(additions, ', '));
    END IF;
END $$;

-- Anyone may call this: it acts once, on a settings row that only the table's owner can have inserted. The columns
-- have no domains, since a remembered event need not be a valid row.
CREATE OR REPLACE FUNCTION hevo_internal.create_memo_table(history regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings;
    memos text;
BEGIN
    UPDATE hevo_internal.settings s
    SET (column_names, first_names, declared_columns) = (
        SELECT names, names, cardinality(names)
        FROM (SELECT ARRAY(SELECT name FROM unnest(hevo_internal.column_names(s.history)) name
                           WHERE NOT hevo_internal.is_reserved(name) AND name <> ALL (s.local_columns))) data (names))
    WHERE s.history = create_memo_table.history AND NOT s.has_memory
    RETURNING * INTO settings;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    memos := hevo_internal.memo_table(settings);
    EXECUTE format('CREATE TABLE %s (
            __hevo_memo_millisecond timestamptz, __hevo_memo_place integer, __hevo__source_modified_at timestamptz,
            __hevo__sequence bigint, __hevo__ingested_at timestamptz, __hevo__load_id bigint, __hevo_op_type "char",
            __hevo_memo_origin "char", __hevo_memo_echo boolean, __hevo_memo_began boolean, __hevo__unchanged bytea,
            __hevo_memo_link jsonb, __hevo_id text %s %s) USING heap', memos,
        (SELECT c.collating FROM hevo_internal.columns_of(history) c WHERE c.name = '__hevo_id'),
        (SELECT string_agg(format(', %I %s%s', c.name, c.base_declaration, c.collating), '' ORDER BY c.number)
         FROM hevo_internal.columns_of(history) c WHERE c.name = ANY (settings.column_names)));

    PERFORM hevo_internal.add_memo_columns(memos::regclass);
    PERFORM hevo_internal.revoke_from_others(memos, relowner, relacl) FROM pg_class WHERE oid = memos::regclass;
    EXECUTE format('ALTER TABLE %s OWNER TO %s', memos, (SELECT relowner::regrole FROM pg_class WHERE oid = history));
    UPDATE hevo_internal.settings s SET has_memory = true WHERE s.id = settings.id;
END $$;

-- Takes a table that has the metadata columns and no primary key. Returns the settings as they are stored.
CREATE OR REPLACE FUNCTION hevo_internal.register(wanted hevo_internal.settings) RETURNS hevo_internal.settings
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings;
    leaf regclass;
BEGIN
    -- Room on its page lets a version be closed without touching an index.
    FOR leaf IN
        SELECT tree.member FROM hevo_internal.table_tree(wanted.history) tree JOIN pg_class c ON c.oid = tree.member
        WHERE tree.is_leaf AND 'fillfactor' NOT IN (SELECT option_name FROM pg_options_to_table(c.reloptions))
    LOOP
        EXECUTE format('ALTER TABLE %s SET (fillfactor = 85)', leaf);
    END LOOP;

    INSERT INTO hevo_internal.own_settings (
        history, key, untracked, exclude, local_columns, time_column, op_column, sequence_column, partial, evolve,
        source, id_strategy, long_key, column_names, first_names, declared_columns, skew, optional, time_zone)
    VALUES (wanted.history, wanted.key, wanted.untracked, wanted.exclude, wanted.local_columns, wanted.time_column,
            wanted.op_column, wanted.sequence_column, wanted.partial, wanted.evolve, wanted.source, wanted.id_strategy,
            wanted.long_key, '{}', '{}', 0, wanted.skew, coalesce(wanted.optional, '{}'), wanted.time_zone);
    PERFORM hevo_internal.create_memo_table(wanted.history);
    SELECT * INTO STRICT settings FROM hevo_internal.own_settings WHERE history = wanted.history;
    PERFORM hevo_internal.add_primary_keys(settings);
    PERFORM hevo_internal.watch_truncation(settings);
    RETURN settings;
END $$;

-- The TRUNCATE trigger calls this as the history's owner. A partition takes with it the memos of its own records.
CREATE OR REPLACE FUNCTION hevo_internal.clear_memos(truncated regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings;
    memos regclass;
BEGIN
    SELECT * INTO settings FROM hevo_internal.own_settings
    WHERE history = coalesce(pg_partition_root(truncated), truncated);
    memos := to_regclass(hevo_internal.memo_table(settings));
    IF memos IS NULL THEN
        RETURN;
    ELSIF truncated = settings.history THEN
        EXECUTE format('TRUNCATE %s', memos);
        PERFORM hevo_internal.forget_log(settings.id);
        UPDATE hevo_internal.own_settings
        SET sealed_before = NULL, log_begins_at = clock_timestamp()
        WHERE id = settings.id;
        PERFORM hevo_internal.record_prune(settings.history, '-infinity');
    ELSE
        EXECUTE format('DELETE FROM %s m WHERE (SELECT %s FROM (SELECT %s) typed)', memos,
            coalesce(pg_get_partition_constraintdef(truncated), 'true'),
            (SELECT string_agg(format('m.%1$I::%2$s AS %1$I', c.name, c.declaration), ', ')
             FROM hevo_internal.columns_of(truncated) c WHERE c.name = ANY (hevo_internal.identity_columns(settings))));
        PERFORM hevo_internal.record_truncated_partition(settings.history);
        UPDATE hevo_internal.own_settings SET pruned_at = clock_timestamp() WHERE id = settings.id;
    END IF;
END $$;
