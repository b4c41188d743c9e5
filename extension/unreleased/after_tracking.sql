
SELECT hevo_internal.update_tracking_trigger(oid) FROM pg_trigger
WHERE tgfoid = 'hevo_internal.record_changes()'::regprocedure;
