
CREATE OR REPLACE FUNCTION hevo.verify(history regclass)
RETURNS TABLE (key jsonb, valid_from timestamptz, problem text, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_read(history);
    wrong_id text := 'NULL::text';
BEGIN
    PERFORM hevo_internal.check_sees_every_row(history);
    IF settings.id_strategy <> 'none' THEN
        wrong_id := 'CASE WHEN h.__hevo__load_id IS NULL OR h.__hevo__load_id NOT IN (SELECT unnest($2))
                          THEN nullif(hevo_internal.computed_id($1, h.*), h.__hevo_id) END';
    END IF;
    RETURN QUERY EXECUTE format($query$
        SELECT v.key, v.starts, fault.problem, format(fault.detail, v.ends, v.next_starts, v.right_id)
        FROM (SELECT %2$s AS key, %4$s AS right_id, h.__hevo__is_active AS active, h.__hevo__marked_deleted AS deleted,
                     hevo_internal.instant(h.__hevo__valid_from) AS starts,
                     hevo_internal.instant(h.__hevo__valid_to) AS ends,
                     hevo_internal.instant(lead(h.__hevo__valid_from) OVER versions) AS next_starts
              FROM %1$s h WINDOW versions AS (PARTITION BY %3$s ORDER BY h.__hevo__valid_from)) v,
             LATERAL (VALUES
                 (ends >= next_starts, 'overlap', 'It lasts until %%1$s, but the next version begins at %%2$s.'),
                 (ends < starts, 'overlap', 'It ends at %%1$s, before it begins.'),
                 (NOT deleted AND ends < hevo_internal.millisecond_before(next_starts),
                  'gap', 'It ends at %%1$s with no delete, but the next version begins at %%2$s.'),
                 (NOT deleted AND next_starts IS NULL AND ends < hevo_internal.end_marker() AND NOT active,
                  'gap', 'It ends at %%1$s with no delete, and no version follows.'),
                 (active IS NULL OR deleted IS NULL, 'flag', 'A flag is null.'),
                 (active AND deleted, 'flag', 'It is both active and deleted.'),
                 (active AND next_starts IS NOT NULL, 'flag', 'It is active, but the next version begins at %%2$s.'),
                 (active AND ends IS DISTINCT FROM hevo_internal.end_marker(),
                  'flag', 'It is active, but ends at %%1$s.'),
                 (NOT active AND next_starts IS NULL AND ends >= hevo_internal.end_marker(),
                  'flag', 'It has not ended, but is not active.'),
                 (right_id IS NOT NULL, 'id', 'Its __hevo_id should be %%3$s.')) fault (found, problem, detail)
        WHERE fault.found
        $query$, history, hevo_internal.json_of('h', hevo_internal.key_columns(settings)),
        hevo_internal.identity_of('h', settings), wrong_id)
    USING history,
          ARRAY(SELECT l.load_id FROM hevo_internal.readable_loads l WHERE l.history = settings.id AND l.gave_ids);
END $$;
COMMENT ON FUNCTION hevo.verify IS
    'a row for each overlap, gap, wrong flag or wrong id; none when the history is sound';
