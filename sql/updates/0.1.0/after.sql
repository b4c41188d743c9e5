
DROP FUNCTION hevo_internal.obsolete_create_history;

SELECT hevo_internal.add_memo_columns(to_regclass(hevo_internal.memo_table(s))) FROM hevo_internal.settings s;

GRANT INSERT (skew), UPDATE (skew) ON hevo_internal.own_settings TO PUBLIC;

-- Who may call a function passes to its new signature.
DO $$
DECLARE
    moved record;
    item record;
BEGIN
    FOR moved IN
        SELECT old.oid::regprocedure AS old, old.proacl AS old_acl, new.oid::regprocedure AS new, new.proowner AS owner,
               coalesce(new.proacl, acldefault('f', new.proowner)) AS new_acl
        FROM pg_proc old JOIN pg_proc new ON old.proname = new.proname || '_0_1'
        WHERE old.pronamespace = 'hevo_internal'::regnamespace AND new.pronamespace = 'hevo'::regnamespace
          AND old.proacl IS NOT NULL
    LOOP
        PERFORM hevo_internal.revoke_from_others('FUNCTION ' || moved.new, moved.owner, moved.new_acl);
        FOR item IN SELECT * FROM aclexplode(moved.old_acl) LOOP
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s %s', moved.new,
                           coalesce(nullif(item.grantee, 0)::regrole::text, 'PUBLIC'),
                           CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        PERFORM hevo_internal.revoke_from_others('FUNCTION ' || moved.old, moved.owner, moved.old_acl);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', moved.old);
        -- Grants made in this script count as the extension's own, and pg_dump would leave them out.
        DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid IN (moved.old, moved.new);
    END LOOP;
END $$;
