
-- A stored scope names its columns by their places in settings.column_names, from 0: see src/catalog/scope.h.

CREATE OR REPLACE FUNCTION hevo_internal.is_in_a_scope(history uuid, column_number integer) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_is_in_a_scope' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.relabel_scopes(history uuid, column_number integer, renaming pg_ddl_command)
RETURNS void AS 'MODULE_PATHNAME', 'hevo_relabel_scopes' LANGUAGE c STRICT;

-- A column that has been dropped goes by its first name.
CREATE OR REPLACE FUNCTION hevo_internal.named_scope(scope jsonb, column_names text[], first_names text[]) RETURNS jsonb
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (SELECT jsonb_object_agg(coalesce(column_names[key::integer + 1], first_names[key::integer + 1]), value)
        FROM jsonb_each(scope));

CREATE OR REPLACE FUNCTION hevo_internal.check_not_in_a_scope(settings hevo_internal.settings, name text, what text)
RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF hevo_internal.is_in_a_scope(settings.id, array_position(settings.column_names, name) - 1) THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot %s column "%s" of history %s, as the scope of a snapshot has it', what, name,
                             settings.history),
            DETAIL = 'A late event could change what that snapshot did to its record.',
            HINT = 'Seal the history past its scoped snapshots first, with hevo.seal.';
    END IF;
END $$;
