
-- Compares the source's catalog with what was last seen of it: tables that come, go, or take another's name.

-- The tables that have taken the name of another with the same key. `former_name` is what that other is called
-- now, or NULL if it is no longer published. The history of the name goes before one that has only borne it.
-- Failing both, a table in a new publication succeeds itself, whatever it was called in the old one.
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
        LEFT JOIN present ON present.relation = t.relation AND t.origin = (successions.follow).origin
        LEFT JOIN present itself ON itself.relation = t.relation AND (itself.stored).history IS NULL
                                    AND hevo_internal.is_same_database(t.origin, (successions.follow).origin),
        LATERAL (VALUES (t.original_name, 1), (hevo_internal.source_name(t.description), 2),
                        (itself.name, 3)) borne (name, rank)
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
               (p.former).relation IN (SELECT (q.heir).relation FROM pairs q) AS former_is_heir,
               (p.heir).history IN (SELECT (q.former).history FROM pairs q) AS interim_goes_on
        FROM pairs p
    LOOP
        heir := pair.heir;
        former := pair.former;
        is_streamed := former.state = 'following' AND former.origin = follow.origin;
        IF is_streamed AND NOT pair.is_due THEN
            held := held || heir.relation || former.relation;
            heir.awaits := jsonb_build_object('name', hevo_internal.source_name(pair.description));
            heir.parts := hevo_internal.with_parts(heir.parts, pair.description);
            former.next_state := 'succeeded';
            former.awaits := jsonb_build_object(
                'name', nullif(pair.former_name, hevo_internal.source_name(former.description)));
        ELSE
            PERFORM hevo_internal.clear_interim_history(heir, former, pair.description) WHERE NOT pair.interim_goes_on;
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
    -- These are found anew each time. The loop below does not reach a table that is gone or held.
    UPDATE hevo_internal.own_followed_tables t SET problem = NULL, awaits = NULL
    WHERE t.follow = f.id AND (t.problem IS NOT NULL OR t.awaits IS NOT NULL);
    UPDATE hevo_internal.own_followed_tables t SET next_state = 'unpublished'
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
        followed.parts := hevo_internal.with_parts('{}', followed.description);
        followed.keeps_order := true;
        PERFORM hevo_internal.store_followed_table(followed);
    END LOOP;

    DELETE FROM hevo_internal.own_followed_tables gone
    WHERE gone.follow = follow_id AND gone.state = 'unpublished'
      AND (hevo_internal.find_history(gone.history) IS NULL
           OR gone.history IN (SELECT t.history FROM hevo_internal.own_followed_tables t
                               WHERE t.follow = follow_id AND t.state <> 'unpublished'));
END $$;
