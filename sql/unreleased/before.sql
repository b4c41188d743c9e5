
-- Locks on keys, always empty to readers: see src/store/claims.h.
-- It is logged, as a prepared transaction must keep its keys through a crash.
CREATE TABLE hevo_internal.key_claims (
    hash bigint, turn bigint, claimant xid, PRIMARY KEY (hash, turn) INCLUDE (claimant));
