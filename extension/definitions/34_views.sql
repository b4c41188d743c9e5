
CREATE OR REPLACE VIEW hevo.sources (name, id_strategy) AS
    SELECT unnest(names), id_strategy
    FROM (VALUES ('fields', ARRAY['AdRoll', 'Facebook Ads', 'Firebase Analytics', 'Google Ads', 'Google Analytics',
                                  'Google Analytics 4', 'Google Analytics 360', 'Microsoft Ads', 'Pendo', 'Shopify',
                                  'Stripe', 'Taboola', 'Webhook']),
                 ('payload', ARRAY['Appsflyer', 'CleverTap', 'Google BigQuery', 'Mixpanel', 'YouTube Analytics']),
                 ('file_row', ARRAY['Amazon S3', 'Azure Blob Storage', 'Google Drive']),
                 ('row_number', ARRAY['Google Sheets']),
                 ('mongodb', ARRAY['MongoDB'])) preset (id_strategy, names);
COMMENT ON VIEW hevo.sources IS 'the presets for the source argument of create_history';

CREATE OR REPLACE VIEW hevo.histories AS
    SELECT s.history::regclass, s.key, s.untracked, s.exclude, s.time_column, s.op_column, s.sequence_column, s.partial,
           s.evolve, s.source, s.id_strategy, s.long_key,
           hevo_internal.column_type(s.history, '__hevo__valid_from') AS time_type,
           (SELECT nullif(count(*), 0)::integer FROM pg_inherits WHERE inhparent = s.history) AS partitions,
           s.local_columns, s.sealed_before, s.skew, s.audit IS TRUE AS audit, s.optional, s.time_zone,
           CASE WHEN d.history IS NOT NULL THEN coalesce((SELECT d.query FROM pg_rewrite r
                WHERE r.ev_class = s.history AND r.rulename = 'hevo_query'), '') END AS query, d.periods
    FROM hevo_internal.readable_settings s LEFT JOIN hevo_internal.derivations d ON d.history = s.id;
COMMENT ON VIEW hevo.histories IS 'the settings of each history that the role may read';

CREATE OR REPLACE VIEW hevo.loads AS
    SELECT s.history::regclass, l.load_id, l.kind, l.label, l.role, l.started_at, l.source, l.format, l.snapshot_at,
           l.unloaded, coalesce(l.staged, 0) AS staged, coalesce(l.skipped, 0) AS skipped,
           coalesce(l.rejected, 0) AS rejected, coalesce(l.duplicates, 0) AS duplicates,
           coalesce(l.versions_added, 0) AS versions_added, coalesce(l.versions_changed, 0) AS versions_changed,
           coalesce(l.versions_removed, 0) AS versions_removed, coalesce(l.deleted, 0) AS deleted,
           coalesce(l.columns_added, '{}') AS columns_added, coalesce(l.columns_missing, '{}') AS columns_missing,
           l.elapsed, hevo_internal.named_scope(l.scope, s.column_names, s.first_names) AS scope,
           coalesce(l.committed_at, l.started_at + l.elapsed) AS committed_at
    FROM hevo_internal.readable_loads l JOIN hevo_internal.readable_settings s ON s.id = l.history;
COMMENT ON VIEW hevo.loads IS 'a row for each load: who loaded what, when, and with what result';

CREATE OR REPLACE VIEW hevo.rejects WITH (security_barrier) AS
    SELECT s.history::regclass, r.load_id, r.row_number, r.reason, r."row"
    FROM hevo_internal.rejects r JOIN hevo_internal.readable_settings s ON s.id = r.history
    WHERE NOT row_security_active(s.history);
COMMENT ON VIEW hevo.rejects IS 'the bad rows that loads set aside under on_error => ''reject''';

-- A load reports itself as a COPY, in the parameters that COPY leaves free: see src/pg/progress.cpp.
CREATE OR REPLACE VIEW hevo.progress AS
    SELECT p.pid, p.param19::oid::regclass AS history, nullif(p.param18, 0) AS load_id,
           (ARRAY['reading', 'waiting', 'comparing', 'sorting', 'writing'])[p.param17] AS phase,
           p.param16 AS rows_read, p.param15 AS records_merged, p.param14 AS rows_written
    FROM pg_stat_get_progress_info('COPY') p
    JOIN pg_database d ON d.oid = p.datid AND d.datname = current_database()
    LEFT JOIN hevo_internal.readable_settings s ON s.history::oid::bigint = p.param19
    -- The first build of a derived history has not committed its table yet.
    WHERE p.param20 = x'4845564F'::bigint
      AND coalesce(NOT row_security_active(s.history),
                   NOT EXISTS (SELECT FROM pg_class WHERE oid::bigint = p.param19));
COMMENT ON VIEW hevo.progress IS 'the phase and row counts of each running load';
