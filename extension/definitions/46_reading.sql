
-- Serves any relation with a history's columns, such as a view of one, or a table of foreign partitions.
CREATE OR REPLACE FUNCTION hevo_internal.as_of_query(row_type regtype, at timestamptz) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation regclass := (SELECT typrelid::regclass FROM pg_type WHERE oid = row_type);
BEGIN
    IF hevo_internal.column_type(relation, '__hevo__valid_from') IS NULL THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not the row type of a history', row_type),
            HINT = 'Name the history as a type: hevo.as_of(NULL::subscriptions, ''2024-02-01'').';
    END IF;
    PERFORM hevo_internal.begin_reading(relation);
    PERFORM hevo_internal.check_not_pruned(relation, at);
    RETURN format('SELECT * FROM %s h WHERE hevo.valid_at(h.*, $1)', hevo_internal.qualified_name(relation));
END $$;

-- It keeps the caller's search_path, which the functions in a view may need, and so qualifies every name.
CREATE OR REPLACE FUNCTION hevo.as_of(history anyelement, at timestamptz) RETURNS SETOF anyelement
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SUPPORT hevo_internal.lock_while_planning AS $$
BEGIN
    RETURN QUERY EXECUTE hevo_internal.as_of_query(pg_catalog.pg_typeof(history), at) USING at;
END $$;
COMMENT ON FUNCTION hevo.as_of IS 'the rows of a history that were in force at an instant';

CREATE OR REPLACE FUNCTION hevo_internal.change_name(before jsonb, after jsonb) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN before IS NULL THEN 'insert' WHEN after IS NULL THEN 'delete' ELSE 'update' END;

-- The SET clauses of diff and changes keep the connection's settings out of the JSON.
CREATE OR REPLACE FUNCTION hevo.diff(history regclass, since timestamptz, until timestamptz)
RETURNS TABLE (key jsonb, change text, changed text[], before jsonb, after jsonb)
LANGUAGE plpgsql STABLE SUPPORT hevo_internal.lock_while_planning
SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' SET datestyle = 'ISO'
SET intervalstyle = 'postgres' SET extra_float_digits = 1 SET bytea_output = 'hex' AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.open_to_read(history);
BEGIN
    PERFORM hevo_internal.require_argument(since IS NOT NULL, 'since', 'Give an instant, or ''-infinity''.');
    PERFORM hevo_internal.require_argument(until IS NOT NULL, 'until', 'Give an instant, or ''infinity''.');
    PERFORM hevo_internal.check_not_pruned(history, least(since, until));
    -- A version in force at both instants is no change, so only those in force at exactly one are read into JSON.
    -- That is spelled as a search of the time between them, which a skip scan can serve.
    RETURN QUERY EXECUTE format($query$
        SELECT pair.key, hevo_internal.change_name(data.before, data.after), changed, data.before, data.after
        FROM (SELECT coalesce((array_agg(%2$s) FILTER (WHERE hevo.valid_at(h.*, $2)))[1],
                              (array_agg(%2$s) FILTER (WHERE hevo.valid_at(h.*, $1)))[1]) AS key,
                     (array_agg(h.*) FILTER (WHERE hevo.valid_at(h.*, $1)))[1] AS before,
                     (array_agg(h.*) FILTER (WHERE hevo.valid_at(h.*, $2)))[1] AS after
              FROM %1$s h
              WHERE h.__hevo__valid_from <= hevo_internal.stored_like(h.__hevo__valid_from, greatest($1, $2))
                AND hevo_internal.ends_after(h.*, least($1, $2))
                AND (h.__hevo__valid_from <= hevo_internal.stored_like(h.__hevo__valid_from, least($1, $2)))
                    <> hevo_internal.ends_after(h.*, greatest($1, $2))
              GROUP BY %3$s ORDER BY %3$s) pair,
             hevo_internal.changed_columns($3, pair.before, pair.after) changed,
             LATERAL (SELECT %4$s, %5$s OFFSET 0) data (before, after)
        WHERE changed IS DISTINCT FROM '{}'
        $query$, history, hevo_internal.json_of('h', hevo_internal.key_columns(settings)),
        hevo_internal.identity_of('h', settings), hevo_internal.data_of('pair.before', settings),
        hevo_internal.data_of('pair.after', settings))
    USING since, until, history;
END $$;
COMMENT ON FUNCTION hevo.diff IS 'the records that differ between two instants';

-- The steps of an audited history that share their millisecond with another of their record.
CREATE OR REPLACE FUNCTION hevo_internal.shared_steps(history regclass, since timestamptz, until timestamptz)
RETURNS TABLE (key jsonb, at timestamptz, changed text[], before jsonb, after jsonb, load_id bigint)
    AS 'MODULE_PATHNAME', 'hevo_shared_steps' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.record_shared_steps(history regclass, since timestamptz, until timestamptz,
                                                             VARIADIC identity "any")
