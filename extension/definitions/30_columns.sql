
-- What the functions below need to know about columns. Like all helpers that print a name, these qualify it fully
-- only under the pinned search_path of their callers.

CREATE OR REPLACE FUNCTION hevo_internal.quoted_list(names text[]) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_to_string(ARRAY(SELECT quote_ident(name) FROM unnest(names) name), ', ');

CREATE OR REPLACE FUNCTION hevo_internal.qualified_list(alias text, names text[]) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_to_string(ARRAY(SELECT quote_ident(alias) || '.' || quote_ident(name) FROM unnest(names) name), ', ');

-- The base type is the type without its domains. `collating` is a COLLATE clause, or empty.
CREATE OR REPLACE FUNCTION hevo_internal.columns_of(relation regclass)
RETURNS TABLE (number smallint, name text, type regtype, base_type regtype, base_typmod integer, collation_id oid,
               declaration text, base_declaration text, collating text)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 20
BEGIN ATOMIC
    SELECT a.attnum, a.attname::text COLLATE "default", a.atttypid::regtype, base.type::regtype, base.typmod,
           a.attcollation, format_type(a.atttypid, a.atttypmod), format_type(base.type, base.typmod),
           coalesce(' COLLATE ' || nullif(a.attcollation, 0)::regcollation::text, '')
    FROM pg_attribute a, LATERAL (
        WITH RECURSIVE layer (depth, type, typmod) AS (
            SELECT 0, a.atttypid, a.atttypmod
            UNION ALL
            SELECT depth + 1, t.typbasetype, t.typtypmod
            FROM layer, LATERAL (SELECT * FROM pg_type WHERE oid = layer.type AND typtype = 'd' OFFSET 0) t)
        SELECT * FROM layer ORDER BY depth DESC LIMIT 1) base
    WHERE a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attnum;
END;

CREATE OR REPLACE FUNCTION hevo_internal.column_names(relation regclass) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(SELECT attname::text COLLATE "default" FROM pg_attribute
             WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped ORDER BY attnum);

CREATE OR REPLACE FUNCTION hevo_internal.column_type(relation regclass, name text) RETURNS regtype
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT atttypid FROM pg_attribute WHERE attrelid = relation AND attname = name AND NOT attisdropped);

-- The metadata columns of a history, but for __hevo_id.
CREATE OR REPLACE FUNCTION hevo_internal.metadata_columns(time_type regtype)
RETURNS TABLE (name text, type regtype, required boolean)
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 10
BEGIN ATOMIC
    VALUES ('__hevo__valid_from', time_type, true),
           ('__hevo__valid_to', time_type, true),
           ('__hevo__is_active', 'boolean', true),
           ('__hevo__marked_deleted', 'boolean', true),
           ('__hevo_op_type', 'text', false),
           ('__hevo__source_modified_at', time_type, false),
           ('__hevo__sequence', 'bigint', false),
           ('__hevo__ingested_at', time_type, false),
           ('__hevo__load_id', 'bigint', false),
           ('__hevo__loaded_at', time_type, false);
END;

