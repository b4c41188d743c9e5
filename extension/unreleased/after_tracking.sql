
REVOKE EXECUTE ON FUNCTION hevo_internal.settings_copy() FROM PUBLIC;
CREATE TRIGGER settings_copied AFTER UPDATE ON hevo_internal.settings
    FOR EACH ROW EXECUTE FUNCTION hevo_internal.copy_changed_settings();
ALTER TABLE hevo_internal.settings ENABLE ALWAYS TRIGGER settings_copied;

SELECT hevo_internal.update_tracking_trigger(oid) FROM pg_trigger
WHERE tgfoid = 'hevo_internal.record_changes()'::regprocedure;
