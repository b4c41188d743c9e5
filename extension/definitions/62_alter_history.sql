
-- Names as the history spells them. Any other is kept as it is, for a column that is only staged or yet to come.
CREATE OR REPLACE FUNCTION hevo_internal.respell(settings hevo_internal.settings, names text[], argument text)
RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given text;
    name text;
    spelled text[] := ARRAY[]::text[];
BEGIN
    FOREACH given IN ARRAY array_remove(array_remove(names, NULL), '') LOOP
        name := hevo_internal.find_column(settings.history, given);
        IF name IS NULL AND given <> ALL (settings.untracked || settings.optional
                                        || hevo_internal.unstored_columns(settings))
           AND NOT (argument = 'exclude' AND hevo_internal.is_nested_field(settings.history, given)) THEN
            RAISE NOTICE 'history % has no column "%"; % will apply to a staged column of that name',
                settings.history, given, argument;
        END IF;
        IF name IS NULL AND argument IN ('untracked', 'optional') AND given <> given::name::text THEN
            name := hevo_internal.column_name_for(given);
        END IF;
        spelled := spelled || coalesce(name, given);
    END LOOP;
    RETURN spelled;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_may_rekey(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    obstacle text := CASE
        WHEN hevo_internal.relation_kind(settings.history) = 'p' THEN 'It is partitioned by its primary key.'
        WHEN settings.has_erasures THEN 'Its erased records are remembered by hashes that would no longer match.'
        WHEN hevo_internal.has_other_ids(settings) THEN 'Some of its ids are not the hash of their key.' END;
BEGIN
    IF obstacle IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot change long_key of history %s', settings.history), DETAIL = obstacle,
            HINT = 'Create another history with that setting, and load this one''s events into it.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.rekey(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    memos regclass := hevo_internal.memo_table(settings)::regclass;
BEGIN
    PERFORM hevo_internal.check_sees_every_row(settings.history);
    PERFORM hevo_internal.check_long_key(settings, settings.history);
    PERFORM hevo_internal.check_may_rekey(settings);
    EXECUTE format('UPDATE %1$s SET __hevo_id = hevo_internal.id_of(ROW(%2$s))
                    WHERE __hevo_id IS DISTINCT FROM hevo_internal.id_of(ROW(%2$s))',
                   memos, hevo_internal.quoted_list(settings.key));
    PERFORM hevo_internal.drop_primary_key(settings.history);
    PERFORM hevo_internal.drop_primary_key(memos);
    EXECUTE format('ALTER TABLE %s ALTER __hevo_id DROP NOT NULL', memos);
    PERFORM hevo_internal.add_primary_keys(settings);
    -- They are hashes of the former identity. Without them, erase finds a rejected row by its text.
    UPDATE hevo_internal.own_rejects SET digest = NULL WHERE history = settings.id;
EXCEPTION WHEN program_limit_exceeded THEN
    RAISE program_limit_exceeded USING
        MESSAGE = format('history %s has a key that is too long for an index', settings.history),
        HINT = 'Leave long_key on.';
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_local_columns(settings hevo_internal.settings, wanted text[])
RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reserved text := (SELECT min(name) FROM unnest(wanted) name
                      WHERE hevo_internal.is_reserved(name) AND name <> ALL (settings.local_columns));
    never_loaded text := (SELECT min(name) FROM unnest(settings.local_columns) name
                          WHERE name <> ALL (wanted || array_remove(settings.column_names, NULL)));
BEGIN
    IF reserved IS NOT NULL THEN
        RAISE reserved_name USING
            MESSAGE = format('column "%s", named in local_columns, is not a data column', reserved),
            HINT = 'Name only columns that you have added.';
    ELSIF never_loaded IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column "%s" of history %s must stay among its local columns', never_loaded,
                             settings.history),
            HINT = 'Name it too. To have loads fill it, drop it and add it with no default.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo.alter_history(
    history regclass, untracked text[] DEFAULT NULL, exclude text[] DEFAULT NULL, time_column text DEFAULT NULL,
    op_column text DEFAULT NULL, sequence_column text DEFAULT NULL, partial boolean DEFAULT NULL,
    evolve boolean DEFAULT NULL, long_key boolean DEFAULT NULL, skew interval DEFAULT NULL,
    audit boolean DEFAULT NULL, local_columns text[] DEFAULT NULL, optional text[] DEFAULT NULL,
    time_zone text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old hevo_internal.settings := hevo_internal.settings_to_change(history);
    new hevo_internal.settings := old;
