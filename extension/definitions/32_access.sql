
-- The private tables have no grants. Functions run with their caller's rights, and reach them through these views.

CREATE OR REPLACE VIEW hevo_internal.readable_settings WITH (security_barrier) AS
    SELECT s.* FROM hevo_internal.settings s JOIN pg_class c ON c.oid = s.history
    WHERE has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE');

CREATE OR REPLACE VIEW hevo_internal.readable_loads WITH (security_barrier) AS
    SELECT * FROM hevo_internal.loads
    WHERE history IN (SELECT s.id FROM hevo_internal.readable_settings s WHERE NOT row_security_active(s.history));

-- A memo table is never a history: DDL that is mirrored onto it with raised rights must end there. Nor is a temporary
-- table, which would go unnoticed and leave its row to the next table with that OID.
CREATE OR REPLACE VIEW hevo_internal.own_settings WITH (security_barrier) AS
    SELECT * FROM hevo_internal.settings s
    WHERE EXISTS (SELECT FROM pg_class c
                  WHERE c.oid = s.history AND pg_has_role(c.relowner, 'USAGE') AND c.relkind IN ('r', 'p')
                    AND c.relpersistence <> 't' AND c.relnamespace <> to_regnamespace('hevo_internal'))
    WITH CHECK OPTION;

CREATE OR REPLACE VIEW hevo_internal.own_loads WITH (security_barrier) AS
    SELECT * FROM hevo_internal.loads WHERE history IN (SELECT id FROM hevo_internal.own_settings) WITH CHECK OPTION;
CREATE OR REPLACE VIEW hevo_internal.own_rejects WITH (security_barrier) AS
    SELECT * FROM hevo_internal.rejects WHERE history IN (SELECT id FROM hevo_internal.own_settings) WITH CHECK OPTION;
CREATE OR REPLACE VIEW hevo_internal.own_markers WITH (security_barrier) AS
    SELECT * FROM hevo_internal.markers WHERE history IN (SELECT id FROM hevo_internal.own_settings) WITH CHECK OPTION;
CREATE OR REPLACE VIEW hevo_internal.own_erasures WITH (security_barrier) AS
    SELECT * FROM hevo_internal.erasures WHERE history IN (SELECT id FROM hevo_internal.own_settings) WITH CHECK OPTION;

CREATE OR REPLACE FUNCTION hevo_internal.settings_to_read(history regclass) RETURNS hevo_internal.settings
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings;
BEGIN
    PERFORM hevo_internal.require_argument(history IS NOT NULL, 'history', 'Name a table from hevo.histories.');
    PERFORM hevo_internal.check_readable(history);
    SELECT * INTO settings FROM hevo_internal.readable_settings s WHERE s.history = settings_to_read.history;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = format('history %s is newer than this transaction', history),
            HINT = 'Run the transaction again.';
    END IF;
    RETURN settings;
END $$;

-- For a function that goes on to read the versions.
CREATE OR REPLACE FUNCTION hevo_internal.open_to_read(history regclass) RETURNS hevo_internal.settings
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_read(history);
BEGIN
    PERFORM hevo_internal.begin_reading(history);
    RETURN settings;
END $$;

-- For the owner only. Keeps loads out until the transaction ends.
CREATE OR REPLACE FUNCTION hevo_internal.settings_to_change(history regclass) RETURNS hevo_internal.settings
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.require_argument(history IS NOT NULL, 'history', 'Name a table from hevo.histories.');
    PERFORM hevo_internal.begin_upkeep(history);
    RETURN hevo_internal.settings_to_read(history);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_owns(relation regclass, to_do text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner regrole := (SELECT relowner::regrole FROM pg_class WHERE oid = relation);
BEGIN
    IF NOT pg_has_role(owner, 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied: must be owner of table %s to %s', relation, to_do),
            HINT = format('Do it as role %s.', owner);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_sees_every_row(relation regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF row_security_active(relation) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied: row-level security applies to table %s', relation),
            DETAIL = 'This takes every row, whatever a policy hides.',
            HINT = 'Use a role that is exempt from the table''s policies.';
    END IF;
END $$;

-- For a statement that fires users' triggers, which expect their own search_path. It must qualify every name and
-- operator. Returns its row count.
CREATE OR REPLACE FUNCTION hevo_internal.execute_under(caller_path text, statement text, parameter anyelement)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    affected bigint;
BEGIN
    PERFORM set_config('search_path', caller_path, true);
    EXECUTE statement USING parameter;
    GET DIAGNOSTICS affected = ROW_COUNT;
    RETURN affected;
END $$;

-- Takes back what ALTER DEFAULT PRIVILEGES has granted on an object, which is spelled as REVOKE wants it.
CREATE OR REPLACE FUNCTION hevo_internal.revoke_from_others(object text, owner oid, acl aclitem[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    other oid;
BEGIN
    FOR other IN SELECT DISTINCT grantee FROM aclexplode(acl) WHERE grantee <> owner LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', object, coalesce(nullif(other, 0)::regrole::text, 'PUBLIC'));
    END LOOP;
END $$;
