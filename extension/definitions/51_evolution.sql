
-- Giving a history the changed columns of its source: see src/schema/evolution.h.

-- `targets` has an element for each of `columns`. With a `copy_reason`, the source must be copied again. `successors`
-- are the columns whose earlier values are now under a name with _former.
CREATE OR REPLACE FUNCTION hevo_internal.evolve_history(history regclass, columns hevo_internal.source_column[],
                                                        OUT targets text[], OUT copy_reason text, OUT successors text[])
    AS 'MODULE_PATHNAME', 'hevo_evolve_history' LANGUAGE c STRICT;

-- The value in the type of `example`, as a load would convert it. It fails where that would lose something.
CREATE OR REPLACE FUNCTION hevo_internal.converted(value anyelement, example anycompatible, typmod integer,
                                                   keeps_text boolean) RETURNS anycompatible
    AS 'MODULE_PATHNAME', 'hevo_converted' LANGUAGE c STABLE;

CREATE OR REPLACE FUNCTION hevo_internal.printed(value anyelement) RETURNS text
    AS 'MODULE_PATHNAME', 'hevo_printed' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION hevo_internal.name_with_suffix(name text, suffix text, number integer) RETURNS text
    AS 'MODULE_PATHNAME', 'hevo_name_with_suffix' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- The settings that name the column follow it to its new name, and must hold for its successor too.
CREATE OR REPLACE FUNCTION hevo_internal.set_column_aside(history regclass, name text, new_name text, successor text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s RENAME %I TO %I', history, name, new_name);
    UPDATE hevo_internal.own_settings s
    SET untracked = s.untracked || ARRAY(SELECT successor WHERE new_name = ANY (s.untracked)),
        exclude = s.exclude || ARRAY(SELECT successor || substr(path, length(new_name) + 1)
                                     FROM unnest(s.exclude) path WHERE starts_with(path, new_name || '.')),
        time_column = CASE s.time_column WHEN new_name THEN successor ELSE s.time_column END
    WHERE s.history = set_column_aside.history;
END $$;

-- The name that a column had before it was set aside.
CREATE OR REPLACE FUNCTION hevo_internal.without_former(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(name, '_former\d*$', '');

-- For the history of a table that has taken a name under which these columns are excluded.
CREATE OR REPLACE FUNCTION hevo_internal.drop_columns_excluded_for(table_name text, history regclass, excluded text[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text;
BEGIN
    FOR name IN
        SELECT stored FROM hevo_internal.settings_to_read(history) s, unnest(s.column_names) stored
        WHERE stored <> ALL (s.key || hevo_internal.audit_columns(s))
          AND ARRAY[stored, hevo_internal.without_former(stored)] && excluded
    LOOP
        EXECUTE format('ALTER TABLE %s DROP COLUMN %I', history, name);
        RAISE NOTICE 'dropped column "%" of history %, as it is excluded for table %', name, history, table_name;
    END LOOP;
END $$;

-- Drops the views that use these columns, each before those that it reads. Empty if there are none.
CREATE OR REPLACE FUNCTION hevo_internal.drop_views_script(relation regclass, columns text[]) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH RECURSIVE reader (view, depth) AS (
        SELECT r.ev_class, 1
        FROM pg_attribute a
        JOIN pg_depend d ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
        JOIN pg_rewrite r ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid) AND r.ev_type = '1'
        WHERE a.attrelid = relation AND a.attname = ANY (columns)
        UNION
        SELECT r.ev_class, depth + 1
        FROM reader JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_class'::regclass, reader.view)
        JOIN pg_rewrite r ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid) AND r.ev_type = '1'
        WHERE r.ev_class <> reader.view AND depth < 100) -- views can be made to read each other
    SELECT coalesce(string_agg(format('DROP %s %s', upper(o.type), o.identity), '; ' ORDER BY depth DESC, view), '')
    FROM (SELECT view, max(depth) FROM reader GROUP BY view) deepest (view, depth),
         pg_identify_object('pg_class'::regclass, view, 0) o;
END;
