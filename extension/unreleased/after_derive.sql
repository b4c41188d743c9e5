
SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class
WHERE oid IN ('hevo_internal.derivations'::regclass, 'hevo_internal.derived_inputs'::regclass,
              'hevo_internal.notes'::regclass);
