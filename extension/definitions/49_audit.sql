
CREATE OR REPLACE FUNCTION hevo.as_known(history anyelement, known_at timestamptz) RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME', 'hevo_as_known' LANGUAGE c STABLE SUPPORT hevo_internal.lock_while_planning;
COMMENT ON FUNCTION hevo.as_known IS 'the versions that a history held at an earlier moment, before later loads';

CREATE OR REPLACE FUNCTION hevo_internal.shortened_keys(history regclass, since timestamptz) RETURNS SETOF jsonb
    AS 'MODULE_PATHNAME', 'hevo_shortened_keys' LANGUAGE c STABLE STRICT;

-- __hevo__loaded_at is when a load began, so the rows of loads that were still running at `since` count too.
CREATE OR REPLACE FUNCTION hevo.touched(history regclass, since timestamptz) RETURNS TABLE (key jsonb)
LANGUAGE plpgsql STABLE SUPPORT hevo_internal.lock_while_planning
SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' SET datestyle = 'ISO'
SET intervalstyle = 'postgres' SET extra_float_digits = 1 SET bytea_output = 'hex' AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.open_to_read(history);
    running timestamptz[] := ARRAY(SELECT l.started_at FROM hevo_internal.readable_loads l
                                   WHERE l.history = settings.id AND l.started_at <= since
                                     AND coalesce(l.committed_at, l.started_at + l.elapsed) > since);
BEGIN
    PERFORM hevo_internal.require_argument(since IS NOT NULL, 'since', 'Give a moment, or ''-infinity''.');
    PERFORM hevo_internal.check_has_records(settings);
    PERFORM hevo_internal.check_not_derived(history);
    RETURN QUERY EXECUTE format($query$
        SELECT %2$s FROM %1$s h
        WHERE h.__hevo__loaded_at >= hevo_internal.stored_like(h.__hevo__loaded_at, $3)
          AND (hevo_internal.instant(h.__hevo__loaded_at) > $2 OR hevo_internal.instant(h.__hevo__loaded_at) = ANY ($4))
        UNION SELECT * FROM hevo_internal.shortened_keys($1, $2)
        $query$, history, hevo_internal.json_of('h', hevo_internal.key_columns(settings)))
    USING history, since, least(since, (SELECT min(started) FROM unnest(running) started)), running;
END $$;
COMMENT ON FUNCTION hevo.touched IS 'the keys that had a version added, changed or removed since a moment';

CREATE OR REPLACE FUNCTION hevo_internal.all_events(history regclass, since timestamptz, until timestamptz)
RETURNS TABLE (key jsonb, at timestamptz, op text, data jsonb, actor text, transaction text, sequence bigint,
               load_id bigint)
    AS 'MODULE_PATHNAME', 'hevo_events' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.record_events(history regclass, since timestamptz, until timestamptz,
                                                       VARIADIC identity "any")
RETURNS TABLE (key jsonb, at timestamptz, op text, data jsonb, actor text, transaction text, sequence bigint,
               load_id bigint)
    AS 'MODULE_PATHNAME', 'hevo_events' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo.events(history regclass, record jsonb DEFAULT NULL, since timestamptz DEFAULT NULL,
                                       until timestamptz DEFAULT NULL)
RETURNS TABLE (key jsonb, at timestamptz, op text, data jsonb, actor text, transaction text, sequence bigint,
               load_id bigint)
LANGUAGE plpgsql STABLE SUPPORT hevo_internal.lock_while_planning
SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' SET datestyle = 'ISO'
SET intervalstyle = 'postgres' SET extra_float_digits = 1 SET bytea_output = 'hex' AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.open_to_read(history);
    source text := 'hevo_internal.all_events($2, $3, $4)';
