
-- The schema and table that CREATE TABLE would make of a name.
CREATE OR REPLACE FUNCTION hevo_internal.parse_table_name(name text, default_schema name, OUT schema_name name,
                                                          OUT table_name name)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts text[];
    existing regclass;
BEGIN
    BEGIN
        parts := parse_ident(name);
    EXCEPTION WHEN invalid_parameter_value THEN
        parts := ARRAY[]::text[];
    END;
    IF cardinality(parts) = 3 AND parts[1] = current_database() THEN
        parts := parts[2:];
    END IF;
    IF cardinality(parts) NOT IN (1, 2) THEN
        RAISE invalid_name USING MESSAGE = format('%L is not a valid name for a table', name),
            HINT = 'Write it as in CREATE TABLE: subscriptions, billing.subscriptions or "Old Plans".';
    END IF;

    table_name := parts[cardinality(parts)]::name;
    schema_name := CASE cardinality(parts) WHEN 2 THEN parts[1] ELSE default_schema END;
    IF schema_name ~ '^pg_temp(_\d+)?$' THEN
        RAISE feature_not_supported USING MESSAGE = format('history "%s" cannot be a temporary table', table_name),
            HINT = 'Put it in an ordinary schema.';
    ELSIF schema_name IS NULL OR to_regnamespace(quote_ident(schema_name)) IS NULL THEN
        RAISE invalid_schema_name USING
            MESSAGE = coalesce('schema "' || schema_name || '" does not exist',
                               'no schema has been selected to create in'),
            HINT = 'Put the name of an existing schema before the name of the history.';
    END IF;

    existing := to_regclass(format('%I.%I', schema_name, table_name));
    IF existing IS NOT NULL THEN
        RAISE duplicate_table USING MESSAGE = format('relation "%s" already exists', table_name),
            HINT = CASE WHEN existing IN (SELECT history FROM hevo.histories)
                THEN 'It is a history: load into it with hevo.load, or change its settings with hevo.alter_history.'
                ELSE 'The first argument names the new history, and the second the table that gives its columns. '
                     'To take over a table that holds versions already, use hevo.adopt.' END;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.find_preset(source text, OUT name text, OUT id_strategy text)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT preset.name, preset.id_strategy INTO name, id_strategy
    FROM hevo.sources preset WHERE lower(preset.name COLLATE "C") = lower(source COLLATE "C");
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown source "%s"', source),
            HINT = 'Choose a name from hevo.sources, or leave source out and set id_strategy.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.choose_id_strategy(given text, source text, key text[]) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    strategies CONSTANT text[] := ARRAY['fields', 'payload', 'file_row', 'row_number', 'mongodb', 'given', 'none'];
    preset text := (hevo_internal.find_preset(source)).id_strategy;
    chosen text := coalesce(lower(given COLLATE "C"), preset, CASE WHEN key = '{}' THEN 'payload' ELSE 'fields' END);
BEGIN
    IF chosen <> ALL (strategies) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown id strategy "%s"', given),
            HINT = format('Choose one of %s.', array_to_string(strategies, ', '));
    ELSIF chosen <> preset THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('source "%s" has id strategy "%s", not "%s"', source, preset, given),
            HINT = 'Give either source or id_strategy.';
    END IF;
    RETURN chosen;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_tells_records_apart(like_table regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF hevo_internal.find_column(like_table, '__hevo_id') IS NULL AND NOT EXISTS (
        SELECT FROM hevo_internal.primary_key_of(like_table) pk, unnest(pk.columns) part
        WHERE NOT hevo_internal.is_reserved(part))
    THEN
        RAISE invalid_parameter_value USING MESSAGE = format('no key is given, and %s has no primary key', like_table),
            DETAIL = 'Each change of a record would be a new record.',
            HINT = 'Name the columns that identify a record, as in key => ''{id}''. If each different row is a record '
                   'of its own, pass id_strategy => ''payload''.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.partition_name(table_name text, number integer) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT name FROM generate_series(length(table_name), 1, -1) kept,
                         LATERAL (SELECT left(table_name, kept) || '_p' || number::text) shortened (name)
        WHERE name = name::name::text LIMIT 1);

CREATE OR REPLACE FUNCTION hevo_internal.create_tables(
    schema_name name, table_name name, like_table regclass, settings hevo_internal.settings, time_type regtype,
    partitions integer)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history text := format('%I.%I', schema_name, table_name);
    identity text[] := hevo_internal.identity_columns(settings);
    columns text := concat_ws(', ',
        (SELECT string_agg(format('%I %s%s', c.name, c.declaration, c.collating), ', ' ORDER BY c.number)
         FROM hevo_internal.columns_of(like_table) c
         WHERE NOT hevo_internal.is_reserved(c.name) AND c.name <> ALL (hevo_internal.unstored_columns(settings))),
        CASE WHEN settings.id_strategy <> 'none' THEN '__hevo_id text' END,
        (SELECT string_agg(format('%I %s%s', m.name, m.type, CASE WHEN m.required THEN ' NOT NULL' END), ', ')
         FROM hevo_internal.metadata_columns(time_type) m));
