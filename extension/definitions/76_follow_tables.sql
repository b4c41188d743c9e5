
-- Gives one table of the source its history, and decides whether it must be copied.

-- The source's keys that a history can have, the best first.
CREATE OR REPLACE FUNCTION hevo_internal.source_keys(description jsonb) RETURNS SETOF text[]
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT key FROM jsonb_array_elements(description -> 'keys') WITH ORDINALITY listed (names, rank),
                    LATERAL (SELECT ARRAY(SELECT jsonb_array_elements_text(names))) one (key)
    WHERE key <@ ARRAY(SELECT name FROM jsonb_to_recordset(description -> 'columns') c (name text)
                       WHERE NOT hevo_internal.is_reserved(name))
    ORDER BY rank;
END;

CREATE OR REPLACE FUNCTION hevo_internal.has_source_key(history regclass, known hevo_internal.followed_column[],
                                                        description jsonb) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (
    SELECT FROM hevo_internal.settings_to_read(history) settings, hevo_internal.source_keys(description) source (key),
                LATERAL (SELECT array_agg(coalesce(hevo_internal.target_of(settings, was),
                                                   hevo_internal.find_column(history, present.name)))
                         FROM jsonb_to_recordset(description -> 'columns') present (number integer, name text)
                         LEFT JOIN unnest(known) was USING (number)
                         WHERE present.name = ANY (source.key)) here (key)
    WHERE here.key <@ settings.key AND here.key @> settings.key);

-- It excludes, and leaves untracked, what the earlier histories of the table and of its name did.
CREATE OR REPLACE FUNCTION hevo_internal.create_followed_history(
    follow hevo_internal.follows, name text, followed hevo_internal.followed_tables, description jsonb)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shape text := format('%I.%I', follow.schema, 'hevo_' || gen_random_uuid());
    key text[] := (SELECT best FROM hevo_internal.source_keys(description) best LIMIT 1);
    formers hevo_internal.followed_tables[] := followed || hevo_internal.former_namesakes(followed, description);
    excluded text[] := hevo_internal.inherited_names('exclude', formers, follow.origin, description);
    excluded_columns text[];
    history regclass;
BEGIN
    EXECUTE format('CREATE TYPE %s AS (%s)', shape,
                   (SELECT string_agg(format('%I %s', c.name, c.declaration), ', ' ORDER BY c.number)
                    FROM hevo_internal.source_columns(description) c));
    excluded_columns := ARRAY(SELECT DISTINCT c FROM unnest(excluded) path,
                                                     hevo_internal.find_column(shape::regclass, path) c
                              WHERE c IS NOT NULL ORDER BY 1);
    IF key && excluded_columns THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot follow table %s: its key (%s) has a column that its former history excludes',
                             hevo_internal.source_name(description), hevo_internal.quoted_list(key)),
            HINT = format('To store that column, make history %s yourself with hevo.create_history.', name);
    END IF;
    history := hevo.create_history(name, shape::regclass, key, exclude => excluded_columns, audit => follow.audit);
    EXECUTE format('DROP TYPE %s', shape);
    PERFORM hevo_internal.extend_settings(
        history, excluded, hevo_internal.inherited_names('dropped_columns', formers, follow.origin, description),
        hevo_internal.as_spelled_in(history, '{}', description,
                                    hevo_internal.inherited_names('untracked', formers, follow.origin, description)));
    RETURN history;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.new_history_name(description jsonb) RETURNS name
LANGUAGE sql STABLE PARALLEL SAFE
RETURN concat(nullif(description ->> 'schema', 'public') || '_', description ->> 'name');

-- The history that a table has had, if it still fits. Otherwise the one of its name, which is made if need be.
CREATE OR REPLACE FUNCTION hevo_internal.history_for(follow hevo_internal.follows,
                                                     followed hevo_internal.followed_tables, description jsonb)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source text := hevo_internal.source_name(description);
    bare name := hevo_internal.new_history_name(description);
    name text := format('%I.%I', follow.schema, bare);
    result regclass := hevo_internal.find_history(followed.history);
    obstacle text;
