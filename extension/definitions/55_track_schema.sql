
-- hevo.track_schema: which tables of a schema can be tracked, what is excluded, and the calls themselves.
--
-- The module checks the caller's rights through the first functions here, and runs the rest of this file and the next
-- as a superuser (src/sources/tracking/tracked_schema.h). So those evaluate no expression of a user's, and copy no row:
-- that is left to the flush, which acts as each table's owner.

CREATE OR REPLACE FUNCTION hevo_internal.track_schema(live name, histories name, exclude text[], audit boolean)
RETURNS jsonb AS 'MODULE_PATHNAME', 'hevo_track_schema' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo.track_schema(live name, histories name, exclude text[] DEFAULT '{}',
                                             audit boolean DEFAULT true)
RETURNS TABLE (live_table regclass, history regclass, reason text) LANGUAGE sql ROWS 50
BEGIN ATOMIC
    SELECT listed.live_table::regclass, listed.history::regclass, listed.reason
    FROM jsonb_to_recordset(hevo_internal.track_schema(live, histories, exclude, audit))
         listed (live_table oid, history oid, reason text);
END;
COMMENT ON FUNCTION hevo.track_schema IS 'track each table of a schema, now and later, in a history of the same name';

CREATE OR REPLACE FUNCTION hevo.detach_schema(live name) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_detach_schema' LANGUAGE c;
COMMENT ON FUNCTION hevo.detach_schema IS 'undo track_schema; the histories keep their rows';

-- Not a partition, a history or an extension's. A history is known here by its trigger, which any role can see.
CREATE OR REPLACE FUNCTION hevo_internal.is_users_table(relation regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_class WHERE oid = relation AND relkind IN ('r', 'p') AND NOT relispartition)
   AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, relation, 'e'))
   AND NOT EXISTS (SELECT FROM pg_trigger
                   WHERE (tgrelid, tgfoid) = (relation, 'hevo_internal.truncated()'::regprocedure));

CREATE OR REPLACE FUNCTION hevo_internal.tables_in(schema name) RETURNS SETOF regclass
LANGUAGE sql STABLE ROWS 50
BEGIN ATOMIC
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = schema AND c.relkind IN ('r', 'p') AND hevo_internal.is_users_table(c.oid) ORDER BY c.relname;
END;

CREATE OR REPLACE FUNCTION hevo_internal.check_may_track_schema(live name) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF to_regnamespace(quote_ident(live)) IS NULL THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema "%s" does not exist', live),
            HINT = 'Give its name as pg_namespace has it, with no quotes.';
    ELSIF live ~ '^(pg_.*|information_schema|hevo|hevo_internal)$' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('cannot track schema "%s"', live),
            HINT = 'Name a schema that holds your own tables.';
    END IF;
    PERFORM hevo_internal.check_owns(member, 'track or detach its schema') FROM hevo_internal.tables_in(live) member;
    IF NOT has_schema_privilege(live, CASE WHEN FOUND THEN 'USAGE' ELSE 'CREATE' END) THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for schema %I', live),
            HINT = 'Do it as a role that makes its tables.';
    END IF;
END $$;