BEGIN
    IF partitions IS NULL THEN
        EXECUTE format('CREATE TABLE %s (%s) USING heap', history, columns);
    ELSIF partitions NOT BETWEEN 1 AND 1024 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('cannot make %s partitions', partitions),
            HINT = 'Ask for 1 to 1024, or leave partitions out.';
    ELSIF identity = '{}' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'cannot partition a history that has neither key nor id',
            HINT = 'Name a key, or leave partitions out.';
    ELSE
        EXECUTE format('CREATE TABLE %s (%s) PARTITION BY HASH (%s)', history, columns,
                       hevo_internal.quoted_list(identity));
        FOR number IN 0 .. partitions - 1 LOOP
            EXECUTE format('CREATE TABLE %I.%I PARTITION OF %s FOR VALUES WITH (MODULUS %s, REMAINDER %s) USING heap',
                           schema_name, hevo_internal.partition_name(table_name, number), history, partitions, number);
        END LOOP;
    END IF;
    RETURN history::regclass;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.create_history(
    default_schema name, name text, like_table regclass, key text[], untracked text[], exclude text[], time_column text,
    op_column text, sequence_column text, partial boolean, evolve boolean, source text, id_strategy text,
    long_key boolean, time_type regtype, partitions integer, skew interval, audit boolean, optional text[],
    time_zone text)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    later CONSTANT text := 'For a column that only later batches bring, call hevo.alter_history afterwards.';
    settings hevo_internal.settings;
    target record;
BEGIN
    PERFORM hevo_internal.require_argument(name IS NOT NULL, 'name', 'Name the history to create.');
    PERFORM hevo_internal.require_argument(like_table IS NOT NULL, 'like_table',
                                           'Name a table or view that has the data columns.');
    target := hevo_internal.parse_table_name(name, default_schema);
    IF (hevo_internal.relation_kind(like_table) IN ('r', 'p', 'v', 'm', 'f', 'c')) IS NOT TRUE THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table or view', like_table),
            HINT = 'The second argument is the table or view that has the data columns.';
    ELSIF time_type NOT IN ('timestamptz'::regtype, 'timestamp'::regtype) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('time_type cannot be %s', time_type),
            HINT = 'Use timestamptz, or timestamp to hold UTC.';
    END IF;

    IF coalesce(key, '{}') = '{}' AND source IS NULL AND id_strategy IS NULL THEN
        PERFORM hevo_internal.check_tells_records_apart(like_table);
    END IF;
    IF key IS NULL THEN
        key := ARRAY(SELECT part FROM hevo_internal.primary_key_of(like_table) pk, unnest(pk.columns) part
                     WHERE NOT hevo_internal.is_reserved(part));
    END IF;
    settings.key := hevo_internal.resolve_columns(like_table, nullif(key, '{__hevo_id}'), 'key',
        CASE WHEN hevo_internal.column_type(like_table, 'payload') IS NOT NULL
             THEN 'For a table of messages, declare the key apart, as in CREATE TYPE shape AS (id text), and pass that.'
        END);
    settings.untracked := hevo_internal.resolve_columns(like_table, untracked, 'untracked', later);
    PERFORM hevo_internal.check_spelling(like_table, path, 'exclude') FROM unnest(exclude) path WHERE path LIKE '_%._%';
    settings.exclude := hevo_internal.resolve_columns(like_table, exclude, 'exclude', later);
    settings.optional := CASE WHEN '*' = ANY (optional) THEN '{*}'
                              ELSE hevo_internal.resolve_columns(like_table, optional, 'optional', later) END;
    settings.local_columns := ARRAY[]::text[];
    settings.time_column := hevo_internal.resolve_column(like_table, time_column, 'time_column', later);
    settings.time_zone := hevo_internal.resolve_time_zone(time_zone);
    settings.op_column := hevo_internal.resolve_column(like_table, op_column, 'op_column', later);
    settings.sequence_column := hevo_internal.resolve_column(like_table, sequence_column, 'sequence_column', later);
    settings.partial := coalesce(partial, false);
    settings.evolve := coalesce(evolve, true);
    settings.skew := skew;
    settings.audit := nullif(audit, false);
    settings.source := (hevo_internal.find_preset(source)).name;
    settings.id_strategy := hevo_internal.choose_id_strategy(id_strategy, source, settings.key);
    settings.long_key := long_key IS TRUE OR hevo_internal.needs_long_key(settings, like_table);
    PERFORM hevo_internal.check_settings(settings, like_table);
    PERFORM hevo_internal.check_long_key(settings, like_table);
    PERFORM hevo_internal.check_zone_is_known(settings, like_table);

    settings.history := hevo_internal.create_tables(target.schema_name, target.table_name, like_table, settings,
                                                    coalesce(time_type, 'timestamptz'), partitions);
    settings.id := (hevo_internal.register(settings)).id;
    IF settings.audit THEN
        PERFORM hevo_internal.start_audit(settings);
    END IF;
    RETURN settings.history;
END $$;

-- Runs under the caller's search_path, which decides the schema.
CREATE OR REPLACE FUNCTION hevo.create_history(
    name text, like_table regclass, key text[] DEFAULT NULL, untracked text[] DEFAULT '{}', exclude text[] DEFAULT '{}',
    time_column text DEFAULT NULL, op_column text DEFAULT NULL, sequence_column text DEFAULT NULL,
    partial boolean DEFAULT false, evolve boolean DEFAULT true, source text DEFAULT NULL, id_strategy text DEFAULT NULL,
    long_key boolean DEFAULT false, time_type regtype DEFAULT 'timestamptz', partitions integer DEFAULT NULL,
    skew interval DEFAULT NULL, audit boolean DEFAULT false, optional text[] DEFAULT '{}',
    time_zone text DEFAULT NULL)
RETURNS regclass LANGUAGE sql
RETURN hevo_internal.create_history(current_schema(), name, like_table, key, untracked, exclude, time_column, op_column,
                                    sequence_column, partial, evolve, source, id_strategy, long_key, time_type,
                                    partitions, skew, audit, optional, time_zone);
COMMENT ON FUNCTION hevo.create_history IS 'create a history table with the data columns of another table';
