
SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class WHERE oid = 'hevo_internal.objects'::regclass;
