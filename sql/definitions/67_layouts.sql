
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
            HINT = 'Name the layout that it has: hevo, fivetran or dbt. If it holds plain rows and not versions, '
                   'use hevo.create_history.';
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

-- A query for what each row becomes, and whether it clashes with the next of its key.
--   - A row that reaches the next was replaced by it. So was one that Hevo ended a whole second early.
--   - Any other row that has ended was deleted.
--   - dbt's row for a deleted record becomes a version that is deleted as it begins.
CREATE OR REPLACE FUNCTION hevo_internal.adoption_query(settings hevo_internal.settings, layout hevo_internal.layout)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format($query$
    SELECT leaf, place, key, starts, valid_to, ending = 'open' AS active, ending = 'deleted' AS deleted,
           starts IS NULL OR NOT isfinite(starts) OR valid_to < starts OR starts = next_starts OR open AND marked
               OR NOT tombstone AND next_starts IS NOT NULL
                  AND (open OR ends > next_starts OR ends = next_starts AND NOT (exclusive OR marked)) AS clashes
    FROM (SELECT h.tableoid AS leaf, h.ctid AS place, %2$s AS key, %9$L::boolean AS exclusive,
                 date_trunc('milliseconds', %4$s) AS starts, date_trunc('milliseconds', %5$s) AS ends,
                 date_trunc('milliseconds', lead(%4$s) OVER (PARTITION BY %3$s ORDER BY %4$s)) AS next_starts,
                 %6$s IS TRUE AS flagged_active, %7$s IS TRUE AS marked, %8$s IS TRUE AS tombstone
          FROM %1$s h) given,
         LATERAL (SELECT ends IS NULL OR flagged_active AND NOT marked
                         OR ends > now() + interval '25 years' AND next_starts IS NULL) far (open),
         LATERAL (SELECT CASE
             WHEN tombstone THEN 'deleted'
             WHEN ends >= next_starts THEN 'replaced'
             WHEN marked THEN 'deleted'
             WHEN open THEN 'open'
             WHEN NOT exclusive AND next_starts - ends IN ('1 millisecond', '1 second') THEN 'replaced'
             ELSE 'deleted' END) how (ending),
         LATERAL (SELECT CASE
             WHEN ending = 'open' THEN hevo_internal.end_marker()
             WHEN ending = 'replaced' THEN hevo_internal.millisecond_before(next_starts)
             WHEN tombstone THEN starts
             ELSE ends END) mended (valid_to)
    $query$, (settings).history, hevo_internal.json_of('h', hevo_internal.key_columns(settings)),
    hevo_internal.qualified_list('h', hevo_internal.key_columns(settings)),
    hevo_internal.as_instant((settings).history, (layout).starts),
    hevo_internal.as_instant((settings).history, (layout).ends), hevo_internal.as_flag((layout).active),
    hevo_internal.as_flag((layout).deleted), hevo_internal.as_flag((layout).tombstone), (layout).end_is_exclusive);

CREATE OR REPLACE FUNCTION hevo_internal.check_adoptable_rows(
    settings hevo_internal.settings, layout hevo_internal.layout)
RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key_list text := hevo_internal.quoted_list(hevo_internal.key_columns(settings));
    total bigint;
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
        SELECT max(total), string_agg(format('%%s from %%s', key, coalesce(starts::text, 'no time')), '; ')
        FROM (SELECT key, starts, count(*) OVER () AS total FROM (%s) version WHERE clashes
              ORDER BY key, starts LIMIT 10) first
        $query$, hevo_internal.adoption_query(settings, layout)) INTO total, examples;
    IF total > 0 THEN
        RAISE exclusion_violation USING
            MESSAGE = format('cannot adopt %s: its versions overlap', settings.history),
            DETAIL = format('These rows overlap the next of their key, or have no proper span (%s in all): %s.',
                            total, examples),
            HINT = format('Check that (%s) is the whole key. If it is, mend or delete those rows.', key_list);
    END IF;
END $$;
