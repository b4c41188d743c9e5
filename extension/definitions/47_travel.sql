
CREATE OR REPLACE FUNCTION hevo.travel_to(at timestamptz) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_travel_to' LANGUAGE c;
COMMENT ON FUNCTION hevo.travel_to IS 'make the rest of the transaction read the database as it was; NULL comes back';
