
CREATE OR REPLACE FUNCTION hevo.derive(name text, query text, key text[], periods jsonb DEFAULT '{}',
                                       replace boolean DEFAULT false)
    RETURNS regclass AS 'MODULE_PATHNAME', 'hevo_derive' LANGUAGE c;
COMMENT ON FUNCTION hevo.derive IS 'make the history of a query over histories and tracked tables';

CREATE OR REPLACE FUNCTION hevo.refresh(history regclass DEFAULT NULL, rebuild boolean DEFAULT false)
    RETURNS SETOF hevo.load_result AS 'MODULE_PATHNAME', 'hevo_refresh' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION hevo.refresh IS 'bring a derived history up to date, or all that the role owns';

-- Carries an erasure or a prune to all that is derived from the history.
CREATE OR REPLACE FUNCTION hevo_internal.pass_on_removal(history regclass, is_erasure boolean) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_pass_on_removal' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.retype_derived_inputs() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_retype_derived_inputs' LANGUAGE c;

-- The module calls this with raised rights, once it has emptied the table.
CREATE OR REPLACE FUNCTION hevo_internal.store_derived_key(history regclass, key text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE hevo_internal.settings s SET key = store_derived_key.key WHERE s.history = store_derived_key.history;
    UPDATE hevo_internal.settings s SET long_key = hevo_internal.needs_long_key(s, s.history)
    WHERE s.history = store_derived_key.history;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.index_derived_key(history regclass, former_key text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings;
    name text;
BEGIN
    SELECT * INTO STRICT settings FROM hevo_internal.own_settings s WHERE s.history = index_derived_key.history;
    PERFORM hevo_internal.rekey(settings);
    FOR name IN SELECT unnest(former_key) EXCEPT SELECT unnest(settings.key) LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I DROP NOT NULL', history, name);
    END LOOP;
END $$;

-- DDL that may change what a query gives, though no row is written: a view or a function is replaced, a value of an
-- enum is renamed, a composite type is altered, or a relation whose whole row is read, as by to_jsonb(t).
CREATE OR REPLACE FUNCTION hevo_internal.outdate_derived_histories() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM hevo_internal.derivations) THEN
        RETURN;
    END IF;
    WITH RECURSIVE altered AS (
        SELECT t.tableoid AS class, t.oid AS object, t.relkind, t.reltype
        FROM pg_event_trigger_ddl_commands() c JOIN pg_class t ON (t.tableoid, t.oid) = (c.classid, c.objid)),
    changed (class, object) AS (
        SELECT classid, objid FROM pg_event_trigger_ddl_commands()
        WHERE command_tag LIKE 'CREATE %' OR command_tag = 'ALTER TYPE' AND hevo_internal.renames_enum_value(command)
        UNION
        SELECT 'pg_type'::regclass, reltype FROM altered WHERE relkind = 'c'
        UNION
        -- pg_depend does not tell a reference to the whole row from any other.
        SELECT t.class, r.ev_class
        FROM altered t JOIN pg_depend d ON (d.refclassid, d.refobjid) = (t.class, t.object)
        JOIN pg_rewrite r ON (d.classid, d.objid) = (r.tableoid, r.oid)
        WHERE strpos(r.ev_action::text, format(':varattno 0 :vartype %s ', t.reltype)) > 0
        UNION
        -- A rule stands for its view or history, and a column for its table.
        SELECT CASE WHEN r.oid IS NULL THEN d.classid ELSE 'pg_class'::regclass END, coalesce(r.ev_class, d.objid)
        FROM changed JOIN pg_depend d ON (d.refclassid, d.refobjid) = (changed.class, changed.object)
        LEFT JOIN pg_rewrite r ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
        WHERE TG_TAG = 'ALTER TYPE'
           OR NOT EXISTS (SELECT FROM pg_class WHERE (tableoid, oid) = (class, object) AND relkind <> 'v'))
    INSERT INTO hevo_internal.notes (history)
    SELECT s.id FROM changed JOIN hevo_internal.settings s ON (class, object) = ('pg_class'::regclass, s.history::oid)
    WHERE s.id IN (SELECT history FROM hevo_internal.derivations);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.forget_derivation(id uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM hevo_internal.derivations WHERE history = forget_derivation.id;
    DELETE FROM hevo_internal.derived_inputs WHERE history = forget_derivation.id;
    DELETE FROM hevo_internal.notes WHERE history = forget_derivation.id;
END;