RETURNS TABLE (key jsonb, at timestamptz, changed text[], before jsonb, after jsonb, load_id bigint)
    AS 'MODULE_PATHNAME', 'hevo_shared_steps' LANGUAGE c STABLE STRICT;

-- One version cannot name the actors of several transactions, so their steps take its place.
CREATE OR REPLACE FUNCTION hevo_internal.with_shared_steps(changes text, settings hevo_internal.settings,
                                                           of_one_record boolean) RETURNS text
LANGUAGE sql STABLE
RETURN format($query$
    WITH shared AS MATERIALIZED (SELECT step.* FROM %s WITH ORDINALITY step)
    SELECT key, at, change, changed, before, after, load_id
    FROM (SELECT *, (after IS NULL)::integer AS place
          FROM (%s) shown (key, at, change, changed, before, after, load_id)
          WHERE NOT EXISTS (SELECT FROM shared WHERE (shared.at, shared.key) = (shown.at, shown.key))
          UNION ALL
          SELECT key, at, hevo_internal.change_name(before, after), changed, before, after, load_id, ordinality
          FROM shared) steps
    ORDER BY at, key, place
    $query$,
    CASE WHEN of_one_record THEN format('%s, hevo_internal.record_shared_steps($4, $2, $3, %s)',
                                        hevo_internal.wanted_record(settings), hevo_internal.wanted_identity(settings))
         ELSE 'hevo_internal.shared_steps($4, $2, $3)' END,
    changes);

CREATE OR REPLACE FUNCTION hevo.changes(history regclass, record jsonb DEFAULT NULL, since timestamptz DEFAULT NULL,
                                        until timestamptz DEFAULT NULL)
RETURNS TABLE (key jsonb, at timestamptz, change text, changed text[], before jsonb, after jsonb, load_id bigint)
LANGUAGE plpgsql STABLE SUPPORT hevo_internal.lock_while_planning
SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' SET datestyle = 'ISO'
SET intervalstyle = 'postgres' SET extra_float_digits = 1 SET bytea_output = 'hex' AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.open_to_read(history);
    condition text := 'true';
    query text;
BEGIN
    IF record IS NOT NULL THEN
        record := hevo_internal.resolve_record(settings, record);
        condition := hevo_internal.is_wanted('h', settings);
    END IF;
    -- Each version is one step, and a second if a delete ended it. Only those that began or ended in time are read.
    query := format($query$
        SELECT v.key, step.at, hevo_internal.change_name(data.before, data.after),
               hevo_internal.changed_columns($4, step.before, step.after), data.before, data.after, step.load_id
        FROM (SELECT %2$s AS key, coalesce(h.*) AS version,
                     lag(CASE WHEN NOT h.__hevo__marked_deleted THEN h.* END) OVER versions AS replaced,
                     hevo_internal.instant(h.__hevo__valid_from) AS began, h.__hevo__load_id AS beginning_load,
                     CASE WHEN h.__hevo__marked_deleted THEN hevo_internal.instant(h.__hevo__valid_to) END AS deleted,
                     CASE WHEN h.__hevo__marked_deleted THEN hevo_internal.closing_load($4, h.*) END AS closing_load
              FROM %1$s h
              WHERE %4$s AND h.__hevo__valid_from < hevo_internal.stored_like(h.__hevo__valid_from, $3)
                AND (h.__hevo__valid_from >= hevo_internal.stored_like(h.__hevo__valid_from, $2)
                     OR NOT h.__hevo__is_active
                        AND h.__hevo__valid_to < hevo_internal.stored_like(h.__hevo__valid_to, $3))
                AND hevo_internal.ends_after(h.*, $5)
              WINDOW versions AS (PARTITION BY %3$s ORDER BY h.__hevo__valid_from)) v,
             LATERAL (VALUES (v.began, v.replaced, v.version, v.beginning_load),
                             (v.deleted, v.version, NULL, v.closing_load)) step (at, before, after, load_id),
             LATERAL (SELECT %5$s, %6$s OFFSET 0) data (before, after)
        WHERE step.at >= $2 AND step.at < $3
        ORDER BY step.at, v.key, data.after IS NULL
        $query$, history, hevo_internal.json_of('h', hevo_internal.key_columns(settings)),
        hevo_internal.identity_of('h', settings), condition, hevo_internal.data_of('step.before', settings),
        hevo_internal.data_of('step.after', settings));
    IF settings.audit AND NOT row_security_active(history) THEN
        query := hevo_internal.with_shared_steps(query, settings, record IS NOT NULL);
    END IF;
    RETURN QUERY EXECUTE query
    USING record, coalesce(since, '-infinity'), coalesce(until, 'infinity'), history,
          coalesce(since, '-infinity') - interval '1 microsecond';
END $$;
COMMENT ON FUNCTION hevo.changes IS 'each insert, update and delete in [since, until), of one record or of all';