-- Returns whether the caller owns it.
CREATE OR REPLACE FUNCTION hevo_internal.prepare_histories_schema(live name, histories name) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF histories = live OR histories ~ '^(|pg_.*|information_schema|hevo|hevo_internal)$' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('cannot keep the histories in schema "%s"', histories),
            HINT = 'They take the names of their tables, so give them a schema of their own.';
    ELSIF to_regnamespace(quote_ident(histories)) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', histories);
    ELSIF NOT has_schema_privilege(histories, 'CREATE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for schema %I', histories),
            HINT = format('Its owner can run GRANT USAGE, CREATE ON SCHEMA %I TO %I.', histories, current_user);
    END IF;
    RETURN (SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = histories);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.literal_pattern(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(name, '[\\%_]', '\\\&', 'g');

-- One part of an entry of `exclude`. Double quotes keep a dot or a star as it is.
CREATE OR REPLACE FUNCTION hevo_internal.pattern_of(part text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN starts_with(part, '"')
            THEN hevo_internal.literal_pattern(replace(substr(part, 2, length(part) - 2), '""', '"'))
            ELSE replace(hevo_internal.literal_pattern(btrim(coalesce(part, ''))), '*', '%') END;

-- With '' for the column, whether the whole table is.
CREATE OR REPLACE FUNCTION hevo_internal.is_excluded(schema name, table_name text, column_name text) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM hevo_internal.schema_exclusions e
               WHERE e.live = schema AND (column_name = '') = (e.column_pattern = '')
                 AND table_name COLLATE "default" ILIKE e.table_pattern
                 AND column_name COLLATE "default" ILIKE e.column_pattern);

-- An entry may be meant for a later table or column. But a slip of the pen would let a secret in.
CREATE OR REPLACE FUNCTION hevo_internal.add_exclusion(live name, entry text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts text[] := regexp_match(entry, '^("(?:[^"]|"")+"|[^."]+)(?:\.("(?:[^"]|"")+"|[^."]+))?$');
    tables text := hevo_internal.pattern_of(parts[1]);
    columns text := hevo_internal.pattern_of(parts[2]);
    meant text;
BEGIN
    IF parts IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%L, in exclude, is not a table or a column', entry),
            HINT = 'Write table or table.column, with no schema, and * for any part of a name.';
    END IF;
    INSERT INTO hevo_internal.schema_exclusions VALUES (live, tables, columns) ON CONFLICT DO NOTHING;
    IF EXISTS (SELECT FROM hevo_internal.tables_in(live) member JOIN pg_class c ON c.oid = member
               WHERE c.relname COLLATE "default" ILIKE tables
                 AND (columns = '' OR EXISTS (SELECT FROM unnest(hevo_internal.column_names(member)) name
                                              WHERE name ILIKE columns))) THEN
        RETURN;
    END IF;

    SELECT min(spelled) INTO meant
    FROM hevo_internal.tables_in(live) member JOIN pg_class c ON c.oid = member,
         unnest(hevo_internal.column_names(member)) name,
         unnest(ARRAY[c.relname::text COLLATE "default", c.relname || '.' || name COLLATE "default",
                      '*.' || name]) spelled
    WHERE entry NOT LIKE '%"%'
      AND (entry = live || '.' || spelled OR '*.' || entry = spelled
           OR hevo_internal.edit_distance(lower(entry), lower(spelled))
              <= least(2, length(coalesce(parts[2], entry)) / 4));
    IF meant IS NOT NULL THEN
        RAISE undefined_object USING MESSAGE = format('%L, in exclude, matches nothing in schema %I', entry, live),
            HINT = format('Perhaps you meant %L. For a later table or column, put its name in double quotes.', meant);
    END IF;
    RAISE NOTICE '%, in exclude, matches nothing in schema % yet', quote_literal(entry), quote_ident(live);
END $$;

-- The primary key, else the columns of a unique index that are not NULL. NULL if there is neither.
CREATE OR REPLACE FUNCTION hevo_internal.key_of(relation regclass) RETURNS text[]
LANGUAGE sql STABLE
RETURN (SELECT key.names
        FROM pg_index i, LATERAL (
            SELECT array_agg(a.attname::text COLLATE "default" ORDER BY part.place),
                   bool_and(a.attnotnull IS TRUE AND NOT hevo_internal.is_reserved(a.attname))
            FROM (SELECT number, min(place) FROM unnest(i.indkey) WITH ORDINALITY listed (number, place)
                  WHERE place <= i.indnkeyatts GROUP BY number) part (number, place)
            LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, part.number)) key (names, is_usable)
        WHERE i.indrelid = relation AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND key.is_usable
        ORDER BY i.indisprimary DESC, i.indisreplident DESC, i.indexrelid LIMIT 1);

-- The declaration for the schema that the table is in, or NULL.
CREATE OR REPLACE FUNCTION hevo_internal.declaration_for(relation regclass) RETURNS hevo_internal.tracked_schemas
LANGUAGE sql STABLE
RETURN (SELECT t FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN hevo_internal.tracked_schemas t ON t.live = n.nspname WHERE c.oid = relation);

CREATE OR REPLACE FUNCTION hevo_internal.relation_name(relation regclass) RETURNS name
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT relname FROM pg_class WHERE oid = relation);

