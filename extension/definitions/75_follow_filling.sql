
-- Values that the changes of a followed table leave out. A copy finds them, and partial events then date them from the
-- first change that showed their column or their row.

-- followed_tables.unfilled, once a table has these columns and this description. It has an object for the place of each
-- column whose values in the history may be wrong:
--
--   at, sequence  the first change that showed it, once the stream has come to that
--   after         a transaction from which on such a change counts, where its columns look like the earlier ones
--   value         what all earlier rows have, where the column came with a constant default
--   former        the place of its values from before a new type
--   is_undated    no change can show it, as the type was altered and not the table
CREATE OR REPLACE FUNCTION hevo_internal.unfilled_columns(
    followed hevo_internal.followed_tables, columns hevo_internal.followed_column[], description jsonb) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (followed).unfilled || coalesce((
    SELECT jsonb_object_agg(c.place, CASE WHEN is_new OR is_rewritten THEN jsonb_strip_nulls(jsonb_build_object(
               'after', CASE WHEN looks_alike THEN present.altered_by END,
               'value', CASE WHEN was.number IS NULL AND NOT looks_alike
                                  AND (followed).description -> 'membership' = description -> 'membership'
                             THEN present.missing_value END,
               'former', nullif(was.place, c.place))) ELSE '{"is_undated": true}' END)
    FROM unnest(columns) c JOIN hevo_internal.source_columns(description) present USING (number)
    LEFT JOIN unnest((followed).columns) was USING (number)
    LEFT JOIN jsonb_to_recordset((followed).description -> 'columns') earlier (number integer, altered_by bigint)
         USING (number),
    LATERAL (SELECT (was.place, was.type, was.typmod, was.is_published)
                        IS DISTINCT FROM (c.place, c.type, c.typmod, true),
                    (followed).description -> 'storage' <> description -> 'storage'
                        AND earlier.altered_by <> present.altered_by,
                    EXISTS (SELECT FROM unnest((followed).columns) k
                            WHERE (k.name, k.type, k.typmod) = (c.name, c.type, c.typmod) AND k.is_published)
                        OR was.is_published AND (was.type, was.typmod) = (c.type, c.typmod) IS TRUE
            ) kind (is_new, is_rewritten, looks_alike)
    WHERE c.place IS NOT NULL AND (c.type, c.typmod) = (present.type, present.typmod)
      AND (followed).next_state IS DISTINCT FROM 'succeeding'
      AND (is_new OR is_rewritten
           OR c.type >= 16384 AND hevo_internal.has_altered_types((followed).description, description))), '{}');

CREATE OR REPLACE FUNCTION hevo_internal.same_record(settings hevo_internal.settings, one text, other text)
RETURNS text LANGUAGE sql STABLE
RETURN (SELECT string_agg(format('%1$I.%3$I::%4$s %5$s %2$I.%3$I::%4$s', one, other, c.name,
                                 format_type(c.base_type, -1), hevo_internal.equality_operator(c.base_type)), ' AND ')
        FROM hevo_internal.columns_of((settings).history) c
        WHERE c.name = ANY (hevo_internal.identity_columns(settings)));

-- The start of a query for events that set one column of the records `v`, and empty its `former` one. A row has the
-- event's time and sequence, and then the columns that it does not leave unchanged.
CREATE OR REPLACE FUNCTION hevo_internal.select_fillings(settings hevo_internal.settings, filled text, value text,
                                                         former text, at text, sequence bigint)
RETURNS text LANGUAGE sql STABLE
RETURN format('SELECT %s, %s::bigint, %s, %s AS %I%s', at, sequence, hevo_internal.qualified_list('v', (settings).key),
              value, filled, ', NULL AS ' || quote_ident(former));

-- For the records whose column a copy has changed. No change has set it since `at`, or the copy would have found it
-- right. So it has had the copied value since then, or since the record came by its wrong one if that is later. A
-- record that also differs in one of the `sound` columns has been through something else, and is left to the copy.
CREATE OR REPLACE FUNCTION hevo_internal.copied_fillings(
    settings hevo_internal.settings, filled text, former text, at timestamptz, sequence bigint, copy bigint,
    sound text[])
