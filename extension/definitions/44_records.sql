
-- Pieces of SQL about a history's rows. `alias` is the row's name in the query that takes the piece.

CREATE OR REPLACE FUNCTION hevo_internal.json_of(alias text, columns text[]) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('(SELECT to_jsonb(picked.*) FROM (SELECT %s) picked)', hevo_internal.qualified_list(alias, columns));

-- The data columns of an expression that is a history's row, or NULL. Picking them out in a subquery would pass the
-- planner's limit on columns.
CREATE OR REPLACE FUNCTION hevo_internal.data_of(version text, settings hevo_internal.settings) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('to_jsonb(%s) - %L::text[]', version,
              ARRAY(SELECT unnest(hevo_internal.column_names((settings).history))
                    EXCEPT SELECT unnest((settings).column_names)));

-- For PARTITION BY and ORDER BY, which use each type's own equality. With neither key nor id, every row is a record.
CREATE OR REPLACE FUNCTION hevo_internal.identity_of(alias text, settings hevo_internal.settings) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN hevo_internal.qualified_list(alias, coalesce(nullif(hevo_internal.identity_columns(settings), '{}'), '{ctid}'));

CREATE OR REPLACE FUNCTION hevo_internal.check_has_records(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF hevo_internal.key_columns(settings) = '{}' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('history %s has neither key nor id to name a record by', settings.history),
            HINT = 'Pick its rows with a WHERE clause.';
    END IF;
END $$;

-- The record with its fields spelled as the key's columns are, once it is known to fit their types.
CREATE OR REPLACE FUNCTION hevo_internal.resolve_record(settings hevo_internal.settings, record jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key_columns text[] := hevo_internal.key_columns(settings);
    resolved jsonb;
BEGIN
    PERFORM hevo_internal.check_has_records(settings);
    IF jsonb_typeof(record) = 'object' THEN
        SELECT jsonb_object_agg(coalesce(hevo_internal.find_column(settings.history, field.key), field.key),
                                field.value)
        INTO resolved FROM jsonb_each(record) field WHERE field.value <> 'null';
    END IF;
    IF (resolved ?& key_columns AND resolved - key_columns = '{}') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s does not name a record of history %s', coalesce(record, 'null'), settings.history),
            HINT = format('Give a value for each key column and nothing else: {%s}.',
                          (SELECT string_agg(format('%s: ...', to_jsonb(name)), ', ') FROM unnest(key_columns) name));
    END IF;

    BEGIN
        EXECUTE 'SELECT FROM ' || hevo_internal.wanted_record(settings) USING resolved;
    EXCEPTION WHEN data_exception THEN
        RAISE USING ERRCODE = SQLSTATE, DETAIL = SQLERRM,
            MESSAGE = format('%s does not name a record of history %s', record, settings.history),
            HINT = format('Give values of the key''s types: %s.',
                          (SELECT string_agg(format('%I %s', c.name, c.declaration), ', ')
                           FROM hevo_internal.columns_of(settings.history) c WHERE c.name = ANY (key_columns)));
    END;
    RETURN resolved;
END $$;

-- A FROM item named `wanted`: the resolved record in $1, typed as the key is. Lengths and scales are left out so that
-- no value is rounded into another record's key, but for the padding of char(n), which is part of its hash.
CREATE OR REPLACE FUNCTION hevo_internal.wanted_record(settings hevo_internal.settings) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('pg_catalog.jsonb_to_record($1) wanted (%s)',
    (SELECT string_agg(format('%I %s%s', c.name,
                              CASE c.base_type WHEN 'bpchar'::regtype THEN c.base_declaration
                                               ELSE format_type(c.base_type, -1) END, c.collating), ', ')
     FROM hevo_internal.columns_of((settings).history) c WHERE c.name = ANY (hevo_internal.key_columns(settings))));

-- As hevo.id, for a key of more columns than a function takes arguments.
CREATE OR REPLACE FUNCTION hevo_internal.id_of(key record) RETURNS text
AS 'MODULE_PATHNAME', 'hevo_id_of' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- The identity of `wanted`, as a list of expressions.
CREATE OR REPLACE FUNCTION hevo_internal.wanted_identity(settings hevo_internal.settings) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format(CASE WHEN (settings).long_key THEN 'hevo_internal.id_of(ROW(%s))' ELSE '%s' END,
              hevo_internal.qualified_list('wanted', hevo_internal.key_columns(settings)));

-- A condition for the rows of the record in $1, in the history or its memo table. It can use their primary keys,
-- unless under long_key some ids were staged and so do not follow from the key.
CREATE OR REPLACE FUNCTION hevo_internal.is_wanted(alias text, settings hevo_internal.settings) RETURNS text
LANGUAGE sql STABLE
RETURN CASE
    WHEN (settings).long_key
         AND NOT EXISTS (SELECT FROM hevo_internal.readable_loads l WHERE l.history = (settings).id AND l.gave_ids)
    THEN format('%I.__hevo_id OPERATOR(pg_catalog.=) (SELECT %s COLLATE pg_catalog."default" FROM %s)', alias,
                hevo_internal.wanted_identity(settings), hevo_internal.wanted_record(settings))
    ELSE (SELECT string_agg(format('%1$I.%2$I::%3$s %4$s (SELECT wanted.%2$I FROM %5$s)', alias, c.name,
                                   format_type(c.base_type, -1), hevo_internal.equality_operator(c.base_type),
                                   hevo_internal.wanted_record(settings)), ' AND ')
          FROM hevo_internal.columns_of((settings).history) c
          WHERE c.name = ANY (hevo_internal.key_columns(settings)))
END;

-- A query for the time of the newest event among the rows `r` that meet a condition.
CREATE OR REPLACE FUNCTION hevo_internal.newest_event_query(settings hevo_internal.settings, condition text)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('SELECT greatest(
        (SELECT hevo_internal.instant(max(greatest(r.__hevo__valid_from, r.__hevo__source_modified_at,
                                                   CASE WHEN r.__hevo__marked_deleted THEN r.__hevo__valid_to END)))
         FROM %1$s r WHERE %3$s),
        (SELECT max(greatest(r.__hevo_memo_millisecond, r.__hevo__source_modified_at))
         FROM %2$s r WHERE %3$s AND isfinite(r.__hevo_memo_millisecond)))',
    (settings).history, hevo_internal.memo_table(settings), condition);

-- See src/engine/safe_time.h.
CREATE OR REPLACE FUNCTION hevo_internal.next_safe_time(history regclass, clock timestamptz) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'hevo_next_safe_time' LANGUAGE c STRICT;

-- Now, or later if that is what it takes to follow every event and snapshot.
CREATE OR REPLACE FUNCTION hevo_internal.next_instant(settings hevo_internal.settings) RETURNS timestamptz
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    newest timestamptz;
BEGIN
    EXECUTE hevo_internal.newest_event_query(settings, 'true') INTO newest;
    RETURN hevo_internal.next_safe_time(settings.history,
                                        greatest(clock_timestamp(), newest + interval '1 millisecond'));
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.has_other_ids(settings hevo_internal.settings, OUT answer boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE __hevo_id IS DISTINCT FROM hevo_internal.id_of(ROW(%s)))',
                   settings.history, hevo_internal.quoted_list(settings.key)) INTO answer;
END $$;
