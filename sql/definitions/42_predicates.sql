
CREATE OR REPLACE FUNCTION hevo_internal.end_marker() RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN timestamptz '9999-12-31 23:59:59+00';

-- A history holds timestamptz, or timestamp in UTC. These convert between the two with immutable built-in functions
-- that take no text, so that once they are inlined, indexes and postgres_fdw can use the result.

CREATE OR REPLACE FUNCTION hevo_internal.instant(stored timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN stored;
CREATE OR REPLACE FUNCTION hevo_internal.instant(stored timestamp) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN timezone(interval '0', stored);

-- The first argument only picks the type.
CREATE OR REPLACE FUNCTION hevo_internal.stored_like(timestamptz, at timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN at;
CREATE OR REPLACE FUNCTION hevo_internal.stored_like(timestamp, at timestamptz) RETURNS timestamp
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN timezone(interval '0', at);

CREATE OR REPLACE FUNCTION hevo_internal.millisecond_before(at timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN timezone(interval '0', timezone(interval '0', at) - interval '1 millisecond');

-- A SET clause or STRICT would keep the next three from being inlined, so they qualify every name and operator.

-- A version that was replaced lasts through the millisecond of its valid_to; one that was deleted ends as it begins.
CREATE OR REPLACE FUNCTION hevo_internal.ends_after(version anyelement, at timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ($1).__hevo__is_active
        OR ($1).__hevo__valid_to OPERATOR(pg_catalog.>) hevo_internal.stored_like(($1).__hevo__valid_to, $2)
        OR NOT ($1).__hevo__marked_deleted
           AND ($1).__hevo__valid_to OPERATOR(pg_catalog.>)
               hevo_internal.stored_like(($1).__hevo__valid_to, hevo_internal.millisecond_before($2))
$$;

CREATE OR REPLACE FUNCTION hevo.valid_at(version anyelement, at timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ($1).__hevo__valid_from OPERATOR(pg_catalog.<=) hevo_internal.stored_like(($1).__hevo__valid_from, $2)
       AND hevo_internal.ends_after($1, $2)
$$;
COMMENT ON FUNCTION hevo.valid_at IS 'whether a row of a history was in force at an instant';

CREATE OR REPLACE FUNCTION hevo.valid_during(version anyelement, since timestamptz, until timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ($3 IS NULL
            OR ($1).__hevo__valid_from OPERATOR(pg_catalog.<) hevo_internal.stored_like(($1).__hevo__valid_from, $3))
       AND ($2 IS NULL OR hevo_internal.ends_after($1, $2))
       AND ($2 OPERATOR(pg_catalog.<) $3) IS NOT FALSE
       AND (NOT ($1).__hevo__marked_deleted OR ($1).__hevo__valid_from OPERATOR(pg_catalog.<) ($1).__hevo__valid_to)
$$;
COMMENT ON FUNCTION hevo.valid_during IS
    'whether a row of a history was in force at any instant of [since, until); a null bound is open';
