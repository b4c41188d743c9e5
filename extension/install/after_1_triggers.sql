
-- Backends cache what these two tables hold.
CREATE TRIGGER settings_changed AFTER UPDATE OR DELETE ON hevo_internal.settings
    FOR EACH ROW EXECUTE FUNCTION hevo_internal.settings_changed();
ALTER TABLE hevo_internal.settings ENABLE ALWAYS TRIGGER settings_changed;
CREATE TRIGGER markers_changed AFTER INSERT OR UPDATE OR DELETE ON hevo_internal.markers
    FOR EACH ROW EXECUTE FUNCTION hevo_internal.markers_changed();
ALTER TABLE hevo_internal.markers ENABLE ALWAYS TRIGGER markers_changed;

CREATE TRIGGER settings_restored AFTER INSERT ON hevo_internal.settings
    FOR EACH ROW EXECUTE FUNCTION hevo_internal.check_restored_settings();
