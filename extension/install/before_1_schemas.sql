
-- PostgreSQL adopts a schema that already has the control file's name. Its owner could replace our functions, and a
-- function already in it could be a closer match than ours.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_namespace n JOIN pg_roles owner ON owner.oid = n.nspowner
               WHERE n.nspname = 'hevo'
                 AND (NOT owner.rolsuper OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid))) THEN
        RAISE duplicate_schema USING MESSAGE = 'schema "hevo" exists already',
            DETAIL = 'It holds functions, or does not belong to a superuser.', HINT = 'Rename or drop that schema.';
    END IF;
END $$;

CREATE SCHEMA hevo_internal;
COMMENT ON SCHEMA hevo IS 'hevo_history: functions and views';
COMMENT ON SCHEMA hevo_internal IS 'hevo_history: private functions, and what each history remembers';