RETURNS text LANGUAGE sql STABLE
RETURN hevo_internal.select_fillings(settings, filled, format('v.%I', filled), former,
                                     format('greatest(%L, hevo_internal.instant(began.at))', at), sequence)
    || format($$
    FROM %1$s v,
    LATERAL (SELECT * FROM %1$s o WHERE %2$s AND o.__hevo__valid_from < v.__hevo__valid_from
             ORDER BY o.__hevo__valid_from DESC LIMIT 1) wrong,
    LATERAL (SELECT coalesce(max(o.__hevo__valid_from), '-infinity') FROM %1$s o
             WHERE %2$s AND o.__hevo__valid_from < wrong.__hevo__valid_from
               AND (o.__hevo__marked_deleted OR o.%3$I::text IS DISTINCT FROM wrong.%3$I::text)) other (last_start),
    LATERAL (SELECT o.__hevo__source_modified_at FROM %1$s o WHERE %2$s AND o.__hevo__valid_from > other.last_start
             ORDER BY o.__hevo__valid_from LIMIT 1) began (at)
    WHERE v.__hevo__load_id = %4$s AND NOT wrong.__hevo__marked_deleted
      AND wrong.%3$I::text IS DISTINCT FROM v.%3$I::text AND ROW(%5$s)::text = ROW(%6$s)::text$$,
    (settings).history, hevo_internal.same_record(settings, 'o', 'v'), filled, copy,
    hevo_internal.qualified_list('wrong', sound), hevo_internal.qualified_list('v', sound));

-- The queries for the events that fill a table's columns in. Those of constant defaults come before its `copy`, which
-- is then NULL. They also reach the records that have since been changed or deleted.
CREATE OR REPLACE FUNCTION hevo_internal.filling_queries(follow_name text, wanted_relation bigint, copy bigint)
RETURNS jsonb LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
SET datestyle = ISO SET timezone = 'UTC' AS $$
DECLARE
    f hevo_internal.follows := hevo_internal.find_follow(follow_name);
    followed hevo_internal.followed_tables;
    settings hevo_internal.settings;
    sound text[];
BEGIN
    SELECT * INTO followed FROM hevo_internal.own_followed_tables t
    WHERE (t.follow, t.origin, t.relation) = (f.id, f.origin, wanted_relation);
    settings := hevo_internal.settings_to_read(hevo_internal.find_history(followed.history));
    sound := ARRAY(SELECT settings.column_names[c.place] FROM unnest(followed.columns) c
                   WHERE c.is_published AND NOT followed.unfilled ? c.place::text
                   INTERSECT SELECT unnest(hevo_internal.tracked_columns(settings)));
    RETURN to_jsonb(ARRAY(
        SELECT CASE WHEN copy IS NOT NULL
                    THEN hevo_internal.copied_fillings(settings, name, settings.column_names[u.former], u.at,
                                                       f.sequence, copy, sound)
                    ELSE hevo_internal.select_fillings(settings, name, format('%L::text', u.value), NULL,
                                                       format('%L::timestamptz', u.at), u.sequence - 1)
                         || format(' FROM %s v WHERE hevo.valid_at(v, %L) AND num_nulls(v.%I) = 1', settings.history,
                                   u.at, name) END
        FROM jsonb_each(followed.unfilled) entry,
             jsonb_to_record(entry.value) u (at timestamptz, sequence bigint, value text, former integer),
             LATERAL (SELECT settings.column_names[entry.key::integer]) filled (name)
        WHERE u.at IS NOT NULL AND (copy IS NOT NULL OR u.value IS NOT NULL)
          AND name = ANY (hevo_internal.tracked_columns(settings)) AND name <> ALL (settings.key)
        ORDER BY u.at));
END $$;

-- A copy has been loaded. What it changed, but for unfilled columns, had been wrong since some unknown time.
CREATE OR REPLACE FUNCTION hevo_internal.note_copy(follow_name text, copied_relation bigint, copy bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    f hevo_internal.follows := hevo_internal.find_follow(follow_name);
    followed hevo_internal.followed_tables;
    settings hevo_internal.settings;
    loaded record;
BEGIN
    SELECT * INTO followed FROM hevo_internal.own_followed_tables t
    WHERE (t.follow, t.origin, t.relation) = (f.id, f.origin, copied_relation);
    settings := hevo_internal.settings_to_read(hevo_internal.find_history(followed.history));
    SELECT * INTO loaded FROM hevo_internal.readable_loads l WHERE l.history = settings.id AND l.load_id = copy;
    IF followed.level_until IS NOT NULL
       AND (loaded.deleted > 0 OR loaded.versions_added > 0 AND followed.unfilled = '{}') THEN
        PERFORM hevo_internal.end_coverage(settings.history, 'gap', followed.level_until + interval '1 microsecond');
    END IF;
    PERFORM hevo_internal.begin_coverage(settings.history, loaded.snapshot_at);
    PERFORM hevo_internal.begin_column_coverage(settings.history, settings.column_names[entry.key::integer],
                                                loaded.snapshot_at)
    FROM jsonb_each(followed.unfilled) entry WHERE entry.value ? 'former';

    followed.state := 'following';
    followed.copy_reason := NULL;
    followed.unfilled := '{}';
    followed.level_until := NULL;
    PERFORM hevo_internal.store_followed_table(followed);
END $$;
