
-- Gives a history the columns that the source's catalog now shows for its table.

-- See src/schema/widening.h.
CREATE OR REPLACE FUNCTION hevo_internal.holds_all_of(wide regtype, wide_typmod integer, narrow regtype,
                                                      narrow_typmod integer) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_holds_all_of' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- The type here that stands for one of the source, or NULL. A regclass and its kin name objects of the source, and the
-- row type of a table may here be that of its history.
CREATE OR REPLACE FUNCTION hevo_internal.type_like(schema name, type name) RETURNS regtype
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT t.oid FROM pg_type t
            WHERE t.typname = type AND t.typnamespace = (SELECT oid FROM pg_namespace WHERE nspname = schema)
              AND t.typtype NOT IN ('d', 'p') AND t.typisdefined
              AND has_schema_privilege(t.typnamespace, 'USAGE') AND has_type_privilege(t.oid, 'USAGE')
              AND NOT (schema = 'pg_catalog' AND type ~ '^_?(reg|aclitem|pg_node_tree)')
              AND coalesce(hevo_internal.relation_kind(coalesce((SELECT typrelid FROM pg_type WHERE oid = t.typelem),
                                                                t.typrelid)), 'c') = 'c');
END $$;

-- The published columns. A type that is unknown here is text.
CREATE OR REPLACE FUNCTION hevo_internal.source_columns(description jsonb)
RETURNS TABLE (number integer, name text, type bigint, typmod integer, has_default boolean, local_type regtype,
               local_typmod integer, declaration text)
LANGUAGE sql STABLE ROWS 20
BEGIN ATOMIC
    SELECT c.number, c.name, c.type, c.typmod, c.has_default, here.type, here.typmod,
           format_type(here.type, here.typmod)
    FROM jsonb_to_recordset(description -> 'columns') c (number integer, name text, type bigint, typmod integer,
                                                         has_default boolean, base_schema name, base_name name,
                                                         base_typmod integer),
         hevo_internal.type_like(c.base_schema, c.base_name) alike,
         LATERAL (SELECT coalesce(alike, 'text'),
                         CASE WHEN alike IS NULL THEN -1 ELSE c.base_typmod END) here (type, typmod)
    ORDER BY c.number;
END;

-- With room for a number after it.
CREATE OR REPLACE FUNCTION hevo_internal.former_name(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT left(name, kept) FROM generate_series(52, 1, -1) kept WHERE octet_length(left(name, kept)) <= 52 LIMIT 1)
       || '_former';