CREATE OR REPLACE FUNCTION hevo_internal.schema_of(relation regclass) RETURNS name
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = relation);

CREATE OR REPLACE FUNCTION hevo_internal.owner_of(relation regclass) RETURNS regrole
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT relowner FROM pg_class WHERE oid = relation);

-- The histories that the table's triggers feed.
CREATE OR REPLACE FUNCTION hevo_internal.histories_of(live regclass) RETURNS SETOF regclass
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT DISTINCT hevo_internal.find_history(split_part(encode(tgargs, 'escape'), '\000', 1)::uuid) FROM pg_trigger
    WHERE (tgrelid, tgfoid) = (live, 'hevo_internal.record_changes()'::regprocedure);
END;

-- Why a table of a tracked schema cannot have a history, or NULL.
CREATE OR REPLACE FUNCTION hevo_internal.unfit_reason(live regclass) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT CASE
    WHEN hevo_internal.is_excluded(t.live, name, '') THEN 'it is excluded'
    WHEN key IS NULL THEN 'it has no primary key, and no unique index on columns that are not null'
    WHEN EXISTS (SELECT FROM unnest(key) part WHERE hevo_internal.is_excluded(t.live, name, part))
        THEN 'a column of its key is excluded'
    WHEN hevo_internal.relation_kind(unfit_reason.live) = 'r'
         AND EXISTS (SELECT FROM pg_inherits WHERE unfit_reason.live IN (inhrelid, inhparent))
        THEN 'it takes part in inheritance'
    WHEN EXISTS (SELECT FROM hevo_internal.table_tree(unfit_reason.live) tree JOIN pg_class c ON c.oid = tree.member
                 WHERE c.relpersistence <> 'p' OR c.relkind = 'f')
        THEN 'it is unlogged, or has an unlogged or foreign partition'
    WHEN name LIKE '%\_\_dbt\_backup' THEN 'dbt is about to drop it' END
    FROM hevo_internal.declaration_for(live) t, hevo_internal.relation_name(unfit_reason.live) name,
         hevo_internal.key_of(unfit_reason.live) key);

CREATE OR REPLACE FUNCTION hevo_internal.declare_schema(live name, histories name, exclude text[], audit boolean,
                                                        grants_usage boolean) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables regclass[] := ARRAY(SELECT hevo_internal.tables_in(live));
    member regclass;
