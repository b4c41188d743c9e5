
-- Locks on keys, always empty to readers: see src/store/claims.h.
-- It is logged, as a prepared transaction must keep its keys through a crash.
CREATE TABLE hevo_internal.key_claims (
    hash bigint, turn bigint, claimant xid, PRIMARY KEY (hash, turn) INCLUDE (claimant));

-- A row for each load that brought a wider skew than any before it. The widest tells how far an event can have moved.
CREATE TABLE hevo_internal.skews (history uuid, skew bigint, load_id bigint, PRIMARY KEY (history, skew, load_id));
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.skews', '');
