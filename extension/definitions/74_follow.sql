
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

CREATE OR REPLACE FUNCTION hevo.follow(name text, server name, publication name, schema name DEFAULT current_schema,
                                       audit boolean DEFAULT false)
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
    INSERT INTO hevo_internal.own_follows (name, server, publication, schema, audit)
    VALUES (name, server, publication, schema, audit IS TRUE);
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

-- What was done here to a history, just before its `latest_loads`, that only a copy can mend. Otherwise NULL.
CREATE OR REPLACE FUNCTION hevo_internal.local_damage(history regclass, latest_loads integer) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history_id uuid := (hevo_internal.settings_to_read(history)).id;
    kind text := (SELECT l.kind FROM hevo_internal.readable_loads l WHERE l.history = history_id
                  ORDER BY l.load_id DESC OFFSET latest_loads LIMIT 1);
BEGIN
    RETURN CASE WHEN kind IS NULL THEN 'the history was truncated'
                WHEN kind = 'unload' THEN 'a load was taken back' END;
END $$;

-- Ends the coverage of the follow's histories after its last sync. A role that has lost a history can still unfollow.
CREATE OR REPLACE FUNCTION hevo_internal.end_follow_coverage(follow_id uuid, cause text, only_relation bigint)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.end_coverage(s.history, cause, least(t.level_until, f.source_time) + interval '1 microsecond')
    FROM hevo_internal.own_follows f
    JOIN hevo_internal.own_followed_tables t ON t.follow = f.id AND t.state = 'following'
    JOIN hevo_internal.readable_settings s ON s.id = t.history
    WHERE f.id = follow_id AND t.relation = coalesce(only_relation, t.relation)
      AND has_table_privilege(s.history, 'INSERT');
END $$;

-- Gives up the changes that are not yet loaded, of one table or of all.
CREATE OR REPLACE FUNCTION hevo_internal.leave_gap(follow_id uuid, reason text, only_relation bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.end_follow_coverage(follow_id, 'gap', only_relation);
    UPDATE hevo_internal.own_followed_tables t
    SET state = 'copying', copy_reason = 'gap: ' || reason, problem = NULL, unfilled = '{}', level_until = NULL
    WHERE t.follow = follow_id AND t.state = 'following' AND t.relation = coalesce(only_relation, t.relation);
END $$;
