
-- With its columns spelled as the table spells them, and NULL for those that the table lacks.
CREATE OR REPLACE FUNCTION hevo_internal.find_layout(history regclass, name text) RETURNS hevo_internal.layout
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    layout hevo_internal.layout := CASE lower(name COLLATE "C")
        WHEN 'hevo' THEN ROW('__hevo__valid_from', '__hevo__valid_to', '__hevo__is_active', '__hevo__marked_deleted',
                             NULL, false, '{__hevo__consumption_id}')::hevo_internal.layout
        WHEN 'fivetran' THEN ROW('_fivetran_start', '_fivetran_end', '_fivetran_active', NULL, NULL, false,
                                 '{_fivetran_start, _fivetran_end, _fivetran_active, _fivetran_synced,
                                   _fivetran_deleted, _fivetran_id, _fivetran_index}')::hevo_internal.layout
        WHEN 'dbt' THEN ROW('dbt_valid_from', 'dbt_valid_to', NULL, NULL, 'dbt_is_deleted', true,
                            '{dbt_valid_from, dbt_valid_to, dbt_scd_id, dbt_updated_at,
                              dbt_is_deleted}')::hevo_internal.layout END;
    lacking text := coalesce(CASE WHEN hevo_internal.find_column(history, layout.starts) IS NULL THEN layout.starts END,
                             CASE WHEN hevo_internal.find_column(history, layout.ends) IS NULL THEN layout.ends END);
BEGIN
    IF layout.starts IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown layout "%s"', name),
            HINT = 'Choose hevo, fivetran or dbt.';
    ELSIF lacking IS NOT NULL THEN
        RAISE undefined_column USING
            MESSAGE = format('cannot adopt %s: it lacks column "%s" of layout %s', history, lacking, name),
            HINT = 'Name the layout that it has: hevo, fivetran or dbt. If the tool was set to use other names, '
                   'give the columns their usual names, adopt the table, and rename them back. If it holds plain rows '
                   'and not versions, use hevo.create_history.';
    END IF;
    layout.starts := hevo_internal.find_column(history, layout.starts);
    layout.ends := hevo_internal.find_column(history, layout.ends);
    layout.active := hevo_internal.find_column(history, layout.active);
    layout.deleted := hevo_internal.find_column(history, layout.deleted);
    layout.tombstone := hevo_internal.find_column(history, layout.tombstone);
    RETURN layout;
END $$;

-- An expression for a column's time as timestamptz. Needs the time zone to be UTC.
CREATE OR REPLACE FUNCTION hevo_internal.as_instant(relation regclass, name text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT format(CASE t.typcategory WHEN 'N' THEN 'timestamptz ''epoch'' + (%I || '' milliseconds'')::interval'
                                         ELSE '%I::timestamptz' END, name)
        FROM pg_type t WHERE t.oid = hevo_internal.column_type(relation, name));

CREATE OR REPLACE FUNCTION hevo_internal.as_flag(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(quote_ident(name) || '::text', 'NULL') || '::boolean';

-- The time after which an end means "still open". dbt stamps a delete with the local time, which east of UTC reads as
-- up to 14 hours ahead. So such an end is a delete, provided that the table shows another way to be open.
CREATE OR REPLACE FUNCTION hevo_internal.open_after(history regclass, layout hevo_internal.layout) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    easternmost timestamptz := clock_timestamp() + interval '14 hours';
    has_later boolean;
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE (%s <= $1) IS NOT TRUE)', history,
                   hevo_internal.as_instant(history, layout.ends)) INTO has_later USING easternmost;
    RETURN CASE WHEN has_later THEN easternmost ELSE clock_timestamp() END;
END $$;