BEGIN
    INSERT INTO hevo_internal.tracked_schemas AS t VALUES (live, histories, audit, grants_usage)
    ON CONFLICT ON CONSTRAINT tracked_schemas_pkey
    DO UPDATE SET audit = excluded.audit, grants_usage = t.grants_usage OR excluded.grants_usage
    WHERE t.histories = excluded.histories;
    IF NOT FOUND THEN
        RAISE duplicate_object USING
            MESSAGE = format('schema %I is tracked already, with its histories in another schema', live),
            HINT = format('First run SELECT hevo.detach_schema(%L).', live);
    END IF;
    PERFORM hevo_internal.add_exclusion(live, entry) FROM unnest(exclude) entry;

    -- Keeps out whoever would give a table its key, unseen by this transaction.
    FOREACH member IN ARRAY tables LOOP
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE ROW EXCLUSIVE MODE', member);
    END LOOP;
    -- A table that was detached goes on in its history.
    UPDATE hevo_internal.schema_histories made SET live = 0::regclass
    WHERE made.live::regclass = ANY (tables) AND hevo_internal.schema_history_of(made.live) IS NULL;
    -- So does one that hevo.track has given back to it.
    UPDATE hevo_internal.schema_histories made SET live = one
    FROM unnest(tables) one, hevo_internal.histories_of(one) fed JOIN hevo_internal.settings s ON s.history = fed
    WHERE made.history = s.id AND made.live::oid = 0 AND hevo_internal.schema_history_of(one) IS NULL;
    PERFORM hevo_internal.settle_schema_tables(tables, '{}', '{}');

    RETURN (SELECT coalesce(jsonb_agg(jsonb_build_object(
                       'live_table', one::oid, 'history', history::oid,
                       'reason', CASE WHEN history IS NULL THEN coalesce(hevo_internal.unfit_reason(one),
                                                                         hevo_internal.obstacle_for(one)) END)
                       ORDER BY place), '[]')
            FROM unnest(tables) WITH ORDINALITY listed (one, place),
                 coalesce(hevo_internal.schema_history_of(one),
                          (SELECT min(own)::regclass FROM hevo_internal.histories_of(one) own)) history);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.forget_schema(live name) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM hevo_internal.schema_exclusions e WHERE e.live = forget_schema.live;
    DELETE FROM hevo_internal.tracked_schemas t WHERE t.live = forget_schema.live;
END;

CREATE OR REPLACE FUNCTION hevo_internal.end_schema(live name) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM hevo_internal.tracked_schemas t WHERE t.live = end_schema.live) THEN
        RAISE undefined_object USING MESSAGE = format('schema %I is not tracked', live),
            HINT = 'To end the tracking of one table, use hevo.detach.';
    END IF;
    PERFORM hevo_internal.detach_schema_table(member) FROM hevo_internal.tables_in(live) member;
    PERFORM hevo_internal.forget_schema(live);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.rename_schema(former text, present text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE hevo_internal.tracked_schemas SET live = present WHERE live = former;
    UPDATE hevo_internal.tracked_schemas SET histories = present WHERE histories = former;
    UPDATE hevo_internal.schema_exclusions SET live = present WHERE live = former;
END $$;

-- What a history that track_schema made adds to the copy of its settings (53_settings_copy.sql), or NULL.
CREATE OR REPLACE FUNCTION hevo_internal.declaration_copy(id uuid) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (SELECT jsonb_build_object(
            'audit', t.audit, 'grants_usage', t.grants_usage,
            'exclusions', (SELECT jsonb_agg(to_jsonb(e) - 'live' ORDER BY e)
                           FROM hevo_internal.schema_exclusions e WHERE e.live = t.live))
        FROM hevo_internal.schema_histories made, hevo_internal.declaration_for(made.live) t
        WHERE made.history = id AND t.live IS NOT NULL);

-- Each copy has the exclusions from when its table was last altered, so together they have all.
CREATE OR REPLACE FUNCTION hevo_internal.revive_declaration(settings hevo_internal.settings, copy jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    member regclass := (SELECT min(t.source_table) FROM hevo_internal.feeding_tables(settings) t WHERE t.tracks);
    schema name := hevo_internal.schema_of(member);
BEGIN
    IF member IS NULL THEN
        RETURN;
    END IF;
    INSERT INTO hevo_internal.schema_histories VALUES (settings.id, member) ON CONFLICT DO NOTHING;
    INSERT INTO hevo_internal.tracked_schemas
    VALUES (schema, hevo_internal.schema_of(settings.history), (copy -> 'audit')::boolean,
            (copy -> 'grants_usage')::boolean)
    ON CONFLICT DO NOTHING;
    INSERT INTO hevo_internal.schema_exclusions
    SELECT schema, e.* FROM jsonb_to_recordset(nullif(copy -> 'exclusions', 'null'))
         e (table_pattern text, column_pattern text)
    ON CONFLICT DO NOTHING;
END $$;
