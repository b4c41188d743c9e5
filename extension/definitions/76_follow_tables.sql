
-- Compares the source's catalog with what was last seen of it: makes histories, and decides what must be copied.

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

CREATE OR REPLACE FUNCTION hevo_internal.create_followed_history(schema name, name text, description jsonb)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shape text := format('%I.%I', schema, 'hevo_' || gen_random_uuid());
    history regclass;
BEGIN
    EXECUTE format('CREATE TYPE %s AS (%s)', shape,
                   (SELECT string_agg(format('%I %s', c.name, c.declaration), ', ' ORDER BY c.number)
                    FROM hevo_internal.source_columns(description) c));
    history := hevo.create_history(name, shape::regclass,
                                   key => (SELECT key FROM hevo_internal.source_keys(description) key LIMIT 1));
    EXECUTE format('DROP TYPE %s', shape);
    RETURN history;
END $$;

-- The history that a table has had, if it still fits. Otherwise the one of its name, which is made if need be.
CREATE OR REPLACE FUNCTION hevo_internal.history_for(followed hevo_internal.followed_tables, description jsonb,
                                                     schema name) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source text := hevo_internal.source_name(description);
    bare name := concat(nullif(description ->> 'schema', 'public') || '_', description ->> 'name');
    name text := format('%I.%I', schema, bare);
    result regclass := hevo_internal.find_history(followed.history);
    obstacle text;
BEGIN
    IF result IS NOT NULL AND hevo_internal.has_source_key(result, followed.columns, description) THEN
        RETURN result;
    ELSIF to_regclass(name) IS NULL THEN
        RETURN hevo_internal.create_followed_history(schema, name, description);
    ELSIF name = source AND name::regclass::oid = (description ->> 'relation')::oid THEN
        RAISE duplicate_table USING MESSAGE = format('table %s and its history would have the same name', source),
            HINT = 'End the follow with hevo.unfollow, and declare it with another schema for its histories.';
    ELSIF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = name::regclass AND attname = '__hevo__valid_from') THEN
        obstacle := 'is not a history';
    ELSIF name::regclass IS NOT DISTINCT FROM result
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
                          HAVING bool_and(t.next_state IS NOT NULL OR t.state IN ('left out', 'unpublished')));
    END IF;
    IF obstacle IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot follow table %s: %s %s', source, name, obstacle),
            HINT = format('Run ALTER TABLE %s RENAME TO %I; The next sync then makes a new history.', name,
                          hevo_internal.former_name(bare));
    END IF;
    RETURN name::regclass;
END $$;

-- What has happened to a table that its changes do not tell, or NULL.
CREATE OR REPLACE FUNCTION hevo_internal.unstreamed_change(was jsonb, present jsonb) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN was -> 'membership' <> present -> 'membership' THEN 'the publication has changed'
            WHEN was -> 'constraint' <> present -> 'constraint' THEN 'its primary key was made again'
            WHEN was -> 'attachments' <> present -> 'attachments' THEN 'its partitions have changed'
            WHEN was -> 'storage' <> present -> 'storage' THEN 'it was truncated or rewritten'
            WHEN NOT was -> 'hidden' <@ (present -> 'hidden') THEN 'more of its columns are published'
            WHEN NOT was -> 'labels' <@ (present -> 'labels') THEN 'a value of an enum was renamed' END;

CREATE OR REPLACE FUNCTION hevo_internal.follow_table(followed hevo_internal.followed_tables, description jsonb,
                                                      schema name, keeps_types boolean)
RETURNS hevo_internal.followed_tables LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history regclass := hevo_internal.history_for(followed, description, schema);
    history_id uuid := (hevo_internal.settings_to_read(history)).id;
    aligned record;
BEGIN
    IF history_id IS DISTINCT FROM followed.history THEN
        followed.history := history_id;
        followed.columns := ARRAY[]::hevo_internal.followed_column[];
        followed.state := 'copying';
        followed.copy_reason := 'first copy';
    ELSIF followed.state IN ('left out', 'unpublished') THEN
        RAISE WARNING 'history % has a gap: its table was % for a while', history, followed.state
            USING DETAIL = 'The table is copied again. The states that it had meanwhile are lost.';
        followed.copy_reason := format('gap: the table was %s', followed.state);
        followed.state := 'copying';
    ELSIF followed.state = 'following'
          AND NOT EXISTS (SELECT FROM hevo_internal.readable_loads l WHERE l.history = history_id) THEN
        followed.state := 'copying';
        followed.copy_reason := 'the history was truncated';
    END IF;

    aligned := hevo_internal.follow_columns(history, followed.columns, description, keeps_types);
    followed.columns := aligned.columns;
    followed.copy_reason := coalesce(followed.copy_reason, aligned.copy_reason,
                                     hevo_internal.unstreamed_change(followed.description, description),
                                     CASE WHEN followed.next_state IS NOT NULL THEN 'it is published again' END);
    followed.keeps_order := followed.keeps_order AND followed.description -> 'hidden' = description -> 'hidden'
                            AND followed.description -> 'membership' = description -> 'membership';
    followed.parts := ARRAY(SELECT unnest(followed.parts)
                            UNION SELECT jsonb_array_elements_text(description -> 'parts')::bigint ORDER BY 1);
    followed.description := description;
    followed.next_state := NULL;
    followed.problem := NULL;
    RETURN followed;
END $$;

-- A table that cannot be followed as it now is stays as it was, so that its earlier changes can still be loaded.
CREATE OR REPLACE FUNCTION hevo_internal.try_to_follow_table(followed hevo_internal.followed_tables, description jsonb,
                                                             schema name, keeps_types boolean)