-- A query for each row as its tool means it:
--   - `open` rows are those that the tool shows as active. Its flag outranks its dates.
--   - `tombstone` is dbt's row for a deleted record.
--   - `reach` is the last time that the row speaks of. It orders a record's rows, since a record that returns may
--     bring an old start. An inactive row with no real end is `endless`.
CREATE OR REPLACE FUNCTION hevo_internal.given_rows_query(settings hevo_internal.settings, layout hevo_internal.layout)
RETURNS text
LANGUAGE sql STABLE
RETURN format($query$
    SELECT given.*, open, endless,
           date_trunc('milliseconds', CASE WHEN tombstone OR open OR endless THEN starts
                                           ELSE greatest(starts, ends) END) AS reach
    FROM (SELECT h.tableoid AS leaf, h.ctid AS place, %2$s AS key, dense_rank() OVER (ORDER BY %3$s) AS record,
                 -- dbt copies a NULL from its updated_at column.
                 coalesce(nullif(%4$s, '-infinity'), least('epoch', nullif(%5$s, '-infinity'))) AS starts, %5$s AS ends,
                 max(%4$s) OVER (PARTITION BY %3$s) AS last_start, %9$s AS synced,
                 %6$s AS flag, %7$s IS TRUE AS marked, %8$s IS TRUE AS tombstone
          FROM %1$s h) given,
         LATERAL (SELECT NOT marked AND NOT tombstone
                         AND coalesce(flag, ends IS NULL OR ends > %10$L AND ends NOT BETWEEN starts AND last_start),
                         ends IS NULL OR ends >= '9999-01-01') meant (open, endless)
    $query$, (settings).history, hevo_internal.json_of('h', hevo_internal.key_columns(settings)),
    hevo_internal.qualified_list('h', hevo_internal.key_columns(settings)),
    hevo_internal.as_instant((settings).history, (layout).starts),
    hevo_internal.as_instant((settings).history, (layout).ends), hevo_internal.as_flag((layout).active),
    hevo_internal.as_flag((layout).deleted), hevo_internal.as_flag((layout).tombstone),
    coalesce(hevo_internal.as_instant((settings).history,
                                      hevo_internal.find_column((settings).history, '_fivetran_synced')),
             'NULL::timestamptz'),
    to_json(hevo_internal.open_after((settings).history, layout)) #>> '{}');

-- A query for the version that each row becomes, and whether it clashes with another of its key.
--   - A row that starts before the one before it has ended begins at that end.
--   - Each version needs a millisecond of its own, so one of no length moves back, and the state at its time stays.
--   - A row that reaches the next was replaced by it. So was one that Hevo ended a whole second early.
--   - Any other row that has ended was deleted. A tombstone is deleted as it begins.
CREATE OR REPLACE FUNCTION hevo_internal.adoption_query(settings hevo_internal.settings, layout hevo_internal.layout)
RETURNS text
LANGUAGE sql STABLE
RETURN format($query$
    WITH ordered AS (
        SELECT *, row_number() OVER rows * interval '1 millisecond' AS step,
               greatest(date_trunc('milliseconds', starts), lag(reach) OVER rows) AS earliest,
               open AND lead(open) OVER rows OR NOT isfinite(starts) OR starts >= hevo_internal.end_marker()
                   OR %3$L AND date_trunc('milliseconds', starts) < lag(reach) OVER rows AND NOT lag(marked) OVER rows
                   AS clashes
        FROM (%1$s) given WINDOW rows AS (PARTITION BY record ORDER BY open, reach, starts, ends, leaf, place)),
    spaced AS (
        SELECT *, min(earliest - step) OVER later + step AS valid_from, lag(earliest) OVER later AS next_earliest
        FROM ordered WINDOW later AS (PARTITION BY record ORDER BY step DESC))
    SELECT leaf, place, key, starts, valid_from, valid_to, ending = 'open' AS active, ending = 'deleted' AS deleted,
           valid_from <> date_trunc('milliseconds', starts) AS moved, clashes
    FROM (SELECT *, lag(valid_from) OVER (PARTITION BY record ORDER BY step DESC) AS next_from FROM spaced) version,
         LATERAL (SELECT CASE
             WHEN tombstone THEN 'deleted'
             WHEN open THEN 'open'
             WHEN reach >= next_from OR endless AND next_from IS NOT NULL THEN 'replaced'
             WHEN marked THEN 'deleted'
             WHEN NOT %2$L AND next_earliest - reach = '1 millisecond' THEN 'replaced'
             WHEN %3$L AND next_earliest - date_trunc('milliseconds', ends) = '1 second' THEN 'replaced'
             ELSE 'deleted' END) how (ending),
         LATERAL (SELECT CASE
             WHEN ending = 'open' THEN hevo_internal.end_marker()
             WHEN ending = 'replaced' THEN hevo_internal.millisecond_before(next_from)
             WHEN tombstone THEN valid_from
             WHEN endless THEN greatest(valid_from, date_trunc('milliseconds', synced))
             ELSE greatest(valid_from, reach) END) mended (valid_to)
    $query$, hevo_internal.given_rows_query(settings, layout), (layout).end_is_exclusive,
    lower((layout).starts) = '__hevo__valid_from');

CREATE OR REPLACE FUNCTION hevo_internal.check_adoptable_rows(
    settings hevo_internal.settings, layout hevo_internal.layout)
RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key_list text := hevo_internal.quoted_list(hevo_internal.key_columns(settings));
    total bigint;
    moved bigint;
    examples text;
BEGIN
    EXECUTE format('SELECT count(*) FROM %s WHERE num_nulls(%s) > 0', settings.history, key_list) INTO total;
    IF total > 0 THEN
        RAISE not_null_violation USING
            MESSAGE = format('cannot adopt %s: its key (%s) is null in %s of its rows', settings.history, key_list,
                             total),
            HINT = 'Fill in or delete those rows, or name another key.';
    END IF;

    EXECUTE format($query$
        SELECT max(total), max(moved),
               string_agg(format('%%s from %%s', key, starts), '; ') FILTER (WHERE clashes OR total = 0)
        FROM (SELECT key, starts, clashes, count(*) FILTER (WHERE clashes) OVER () AS total, count(*) OVER () AS moved
              FROM (%s) version WHERE clashes OR moved ORDER BY clashes IS NOT TRUE, key, starts LIMIT 10) first
        $query$, hevo_internal.adoption_query(settings, layout)) INTO total, moved, examples;
    IF total > 0 THEN
        RAISE exclusion_violation USING
            MESSAGE = format('cannot adopt %s: its versions overlap', settings.history),
            DETAIL = format('These rows overlap another of their key, or have no proper start (%s in all): %s.',
                            total, examples),
            HINT = format('Check that (%s) is the whole key. If it is, mend or delete those rows.', key_list);
    ELSIF moved > 0 THEN
        RAISE NOTICE '% of the versions of % begin at another time than their rows say', moved, settings.history
            USING DETAIL = format('They have no length, or start before their record''s delete: %s.', examples);
    END IF;
END $$;
