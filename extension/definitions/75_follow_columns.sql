
-- Gives a history the columns that the source's catalog now shows for its table.

-- The modifier in a type's declaration, or -1.
CREATE OR REPLACE FUNCTION hevo_internal.typmod_of(declaration text) RETURNS integer
    AS 'MODULE_PATHNAME', 'hevo_typmod_of' LANGUAGE c STABLE STRICT PARALLEL SAFE;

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

-- The published columns: see src/sources/following/source_catalog.cpp. A type that is unknown here is text.
CREATE OR REPLACE FUNCTION hevo_internal.source_columns(description jsonb)
RETURNS TABLE (number integer, name text, type bigint, typmod integer, has_default boolean, missing_value text,
               altered_by bigint, local_type regtype, local_typmod integer, declaration text)
LANGUAGE sql STABLE ROWS 20
BEGIN ATOMIC
    SELECT c.number, c.name, c.type, c.typmod, c.has_default, c.missing_value, c.altered_by, here.type, here.typmod,
           format_type(here.type, here.typmod)
    FROM jsonb_to_recordset(description -> 'columns') c (
             number integer, name text, type bigint, typmod integer, has_default boolean, missing_value text,
             altered_by bigint, base_schema name, base_name name, base_typmod integer),
         hevo_internal.type_like(c.base_schema, c.base_name) alike,
         LATERAL (SELECT coalesce(alike, 'text'),
                         CASE WHEN alike IS NULL THEN -1 ELSE c.base_typmod END) here (type, typmod)
    ORDER BY c.number;
END;

-- The name in the history of a column that was seen before. Its place outlasts a rename.
CREATE OR REPLACE FUNCTION hevo_internal.target_of(settings hevo_internal.settings, known hevo_internal.followed_column)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce((settings).column_names[(known).place], (known).target);

CREATE OR REPLACE FUNCTION hevo_internal.has_new_types(known hevo_internal.followed_column[], description jsonb)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN EXISTS (SELECT FROM unnest(known) was
               JOIN jsonb_to_recordset(description -> 'columns') present (number integer, type bigint, typmod integer)
                    USING (number)
               WHERE was.is_published AND (was.type, was.typmod) <> (present.type, present.typmod));

-- Whether an enum or a composite type has changed. A label that was added may have been used and renamed since. Release
-- 0.2.0 stored only the labels.
CREATE OR REPLACE FUNCTION hevo_internal.has_altered_types(was jsonb, present jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(was -> 'labels' <> '[]',
                EXISTS (SELECT FROM jsonb_each(was -> 'types') type
                        WHERE type.value <> present -> 'types' -> type.key));

-- Alters the history by evolve_history, and returns the published columns as they then are. With `keeps_types`, new
-- types are left for later. A history that existed before its follow keeps the types that it has.
CREATE OR REPLACE FUNCTION hevo_internal.evolve_followed_history(
    history regclass, known hevo_internal.followed_column[], description jsonb, keeps_types boolean,
    OUT columns hevo_internal.followed_column[], OUT copy_reason text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_read(history);
    changed hevo_internal.source_column[];
    evolved record;
BEGIN
    SELECT array_agg((present.name, CASE WHEN is_kept THEN former.type ELSE present.local_type END,
                      CASE WHEN is_kept THEN former.typmod ELSE present.local_typmod END, former.name, former.type,
                      former.typmod, former.target)::hevo_internal.source_column ORDER BY number),
           array_agg((number, present.name, CASE WHEN is_kept THEN was.type ELSE present.type END,
                      CASE WHEN is_kept THEN was.typmod ELSE present.typmod END,
                      coalesce(was.former_names, '{}') || array_remove(ARRAY[nullif(was.name, present.name)], NULL),
                      present.name IS NOT NULL, CASE WHEN is_kept THEN was.declaration ELSE present.declaration END,
                      NULL, NULL)::hevo_internal.followed_column ORDER BY number)
    INTO changed, columns
    FROM unnest(known) was FULL JOIN hevo_internal.source_columns(description) present USING (number)
    CROSS JOIN LATERAL (SELECT keeps_types AND was.is_published) kept (is_kept)
    LEFT JOIN LATERAL (
        SELECT present.name, present.local_type, present.local_typmod, hevo_internal.find_column(history, present.name)
        WHERE known = '{}'
        UNION ALL
        SELECT was.name, coalesce(to_regtype(was.declaration), 'text'),
               CASE was.declaration WHEN present.declaration THEN present.local_typmod
                                    ELSE hevo_internal.typmod_of(was.declaration) END,
               hevo_internal.target_of(settings, was)
        WHERE was.number IS NOT NULL) former (name, type, typmod, target) ON true
    WHERE was.is_published OR present.name IS NOT NULL;

    evolved := hevo_internal.evolve_history(history, changed);
    settings := hevo_internal.settings_to_read(history);
    copy_reason := evolved.copy_reason;
    columns := ARRAY(
        SELECT (c.number, c.name, c.type, c.typmod, c.former_names, true, c.declaration, evolved.targets[c.ordinality],
                (SELECT array_position(settings.column_names, evolved.targets[c.ordinality])
                 WHERE evolved.targets[c.ordinality] IS NOT NULL))::hevo_internal.followed_column
        FROM unnest(columns) WITH ORDINALITY c WHERE c.is_published ORDER BY c.number);
END $$;

-- Why the changes cannot tell a stored column's values, where evolve_history asks for no copy. Otherwise NULL.
CREATE OR REPLACE FUNCTION hevo_internal.unstreamed_values(known hevo_internal.followed_column[],
                                                           columns hevo_internal.followed_column[], description jsonb)
RETURNS text LANGUAGE sql STABLE
RETURN (SELECT format(reason, c.name)
        FROM unnest(columns) c JOIN hevo_internal.source_columns(description) present USING (number)
        LEFT JOIN unnest(known) was USING (number),
        LATERAL (SELECT CASE
            -- A change from before may then look just like one from after.
            WHEN EXISTS (SELECT FROM unnest(known) k WHERE k.name = c.name AND k.number <> c.number AND k.is_published)
                THEN 'column "%s" has the name of another'
            WHEN was.place IS DISTINCT FROM c.place AND (present.has_default OR was.number IS NOT NULL)
                THEN 'column "%s" came with values'
            WHEN was.type <> c.type THEN 'column "%s" has a new type' END) found (reason)
        WHERE c.place IS NOT NULL AND reason IS NOT NULL LIMIT 1);

-- Returns the columns as they now are, with those that are gone, and why the table must be copied, if it must.
CREATE OR REPLACE FUNCTION hevo_internal.follow_columns(
    history regclass, known hevo_internal.followed_column[], description jsonb, keeps_types boolean,
    OUT columns hevo_internal.followed_column[], OUT copy_reason text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was hevo_internal.followed_column;
    reserved text;
BEGIN
    SELECT * INTO columns, copy_reason
    FROM hevo_internal.evolve_followed_history(history, known, description, keeps_types);
    copy_reason := coalesce(copy_reason, hevo_internal.unstreamed_values(known, columns, description));

    FOR reserved IN SELECT c.name FROM unnest(columns) c
                    WHERE c.target IS NULL AND c.name NOT IN (SELECT k.name FROM unnest(known) k) LOOP
        RAISE WARNING 'column "%" is left out of history %, which has its own use for that name', reserved, history;
    END LOOP;
    FOR was IN SELECT * FROM unnest(known) k WHERE k.number NOT IN (SELECT c.number FROM unnest(columns) c) LOOP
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
