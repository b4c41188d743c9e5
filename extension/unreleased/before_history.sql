
-- Locks on keys: see src/engine/locks.h. It is logged, as a prepared transaction must keep its keys through a crash.
CREATE TABLE hevo_internal.key_claims (history uuid, hash bigint, PRIMARY KEY (history, hash));

ALTER TABLE hevo_internal.loads ADD committed_at timestamptz;  -- NULL until then, and in loads of earlier releases

-- These may spell a record, and hevo.erase could not take it out of statistics that all histories share.
ALTER TABLE hevo_internal.rejects ALTER reason SET STATISTICS 0, ALTER "row" SET STATISTICS 0;
ALTER TABLE hevo_internal.loads ALTER label SET STATISTICS 0, ALTER source SET STATISTICS 0, ALTER scope SET STATISTICS 0;
ALTER TABLE hevo_internal.markers ALTER scope SET STATISTICS 0;

CREATE INDEX markers_by_load ON hevo_internal.markers (history, load_id);
