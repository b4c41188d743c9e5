
-- A dump of the schema alone has no rows of the private tables. So a history that triggers feed keeps a copy of its
-- settings in the argument of a trigger, which is dumped, and a database that lacks them takes them from there when it
-- first needs them. Not sooner, as a restore of the data may follow and bring the rows themselves.

-- Only a superuser may make a trigger that names this function, so the argument can be trusted.
CREATE OR REPLACE FUNCTION hevo_internal.settings_copy() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.settings_copies() RETURNS TABLE (history regclass, copy jsonb)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT tgrelid, convert_from(rtrim(tgargs, '\x00'), getdatabaseencoding())::jsonb FROM pg_trigger
    WHERE tgfoid = 'hevo_internal.settings_copy()'::regprocedure;
END;

-- Anyone may call this: it acts only where the copy of such a history is missing or out of date. Everyone can read
-- the copy, which therefore has nothing that comes from the rows, nor the salt.
CREATE OR REPLACE FUNCTION hevo_internal.copy_settings(history regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := (SELECT s FROM hevo_internal.settings s WHERE s.history = copy_settings.history);
    present jsonb := (SELECT c.copy FROM hevo_internal.settings_copies() c WHERE c.history = copy_settings.history);
    wanted jsonb := jsonb_build_object(
        'settings', jsonb_strip_nulls(to_jsonb(settings)) - ARRAY[
            'history', 'salt', 'sealed_before', 'has_erasures', 'pruned_at', 'log_begins_at', 'kept_last_fine_start'],
        'renames', (SELECT jsonb_object_agg(r.live_name, r.name) FROM hevo_internal.renames r
                    WHERE r.history = settings.id),
        'schema', hevo_internal.declaration_copy(settings.id));
BEGIN
    IF settings.id IS NULL OR present = wanted THEN
        RETURN;
    ELSIF present IS NOT NULL OR EXISTS (SELECT FROM hevo_internal.feeding_triggers(settings)) THEN
        EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER TRUNCATE ON %s
                        EXECUTE FUNCTION hevo_internal.settings_copy(%L)',
                       'hevo_settings_' || hevo_internal.compact_id(settings), history, wanted);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.copy_changed_settings() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.copy_settings(c.history) FROM hevo_internal.settings_copies() c WHERE c.history = NEW.history;
    RETURN NULL;
END $$;

-- Returns the histories that have got their settings back. Anyone may call this. A replica's session spares the rows
-- the trigger that takes them for a restore of the data.
CREATE OR REPLACE FUNCTION hevo_internal.revive_histories() RETURNS SETOF regclass
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    lost record;
    revived uuid;
    settings hevo_internal.settings;
BEGIN
    FOR lost IN
        SELECT c.history, c.copy -> 'settings' || jsonb_build_object('history', c.history::text) AS settings,
               nullif(c.copy -> 'renames', 'null') AS renames, nullif(c.copy -> 'schema', 'null') AS schema
        FROM hevo_internal.settings_copies() c
        WHERE hevo_internal.find_history((c.copy -> 'settings' ->> 'id')::uuid) IS NULL ORDER BY c.history
    LOOP
        EXECUTE format('INSERT INTO hevo_internal.settings (%1$s)
                        SELECT %1$s FROM jsonb_populate_record(NULL::hevo_internal.settings, $1)
                        ON CONFLICT DO NOTHING RETURNING id',
                       hevo_internal.quoted_list(ARRAY(SELECT jsonb_object_keys(lost.settings))))
        INTO revived USING lost.settings;
        SELECT * INTO settings FROM hevo_internal.settings s WHERE s.id = revived;
        CONTINUE WHEN NOT FOUND;
        INSERT INTO hevo_internal.renames (live, history, live_name, name)
        SELECT t.source_table, settings.id, r.key, r.value
        FROM hevo_internal.feeding_tables(settings) t, jsonb_each_text(lost.renames) r WHERE t.tracks;
        PERFORM hevo_internal.revive_declaration(settings, lost.schema) WHERE lost.schema IS NOT NULL;
        RETURN NEXT lost.history;
    END LOOP;
END $$;