BEGIN
    PERFORM hevo_internal.check_not_derived(history);
    IF record IS NOT NULL THEN
        record := hevo_internal.resolve_record(settings, record);
        source := format('%s, hevo_internal.record_events($2, $3, $4, %s)', hevo_internal.wanted_record(settings),
                         hevo_internal.wanted_identity(settings));
    END IF;
    RETURN QUERY EXECUTE format('SELECT e.key, e.at, e.op, e.data, e.actor, e.transaction, e.sequence, e.load_id
                                 FROM %s WITH ORDINALITY e ORDER BY e.at, e.ordinality', source)
    USING record, history, coalesce(since, '-infinity'), coalesce(until, 'infinity');
END $$;
COMMENT ON FUNCTION hevo.events IS 'every event in [since, until), of one record or of all, whatever it changed';

CREATE OR REPLACE FUNCTION hevo_internal.steps(history regclass, since timestamptz, until timestamptz, transaction text)
RETURNS TABLE (at timestamptz, transaction_id text, actor text, key jsonb, changed text[], before jsonb, after jsonb)
    AS 'MODULE_PATHNAME', 'hevo_steps' LANGUAGE c STABLE;

CREATE OR REPLACE FUNCTION hevo.trail(since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                      transaction text DEFAULT NULL)
RETURNS TABLE (at timestamptz, transaction_id text, actor text, history regclass, key jsonb, change text,
               changed text[], before jsonb, after jsonb)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' SET datestyle = 'ISO'
SET intervalstyle = 'postgres' SET extra_float_digits = 1 SET bytea_output = 'hex' SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH readable AS MATERIALIZED (
        SELECT s.history::regclass FROM hevo_internal.readable_settings s
        WHERE s.audit AND NOT row_security_active(s.history))
    SELECT step.at, step.transaction_id, step.actor, readable.history, step.key,
           hevo_internal.change_name(step.before, step.after), step.changed, step.before, step.after
    FROM readable, hevo_internal.steps(readable.history, since, until, transaction) WITH ORDINALITY step
    ORDER BY step.at, readable.history, step.ordinality;
END $$;
COMMENT ON FUNCTION hevo.trail IS 'what each transaction in [since, until) did to each record of the audited histories';

-- Only a superuser may make an index in this schema. Anyone may call this, as it only makes indexes that are missing.
CREATE OR REPLACE FUNCTION hevo_internal.index_audited_memos(history regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := (SELECT s FROM hevo_internal.settings s
                                        WHERE s.history = index_audited_memos.history AND s.audit);
    memos regclass := to_regclass(hevo_internal.memo_table(settings));
BEGIN
    IF memos IS NOT NULL AND to_regclass(hevo_internal.memo_table(settings) || '_time') IS NULL THEN
        EXECUTE format('CREATE INDEX memory_%1$s_transaction ON %2$s (__hevo__transaction COLLATE "C");
                        CREATE INDEX memory_%1$s_time ON %2$s (__hevo_memo_millisecond)',
                       hevo_internal.compact_id(settings), memos);
    END IF;
END $$;

-- With these, the cost of hevo.trail and hevo.revert follows the answer: see src/read/steps.h.
CREATE OR REPLACE FUNCTION hevo_internal.index_audit_trail(history regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    definition text;
BEGIN
    FOR definition IN
        SELECT name || collating
        FROM (VALUES ('__hevo__transaction', ' COLLATE "C"'), ('__hevo__valid_from', '')) wanted (name, collating)
        WHERE NOT EXISTS (SELECT FROM pg_index i JOIN pg_attribute a ON (a.attrelid, a.attnum) = (indrelid, indkey[0])
                          WHERE indrelid = history AND attname = name AND indpred IS NULL
                            AND indcollation[0] IN (0, '"C"'::regcollation))
    LOOP
        EXECUTE format('CREATE INDEX ON %s (%s)', history, definition);
    END LOOP;
    PERFORM hevo_internal.index_audited_memos(history);
END $$;

-- The two columns are data columns, so the memo table has them too. The setting makes loads carry them.
CREATE OR REPLACE FUNCTION hevo_internal.start_audit(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY hevo_internal.audit_columns(settings) LOOP
        IF hevo_internal.column_type(settings.history, name) IS NULL THEN
            EXECUTE format('ALTER TABLE %s ADD %I text', settings.history, name);
        ELSIF hevo_internal.column_type(settings.history, name) <> 'text'::regtype THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('an audit trail needs column "%s" of %s to be text', name, settings.history),
                HINT = 'Change its type, or rename it.';
        END IF;
    END LOOP;
    UPDATE hevo_internal.own_settings s SET audit = true WHERE s.id = settings.id;
    PERFORM hevo_internal.index_audit_trail(settings.history);
END $$;
