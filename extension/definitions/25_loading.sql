
CREATE OR REPLACE FUNCTION hevo.load(history regclass, staged regclass DEFAULT NULL, at timestamptz DEFAULT NULL,
                                     query text DEFAULT NULL, on_error text DEFAULT 'stop', format text DEFAULT 'rows',
                                     object text DEFAULT NULL, label text DEFAULT NULL, consume boolean DEFAULT false)
    RETURNS SETOF hevo.load_result AS 'MODULE_PATHNAME', 'hevo_load' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION hevo.load IS 'load staged changes into a history, in any order';

CREATE OR REPLACE FUNCTION hevo.load_snapshot(
    history regclass, staged regclass DEFAULT NULL, at timestamptz DEFAULT NULL, query text DEFAULT NULL,
    on_error text DEFAULT 'stop', format text DEFAULT 'rows', object text DEFAULT NULL, label text DEFAULT NULL,
    allow_empty boolean DEFAULT false, scope jsonb DEFAULT NULL, max_deleted numeric DEFAULT NULL)
    RETURNS SETOF hevo.load_result AS 'MODULE_PATHNAME', 'hevo_load_snapshot' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION hevo.load_snapshot IS 'load a full copy of the source, or of a part of it, taken at one instant';

CREATE OR REPLACE FUNCTION hevo.versions(
    history anyelement, staged regclass DEFAULT NULL, at timestamptz DEFAULT NULL, query text DEFAULT NULL,
    on_error text DEFAULT 'stop', format text DEFAULT 'rows', object text DEFAULT NULL)
    RETURNS SETOF anyelement AS 'MODULE_PATHNAME', 'hevo_versions' LANGUAGE c
    SUPPORT hevo_internal.lock_while_planning;
COMMENT ON FUNCTION hevo.versions IS 'the rows that a load would insert or change; writes nothing';

CREATE OR REPLACE FUNCTION hevo.unload(history regclass, load_id bigint, force boolean DEFAULT false)
    RETURNS SETOF hevo.load_result AS 'MODULE_PATHNAME', 'hevo_unload' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION hevo.unload IS 'take back the events that a load first brought';

CREATE OR REPLACE FUNCTION hevo.id(VARIADIC "any") RETURNS text
    AS 'MODULE_PATHNAME', 'hevo_id' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION hevo.id IS 'the __hevo_id that the fields strategy gives these key values';