-- An identity, generated or computed default: a load must leave such a column to the table.
CREATE OR REPLACE FUNCTION hevo_internal.fills_itself(relation regclass, name text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN EXISTS (
    SELECT FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    WHERE a.attrelid = relation AND a.attname = name
      AND (a.attidentity <> '' OR a.attgenerated <> ''
           -- SQL can learn the volatility of an expression only from its stored tree.
           OR d.adbin::text ~ '\{(SQLVALUEFUNCTION|COERCEVIAIO) '
           OR EXISTS (SELECT FROM regexp_matches(d.adbin::text, ':(?:op)?funcid (\d+)', 'g') called (id)
                      JOIN pg_proc p ON p.oid = called.id[1]::oid WHERE p.provolatile <> 'i')));

-- For a statement that runs under another search_path: regclass prints a temporary table with no schema.
CREATE OR REPLACE FUNCTION hevo_internal.qualified_name(relation regclass) RETURNS text
LANGUAGE sql STABLE PARALLEL RESTRICTED
RETURN (pg_identify_object('pg_class'::regclass, relation, 0)).identity;

-- As a load matches names: exactly, else ignoring case. NULL unless that leaves one column.
-- A name that is too long means the column that a message added for it, else the one that it was cut to.
CREATE OR REPLACE FUNCTION hevo_internal.find_column(relation regclass, wanted text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT CASE WHEN bool_or(name = spelled) THEN spelled WHEN count(*) = 1 THEN min(name) END
        FROM unnest(hevo_internal.column_names(relation)) name,
             coalesce((SELECT added FROM hevo_internal.column_name_for(wanted) added
                       WHERE added = ANY (hevo_internal.column_names(relation)) AND wanted <> wanted::name::text),
                      wanted::name::text COLLATE "default") spelled
        WHERE lower(name) = lower(spelled) GROUP BY spelled);

-- Whether a name such as address.line1 leads into one of the columns.
CREATE OR REPLACE FUNCTION hevo_internal.is_nested_field(relation regclass, path text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN EXISTS (SELECT FROM generate_series(2, length(path) - 1) dot
               WHERE substr(path, dot, 1) = '.'
                 AND hevo_internal.find_column(relation, left(path, dot - 1)) IS NOT NULL);

-- The columns that an argument names, as the relation spells them. `if_absent` is advice for a name that it lacks.
CREATE OR REPLACE FUNCTION hevo_internal.resolve_columns(relation regclass, wanted text[], argument text,
                                                         if_absent text DEFAULT NULL) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given text;
    name text;
    names text[] := ARRAY[]::text[];
BEGIN
    FOREACH given IN ARRAY coalesce(wanted, '{}') LOOP
        name := hevo_internal.find_column(relation, given);
        IF name IS NULL AND argument = 'exclude' AND given LIKE '_%._%' THEN
            IF NOT hevo_internal.is_nested_field(relation, given) THEN
                RAISE NOTICE '% has no column that holds "%"; exclude will apply to a staged one', relation, given;
            END IF;
            name := given;
        ELSIF name IS NULL THEN
            RAISE undefined_column USING
                MESSAGE = format('column "%s", named in %s, does not exist in %s', given, argument, relation),
                HINT = concat_ws(' ', format('Choose among its columns: %s.',
                                             hevo_internal.quoted_list(hevo_internal.column_names(relation))),
                                 if_absent);
        ELSIF name = ANY (names) THEN
            RAISE duplicate_column USING MESSAGE = format('column "%s" is named twice in %s', name, argument),
                HINT = 'Name each column once.';
        END IF;
        names := names || name;
    END LOOP;
    RETURN names;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.resolve_column(relation regclass, wanted text, argument text, if_absent text)
RETURNS text
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN (hevo_internal.resolve_columns(relation, ARRAY[wanted], argument, if_absent))[1];

-- The type's own equality. Under the pinned search_path, a bare = would compare citext as text.
CREATE OR REPLACE FUNCTION hevo_internal.equality_operator(base_type regtype) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(
    (SELECT format('OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname)
     FROM pg_opclass c
     JOIN pg_am am ON am.oid = c.opcmethod AND am.amname = 'btree'
     JOIN pg_amop member ON member.amopfamily = c.opcfamily AND member.amopstrategy = 3
                        AND member.amoplefttype = c.opcintype AND member.amoprighttype = c.opcintype
     JOIN pg_operator o ON o.oid = member.amopopr
     WHERE c.opcdefault AND c.opcintype = base_type),
    'OPERATOR(pg_catalog.=)');

-- A table, and its partitions at every level. pg_partition_tree would lock them, and so deadlock a parallel restore.
CREATE OR REPLACE FUNCTION hevo_internal.table_tree(root regclass) RETURNS TABLE (member regclass, is_leaf boolean)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 4
BEGIN ATOMIC
    WITH RECURSIVE tree (member) AS (
        SELECT root::oid
        UNION ALL
        SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.member)
    SELECT member::regclass, (SELECT relkind <> 'p' FROM pg_class WHERE oid = member) FROM tree;
END;

CREATE OR REPLACE FUNCTION hevo_internal.relation_kind(relation regclass) RETURNS "char"
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT relkind FROM pg_class WHERE oid = relation);

CREATE OR REPLACE FUNCTION hevo_internal.require_argument(given boolean, argument text, hint text) RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT given THEN
        RAISE null_value_not_allowed USING MESSAGE = format('argument "%s" must not be null', argument), HINT = hint;
    END IF;
END $$;
