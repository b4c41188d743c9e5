
-- The private functions that the module implements.

CREATE OR REPLACE FUNCTION hevo_internal.is_reserved(column_name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_is_reserved' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- The name of the column that a field of a message adds.
CREATE OR REPLACE FUNCTION hevo_internal.column_name_for(field text) RETURNS text
    AS 'MODULE_PATHNAME', 'hevo_column_name_for' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION hevo_internal.record_digest(salt uuid, VARIADIC identity "any") RETURNS bytea
    AS 'MODULE_PATHNAME', 'hevo_record_digest' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION hevo_internal.computed_id(history regclass, version anyelement) RETURNS text
    AS 'MODULE_PATHNAME', 'hevo_computed_id' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.closing_load(history regclass, version anyelement) RETURNS bigint
    AS 'MODULE_PATHNAME', 'hevo_closing_load' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.remembers_delete(history regclass, version anyelement, at timestamptz)
RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_remembers_delete' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.changed_columns(history regclass, before anyelement, after anyelement)
RETURNS text[]
    AS 'MODULE_PATHNAME', 'hevo_changed_columns' LANGUAGE c STABLE STRICT;

-- As of the latest commit.
CREATE OR REPLACE FUNCTION hevo_internal.find_history(id uuid) RETURNS regclass
    AS 'MODULE_PATHNAME', 'hevo_find_history' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.check_settings_are_visible(relation regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_check_settings_are_visible' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.lock_while_planning(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'hevo_lock_while_planning' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.begin_reading(relation regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_begin_reading' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

CREATE OR REPLACE FUNCTION hevo_internal.check_readable(history regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_check_readable' LANGUAGE c STABLE;

CREATE OR REPLACE FUNCTION hevo_internal.check_not_derived(history regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_check_not_derived' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.begin_upkeep(history regclass) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_begin_upkeep' LANGUAGE c;

-- Deletes a history's loads, rejects, markers and erasures, even those that the transaction's snapshot does not see.
CREATE OR REPLACE FUNCTION hevo_internal.forget_log(history uuid) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_forget_log' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.check_attachment(history regclass, staged regclass, on_error text, format text,
                                                          object text) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_check_attachment' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.is_consumed(message text, format text, object text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_is_consumed' LANGUAGE c STABLE;

CREATE OR REPLACE FUNCTION hevo_internal.load_inserted()
RETURNS trigger AS 'MODULE_PATHNAME', 'hevo_load_inserted' LANGUAGE c;
CREATE OR REPLACE FUNCTION hevo_internal.record_changes()
RETURNS trigger AS 'MODULE_PATHNAME', 'hevo_record_changes' LANGUAGE c;
CREATE OR REPLACE FUNCTION hevo_internal.guard_edits() RETURNS trigger
AS 'MODULE_PATHNAME', 'hevo_guard_edits' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.truncated() RETURNS trigger AS 'MODULE_PATHNAME', 'hevo_truncated' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.renames_enum_value(command pg_ddl_command) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_renames_enum_value' LANGUAGE c STABLE STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.mirror_type_changes() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'hevo_mirror_type_changes' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.settings_changed() RETURNS trigger
    AS 'MODULE_PATHNAME', 'hevo_settings_changed' LANGUAGE c;

CREATE OR REPLACE FUNCTION hevo_internal.markers_changed() RETURNS trigger
    AS 'MODULE_PATHNAME', 'hevo_markers_changed' LANGUAGE c;
