
-- Takes the erased records out of the scopes of snapshots, and the history's values out of the planner's statistics.
CREATE OR REPLACE FUNCTION hevo_internal.erase_from_catalogs(history regclass) RETURNS void
AS 'MODULE_PATHNAME', 'hevo_erase_from_catalogs' LANGUAGE c;

-- A regular expression for a value as a whole word: as it is, or escaped for SQL, JSON, or JSON inside JSON.
CREATE OR REPLACE FUNCTION hevo_internal.word_pattern(value text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT format('(?<![[:alnum:]_])(%s)(?![[:alnum:]_])',
                      string_agg(DISTINCT regexp_replace(spelling, '[][\\^$.|?*+(){}]', '\\\&', 'g'), '|'))
        FROM left(substr(to_jsonb(value)::text, 2), -1) escaped,
             unnest(ARRAY[value, replace(value, '''', ''''''), escaped,
                          left(substr(to_jsonb(escaped)::text, 2), -1)]) spelling);

-- The salted hashes under which the record is known: that of the key given, and those of the rows that it finds.
CREATE OR REPLACE FUNCTION hevo_internal.record_digests(settings hevo_internal.settings, record jsonb) RETURNS bytea[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    digests bytea[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT hevo_internal.record_digest($2, %1$s) FROM %2$s
                                 UNION SELECT hevo_internal.record_digest($2, %3$s) FROM %4$s r WHERE %6$s
                                 UNION SELECT hevo_internal.record_digest($2, %3$s) FROM %5$s r WHERE %6$s)',
                   hevo_internal.wanted_identity(settings), hevo_internal.wanted_record(settings),
                   hevo_internal.identity_of('r', settings), settings.history, hevo_internal.memo_table(settings),
                   hevo_internal.is_wanted('r', settings))
    INTO digests USING record, settings.salt;
    RETURN digests;
END $$;

-- Where a row or a query could not be read as a record, any that spells the whole key is taken to be about it.
CREATE OR REPLACE FUNCTION hevo_internal.erase_mentions(settings hevo_internal.settings, record jsonb, digests bytea[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    words text[] := ARRAY(SELECT hevo_internal.word_pattern(value) FROM jsonb_each_text(record));
    had_former_key boolean;
BEGIN
    DELETE FROM hevo_internal.own_rejects r
    WHERE r.history = settings.id AND coalesce(r.digest = ANY (digests), r."row"::text ~* ALL (words));
    UPDATE hevo_internal.own_loads
    SET source = CASE WHEN source ~* ALL (words) THEN '(erased)' ELSE source END,
        label = CASE WHEN label ~* ALL (words) THEN '(erased)' ELSE label END
    WHERE history = settings.id AND (source ~* ALL (words) OR label ~* ALL (words));

    -- The delete of a former key names the key that took its place. That one then has a memo of a transfer.
    EXECUTE format($query$SELECT EXISTS (SELECT FROM %s r WHERE %s AND r.__hevo_memo_origin = 'i')$query$,
                   hevo_internal.memo_table(settings), hevo_internal.is_wanted('r', settings))
    INTO had_former_key USING record;
    IF NOT had_former_key THEN
        RETURN;
    END IF;
    EXECUTE format($query$
        UPDATE %s SET __hevo_memo_link = NULL
        WHERE __hevo_op_type = 'D' AND (__hevo_memo_link ->> 'digest' = ANY ($1) OR __hevo_memo_link -> 'key' = $2)
        $query$, hevo_internal.memo_table(settings))
    USING ARRAY(SELECT encode(digest, 'hex') FROM unnest(digests) digest),
          (SELECT jsonb_agg(record ->> name) FROM unnest(hevo_internal.key_columns(settings)) name);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.erase(caller_path text, history regclass, record jsonb) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_change(history);
    resolved jsonb := hevo_internal.resolve_record(settings, record);
    condition text := hevo_internal.is_wanted('r', settings);
    digests bytea[] := hevo_internal.record_digests(settings, resolved);
    newest timestamptz;
    removed bigint;
BEGIN
    PERFORM hevo_internal.check_not_derived(history);
    PERFORM hevo_internal.check_sees_every_row(history);
    EXECUTE hevo_internal.newest_event_query(settings, condition) INTO newest USING resolved;
    WITH earlier AS (DELETE FROM hevo_internal.own_erasures e
                     WHERE e.history = settings.id AND e.digest = ANY (digests) RETURNING e.until)
    SELECT greatest(clock_timestamp(), newest, max(until)) INTO newest FROM earlier;
    INSERT INTO hevo_internal.own_erasures SELECT settings.id, unnest(digests), newest;
    UPDATE hevo_internal.own_settings s SET has_erasures = true WHERE s.id = settings.id;

    PERFORM hevo_internal.erase_from_catalogs(history);
    PERFORM hevo_internal.erase_mentions(settings, resolved, digests);
    EXECUTE format('DELETE FROM %s r WHERE %s', hevo_internal.memo_table(settings), condition) USING resolved;
    removed := hevo_internal.remove_versions_under(caller_path, history, condition, resolved);
    PERFORM hevo_internal.pass_on_removal(history, is_erasure => true);
    RETURN removed;
END $$;

CREATE OR REPLACE FUNCTION hevo.erase(history regclass, record jsonb) RETURNS bigint
LANGUAGE sql
BEGIN ATOMIC
    SELECT hevo.flush();
    SELECT hevo_internal.erase(current_setting('search_path'), history, record);
END;
COMMENT ON FUNCTION hevo.erase IS 'remove every trace of one record, keep its older events out, and count its versions';
