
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

-- A table that has had another history keeps out of the new one what that excluded.
CREATE OR REPLACE FUNCTION hevo_internal.create_followed_history(
    follow hevo_internal.follows, name text, followed hevo_internal.followed_tables, description jsonb)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shape text := format('%I.%I', follow.schema, 'hevo_' || gen_random_uuid());
    former_exclude text[] := (SELECT s.exclude FROM hevo_internal.readable_settings s WHERE s.id = followed.history);
    excluded text[] := ARRAY(SELECT present.name FROM unnest(followed.columns) was
                             JOIN hevo_internal.source_columns(description) present USING (number)
                             WHERE was.target = ANY (former_exclude));
    history regclass;
BEGIN
    EXECUTE format('CREATE TYPE %s AS (%s)', shape,
                   (SELECT string_agg(format('%I %s', c.name, c.declaration), ', ' ORDER BY c.number)
                    FROM hevo_internal.source_columns(description) c));
    history := hevo.create_history(name, shape::regclass, exclude => excluded, audit => follow.audit,
                                   key => (SELECT key FROM hevo_internal.source_keys(description) key LIMIT 1));
    EXECUTE format('DROP TYPE %s', shape);
    IF NOT former_exclude <@ excluded THEN
        PERFORM hevo.alter_history(history, exclude => ARRAY(SELECT DISTINCT unnest(former_exclude || excluded)));
    END IF;
    RETURN history;
END $$;

-- The history that a table has had, if it still fits. Otherwise the one of its name, which is made if need be.
CREATE OR REPLACE FUNCTION hevo_internal.history_for(follow hevo_internal.follows,
                                                     followed hevo_internal.followed_tables, description jsonb)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source text := hevo_internal.source_name(description);
    bare name := concat(nullif(description ->> 'schema', 'public') || '_', description ->> 'name');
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
            WHEN NOT was -> 'labels' <@ (present -> 'labels') THEN 'an enum or a composite type has changed' END;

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

    aligned := hevo_internal.follow_columns(history, followed.columns, description, followed.awaits IS NOT NULL);
    followed.copy_reason := coalesce(followed.copy_reason, aligned.copy_reason,
                                     hevo_internal.unstreamed_change(followed.description, description),
                                     CASE WHEN followed.next_state IS NOT NULL THEN 'it is published again' END);
    followed.unfilled := CASE WHEN followed.state = 'following' AND followed.copy_reason IS NOT NULL
                              THEN hevo_internal.unfilled_columns(followed, aligned.columns, description) ELSE '{}' END;
    followed.columns := aligned.columns;
    followed.keeps_order := followed.keeps_order AND followed.description -> 'hidden' = description -> 'hidden'
                            AND followed.description -> 'membership' = description -> 'membership';
    followed.parts := ARRAY(SELECT unnest(followed.parts)
                            UNION SELECT jsonb_array_elements_text(description -> 'parts')::bigint ORDER BY 1);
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
    followed.problem := NULL;
    followed.awaits := NULL;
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

CREATE OR REPLACE FUNCTION hevo_internal.is_same_database(one_origin text, other_origin text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN starts_with(one_origin, substring(other_origin FROM '.*/'));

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
                   AND hevo_internal.is_same_database(origin, (former).origin)
              THEN present.number = was.number ELSE present.name = was.name END
    WHERE was.is_published ORDER BY present.number);

