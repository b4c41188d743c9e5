
-- The private functions that the module implements.

CREATE OR REPLACE FUNCTION hevo_internal.is_reserved(column_name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_is_reserved' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION hevo_internal.record_digest(salt uuid, VARIADIC identity "any") RETURNS bytea
    AS 'MODULE_PATHNAME', 'hevo_record_digest' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION hevo_internal.computed_id(history regclass, version anyelement) RETURNS text
    AS 'MODULE_PATHNAME', 'hevo_computed_id' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.closing_load(history regclass, version anyelement) RETURNS bigint
    AS 'MODULE_PATHNAME', 'hevo_closing_load' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.check_readable(history regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_check_readable' LANGUAGE c STABLE;

CREATE OR REPLACE FUNCTION hevo_internal.begin_upkeep(history regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_begin_upkeep' LANGUAGE c;

-- Deletes a history's loads, rejects, markers and erasures, even those that the transaction's snapshot does not see.
CREATE OR REPLACE FUNCTION hevo_internal.forget_log(history uuid) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_forget_log' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.check_attachment(history regclass, staged regclass, on_error text, format text,
                                                          object text) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_check_attachment' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.load_live(history regclass, live regclass, at timestamptz) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_load_live' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.is_consumed(message text, format text, object text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_is_consumed' LANGUAGE c STABLE;

CREATE OR REPLACE FUNCTION hevo_internal.load_inserted()
RETURNS trigger AS 'MODULE_PATHNAME', 'hevo_load_inserted' LANGUAGE c;
CREATE OR REPLACE FUNCTION hevo_internal.record_changes()
RETURNS trigger AS 'MODULE_PATHNAME', 'hevo_record_changes' LANGUAGE c;
CREATE OR REPLACE FUNCTION hevo_internal.truncated() RETURNS trigger AS 'MODULE_PATHNAME', 'hevo_truncated' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.mirror_type_changes() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_mirror_type_changes' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.settings_changed() RETURNS trigger
    AS 'MODULE_PATHNAME', 'hevo_settings_changed' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.markers_changed() RETURNS trigger
    AS 'MODULE_PATHNAME', 'hevo_markers_changed' LANGUAGE c;
