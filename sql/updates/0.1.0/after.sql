
-- Only new objects get their grants here. The others keep what users have granted or revoked.
SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class WHERE oid = 'hevo_internal.key_claims'::regclass;

CREATE TRIGGER settings_restored AFTER INSERT ON hevo_internal.settings
    FOR EACH ROW EXECUTE FUNCTION hevo_internal.check_restored_settings();
