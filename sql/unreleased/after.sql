
CREATE TRIGGER settings_restored AFTER INSERT ON hevo_internal.settings
    FOR EACH ROW EXECUTE FUNCTION hevo_internal.check_restored_settings();

-- Only new objects get their grants here. An update leaves what users have granted or revoked on the others.
SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class WHERE oid IN ('hevo_internal.key_claims'::regclass, 'hevo_internal.skews'::regclass);
