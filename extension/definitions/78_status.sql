
-- NULL unless the history is derived.
CREATE OR REPLACE FUNCTION hevo_internal.is_stale(history regclass) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_is_stale' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE VIEW hevo.status WITH (security_barrier) AS
    SELECT s.history::regclass,
           (SELECT sum(pg_total_relation_size(member)) FROM hevo_internal.table_tree(s.history))::bigint AS bytes,
           pg_total_relation_size(to_regclass(hevo_internal.memo_table(s))) AS memory_bytes,
           last.load_id AS last_load_id, last.started_at + last.elapsed AS last_load_at,
           (SELECT count(*) FROM hevo.rejects r WHERE r.history = s.history::regclass) AS rejects,
           ARRAY(SELECT CASE WHEN t.tracks THEN 'track ' ELSE 'attach ' END || t.source_table::text
                        || CASE WHEN t.tracks AND NOT hevo_internal.are_triggers_on(s.history, t.source_table)
                                THEN ' (triggers disabled)' ELSE '' END
                 FROM hevo_internal.feeding_tables(s) t
                 UNION SELECT 'follow ' || f.follow FROM hevo.follows f
                 WHERE f.history = s.history::regclass AND f.state NOT IN ('left out', 'unpublished')
                 ORDER BY 1) AS fed_by,
           hevo_internal.coverage(s.history) AS covers, hevo_internal.is_stale(s.history) AS stale
    FROM hevo_internal.settings s JOIN hevo_internal.readable_settings readable ON readable.id = s.id
    LEFT JOIN LATERAL (SELECT * FROM hevo_internal.readable_loads l WHERE l.history = s.id
                       ORDER BY l.load_id DESC LIMIT 1) last ON true;
COMMENT ON VIEW hevo.status IS 'each history''s size, last load, rejects and what feeds it';

-- A load is needed while a version, a memo or a marker comes from it. The last is kept for hevo.status.
CREATE OR REPLACE FUNCTION hevo.trim_log(history regclass, before timestamptz) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_change(history);
    memos text := hevo_internal.memo_table(settings);
    unloaded_before bigint[] := ARRAY(SELECT l.unloaded FROM hevo_internal.own_loads l
                                      WHERE l.history = settings.id AND l.started_at < before AND l.kind = 'unload');
    rejects bigint;
    loads bigint;
    last_with_effect timestamptz;
BEGIN
    PERFORM hevo_internal.require_argument(before IS NOT NULL, 'before', 'Give the start of the oldest load to keep.');
    PERFORM hevo_internal.check_sees_every_row(history);
    DELETE FROM hevo_internal.own_rejects r USING hevo_internal.own_loads l
    WHERE r.history = settings.id AND l.history = settings.id AND l.load_id = r.load_id AND l.started_at < before;
    GET DIAGNOSTICS rejects = ROW_COUNT;

    EXECUTE format('DELETE FROM %s WHERE NOT isfinite(__hevo_memo_millisecond) AND __hevo__load_id = ANY ($1)', memos)
    USING unloaded_before;
    DELETE FROM hevo_internal.own_markers m WHERE m.history = settings.id AND m.load_id = ANY (unloaded_before);

    EXECUTE format($query$
        WITH trimmed AS (
            DELETE FROM hevo_internal.own_loads l WHERE history = $1 AND load_id IN (
                SELECT load_id FROM hevo_internal.own_loads WHERE history = $1 AND started_at < $2 AND kind <> 'adopt'
                EXCEPT SELECT max(load_id) FROM hevo_internal.own_loads WHERE history = $1
                EXCEPT SELECT unloaded FROM hevo_internal.own_loads WHERE history = $1 AND started_at >= $2
                EXCEPT SELECT load_id FROM hevo_internal.own_markers WHERE history = $1
                EXCEPT SELECT __hevo__load_id FROM %s
                EXCEPT SELECT __hevo__load_id FROM %s)
            RETURNING coalesce(committed_at, started_at + elapsed) AS ended_at, oldest)
        SELECT count(*), greatest(max(ended_at) FILTER (WHERE oldest IS NOT NULL),
                                  (SELECT max(coalesce(committed_at, started_at + elapsed)) FROM hevo_internal.own_loads
                                   WHERE history = $1 AND started_at < $2 AND kind = 'unload'))
        FROM trimmed
        $query$, history, memos)
    INTO loads, last_with_effect USING settings.id, before;
    DELETE FROM hevo_internal.own_repeats r WHERE r.history = settings.id AND NOT EXISTS (
        SELECT FROM hevo_internal.own_loads l WHERE l.history = settings.id AND l.load_id = r.original);
    UPDATE hevo_internal.own_settings s SET log_begins_at = greatest(s.log_begins_at, last_with_effect)
    WHERE s.id = settings.id;
    RETURN loads + rejects;
END $$;
COMMENT ON FUNCTION hevo.trim_log IS 'delete old rejects, and old loads that nothing needs, and count both';
