
-- Every update begins by clearing away the functions that it will define anew.

CREATE TABLE hevo_internal.former_functions AS
    SELECT p.oid AS function, p.ctid AS definition, p.pronamespace AS schema, p.proname AS name, p.proacl AS acl
    FROM pg_proc p JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_proc'::regclass, p.oid, 'e')
    WHERE d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'hevo_history')
      AND p.proname NOT IN ('table_name_in', 'table_name_out')
      -- A public function stays, for the sake of users' objects, unless it has gained arguments.
      AND (p.pronamespace = 'hevo_internal'::regnamespace
           OR (p.proname, p.pronargs) IN (('create_history', 15), ('create_history', 17), ('alter_history', 9),
                                          ('alter_history', 12), ('load_snapshot', 9), ('adopt', 3), ('unload', 2),
                                          ('follow', 4)));

DO $$
DECLARE
    trigger_name name;
    emptied record;
    former record;
    dropped_any boolean := true;
    dependents text;
BEGIN
    -- Nothing must react to this script's own DDL while half of the functions are new.
    FOR trigger_name IN
        SELECT evtname FROM pg_event_trigger WHERE evtfoid IN (SELECT function FROM hevo_internal.former_functions)
    LOOP
        EXECUTE format('DROP EVENT TRIGGER %I', trigger_name);
    END LOOP;

    -- Users' objects may depend on our views, so these stay. Until they are defined again they call no function.
    FOR emptied IN
        SELECT c.oid::regclass AS view,
               string_agg(format('NULL::%s%s AS %I', format_type(atttypid, atttypmod),
                                 ' COLLATE ' || nullif(attcollation, 0)::regcollation, attname),
                          ', ' ORDER BY attnum) AS columns
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_class'::regclass, c.oid, 'e')
        WHERE c.relkind = 'v' AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'hevo_history')
        GROUP BY c.oid
    LOOP
        EXECUTE format('CREATE OR REPLACE VIEW %s AS SELECT %s', emptied.view, emptied.columns);
    END LOOP;

    -- Functions depend on each other, so this takes rounds. One that something else needs is replaced in place.
    WHILE dropped_any LOOP
        dropped_any := false;
        FOR former IN
            SELECT f.function::regprocedure FROM hevo_internal.former_functions f JOIN pg_proc p ON p.oid = f.function
            WHERE NOT EXISTS (SELECT FROM pg_depend WHERE (refclassid, refobjid) = ('pg_proc'::regclass, f.function))
        LOOP
            EXECUTE format('DROP ROUTINE %s', former.function);
            dropped_any := true;
        END LOOP;
    END LOOP;

    -- Of these, only a user's object can depend on a public one, or on the earlier signatures that 0.2.0 kept.
    SELECT string_agg(DISTINCT format('%s calls %s', pg_describe_object(d.classid, d.objid, 0), f.name), '; ')
    INTO dependents
    FROM hevo_internal.former_functions f
    JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_proc'::regclass, f.function)
    WHERE f.schema = 'hevo'::regnamespace OR f.name LIKE '%\_0\_1';
    IF dependents IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = 'cannot update hevo_history, as other objects depend on functions that gain arguments',
            DETAIL = dependents || '.',
            HINT = 'Drop those objects, update the extension, and make them again as they were.';
    END IF;
END $$;