-- The tables that have taken the name of another with the same key. `former_name` is what that other is called
-- now, or NULL if it is no longer published. The history of the name goes before one that has only borne it.
CREATE OR REPLACE FUNCTION hevo_internal.successions(follow hevo_internal.follows, catalog jsonb)
RETURNS TABLE (heir hevo_internal.followed_tables, description jsonb, former hevo_internal.followed_tables,
               former_name text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH present AS (
        SELECT ROW(t.*)::hevo_internal.followed_tables AS stored, t.relation, d AS description,
               hevo_internal.source_name(d) AS name
        FROM jsonb_array_elements(catalog) d JOIN hevo_internal.own_followed_tables t
          ON (t.follow, t.origin, t.relation) = ((successions.follow).id, (successions.follow).origin,
                                                 (d ->> 'relation')::bigint)),
    holder AS MATERIALIZED (
        SELECT ROW(t.*)::hevo_internal.followed_tables AS stored, t.history, s.history::regclass AS history_table,
               borne.*, present.name AS present_name
        FROM hevo_internal.own_followed_tables t JOIN hevo_internal.readable_settings s ON s.id = t.history
        LEFT JOIN present ON present.relation = t.relation AND t.origin = (successions.follow).origin,
        LATERAL (VALUES (t.original_name, 1), (hevo_internal.source_name(t.description), 2)) borne (name, rank)
        WHERE t.follow = (successions.follow).id AND t.next_state IS DISTINCT FROM 'replaced'),
    claim AS (
        SELECT DISTINCT ON (present.relation) present.stored AS heir, present.description, holder.stored AS former,
               holder.present_name, holder.history, holder.rank
        FROM present JOIN holder USING (name)
        WHERE CASE WHEN holder.history = (present.stored).history THEN false
                   WHEN (present.stored).history IS NULL
                        OR hevo_internal.source_name((present.stored).description) <> name
                   THEN hevo_internal.has_source_key(
                       holder.history_table,
                       hevo_internal.carried_columns(holder.stored, (successions.follow).origin, present.description),
                       present.description) END
        ORDER BY present.relation, holder.rank)
    SELECT DISTINCT ON (history) heir, description, former, present_name FROM claim ORDER BY history, rank;
END;

-- Hands the histories of `successions` to their heirs, where one of the tables is `ready`. Returns the other tables,
-- which stay as they are for now.
CREATE OR REPLACE FUNCTION hevo_internal.hand_over_histories(follow hevo_internal.follows, catalog jsonb,
                                                             ready bigint[]) RETURNS bigint[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    pair record;
    heir hevo_internal.followed_tables;
    former hevo_internal.followed_tables;
    is_streamed boolean;
    held bigint[] := ARRAY[]::bigint[];
BEGIN
    -- Tables that pass their names along in a chain or a ring change histories together.
    FOR pair IN
        WITH RECURSIVE pairs AS (SELECT * FROM hevo_internal.successions(follow, catalog)),
        due (relation) AS (
            SELECT unnest(ready)
            UNION
            SELECT unnest(ARRAY[(p.heir).relation, (p.former).relation]) FROM due JOIN pairs p
              ON due.relation IN ((p.heir).relation, (p.former).relation))
        SELECT p.*, (p.heir).relation IN (SELECT relation FROM due) AS is_due,
               (p.former).relation IN (SELECT (q.heir).relation FROM pairs q) AS former_is_heir
        FROM pairs p
    LOOP
        heir := pair.heir;
        former := pair.former;
        is_streamed := former.state = 'following' AND former.origin = follow.origin;
        IF is_streamed AND NOT pair.is_due THEN
            held := held || heir.relation || former.relation;
            heir.awaits := jsonb_build_object('name', hevo_internal.source_name(pair.description));
            heir.parts := heir.parts || ARRAY(SELECT jsonb_array_elements_text(pair.description -> 'parts')::bigint);
            former.next_state := 'succeeded';
            former.awaits := jsonb_build_object(
                'name', nullif(pair.former_name, hevo_internal.source_name(former.description)));
        ELSE
            heir.history := former.history;
            heir.original_name := hevo_internal.source_name(pair.description);
            heir.description := pair.description;
            heir.columns := hevo_internal.carried_columns(former, follow.origin, pair.description);
            heir.keeps_order := false;
            heir.state := CASE WHEN is_streamed THEN 'following' ELSE 'copying' END;
            heir.next_state := 'succeeding';
            heir.copy_reason := coalesce(former.copy_reason, 'it took the place of another table');
            former.state := 'copying';
            former.next_state := 'replaced';
        END IF;
        PERFORM hevo_internal.store_followed_table(heir);
        IF pair.former_name IS NOT NULL AND NOT pair.former_is_heir THEN
            PERFORM hevo_internal.store_followed_table(former);
        END IF;
    END LOOP;
    RETURN held;
END $$;

-- `catalog` is an array of descriptions. Returns the histories that have lost their tables to others.
--
-- The catalog is ahead of the changes that are still to be loaded. Those from before a new type, or from before a table
-- took another's name, must find the history as it was. So such a table only `awaits` the migration, until it is among
-- the `ready` ones: the stream has come to its first change from afterwards, or to the time of the catalog.
CREATE OR REPLACE FUNCTION hevo_internal.follow_catalog(follow_name text, catalog jsonb, is_this_database boolean,
                                                        recopy boolean, ready bigint[], last_look timestamptz)
RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    f hevo_internal.follows := hevo_internal.find_follow(follow_name);
    fed uuid[] := ARRAY(SELECT t.history FROM hevo_internal.own_followed_tables t
                        WHERE t.follow = f.id AND t.state = 'following');
    followed hevo_internal.followed_tables;
    present jsonb;
    held bigint[];
BEGIN
    catalog := to_jsonb(ARRAY(
        SELECT d FROM jsonb_array_elements(catalog) d
        WHERE NOT (is_this_database AND (d ->> 'relation')::oid IN (SELECT history::oid FROM hevo.histories))));
    INSERT INTO hevo_internal.own_followed_tables (follow, origin, relation, description, state, columns, parts,
                                                   keeps_order, unfilled)
    SELECT f.id, f.origin, (d ->> 'relation')::bigint, d, 'copying', '{}', '{}', true, '{}'
    FROM jsonb_array_elements(catalog) d
    WHERE (d ->> 'relation')::bigint NOT IN (SELECT t.relation FROM hevo_internal.own_followed_tables t
                                             WHERE t.follow = f.id AND t.origin = f.origin);
    UPDATE hevo_internal.own_followed_tables t SET next_state = 'unpublished', problem = NULL, awaits = NULL
    WHERE t.follow = f.id AND coalesce(t.next_state, t.state) <> 'unpublished'
      AND (t.origin <> f.origin
           OR t.relation NOT IN (SELECT c.relation FROM jsonb_to_recordset(catalog) c (relation bigint)));
    held := hevo_internal.hand_over_histories(f, catalog, ready);

    FOR present IN SELECT d FROM jsonb_array_elements(catalog) d WHERE (d ->> 'relation')::bigint <> ALL (held) LOOP
        SELECT * INTO followed FROM hevo_internal.own_followed_tables t
        WHERE (t.follow, t.origin, t.relation) = (f.id, f.origin, (present ->> 'relation')::bigint);
        followed := hevo_internal.try_to_follow_table(
            f, followed, present, followed.relation <> ALL (ready) AND followed.next_state IS NULL);
        IF recopy AND followed.state = 'following' THEN
            followed.copy_reason := coalesce(followed.copy_reason, 'recopy');
        END IF;
        followed.level_until := CASE WHEN followed.state = 'following' AND followed.copy_reason IS NOT NULL
                                     THEN coalesce(followed.level_until, last_look) END;
        PERFORM hevo_internal.store_followed_table(followed);
    END LOOP;

    RETURN to_jsonb(ARRAY(
        SELECT s.history::oid::bigint FROM hevo_internal.readable_settings s
        WHERE s.id = ANY (fed)
          AND NOT EXISTS (SELECT FROM hevo_internal.own_followed_tables t WHERE t.history = s.id AND t.follow = f.id)));
END $$;

-- The tables that are leaving the follow with no heir. One from another database than the present has no relation.
CREATE OR REPLACE FUNCTION hevo_internal.departing_tables(follow_id uuid) RETURNS jsonb
LANGUAGE sql STABLE
RETURN to_jsonb(ARRAY(
    SELECT jsonb_build_object('name', hevo_internal.source_name(t.description), 'history', s.history::oid::bigint,
                              'relation', CASE WHEN hevo_internal.is_same_database(t.origin, f.origin)
                                               THEN t.relation END)
    FROM hevo_internal.own_follows f JOIN hevo_internal.own_followed_tables t ON t.follow = f.id
    JOIN hevo_internal.readable_settings s ON s.id = t.history
    WHERE f.id = follow_id AND t.next_state = 'unpublished' AND t.state IN ('following', 'copying')
      AND NOT EXISTS (SELECT FROM hevo_internal.own_followed_tables heir
                      WHERE heir.history = t.history AND heir.follow = f.id
                        AND coalesce(heir.next_state, heir.state) <> 'unpublished')
    ORDER BY s.history::oid));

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
            followed.unfilled := '{}';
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
