
CREATE OR REPLACE FUNCTION hevo.travel_to(at timestamptz) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_travel_to' LANGUAGE c;
COMMENT ON FUNCTION hevo.travel_to IS 'make the rest of the transaction read the database as it was; NULL comes back';

-- As a history compares values, and with NULL like any other.
CREATE OR REPLACE FUNCTION hevo_internal.same_value(anyelement, anyelement) RETURNS boolean
    AS 'MODULE_PATHNAME', 'hevo_same_value' LANGUAGE c IMMUTABLE;

CREATE OR REPLACE FUNCTION hevo.revert(transaction text, at timestamptz DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME', 'hevo_revert' LANGUAGE c;
COMMENT ON FUNCTION hevo.revert IS 'undo one transaction in the tracked tables, and count the records changed';

CREATE OR REPLACE FUNCTION hevo.restore(live regclass, at timestamptz, record jsonb DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME', 'hevo_restore' LANGUAGE c;
COMMENT ON FUNCTION hevo.restore IS 'make a tracked table, or one record, what it was, and count the records changed';
