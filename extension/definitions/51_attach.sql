
-- Loads what is written to a staging table. src/sources/loading/attachment.h describes the triggers.

CREATE OR REPLACE FUNCTION hevo_internal.complete_attachment(staged regclass, trigger_name name) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_complete_attachment' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.keep_attached() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_keep_attached' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo.attach(
    history regclass, staged regclass, on_error text DEFAULT 'stop', format text DEFAULT 'rows',
    object text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_feed(history, staged, 'staged', tracks => false);
    trigger_name name := 'hevo_load_' || hevo_internal.compact_id(settings);
BEGIN
    on_error := coalesce(on_error, 'stop');
    format := coalesce(format, 'rows');
    PERFORM hevo_internal.check_attachment(history, staged, on_error, format, object);
    EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER INSERT ON %s REFERENCING NEW TABLE AS hevo_staged
                    EXECUTE FUNCTION hevo_internal.load_inserted(%L, %L, %L, %L)',
                   trigger_name, staged, settings.id, on_error, format, coalesce(object, ''));
    PERFORM hevo_internal.complete_attachment(staged, trigger_name);
END $$;
COMMENT ON FUNCTION hevo.attach IS 'load the rows that each statement writes to a staging table as a batch';