BEGIN
    IF result IS NOT NULL AND followed.next_state IS DISTINCT FROM 'replaced'
       AND hevo_internal.has_source_key(result, followed.columns, description) THEN
        RETURN result;
    ELSIF to_regclass(name) IS NULL THEN
        RETURN hevo_internal.create_followed_history(follow, name, followed, description);
    ELSIF name = source AND name::regclass::oid = (description ->> 'relation')::oid THEN
        RAISE duplicate_table USING MESSAGE = format('table %s and its history would have the same name', source),
            HINT = 'End the follow with hevo.unfollow, and declare it with another schema for its histories.';
    ELSIF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = name::regclass AND attname = '__hevo__valid_from') THEN
        obstacle := 'is not a history';
    ELSIF name::regclass IS NOT DISTINCT FROM result AND followed.next_state IS DISTINCT FROM 'replaced'
          OR NOT hevo_internal.has_source_key(name::regclass, '{}', description) THEN
        obstacle := format('has another key than (%s)', (SELECT hevo_internal.quoted_list(key)
                                                         FROM hevo_internal.source_keys(description) key LIMIT 1));
    ELSE
        SELECT format('is the history of table %s in follow "%s"', f.source_table, f.follow) INTO obstacle
        FROM hevo.follows f
        WHERE f.history = name::regclass AND f.state NOT IN ('left out', 'unpublished')
          AND NOT EXISTS (SELECT FROM hevo_internal.own_followed_tables t
                          JOIN hevo_internal.readable_settings s ON s.id = t.history
                          WHERE s.history = f.history AND t.follow = followed.follow
                          HAVING bool_and(coalesce(t.next_state, t.state) IN ('left out', 'unpublished')));
    END IF;
    IF obstacle IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot follow table %s: %s %s', source, name, obstacle),
            HINT = format('Run ALTER TABLE %s RENAME TO %I; The next sync then makes a new history.', name,
                          CASE WHEN octet_length(bare) <= 56 THEN bare || '_former' ELSE 'former_' || bare END::name);
    END IF;
    RETURN name::regclass;
END $$;

-- What has happened to a table that its changes do not tell, or NULL.
CREATE OR REPLACE FUNCTION hevo_internal.unstreamed_change(was jsonb, present jsonb) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN was -> 'membership' <> present -> 'membership' THEN 'the publication has changed'
            WHEN was -> 'constraint' <> present -> 'constraint' THEN 'its key was made again'
            WHEN was -> 'attachments' <> present -> 'attachments' THEN 'its partitions have changed'
            WHEN was -> 'storage' <> present -> 'storage' THEN 'it was truncated or rewritten'
            WHEN NOT was -> 'hidden' <@ (present -> 'hidden') THEN 'more of its columns are published'
            WHEN hevo_internal.has_altered_types(was, present) THEN 'an enum or a composite type has changed' END;

CREATE OR REPLACE FUNCTION hevo_internal.with_parts(parts bigint[], description jsonb) RETURNS bigint[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT unnest(parts) UNION SELECT jsonb_array_elements_text(description -> 'parts')::bigint ORDER BY 1);

-- With `may_wait`, new types are left for a later call.
CREATE OR REPLACE FUNCTION hevo_internal.follow_table(
    follow hevo_internal.follows, followed hevo_internal.followed_tables, description jsonb, may_wait boolean)
RETURNS hevo_internal.followed_tables LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history regclass := hevo_internal.history_for(follow, followed, description);
    history_id uuid := (hevo_internal.settings_to_read(history)).id;
    aligned record;
