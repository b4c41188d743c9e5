
-- The coordinator's side of a sharded history. It holds no rows and no settings, only tables of foreign partitions.

-- Returns the table of foreign partitions, named as it is on the shards.
CREATE OR REPLACE FUNCTION hevo_internal.link_table(schema_name name, table_name name, key text[], servers text[])
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent text := format('%I.%I', schema_name, table_name);
    parts regclass[] := ARRAY[]::regclass[];
    server text;
BEGIN
    FOREACH server IN ARRAY servers LOOP
        EXECUTE format('IMPORT FOREIGN SCHEMA %1$I LIMIT TO (%2$I) FROM SERVER %3$I INTO %1$I',
                       schema_name, table_name, server);
        IF to_regclass(parent) IS NULL THEN
            RAISE undefined_table USING MESSAGE = format('server "%s" has no table %s', server, parent),
                HINT = 'Create it on every shard first.';
        END IF;
        parts := parts || parent::regclass;
        -- A shard loads each INSERT that reaches it, so rows should come many at a time.
        EXECUTE format('ALTER FOREIGN TABLE %s OPTIONS (batch_size ''1000'', async_capable ''true'')', parent);
        EXECUTE format('ALTER FOREIGN TABLE %s RENAME TO %I', parent, format('shard%s_%s', cardinality(parts), table_name));
    END LOOP;

    EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING GENERATED) PARTITION BY HASH (%s)', parent, parts[1],
                   hevo_internal.quoted_list(hevo_internal.resolve_columns(parts[1], key, 'key')));
    FOR place IN 1 .. cardinality(parts) LOOP
        EXECUTE format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES WITH (MODULUS %s, REMAINDER %s)',
                       parent, parts[place], cardinality(parts), place - 1);
    END LOOP;
    RETURN parent::regclass;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.link_shards(default_schema name, tables text[], key text[], servers text[])
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text;
    linked regclass;
    key_types text[];
    first_key_types text[];
BEGIN
    IF (cardinality(tables) > 0 AND cardinality(key) > 0 AND cardinality(servers) > 0) IS NOT TRUE
       OR cardinality(servers) <> (SELECT count(DISTINCT server) FROM unnest(servers) server) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tables, key and servers must not be empty, nor a server named twice',
            HINT = 'Call it as hevo.link_shards(''{history, staged}'', ''{id}'', ''{shard_a, shard_b}'').';
    END IF;
    FOREACH name IN ARRAY tables LOOP
        SELECT hevo_internal.link_table(schema_name, table_name, key, servers) INTO linked
        FROM hevo_internal.parse_table_name(name, default_schema);

        key := hevo_internal.resolve_columns(linked, key, 'key');
        key_types := ARRAY(SELECT c.base_declaration || c.collating FROM hevo_internal.columns_of(linked) c
                           WHERE c.name = ANY (key) ORDER BY array_position(key, c.name));
        first_key_types := coalesce(first_key_types, key_types);
        IF key_types <> first_key_types THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('the key has other types in %s than in %s', linked, tables[1]),
                DETAIL = 'A record would be sent to one shard and looked for on another.',
                HINT = 'Give the key columns the same types and collations in all the tables.';
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION hevo.link_shards(tables text[], key text[], servers text[]) RETURNS void
LANGUAGE sql RETURN hevo_internal.link_shards(current_schema(), tables, key, servers);
COMMENT ON FUNCTION hevo.link_shards IS 'make tables that stand for those of several shards, partitioned by key';
