
-- A condition for the memos `m` that an audit trail needs for ever: all those of a record's millisecond in which a
-- named actor or transaction deleted it, or was overtaken.
CREATE OR REPLACE FUNCTION hevo_internal.is_in_trail(settings hevo_internal.settings) RETURNS text
LANGUAGE sql STABLE
RETURN CASE WHEN (settings).audit THEN format($condition$
    EXISTS (SELECT FROM (SELECT k.ctid, bool_or(coalesce(k.__hevo__actor, k.__hevo__transaction) IS NOT NULL
                                                AND (k.__hevo_op_type = 'D' OR k.__hevo_memo_echo IS NOT TRUE
                                                                               AND k.__hevo_memo_began IS NOT TRUE))
                                        OVER (PARTITION BY %s, k.__hevo_memo_millisecond)
                         FROM %s k WHERE isfinite(k.__hevo_memo_millisecond)) memo (place, is_needed)
            WHERE is_needed AND place = m.ctid)
    $condition$, hevo_internal.identity_of('k', settings), hevo_internal.memo_table(settings)) ELSE 'false' END;

-- Loads read memos and markers only from the millisecond of their oldest event on, and take the state before it from
-- the versions. So once older events are refused, older memos and markers can go.
CREATE OR REPLACE FUNCTION hevo.seal(history regclass, before timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_change(history);
    boundary timestamptz := date_trunc('milliseconds', before, 'UTC');
BEGIN
    PERFORM hevo_internal.check_not_derived(history);
    PERFORM hevo_internal.require_argument(before IS NOT NULL, 'before', 'Give the oldest time still to accept.');
    IF before > clock_timestamp() AND before > hevo_internal.next_instant(settings) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot seal history %s up to %s, which is in the future', history, before),
            DETAIL = 'A seal cannot be lifted, and every event until then would be refused.',
            HINT = 'Give a time that has passed.';
    END IF;

    -- The seal is all that tells how far an earlier release has pruned, so note that before it moves.
    PERFORM hevo_internal.record_prune(history, '-infinity');
    UPDATE hevo_internal.own_settings s SET sealed_before = greatest(s.sealed_before, nullif(boundary, '-infinity'))
    WHERE s.id = settings.id;
    EXECUTE format('DELETE FROM %s m WHERE CASE WHEN isfinite(__hevo_memo_millisecond) THEN __hevo_memo_millisecond
                                                ELSE __hevo__source_modified_at END < $1 AND NOT %s',
                   hevo_internal.memo_table(settings), hevo_internal.is_in_trail(settings))
    USING boundary;
    DELETE FROM hevo_internal.own_markers m WHERE m.history = settings.id AND m.at < boundary;
END $$;
COMMENT ON FUNCTION hevo.seal IS 'refuse events older than a time, and free what was remembered for their sake';

-- Deletes the rows `r` that meet a condition, in which $1 is the parameter, and counts them.
CREATE OR REPLACE FUNCTION hevo_internal.remove_versions(history regclass, condition text, parameter anyelement)
RETURNS bigint AS 'MODULE_PATHNAME', 'hevo_remove_versions' LANGUAGE c STRICT;

-- Users' triggers expect their own search_path, so the condition must qualify every name and operator.
CREATE OR REPLACE FUNCTION hevo_internal.remove_versions_under(caller_path text, history regclass, condition text,
                                                               parameter anyelement) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('search_path', caller_path, true);
    RETURN hevo_internal.remove_versions(history, condition, parameter);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.prune(caller_path text, history regclass, before timestamptz) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    removed bigint;
BEGIN
    PERFORM hevo.seal(history, before);
    PERFORM hevo_internal.check_sees_every_row(history);
    removed := hevo_internal.remove_versions_under(caller_path, history, 'NOT hevo_internal.ends_after(r.*, $1)',
                                                   date_trunc('milliseconds', before, 'UTC') - interval '1 microsecond');
    EXECUTE format('DELETE FROM %s WHERE isfinite(__hevo_memo_millisecond) AND __hevo_memo_millisecond < $1',
                   hevo_internal.memo_table(hevo_internal.settings_to_read(history)))
    USING date_trunc('milliseconds', before, 'UTC');
    UPDATE hevo_internal.own_settings s SET pruned_at = clock_timestamp()
    WHERE s.history = prune.history AND removed > 0;
    PERFORM hevo_internal.record_prune(history, before);
    PERFORM hevo_internal.pass_on_removal(history, is_erasure => false);
    RETURN removed;
END $$;

CREATE OR REPLACE FUNCTION hevo.prune(history regclass, before timestamptz) RETURNS bigint
LANGUAGE sql RETURN hevo_internal.prune(current_setting('search_path'), history, before);
COMMENT ON FUNCTION hevo.prune IS 'seal a history, delete the versions that had ended before that time, and count them';
