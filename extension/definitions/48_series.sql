
CREATE OR REPLACE FUNCTION hevo_internal.span_of_instants(valid_from timestamptz, valid_to timestamptz,
                                                          marked_deleted boolean, instants timestamptz[]) RETURNS bigint
    AS 'MODULE_PATHNAME', 'hevo_span_of_instants' LANGUAGE c IMMUTABLE PARALLEL SAFE;

-- Each is counted from `since`, so that a month's last day does not drift. Days are those of the connection's zone.
CREATE OR REPLACE FUNCTION hevo_internal.instants_of(since timestamptz, until timestamptz, step interval)
RETURNS timestamptz[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most constant integer := 100000;
    instants timestamptz[] := ARRAY[]::timestamptz[];
    instant timestamptz := since;
BEGIN
    PERFORM hevo_internal.require_argument(since IS NOT NULL, 'since', 'Give the first instant.');
    PERFORM hevo_internal.require_argument(until IS NOT NULL, 'until', 'Give the instant to stop before.');
    PERFORM hevo_internal.require_argument(step IS NOT NULL, 'step', 'Give an interval, such as ''1 day''.');
    IF NOT (isfinite(since) AND isfinite(until) AND isfinite(step)) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a series cannot be infinite',
            HINT = 'Give finite values for since, until and step.';
    END IF;
    FOR n IN 1..most + 1 LOOP
        IF step <= interval '0' OR instant < instants[n - 1] THEN
            RAISE invalid_parameter_value USING MESSAGE = format('a step of %s does not always go forward', step),
                HINT = 'Give a positive interval, such as ''1 day''.';
        ELSIF instant >= until THEN
            RETURN instants;
        END IF;
        instants[n] := instant;
        instant := since + n * step;
    END LOOP;
    RAISE program_limit_exceeded USING
        MESSAGE = format('a series from %s to %s by %s has more than %s instants', since, until, step, most),
        HINT = 'Give a longer step, or ask for a shorter time.';
END $$;

-- The SET clauses keep the connection's settings out of the JSON. On hevo.series they would change its days.
CREATE OR REPLACE FUNCTION hevo_internal.labels_of(picked anyelement) RETURNS jsonb
LANGUAGE sql STABLE PARALLEL RESTRICTED SET timezone = 'UTC' SET datestyle = 'ISO'
SET intervalstyle = 'postgres' SET extra_float_digits = 1 SET bytea_output = 'hex'
AS 'SELECT pg_catalog.to_jsonb($1)';

-- The query that src/read/series.h describes. $1 is the instants, $2 the first and $3 the last.
-- The caller's schemas follow pg_catalog on its path, so a call is qualified, or has a built-in function's exact types.
CREATE OR REPLACE FUNCTION hevo_internal.spans_query(relation regclass, value text, value_type regtype, group_by text[])
RETURNS text
LANGUAGE sql STABLE PARALLEL RESTRICTED
RETURN (
    SELECT format($query$
        SELECT %5$s, span, records, total::numeric
        FROM (SELECT %4$s span, count(*) AS records, pg_catalog.sum(amount) AS total
              FROM (SELECT %3$s %2$s AS amount,
                           hevo_internal.span_of_instants(hevo_internal.instant(h.__hevo__valid_from),
                               hevo_internal.instant(h.__hevo__valid_to), h.__hevo__marked_deleted, $1) AS span
                    FROM %1$s h,
                         LATERAL (SELECT h.__hevo__valid_from, h.__hevo__valid_to, h.__hevo__marked_deleted) period
                    WHERE h.__hevo__valid_from <= hevo_internal.stored_like(h.__hevo__valid_from, $3)
                      AND hevo_internal.ends_after(period.*, $2)
                    OFFSET 0) versions
              WHERE span IS NOT NULL
              GROUP BY %4$s span) summed
        $query$, hevo_internal.qualified_name(relation),
        CASE WHEN value IS NULL THEN 'NULL::integer'
             WHEN value_type IN ('smallint', 'integer', 'bigint') THEN format('h.%I', value)
             -- A cast keeps only the first 6 or 15 digits.
             WHEN value_type IN ('real', 'double precision') THEN format('h.%I::pg_catalog.text::numeric', value)
             ELSE format('h.%I::numeric', value) END,
        string_agg(format('h.%I AS label_%s,', name, n), ' ' ORDER BY n),
        string_agg(format('label_%s,', n), ' ' ORDER BY n),
        CASE WHEN group_by = '{}' THEN 'NULL::jsonb' ELSE format(
            'CASE WHEN row_number() OVER (PARTITION BY %s) = bigint ''1''
                  THEN (SELECT hevo_internal.labels_of(picked.*) FROM (SELECT %s) picked) END',
            string_agg(format('label_%s', n), ', ' ORDER BY n),
            string_agg(format('label_%s AS %I', n, name), ', ' ORDER BY n)) END)
    FROM unnest(group_by) WITH ORDINALITY label (name, n));

-- Serves any relation with a history's columns, as hevo.as_of does.
CREATE OR REPLACE FUNCTION hevo_internal.series_query(history regclass, since timestamptz, value text, group_by text[])
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value_type regtype;
BEGIN
    PERFORM hevo_internal.require_argument(history IS NOT NULL, 'history', 'Name a history, or a view of one.');
    IF NOT hevo_internal.column_names(history) @> '{__hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted}' THEN
        RAISE wrong_object_type USING MESSAGE = format('%s does not have the columns of a history', history),
            HINT = 'A view must keep __hevo__valid_from, __hevo__valid_to and __hevo__marked_deleted.';
    END IF;
    PERFORM hevo_internal.begin_reading(history);
    value := hevo_internal.resolve_column(history, value, 'value', 'A view can compute another.');
    group_by := hevo_internal.resolve_columns(history, group_by, 'group_by');
    SELECT c.base_type INTO value_type FROM hevo_internal.columns_of(history) c WHERE c.name = value;
    IF value_type <> ALL ('{smallint, integer, bigint, numeric, real, double precision, money}'::regtype[]) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column "%s" of %s has type %s, which is not a number', value, history, value_type),
            HINT = 'Name a column of numbers, or compute one in a view.';
    END IF;
    PERFORM hevo_internal.check_not_pruned(history, since);
    RETURN hevo_internal.spans_query(history, value, value_type, group_by);
END $$;

-- The planner overrates the number of spans, and so would sort every version, and compile the query.
CREATE OR REPLACE FUNCTION hevo_internal.series(history regclass, instants timestamptz[], query text,
                                                has_groups boolean, has_total boolean, caller_path text)
RETURNS TABLE (at timestamptz, labels jsonb, records bigint, total numeric)
    AS 'MODULE_PATHNAME', 'hevo_series' LANGUAGE c STABLE SUPPORT hevo_internal.lock_while_planning
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 SET enable_sort = off SET jit = off;

CREATE OR REPLACE FUNCTION hevo.series(history regclass, since timestamptz, until timestamptz, step interval,
                                       value text DEFAULT NULL, group_by text[] DEFAULT '{}')
RETURNS TABLE (at timestamptz, labels jsonb, records bigint, total numeric)
LANGUAGE sql STABLE SUPPORT hevo_internal.lock_while_planning
BEGIN ATOMIC
    SELECT * FROM hevo_internal.series(history, hevo_internal.instants_of(since, until, step),
                                       hevo_internal.series_query(history, since, value, group_by),
                                       cardinality(group_by) > 0, value IS NOT NULL, current_setting('search_path'));
END;
COMMENT ON FUNCTION hevo.series IS
    'the number of records in force, and a sum over them, at each of a series of instants';
