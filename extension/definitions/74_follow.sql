
-- Declaring a follow, and what the module stores and reads about it. Like all else, it has the caller's rights.

CREATE OR REPLACE FUNCTION hevo_internal.acts_as(owner name) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(pg_has_role(to_regrole(quote_ident(owner)), 'USAGE'),
                (SELECT rolsuper FROM pg_roles WHERE rolname = current_user));

CREATE OR REPLACE VIEW hevo_internal.own_follows WITH (security_barrier) AS
    SELECT * FROM hevo_internal.follows WHERE hevo_internal.acts_as(owner) WITH CHECK OPTION;

CREATE OR REPLACE VIEW hevo_internal.own_followed_tables WITH (security_barrier) AS
    SELECT * FROM hevo_internal.followed_tables WHERE follow IN (SELECT id FROM hevo_internal.own_follows)
    WITH CHECK OPTION;

CREATE OR REPLACE FUNCTION hevo_internal.source_name(description jsonb) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN quote_ident(description ->> 'schema') || '.' || quote_ident(description ->> 'name');

CREATE OR REPLACE VIEW hevo.follows WITH (security_barrier) AS
    SELECT f.name AS follow, hevo_internal.source_name(t.description) AS source_table, s.history::regclass,
           CASE WHEN t.problem IS NOT NULL THEN 'stopped'
                WHEN t.state = 'following' AND t.copy_reason IS NOT NULL THEN 'mending'
                ELSE coalesce(t.state, 'declared') END AS state,
           reached.source_time, reached.position, greatest(now(), reached.source_time) - reached.source_time AS lag,
           f.last_sync, coalesce(t.problem ->> 'message', t.copy_reason) AS reason, f.server, f.publication, f.slot
    FROM hevo_internal.follows f
    LEFT JOIN hevo_internal.followed_tables t ON t.follow = f.id
    LEFT JOIN hevo_internal.readable_settings s ON s.id = t.history
    LEFT JOIN LATERAL (SELECT f.source_time, f.position) reached ON t.state = 'following'
    WHERE s.id IS NOT NULL OR hevo_internal.acts_as(f.owner);
COMMENT ON VIEW hevo.follows IS 'a row for each followed table: its history, its state and how far behind it is';

-- Raises an error unless the role may use the server, and it is one of postgres_fdw.
CREATE OR REPLACE FUNCTION hevo_internal.check_server(server name) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_check_server' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo.follow(name text, server name, publication name, schema name DEFAULT current_schema)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.require_argument(name IS NOT NULL, 'name', 'Name the follow, for use with hevo.sync.');
    PERFORM hevo_internal.require_argument(server IS NOT NULL, 'server', 'Name a server of postgres_fdw.');
    PERFORM hevo_internal.require_argument(publication IS NOT NULL, 'publication', 'Name a publication of the source.');
    PERFORM hevo_internal.require_argument(schema IS NOT NULL, 'schema', 'Name the schema for the histories.');
    PERFORM hevo_internal.check_server(server);
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = schema) THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema "%s" does not exist', schema),
            HINT = 'Create the schema for the histories first.';
    END IF;
    INSERT INTO hevo_internal.own_follows (name, server, publication, schema)
    VALUES (name, server, publication, schema);
EXCEPTION WHEN unique_violation THEN
    RAISE duplicate_object USING MESSAGE = format('follow "%s" already exists', name),
        HINT = 'Choose another name, or end that one with hevo.unfollow.';
END $$;
COMMENT ON FUNCTION hevo.follow IS 'declare that histories follow a publication of another PostgreSQL';

CREATE OR REPLACE PROCEDURE hevo.sync(name text, duration interval DEFAULT NULL, recopy boolean DEFAULT false)
    AS 'MODULE_PATHNAME', 'hevo_sync' LANGUAGE c;
COMMENT ON PROCEDURE hevo.sync IS 'copy the new tables of a follow, and load its changes';

CREATE OR REPLACE PROCEDURE hevo.unfollow(name text) AS 'MODULE_PATHNAME', 'hevo_unfollow' LANGUAGE c;
COMMENT ON PROCEDURE hevo.unfollow IS 'end a follow and drop its slot; the histories stay';

CREATE OR REPLACE FUNCTION hevo_internal.find_follow(wanted text) RETURNS hevo_internal.follows
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    follow hevo_internal.follows;
BEGIN
    PERFORM hevo_internal.require_argument(wanted IS NOT NULL, 'name', 'Name a follow from hevo.follows.');
    SELECT * INTO follow FROM hevo_internal.own_follows WHERE name = wanted;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('follow "%s" does not exist, or belongs to another role', wanted),
            HINT = 'Declare it with hevo.follow, or act as the role that did.';
    END IF;
    RETURN follow;
END $$;

-- What the module needs to load each table, in the order in which histories are locked.
CREATE OR REPLACE FUNCTION hevo_internal.tables_to_load(follow_id uuid) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (SELECT coalesce(jsonb_agg(to_jsonb(t) || jsonb_build_object(
                   'name', hevo_internal.source_name(t.description), 'history', s.history::oid::bigint,
                   'columns', ARRAY(SELECT to_jsonb(c) || jsonb_build_object(
                                               'local_type', to_regtype(c.declaration)::oid::bigint)
                                    FROM unnest(t.columns) c WHERE c.former_names IS NOT NULL))
                   ORDER BY s.history::oid, t.relation), '[]')
        FROM hevo_internal.own_followed_tables t
        JOIN hevo_internal.own_follows f ON f.id = t.follow AND f.origin = t.origin
        LEFT JOIN hevo_internal.readable_settings s ON s.id = t.history
        WHERE f.id = follow_id);

-- A history that existed before may know of times after the source's present. A copy must come after them all.
CREATE OR REPLACE FUNCTION hevo_internal.latest_time(history regclass) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    settings hevo_internal.settings := hevo_internal.settings_to_read(history);
    memos regclass := to_regclass(hevo_internal.memo_table(settings));
    of_versions timestamptz;
    of_memos timestamptz;
BEGIN
    EXECUTE format('SELECT max(CASE WHEN __hevo__is_active THEN __hevo__valid_from ELSE __hevo__valid_to END) FROM %s',
                   history) INTO of_versions;
    IF has_table_privilege(memos, 'SELECT') THEN
        EXECUTE format('SELECT max(__hevo_memo_millisecond) FROM %s', memos) INTO of_memos;
    END IF;
    RETURN greatest(of_versions, of_memos, settings.sealed_before,
                    (SELECT max(m.at) FROM hevo_internal.own_markers m WHERE m.history = settings.id),
                    (SELECT max(l.snapshot_at) FROM hevo_internal.readable_loads l WHERE l.history = settings.id));
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.has_only_one_load(history regclass) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history_id uuid := (hevo_internal.settings_to_read(history)).id;
BEGIN
    RETURN NOT EXISTS (SELECT FROM hevo_internal.readable_loads l WHERE l.history = history_id OFFSET 1);
END $$;