BEGIN
    PERFORM hevo_internal.check_not_derived(history);
    new.untracked := hevo_internal.respell(old, coalesce(untracked, old.untracked), 'untracked');
    PERFORM hevo_internal.check_spelling(history, name, 'exclude', exclude) FROM unnest(exclude) name
    WHERE name <> ALL (old.exclude);
    -- A dropped column stays excluded until it is added again.
    exclude := coalesce(exclude, old.exclude);
    exclude := exclude || ARRAY(SELECT unnest(old.dropped_columns) EXCEPT SELECT unnest(exclude) ORDER BY 1);
    new.exclude := hevo_internal.respell(old, exclude, 'exclude');
    new.optional := CASE WHEN '*' = ANY (optional) THEN '{*}'
                         ELSE hevo_internal.respell(old, coalesce(optional, old.optional), 'optional') END;
    IF time_column IS NOT NULL THEN
        PERFORM hevo_internal.check_spelling(history, time_column, 'time_column')
        WHERE time_column NOT IN ('', coalesce(old.time_column, '')) AND time_column <> ALL (new.exclude);
        new.time_column := (hevo_internal.respell(old, ARRAY[time_column], 'time_column'))[1];
    END IF;
    IF time_zone IS NOT NULL OR new.time_column IS NULL THEN
        new.time_zone := hevo_internal.resolve_time_zone(time_zone);
    END IF;
    IF op_column IS NOT NULL THEN
        new.op_column := (hevo_internal.respell(old, ARRAY[op_column], 'op_column'))[1];
    END IF;
    IF sequence_column IS NOT NULL THEN
        new.sequence_column := (hevo_internal.respell(old, ARRAY[sequence_column], 'sequence_column'))[1];
    END IF;
    new.partial := coalesce(partial, old.partial);
    new.evolve := coalesce(evolve, old.evolve);
    new.long_key := coalesce(long_key, old.long_key);
    new.skew := coalesce(skew, old.skew);
    new.audit := nullif(coalesce(audit, old.audit), false);
    IF old.audit AND new.audit IS NULL THEN
        RAISE feature_not_supported USING MESSAGE = format('cannot end the audit trail of history %s', history),
            HINT = 'Leave audit out.';
    END IF;
    IF local_columns IS NOT NULL THEN
        new.local_columns := hevo_internal.resolve_columns(history, local_columns, 'local_columns');
        PERFORM hevo_internal.check_local_columns(old, new.local_columns);
    END IF;
    PERFORM hevo_internal.check_settings(new, history);
    IF new.time_column IS DISTINCT FROM old.time_column THEN
        PERFORM hevo_internal.check_zone_is_known(new, history);
    END IF;
    PERFORM hevo_internal.check_not_in_a_scope(old, name, 'stop tracking')
    FROM (SELECT unnest(hevo_internal.tracked_columns(old))
          EXCEPT SELECT unnest(hevo_internal.tracked_columns(new))) untracked_now (name);

    UPDATE hevo_internal.own_settings s
    SET untracked = new.untracked, exclude = new.exclude, time_column = new.time_column, op_column = new.op_column,
        sequence_column = new.sequence_column, partial = new.partial, evolve = new.evolve, long_key = new.long_key,
        skew = new.skew, local_columns = new.local_columns, optional = new.optional, time_zone = new.time_zone
    WHERE s.id = old.id;
    IF audit THEN
        PERFORM hevo_internal.start_audit(new);
    END IF;
    IF new.long_key <> old.long_key THEN
        PERFORM hevo_internal.rekey(new);
    END IF;
    IF hevo_internal.tracked_columns(new) <> hevo_internal.tracked_columns(old) THEN
        PERFORM hevo_internal.excuse_payload_ids(new);
    END IF;
    PERFORM hevo_internal.cover_newly_tracked(old);
END $$;
COMMENT ON FUNCTION hevo.alter_history IS
    'change a history''s settings for later loads; null keeps a setting, and '''' clears a name';
