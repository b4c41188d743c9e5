
GRANT INSERT (optional, time_zone), UPDATE (optional, time_zone, dropped_columns)
    ON hevo_internal.own_settings TO PUBLIC;

SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class WHERE oid = ANY ('{hevo_internal.repeats, hevo_internal.own_repeats}'::regclass[]);
GRANT SELECT, DELETE ON hevo_internal.own_repeats TO PUBLIC;

CREATE TRIGGER columns_excluded AFTER UPDATE OF exclude ON hevo_internal.settings
    FOR EACH ROW WHEN (NOT NEW.exclude <@ OLD.exclude) EXECUTE FUNCTION hevo_internal.apply_new_exclusions();

-- Releases up to 0.2.0 logged a query with its constants.
UPDATE hevo_internal.loads SET source = hevo_internal.without_constants(source)
WHERE source IS DISTINCT FROM hevo_internal.without_constants(source);
CREATE TRIGGER load_restored BEFORE INSERT ON hevo_internal.loads
    FOR EACH ROW EXECUTE FUNCTION hevo_internal.drop_restored_constants();

-- Releases up to 0.2.0 watched an attached table for INSERT alone, and only the partitions that it had then.
SELECT hevo_internal.complete_attachment(tgrelid, tgname) FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
WHERE tgfoid = 'hevo_internal.load_inserted()'::regprocedure AND c.relpersistence <> 't';
