
DO $$
DECLARE
    watched record;
BEGIN
    FOR watched IN SELECT tgrelid::regclass AS member, tgname FROM pg_trigger
                   WHERE tgfoid = 'hevo_internal.truncated()'::regprocedure
    LOOP
        PERFORM hevo_internal.watch_table(watched.member, right(watched.tgname, 32)::uuid);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', watched.member, watched.tgname);
    END LOOP;
END $$;

DELETE FROM pg_statistic
WHERE starelid = ANY ('{hevo_internal.rejects, hevo_internal.loads, hevo_internal.markers}'::regclass[]);
