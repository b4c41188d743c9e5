
-- Loads read memos and markers only from the millisecond of their oldest event on, and take the state before it from
-- the versions. So once older events are refused, older memos and markers can go.
CREATE OR REPLACE FUNCTION hevo.seal(history regclass, before timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_change(history);
    boundary timestamptz := date_trunc('milliseconds', before, 'UTC');
BEGIN
    PERFORM hevo_internal.require_argument(before IS NOT NULL, 'before', 'Give the oldest time still to accept.');
    IF before > clock_timestamp() AND before > hevo_internal.next_instant(settings) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot seal history %s up to %s, which is in the future', history, before),
            DETAIL = 'A seal cannot be lifted, and every event until then would be refused.',
            HINT = 'Give a time that has passed.';
    END IF;

    UPDATE hevo_internal.own_settings s SET sealed_before = greatest(s.sealed_before, nullif(boundary, '-infinity'))
    WHERE s.id = settings.id;
    EXECUTE format('DELETE FROM %s WHERE CASE WHEN isfinite(__hevo_memo_millisecond) THEN __hevo_memo_millisecond
                                              ELSE __hevo__source_modified_at END < $1',
                   hevo_internal.memo_table(settings))
    USING boundary;
    DELETE FROM hevo_internal.own_markers m WHERE m.history = settings.id AND m.at < boundary;
END $$;
COMMENT ON FUNCTION hevo.seal IS 'refuse events older than a time, and free what was remembered for their sake';

CREATE OR REPLACE FUNCTION hevo_internal.prune(caller_path text, history regclass, before timestamptz) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    removed bigint;
BEGIN
    PERFORM hevo.seal(history, before);
    PERFORM hevo_internal.check_sees_every_row(history);
    removed := hevo_internal.execute_under(
        caller_path,
        format('DELETE FROM %s h WHERE NOT hevo_internal.ends_after(h.*, $1)', hevo_internal.qualified_name(history)),
        date_trunc('milliseconds', before, 'UTC') - interval '1 microsecond');
    UPDATE hevo_internal.own_settings s SET pruned_at = clock_timestamp()
    WHERE s.history = prune.history AND removed > 0;
    PERFORM hevo_internal.record_prune(history, before);
    RETURN removed;
END $$;

CREATE OR REPLACE FUNCTION hevo.prune(history regclass, before timestamptz) RETURNS bigint
LANGUAGE sql RETURN hevo_internal.prune(current_setting('search_path'), history, before);
COMMENT ON FUNCTION hevo.prune IS 'seal a history, delete the versions that had ended before that time, and count them';
