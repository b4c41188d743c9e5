
-- What follows from a history's settings, and which settings make sense.

CREATE OR REPLACE FUNCTION hevo_internal.compact_id(settings hevo_internal.settings) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN replace((settings).id::text, '-', '');

-- The columns by which a user names a record.
CREATE OR REPLACE FUNCTION hevo_internal.key_columns(settings hevo_internal.settings) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (settings).key = '{}' AND (settings).id_strategy <> 'none' THEN '{__hevo_id}' ELSE (settings).key END;

-- The columns by which a record is indexed.
CREATE OR REPLACE FUNCTION hevo_internal.identity_columns(settings hevo_internal.settings) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (settings).long_key THEN '{__hevo_id}' ELSE hevo_internal.key_columns(settings) END;

-- Staged columns that a load does not store.
CREATE OR REPLACE FUNCTION hevo_internal.unstored_columns(settings hevo_internal.settings) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_remove((settings).exclude || (settings).op_column || (settings).sequence_column, NULL);

CREATE OR REPLACE FUNCTION hevo_internal.audit_columns(settings hevo_internal.settings) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (settings).audit THEN '{__hevo__actor, __hevo__transaction}'::text[] ELSE '{}' END;

CREATE OR REPLACE FUNCTION hevo_internal.tracked_columns(settings hevo_internal.settings) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT name FROM unnest(array_remove((settings).column_names, NULL)) name
             WHERE name <> ALL ((settings).key || (settings).untracked || (settings).local_columns
                                || hevo_internal.unstored_columns(settings) || hevo_internal.audit_columns(settings)));

-- An index has at most 32 columns, and the memo table's adds two to the key.
CREATE OR REPLACE FUNCTION hevo_internal.has_too_many_columns(key text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN cardinality(key) > 30;

-- Whether the declared widths pass the 2704 bytes of a B-tree entry, 24 of which are taken.
CREATE OR REPLACE FUNCTION hevo_internal.is_too_wide(relation regclass, key text[]) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT coalesce(sum(CASE WHEN t.typcategory = 'S' THEN greatest(c.base_typmod, t.typlen, 0)
                                 ELSE greatest(t.typlen, 0) END), 0) > 2704 - 24
        FROM hevo_internal.columns_of(relation) c JOIN pg_type t ON t.oid = c.base_type WHERE c.name = ANY (key));

-- The types that key columns are made of, through domains, arrays, ranges and rows.
CREATE OR REPLACE FUNCTION hevo_internal.key_types(relation regclass, key text[])
RETURNS TABLE (name text, type regtype, typmod integer, collation_id oid, is_nested boolean)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 4
BEGIN ATOMIC
    WITH RECURSIVE part (name, type, typmod, collation_id, is_nested) AS (
        SELECT attname::text COLLATE "default", atttypid, atttypmod, attcollation, false FROM pg_attribute
        WHERE attrelid = relation AND attname = ANY (key)
        UNION
        SELECT part.name, inside.*
        FROM part JOIN pg_type t ON t.oid = part.type, LATERAL (
            SELECT t.typbasetype, t.typtypmod, part.collation_id, part.is_nested WHERE t.typtype = 'd'
            UNION ALL
            SELECT t.typelem, part.typmod, part.collation_id, true WHERE t.typcategory = 'A' AND t.typtype = 'b'
            UNION ALL
            SELECT rngsubtype, -1, rngcollation, true FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
            UNION ALL
            SELECT atttypid, atttypmod, attcollation, true FROM pg_attribute
            WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) inside)
    SELECT * FROM part;
END;

-- A key column whose values can be equal and yet print differently, and so get different ids: Kim and kim in citext,
-- 1 day and 24 hours, 0 and -0. An id leaves out the trailing zeros of a numeric only if that is the whole value.
CREATE OR REPLACE FUNCTION hevo_internal.loosely_compared(relation regclass, key text[]) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT min(part.name)
        FROM hevo_internal.key_types(relation, key) part JOIN pg_type t ON t.oid = part.type
        LEFT JOIN pg_collation co ON co.oid = part.collation_id
        WHERE NOT co.collisdeterministic
           OR part.type = ANY ('{interval, jsonb, real, double precision}'::regtype[])
           OR part.typmod < 0 AND (part.type = 'bpchar'::regtype OR part.type = 'numeric'::regtype AND part.is_nested)
           OR t.typtype = 'b' AND t.typcategory = 'S' AND t.typnamespace <> to_regnamespace('pg_catalog'));

