
-- Every update ends by dropping the functions that it has not defined again, and giving the new ones their grants.

DO $$
DECLARE
    obsolete text := (SELECT string_agg(p.oid::regprocedure::text, ', ') FROM hevo_internal.former_functions f
                      JOIN pg_proc p ON (p.oid, p.ctid) = (f.function, f.definition));
    remade record;
    item record;
BEGIN
    IF obsolete IS NOT NULL THEN
        EXECUTE 'DROP ROUTINE ' || obsolete;
    END IF;
    FOR remade IN
        SELECT p.oid::regprocedure AS function, p.proowner AS owner, f.acl AS former_acl,
               coalesce(p.proacl, acldefault('f', p.proowner)) AS acl
        FROM hevo_internal.former_functions f JOIN pg_proc p ON (p.pronamespace, p.proname) = (f.schema, f.name)
        WHERE f.acl IS NOT NULL AND p.oid NOT IN (SELECT function FROM hevo_internal.former_functions)
    LOOP
        PERFORM hevo_internal.revoke_from_others('ROUTINE ' || remade.function, remade.owner, remade.acl);
        FOR item IN SELECT * FROM aclexplode(remade.former_acl) LOOP
            EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO %s %s', remade.function,
                           coalesce(nullif(item.grantee, 0)::regrole::text, 'PUBLIC'),
                           CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        -- Grants made in this script count as the extension's own, and pg_dump would leave them out.
        DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid = remade.function;
    END LOOP;
END $$;

DROP TABLE hevo_internal.former_functions;