BEGIN
    IF history_id IS DISTINCT FROM followed.history THEN
        followed.history := history_id;
        followed.original_name := hevo_internal.source_name(description);
        followed.columns := ARRAY[]::hevo_internal.followed_column[];
        followed.state := 'copying';
        followed.copy_reason := 'first copy';
    ELSIF followed.state IN ('left out', 'unpublished') THEN
        RAISE WARNING 'history % has a gap: its table was % for a while', history, followed.state
            USING DETAIL = 'The table is copied again. The states that it had meanwhile are lost.';
        followed.copy_reason := format('gap: the table was %s', followed.state);
        followed.state := 'copying';
    ELSIF followed.state = 'following' THEN
        followed.copy_reason := coalesce(followed.copy_reason, hevo_internal.local_damage(history, 0));
        IF may_wait AND hevo_internal.has_new_types(followed.columns, description) THEN
            followed.awaits := '{"types": true}';
        END IF;
    END IF;

    -- A table may take a name and yet keep its own history, as when it has another key.
    IF hevo_internal.source_name(followed.description) <> hevo_internal.source_name(description) THEN
        PERFORM hevo_internal.extend_settings(history, hevo_internal.as_spelled_in(
            history, followed.columns, description,
            hevo_internal.inherited_names('exclude', hevo_internal.former_namesakes(followed, description),
                                          follow.origin, description)), '{}', '{}');
    END IF;

    BEGIN
        aligned := hevo_internal.follow_columns(history, followed.columns, description, followed.awaits IS NOT NULL);
    EXCEPTION WHEN datatype_mismatch THEN
        -- The key cannot take its new type. As with a new key, a new history begins once the name is free.
        IF to_regclass(format('%I.%I', follow.schema, hevo_internal.new_history_name(description))) IS NOT NULL THEN
            RAISE;
        END IF;
        followed.next_state := 'replaced';
        RETURN hevo_internal.follow_table(follow, followed, description, false);
    END;
    followed.copy_reason := coalesce(followed.copy_reason, aligned.copy_reason,
                                     hevo_internal.unstreamed_change(followed.description, description),
                                     CASE WHEN followed.next_state IS NOT NULL THEN 'it is published again' END);
    followed.unfilled := CASE WHEN followed.state = 'following' AND followed.copy_reason IS NOT NULL
                              THEN hevo_internal.unfilled_columns(followed, aligned.columns, description) ELSE '{}' END;
    followed.columns := aligned.columns;
    followed.keeps_order := followed.keeps_order AND followed.description -> 'hidden' = description -> 'hidden'
                            AND followed.description -> 'membership' = description -> 'membership';
    followed.parts := hevo_internal.with_parts(followed.parts, description);
    followed.original_name := coalesce(followed.original_name, hevo_internal.source_name(followed.description));
    followed.description := description;
    followed.next_state := NULL;
    RETURN followed;
END $$;

-- A table that cannot be followed as it now is stays as it was, so that its earlier changes can still be loaded.
CREATE OR REPLACE FUNCTION hevo_internal.try_to_follow_table(
    follow hevo_internal.follows, followed hevo_internal.followed_tables, description jsonb, may_wait boolean)
RETURNS hevo_internal.followed_tables LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source text := hevo_internal.source_name(description);
    odd jsonb := nullif(description -> 'odd_partition', 'null');
    key_hint CONSTANT text := 'Give it a primary key or a replica identity index, and publish the columns of that.';
    detail text;
    hint text;
BEGIN
    IF NOT EXISTS (SELECT FROM hevo_internal.source_keys(description)) THEN
        IF followed.state IN ('following', 'copying') AND followed.history IS NOT NULL
           AND followed.next_state IS DISTINCT FROM 'replaced' THEN
            followed.copy_reason := coalesce(followed.copy_reason, 'it had no key for a while');
            RAISE object_not_in_prerequisite_state USING MESSAGE = format('table %s has lost its key', source),
                HINT = key_hint || ' Or take it out of the publication.';
        ELSIF 'left out' IS DISTINCT FROM coalesce(followed.next_state, followed.state) THEN
            RAISE WARNING 'table % is left out, as it has no key', source USING HINT = key_hint;
            followed.history := CASE WHEN followed.next_state IS DISTINCT FROM 'replaced' THEN followed.history END;
            followed.description := description;
            followed.next_state := 'left out';
        END IF;
        RETURN followed;
    ELSIF odd IS NOT NULL THEN
        followed.copy_reason := coalesce(followed.copy_reason, 'a partition differed from it');
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('partition %s of table %s has its own %s', odd ->> 'name', source, odd ->> 'difference'),
            HINT = format('In the source, give the table and all its partitions the same %s.', odd ->> 'difference');
    END IF;
    RETURN hevo_internal.follow_table(follow, followed, description, may_wait);
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    followed.problem := jsonb_build_object('code', SQLSTATE, 'message', SQLERRM, 'detail', detail, 'hint', hint);
    RETURN followed;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.store_followed_table(followed hevo_internal.followed_tables) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM hevo_internal.own_followed_tables t
    WHERE (t.follow, t.origin, t.relation) = (followed.follow, followed.origin, followed.relation)
      AND t::text <> followed::text;
    IF NOT EXISTS (SELECT FROM hevo_internal.own_followed_tables t
                   WHERE (t.follow, t.origin, t.relation) = (followed.follow, followed.origin, followed.relation)) THEN
        INSERT INTO hevo_internal.own_followed_tables VALUES (followed.*);
    END IF;
END $$;
