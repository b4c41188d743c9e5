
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

-- Each of these replaces a call on a row with an expression of its columns: see src/read/predicates.h.

CREATE OR REPLACE FUNCTION hevo_internal.simplify_period(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'hevo_simplify_period' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION hevo_internal.simplify_ends_after(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'hevo_simplify_ends_after' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION hevo_internal.simplify_valid_at(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'hevo_simplify_valid_at' LANGUAGE c STRICT;
CREATE OR REPLACE FUNCTION hevo_internal.simplify_valid_during(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'hevo_simplify_valid_during' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo.period(version anyelement) RETURNS tstzrange
    AS 'MODULE_PATHNAME', 'hevo_period_of_row'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT hevo_internal.simplify_period;
COMMENT ON FUNCTION hevo.period(anyelement) IS 'the instants at which a row of a history was in force';

CREATE OR REPLACE FUNCTION hevo.period(valid_from timestamptz, valid_to timestamptz, marked_deleted boolean)
RETURNS tstzrange
    AS 'MODULE_PATHNAME', 'hevo_period' LANGUAGE c IMMUTABLE PARALLEL SAFE SUPPORT hevo_internal.simplify_period;
COMMENT ON FUNCTION hevo.period(timestamptz, timestamptz, boolean) IS
    'the instants at which a version with these columns was in force';

CREATE OR REPLACE FUNCTION hevo.period(valid_from timestamp, valid_to timestamp, marked_deleted boolean)
RETURNS tstzrange
    AS 'MODULE_PATHNAME', 'hevo_period' LANGUAGE c IMMUTABLE PARALLEL SAFE SUPPORT hevo_internal.simplify_period;
COMMENT ON FUNCTION hevo.period(timestamp, timestamp, boolean) IS
    'the instants at which a version with these columns, in UTC, was in force';

-- Whether a version's period ends after an instant, even if it is empty.
CREATE OR REPLACE FUNCTION hevo_internal.ends_after(version anyelement, at timestamptz) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_ends_after'
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT hevo_internal.simplify_ends_after;

-- These two bodies serve where the row's columns are not known to the planner, or a time is costly to repeat.
-- A SET clause or STRICT would keep them from being inlined, so they qualify every name and operator.

CREATE OR REPLACE FUNCTION hevo.valid_at(version anyelement, at timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE SUPPORT hevo_internal.simplify_valid_at AS $$
    SELECT hevo.period($1) OPERATOR(pg_catalog.@>) $2
$$;
COMMENT ON FUNCTION hevo.valid_at IS 'whether a row of a history was in force at an instant';

CREATE OR REPLACE FUNCTION hevo.valid_during(version anyelement, since timestamptz, until timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE SUPPORT hevo_internal.simplify_valid_during AS $$
    SELECT CASE WHEN $2 OPERATOR(pg_catalog.>=) $3 THEN false
                ELSE hevo.period($1) OPERATOR(pg_catalog.&&) pg_catalog.tstzrange($2, $3) END
$$;
COMMENT ON FUNCTION hevo.valid_during IS
    'whether a row of a history was in force at any instant of [since, until); a null bound is open';
