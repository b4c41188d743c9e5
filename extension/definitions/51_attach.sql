
-- Loads what is written to a staging table.

CREATE OR REPLACE FUNCTION hevo.attach(
    history regclass, staged regclass, on_error text DEFAULT 'stop', format text DEFAULT 'rows',
    object text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_feed(history, staged, 'staged', tracks => false);
    member regclass;
BEGIN
    on_error := coalesce(on_error, 'stop');
    format := coalesce(format, 'rows');
    PERFORM hevo_internal.check_attachment(history, staged, on_error, format, object);
    -- An INSERT fires the statement triggers of the table that it names, and of no other in its tree.
    FOR member IN SELECT * FROM hevo_internal.partitions_of(staged) LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER INSERT ON %s REFERENCING NEW TABLE AS hevo_new
                        EXECUTE FUNCTION hevo_internal.load_inserted(%L, %L, %L, %L)',
                       'hevo_load_' || hevo_internal.compact_id(settings), member, settings.id, on_error, format,
                       coalesce(object, ''));
    END LOOP;
END $$;
COMMENT ON FUNCTION hevo.attach IS 'load each INSERT or COPY into a staging table as one batch';