-- Frees a name for another column of the source.
CREATE OR REPLACE FUNCTION hevo_internal.set_column_aside(history regclass, name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    aside text := (SELECT candidate
                   FROM generate_series(1, 1600) n, concat(hevo_internal.former_name(name), nullif(n, 1)) candidate
                   WHERE hevo_internal.column_type(history, candidate) IS NULL LIMIT 1);
BEGIN
    EXECUTE format('ALTER TABLE %s RENAME %I TO %I', history, name, aside);
    RAISE NOTICE 'renamed column "%" of history % to "%"', name, history, aside;
END $$;

-- The name in the history of a column that was seen before. Its place outlasts a rename.
CREATE OR REPLACE FUNCTION hevo_internal.target_of(settings hevo_internal.settings, known hevo_internal.followed_column)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce((settings).column_names[(known).place], (known).target);

-- A column that a user has renamed here keeps that name. Two steps let columns trade names.
CREATE OR REPLACE FUNCTION hevo_internal.follow_renames(history regclass, known hevo_internal.followed_column[],
                                                        description jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_read(history);
    former_names text[];
    new_names text[];
BEGIN
    SELECT array_agg(was.name ORDER BY number), array_agg(present.name ORDER BY number) INTO former_names, new_names
    FROM unnest(known) was JOIN hevo_internal.source_columns(description) present USING (number)
    WHERE present.name <> was.name AND settings.column_names[was.place] = was.name;

    FOR i IN 1 .. coalesce(cardinality(new_names), 0) LOOP
        EXECUTE format('ALTER TABLE %s RENAME %I TO %I', history, former_names[i], 'hevo renaming ' || i);
    END LOOP;
    FOR i IN 1 .. coalesce(cardinality(new_names), 0) LOOP
        IF hevo_internal.column_type(history, new_names[i]) IS NOT NULL THEN
            PERFORM hevo_internal.set_column_aside(history, new_names[i]);
        END IF;
        EXECUTE format('ALTER TABLE %s RENAME %I TO %I', history, 'hevo renaming ' || i, new_names[i]);
        RAISE NOTICE 'renamed column "%" of history % to "%"', former_names[i], history, new_names[i];
    END LOOP;
END $$;

-- For a column whose type has changed in the source. With `keeps_types`, a history that is not widened stays as it is.
CREATE OR REPLACE FUNCTION hevo_internal.follow_retype(history regclass, target text, former_declaration text,
                                                       new_type regtype, new_typmod integer, keeps_types boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    declaration text := format_type(new_type, new_typmod);
    statement text := format('ALTER TABLE %s ALTER COLUMN %I TYPE %s', history, target, declaration);
    here record;
    obstacle text;
BEGIN
    SELECT * INTO here FROM hevo_internal.columns_of(history) c WHERE c.name = target;
    IF here.base_declaration = declaration THEN
        RETURN;
    ELSIF hevo_internal.holds_all_of(new_type, new_typmod, here.base_type, here.base_typmod) THEN
        EXECUTE statement;
        RAISE NOTICE 'widened column "%" of history % to %', target, history, declaration;
    -- Unless a user has given the column a type of their own that takes the new values too.
    ELSIF NOT keeps_types
          AND (here.base_declaration = former_declaration OR here.base_type <> 'text'::regtype
               AND NOT hevo_internal.holds_all_of(here.base_type, here.base_typmod, new_type, new_typmod))
    THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column "%s" of history %s has type %s, but the source has changed it to %s', target,
                             history, here.declaration, declaration),
            HINT = format('Run %s USING %I::%s; Or keep its type, by calling hevo.sync with recopy => true.', statement,
                          target, CASE WHEN EXISTS (SELECT FROM pg_cast WHERE castsource = here.base_type
                                                                          AND casttarget = new_type)
                                            OR new_type = 'text'::regtype
                                       THEN declaration ELSE 'text::' || declaration END);
    END IF;
EXCEPTION WHEN feature_not_supported THEN
    GET STACKED DIAGNOSTICS obstacle = PG_EXCEPTION_DETAIL;
    RAISE feature_not_supported USING
        MESSAGE = format('cannot widen column "%s" of history %s: %s', target, history, SQLERRM), DETAIL = obstacle,
        HINT = format('Drop what uses the column, run %s; and then make it again.', statement);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.add_followed_column(settings hevo_internal.settings, name text,
                                                             declaration text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text := format('ALTER TABLE %s ADD COLUMN %I %s', settings.history, name, declaration);
BEGIN
    IF NOT settings.evolve THEN
        RAISE undefined_column USING
            MESSAGE = format('the source has a column "%s" that history %s lacks', name, settings.history),
            DETAIL = 'The history was declared with evolve => false.',
            HINT = format('Run %s; Or exclude the column with hevo.alter_history.', statement);
    END IF;
    EXECUTE statement;
    RAISE NOTICE 'added a column to history %: "%"', settings.history, name;
END $$;

-- Returns the columns as they now are, and why the table must be copied, if it must.
CREATE OR REPLACE FUNCTION hevo_internal.follow_columns(
    history regclass, known hevo_internal.followed_column[], description jsonb, keeps_types boolean,
    OUT columns hevo_internal.followed_column[], OUT copy_reason text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[] := ARRAY(SELECT name FROM jsonb_to_recordset(description -> 'columns') c (name text));
    numbers integer[] := ARRAY(SELECT number FROM jsonb_to_recordset(description -> 'columns') c (number integer));
    settings hevo_internal.settings;
    present record;
    was hevo_internal.followed_column;
    wanted text;
BEGIN
    PERFORM hevo_internal.follow_renames(history, known, description);
    settings := hevo_internal.settings_to_read(history);
    FOR present IN SELECT * FROM hevo_internal.source_columns(description) LOOP
        SELECT * INTO was FROM unnest(known) k WHERE k.number = present.number;
        wanted := coalesce(hevo_internal.target_of(settings, was),
                           (SELECT alike FROM hevo_internal.find_column(history, present.name) alike
                            WHERE alike <> ALL (names)), present.name);
        -- A column that was dropped and added again goes on where it was, unless its type is another.
        IF was.number IS NULL AND EXISTS (SELECT FROM unnest(known) k WHERE settings.column_names[k.place] = wanted
                                          AND k.number <> ALL (numbers) AND k.declaration <> present.declaration) THEN
            PERFORM hevo_internal.set_column_aside(history, wanted);
            settings := hevo_internal.settings_to_read(history);
            copy_reason := format('column "%s" was replaced', wanted);
        END IF;
        -- A change from before may then look just like one from after.
        IF EXISTS (SELECT FROM unnest(known) k
                   WHERE k.name = present.name AND k.number <> present.number AND k.is_published) THEN
            copy_reason := format('column "%s" has the name of another', present.name);
        END IF;
        IF hevo_internal.is_reserved(wanted) THEN
            IF was.number IS NULL THEN
                RAISE WARNING 'column "%" is left out of history %, which has its own use for that name', wanted, history;
            END IF;
        ELSIF wanted = ANY (settings.local_columns)
           OR lower(wanted) IN (SELECT lower(unnest(hevo_internal.unstored_columns(settings)))) THEN
            NULL;
        ELSIF array_position(settings.column_names, wanted) IS NULL THEN
            PERFORM hevo_internal.add_followed_column(settings, wanted, present.declaration);
            settings := hevo_internal.settings_to_read(history);
            IF present.has_default OR was.number IS NOT NULL THEN
                copy_reason := format('column "%s" came with values', wanted);
            END IF;
        ELSIF was.place IS DISTINCT FROM array_position(settings.column_names, wanted) THEN
            copy_reason := format('column "%s" has a new source', wanted);
        ELSIF (was.type, was.typmod) <> (present.type, present.typmod) THEN
            PERFORM hevo_internal.follow_retype(history, wanted, was.declaration, present.local_type,
                                                present.local_typmod, keeps_types);
            IF was.type <> present.type THEN
                copy_reason := format('column "%s" has a new type', wanted);
            END IF;
        END IF;
        columns := columns || (present.number, present.name, present.type, present.typmod,
                               coalesce(was.former_names, '{}')
                                   || array_remove(ARRAY[nullif(was.name, present.name)], NULL),
                               true, present.declaration, wanted,
                               array_position(settings.column_names, wanted))::hevo_internal.followed_column;
    END LOOP;

    SELECT c.target INTO wanted FROM unnest(columns) c WHERE c.place IS NOT NULL GROUP BY 1 HAVING count(*) > 1;
    IF FOUND THEN
        RAISE duplicate_column USING
            MESSAGE = format('two columns of the source would feed column "%s" of history %s', wanted, history),
            HINT = format('Run ALTER TABLE %s RENAME %I TO %I;', history, wanted, hevo_internal.former_name(wanted));
    END IF;
    FOR was IN SELECT * FROM unnest(known) k WHERE k.number <> ALL (numbers) LOOP
        CONTINUE WHEN was.former_names IS NULL AND was.place IN (SELECT c.place FROM unnest(columns) c);
        IF was.is_published THEN
            RAISE NOTICE 'the source no longer has column "%" of history %', was.target, history
                USING DETAIL = 'It is NULL in the versions that later changes make.';
        END IF;
        was.is_published := false;
        columns := columns || was;
    END LOOP;
    columns := ARRAY(SELECT c FROM unnest(columns) c ORDER BY c.number);
END $$;
