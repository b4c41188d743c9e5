
CREATE OR REPLACE FUNCTION hevo.verify(history regclass)
RETURNS TABLE (key jsonb, valid_from timestamptz, problem text, detail text)
LANGUAGE plpgsql STABLE SUPPORT hevo_internal.lock_while_planning
SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.open_to_read(history);
    record text := hevo_internal.identity_of('h', settings);
    wrong_id text := 'NULL::text';
    -- A seal frees older memos, and the deletes of an adopted or a derived table never had any.
    remembered_from timestamptz := greatest(settings.sealed_before, '-infinity', (
        SELECT 'infinity'::timestamptz FROM hevo_internal.readable_loads l
        WHERE l.history = settings.id AND l.kind IN ('adopt', 'refresh') LIMIT 1));
BEGIN
    PERFORM hevo_internal.check_sees_every_row(history);
    IF settings.id_strategy <> 'none' THEN
        wrong_id := 'CASE WHEN l.gave_ids IS NOT TRUE
                          THEN nullif(hevo_internal.computed_id($1, h.*), h.__hevo_id) END';
    END IF;
    -- A history from 0.1.0 may have such a key under long_key, and two spellings of it as two records.
    IF settings.long_key AND hevo_internal.loosely_compared(history, settings.key) IS NOT NULL THEN
        record := hevo_internal.qualified_list('h', settings.key);
    END IF;
    RETURN QUERY EXECUTE format($query$
        SELECT v.key, v.starts, fault.problem, format(fault.detail, v.ends, v.next_starts, v.right_id, v.unknown_load)
        FROM (SELECT %2$s AS key, %4$s AS right_id, h.__hevo__is_active AS active, h.__hevo__marked_deleted AS deleted,
                     hevo_internal.instant(h.__hevo__valid_from) AS starts, version.ends,
                     hevo_internal.instant(lead(h.__hevo__valid_from) OVER versions) AS next_starts,
                     CASE WHEN l.load_id IS NULL THEN h.__hevo__load_id END AS unknown_load,
                     CASE WHEN h.__hevo__marked_deleted AND NOT h.__hevo__is_active AND version.ends >= $3
                          THEN NOT hevo_internal.remembers_delete($1, h.*, version.ends) END AS lost_delete
              FROM %1$s h
              CROSS JOIN LATERAL (SELECT hevo_internal.instant(h.__hevo__valid_to)) version (ends)
              LEFT JOIN hevo_internal.readable_loads l ON l.history = $2 AND l.load_id = h.__hevo__load_id
              WINDOW versions AS (PARTITION BY %3$s ORDER BY h.__hevo__valid_from)) v,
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
                 (right_id IS NOT NULL, 'id', 'Its __hevo_id should be %%3$s.'),
                 (unknown_load IS NOT NULL, 'memo', 'It comes from load %%4$s, which this history did not have.'),
                 (lost_delete, 'memo', 'Its delete at %%1$s is not remembered.')) fault (found, problem, detail)
        WHERE fault.found
        $query$, history, hevo_internal.json_of('h', hevo_internal.key_columns(settings)), record, wrong_id)
    USING history, settings.id, remembered_from;
END $$;
COMMENT ON FUNCTION hevo.verify IS
    'a row for each overlap, gap, wrong flag, wrong id or lost memo; none when the history is sound';