RETURNS hevo_internal.followed_tables LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    IF EXISTS (SELECT FROM hevo_internal.source_keys(description)) THEN
        RETURN hevo_internal.follow_table(followed, description, schema, keeps_types);
    ELSIF 'left out' IS DISTINCT FROM coalesce(followed.next_state, followed.state) THEN
        RAISE WARNING 'table % is left out, as it has no key', hevo_internal.source_name(description)
            USING HINT = 'Give it a primary key or a replica identity index, and publish the columns of that.';
        followed.next_state := 'left out';
    END IF;
    followed.problem := NULL;
    RETURN followed;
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

-- What was known of a table's columns, numbered for the table that takes its place. That may be the same table in a
-- new publication; otherwise only the names tell.
CREATE OR REPLACE FUNCTION hevo_internal.carried_columns(former hevo_internal.followed_tables, origin text,
                                                         description jsonb)
RETURNS hevo_internal.followed_column[] LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT (present.number, was.name, was.type, was.typmod, '{}', true, was.declaration, was.target,
            was.place)::hevo_internal.followed_column
    FROM unnest((former).columns) was JOIN hevo_internal.source_columns(description) present
      ON CASE WHEN (former).relation = (description ->> 'relation')::bigint
                   AND starts_with(origin, substring((former).origin FROM '.*/'))
              THEN present.number = was.number ELSE present.name = was.name END
    WHERE was.is_published ORDER BY present.number);

-- `catalog` is an array of descriptions.
CREATE OR REPLACE FUNCTION hevo_internal.follow_catalog(follow_name text, catalog jsonb, is_this_database boolean,
                                                        recopy boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    f hevo_internal.follows := hevo_internal.find_follow(follow_name);
    followed hevo_internal.followed_tables;
    former hevo_internal.followed_tables;
    present jsonb;
BEGIN
    FOR followed IN
        SELECT * FROM hevo_internal.own_followed_tables t
        WHERE t.follow = f.id AND coalesce(t.next_state, t.state) <> 'unpublished'
          AND (t.origin <> f.origin
               OR t.relation NOT IN (SELECT c.relation FROM jsonb_to_recordset(catalog) c (relation bigint)))
    LOOP
        IF followed.origin = f.origin AND followed.state = 'following' THEN
            RAISE WARNING 'table % is no longer published', hevo_internal.source_name(followed.description)
                USING DETAIL = 'Its history stays as its last change left it.';
        END IF;
        followed.next_state := 'unpublished';
        followed.problem := NULL;
        PERFORM hevo_internal.store_followed_table(followed);
    END LOOP;

    FOR present IN SELECT jsonb_array_elements(catalog) LOOP
        CONTINUE WHEN is_this_database AND (present ->> 'relation')::oid IN (SELECT history FROM hevo.histories);
        SELECT * INTO followed FROM hevo_internal.own_followed_tables t
        WHERE (t.follow, t.origin, t.relation) = (f.id, f.origin, (present ->> 'relation')::bigint);
        IF NOT FOUND THEN
            followed := (f.id, f.origin, present ->> 'relation', present, NULL, 'copying', NULL, NULL, NULL, '{}', '{}',
                         true)::hevo_internal.followed_tables;
            -- A table that was dropped and made again, or restored, goes on in its history.
            SELECT * INTO former FROM hevo_internal.own_followed_tables t
            WHERE t.follow = f.id AND coalesce(t.next_state, t.state) = 'unpublished'
              AND hevo_internal.source_name(t.description) = hevo_internal.source_name(present);
            followed.history := former.history;
            followed.columns := hevo_internal.carried_columns(former, f.origin, present);
            followed.copy_reason := coalesce(former.copy_reason, 'the table was made again');
        END IF;
        followed := hevo_internal.try_to_follow_table(followed, present, f.schema, recopy);
        IF recopy AND followed.state = 'following' THEN
            followed.copy_reason := coalesce(followed.copy_reason, 'recopy');
        END IF;
        PERFORM hevo_internal.store_followed_table(followed);
    END LOOP;
END $$;

-- Comes once every change from before the last look at the catalog is loaded, and forgets what only those needed.
CREATE OR REPLACE FUNCTION hevo_internal.settle_follow(follow_id uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    followed hevo_internal.followed_tables;
BEGIN
    FOR followed IN SELECT * FROM hevo_internal.own_followed_tables WHERE follow = follow_id AND problem IS NULL LOOP
        IF followed.next_state IS NOT NULL THEN
            followed.state := followed.next_state;
            followed.next_state := NULL;
            followed.copy_reason := NULL;
        END IF;
        followed.columns := ARRAY(
            SELECT (number, name, type, typmod, CASE WHEN is_published THEN ARRAY[]::text[] END, is_published,
                    declaration, target, place)::hevo_internal.followed_column
            FROM unnest(followed.columns));
        followed.parts := ARRAY(SELECT jsonb_array_elements_text(followed.description -> 'parts')::bigint ORDER BY 1);
        followed.keeps_order := true;
        PERFORM hevo_internal.store_followed_table(followed);
    END LOOP;

    DELETE FROM hevo_internal.own_followed_tables gone
    WHERE gone.follow = follow_id AND gone.state = 'unpublished'
      AND (hevo_internal.find_history(gone.history) IS NULL
           OR gone.history IN (SELECT t.history FROM hevo_internal.own_followed_tables t
                               WHERE t.follow = follow_id AND t.state <> 'unpublished'));
END $$;