CREATE OR REPLACE FUNCTION hevo_internal.needs_long_key(settings hevo_internal.settings, relation regclass)
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN hevo_internal.has_too_many_columns((settings).key)
    OR hevo_internal.is_too_wide(relation, (settings).key) AND (settings).id_strategy = 'fields'
       AND hevo_internal.loosely_compared(relation, (settings).key) IS NULL;

CREATE OR REPLACE FUNCTION hevo_internal.check_roles(settings hevo_internal.settings) RETURNS void
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    clash record;
BEGIN
    FOR clash IN
        WITH named (argument, name) AS (
            SELECT argument, unnest(names)
            FROM (VALUES ('key', settings.key), ('untracked', settings.untracked), ('optional', settings.optional),
                         -- A dropped column keeps its other settings, for when it is added again.
                         ('exclude', ARRAY(SELECT unnest(settings.exclude)
                                           EXCEPT SELECT unnest(settings.dropped_columns))),
                         ('time_column', ARRAY[settings.time_column]), ('op_column', ARRAY[settings.op_column]),
                         ('sequence_column', ARRAY[settings.sequence_column]),
                         ('local_columns', settings.local_columns),
                         ('audit', hevo_internal.audit_columns(settings))) given (argument, names))
        SELECT one.name, one.argument, other.argument AS other_argument
        FROM named one
        LEFT JOIN named other ON other.name = one.name AND (one.argument, other.argument) IN (
            ('key', 'untracked'), ('key', 'exclude'), ('key', 'op_column'), ('key', 'sequence_column'),
            ('untracked', 'exclude'), ('time_column', 'op_column'), ('time_column', 'sequence_column'),
            ('op_column', 'sequence_column'), ('key', 'local_columns'), ('key', 'audit'), ('exclude', 'audit'),
            ('op_column', 'audit'), ('sequence_column', 'audit'), ('local_columns', 'audit'), ('key', 'optional'))
        WHERE other.name IS NOT NULL
           OR one.argument IN ('key', 'untracked', 'exclude', 'optional') AND hevo_internal.is_reserved(one.name)
    LOOP
        IF clash.other_argument IS NULL THEN
            RAISE reserved_name USING
                MESSAGE = format('column "%s", named in %s, is not a data column', clash.name, clash.argument),
                HINT = 'Name data columns only. With no key, __hevo_id is the key.';
        END IF;
        RAISE invalid_parameter_value USING
            MESSAGE = format('column "%s" is named in both %s and %s', clash.name, clash.argument,
                             clash.other_argument),
            HINT = 'Take it out of one of them.';
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.check_long_key(settings hevo_internal.settings, relation regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    loose text := hevo_internal.loosely_compared(relation, settings.key);
BEGIN
    IF settings.long_key AND loose IS NOT NULL THEN
        RAISE feature_not_supported USING MESSAGE = format('long_key does not work with key column "%s"', loose),
            DETAIL = 'Its values can be equal though spelled differently, and would get different hashes.',
            HINT = 'Make it plain text with a deterministic collation, or do without long_key.';
    END IF;
END $$;

-- `relation` has the key's columns: it is the history, or the table that it will be like.
CREATE OR REPLACE FUNCTION hevo_internal.check_settings(settings hevo_internal.settings, relation regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.check_roles(settings);
    IF EXISTS (SELECT FROM unnest(settings.key) name, unnest(settings.exclude) path
               WHERE starts_with(lower(path), lower(name) || '.')
                 AND hevo_internal.column_type(relation, path) IS NULL) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a part of the key cannot be excluded',
            HINT = 'Stage the key without that part, or choose another key.';
    ELSIF settings.id_strategy = 'fields' AND settings.key = '{}' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('id strategy "fields" needs a key, and none is known for %s', relation),
            HINT = 'Name the fields that identify a record as the key: key => ''{id}''.';
    ELSIF NOT settings.long_key AND hevo_internal.has_too_many_columns(settings.key) THEN
        RAISE too_many_columns USING
            MESSAGE = format('a key of %s columns does not fit an index', cardinality(settings.key)),
            HINT = 'Use long_key => true.';
    ELSIF settings.long_key AND settings.id_strategy <> 'fields' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('long_key does not work with id strategy "%s"', settings.id_strategy),
            DETAIL = 'Under long_key, __hevo_id must be the hash of the key.',
            HINT = 'Name a key, and use id_strategy => ''fields''.';
    ELSIF settings.skew NOT BETWEEN '0' AND '100 years' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('skew cannot be %s', settings.skew),
            HINT = 'Give how far the source''s times can lag behind its log, such as ''1 hour'', or ''0''.';
    ELSIF settings.time_zone IS NOT NULL AND settings.time_column IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'time_zone needs a time_column',
            DETAIL = 'It is the zone of that column. Other times are in UTC, unless they name a zone.',
            HINT = 'Name the column that has the local times in time_column.';
    END IF;
END $$;

-- Loads read a time that names no zone in the history's zone, and queries in their connection's.
CREATE OR REPLACE FUNCTION hevo_internal.check_zone_is_known(settings hevo_internal.settings, relation regclass)
RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    zone text := current_setting('timezone');
BEGIN
    IF settings.time_zone IS NULL
       AND EXISTS (SELECT FROM hevo_internal.columns_of(relation) c
                   WHERE c.name = settings.time_column AND c.base_type = ANY ('{date, timestamp}'::regtype[]))
       -- UTC has many names, and London is in it for half of the year.
       AND EXISTS (SELECT FROM generate_series('2000-01-01', now(), '1 month') month
                   WHERE extract(timezone FROM month) <> 0) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('time_column "%s" has no time zone, and this connection is not in UTC',
                             settings.time_column),
            DETAIL = format('Loads would read it in UTC, while queries here read times in %s.', zone),
            HINT = format('Say which zone its times are in: time_zone => %L, or time_zone => ''UTC''.', zone);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.edit_distance(one text, other text) RETURNS integer
    AS 'MODULE_PATHNAME', 'hevo_edit_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- A setting may name a column that is yet to come, but a misspelled one would silently do nothing. The first part of a
-- path is held to be misspelled within two edits of a column, and any other name within one for every four letters.
-- Where the right spelling is among the `others` too, the source may have renamed that column.
CREATE OR REPLACE FUNCTION hevo_internal.check_spelling(relation regclass, given text, argument text,
                                                        others text[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    head text := split_part(given, '.', 1)::name;
    likely text;
BEGIN
    IF hevo_internal.find_column(relation, given) IS NOT NULL OR hevo_internal.is_nested_field(relation, given) THEN
        RETURN;
    END IF;
    SELECT name INTO likely
    FROM unnest(hevo_internal.column_names(relation)) name, hevo_internal.edit_distance(lower(name), lower(head)) edits
    WHERE edits <= CASE WHEN given LIKE '%.%' THEN 2 ELSE least(2, length(head) / 4) END
      AND name || substr(given, length(head) + 1) <> ALL (others) AND NOT hevo_internal.is_reserved(name)
    ORDER BY edits, name;
    IF FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('%s has no column "%s", named in %s, but has "%s"', relation, head, argument, likely),
            HINT = format('Correct the spelling. If "%s" is another column, yet to come, add it to %s first.',
                          head, relation);
    END IF;
END $$;

-- PostgreSQL also takes offsets such as +02 and UTC+2 for zones, and reads them as west of Greenwich. So only a name
-- will do, or what the connection itself is in.
CREATE OR REPLACE FUNCTION hevo_internal.resolve_time_zone(given text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    zone text;
BEGIN
    IF given IN ('', current_setting('timezone')) THEN
        RETURN nullif(given, '');
    END IF;
    SELECT name INTO zone FROM pg_timezone_names WHERE lower(name COLLATE "C") = lower(given COLLATE "C");
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown time zone "%s"', given),
            HINT = 'Give a name from pg_timezone_names, such as Europe/Berlin.';
    END IF;
    RETURN zone;
END $$;

-- Once an id is computed from other columns than before, verify cannot hold earlier loads to it.
CREATE OR REPLACE FUNCTION hevo_internal.excuse_payload_ids(settings hevo_internal.settings) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE hevo_internal.own_loads SET gave_ids = true
    WHERE history = (settings).id AND (settings).id_strategy = 'payload' AND NOT gave_ids;
END;
