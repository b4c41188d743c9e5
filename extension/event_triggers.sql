
-- They fire in the order of their names. An update drops them first, so that they do not react to its own DDL.
CREATE EVENT TRIGGER hevo_history_0_visible ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE')
    EXECUTE FUNCTION hevo_internal.check_altered_is_visible();
CREATE EVENT TRIGGER hevo_history_1_key ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.check_retyped_key();
CREATE EVENT TRIGGER hevo_history_1_record ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'CREATE FOREIGN TABLE', 'CREATE SCHEMA', 'CREATE TRIGGER')
    EXECUTE FUNCTION hevo_internal.record_ddl();
CREATE EVENT TRIGGER hevo_history_1_record_start ON ddl_command_start
    WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'DROP TABLE')
    EXECUTE FUNCTION hevo_internal.record_ddl();
CREATE EVENT TRIGGER hevo_history_1_record_drop ON sql_drop
    EXECUTE FUNCTION hevo_internal.record_ddl();
CREATE EVENT TRIGGER hevo_history_2_types ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.mirror_type_changes();
CREATE EVENT TRIGGER hevo_history_3_memos ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.extend_memo_table();
CREATE EVENT TRIGGER hevo_history_4_settings ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW') -- these rename any column
    EXECUTE FUNCTION hevo_internal.mirror_alteration();
CREATE EVENT TRIGGER hevo_history_5_tracked ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER INDEX', 'ALTER MATERIALIZED VIEW', 'ALTER SCHEMA',
                 'ALTER TYPE', 'ALTER VIEW', 'CREATE TABLE', 'CREATE FOREIGN TABLE', 'CREATE INDEX', 'CREATE SCHEMA',
                 'CREATE TABLE AS', 'SELECT INTO')
    EXECUTE FUNCTION hevo_internal.note_alteration();
CREATE EVENT TRIGGER hevo_history_5_types ON ddl_command_start
    WHEN TAG IN ('DROP TYPE', 'DROP DOMAIN', 'DROP COLLATION', 'DROP SCHEMA', 'DROP EXTENSION', 'DROP OWNED')
    EXECUTE FUNCTION hevo_internal.before_type_drop();
CREATE EVENT TRIGGER hevo_history_detach ON ddl_command_start WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.refuse_detach();
CREATE EVENT TRIGGER hevo_history_6_derived_start ON ddl_command_start WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.retype_derived_inputs();
CREATE EVENT TRIGGER hevo_history_6_derived ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.retype_derived_inputs();
CREATE EVENT TRIGGER hevo_history_derived ON ddl_command_end
    WHEN TAG IN ('CREATE VIEW', 'CREATE FUNCTION', 'CREATE AGGREGATE', 'ALTER TYPE', 'ALTER TABLE', 'ALTER VIEW')
    EXECUTE FUNCTION hevo_internal.outdate_derived_histories();
CREATE EVENT TRIGGER hevo_history_enum ON ddl_command_end WHEN TAG IN ('ALTER TYPE')
    EXECUTE FUNCTION hevo_internal.mirror_renamed_enum();
CREATE EVENT TRIGGER hevo_history_feeder ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER')
    EXECUTE FUNCTION hevo_internal.check_new_feeder();
CREATE EVENT TRIGGER hevo_history_guard ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER')
    EXECUTE FUNCTION hevo_internal.guard_restored_history();
CREATE EVENT TRIGGER hevo_history_staged ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE', 'CREATE SCHEMA', 'CREATE TABLE', 'CREATE TRIGGER')
    EXECUTE FUNCTION hevo_internal.keep_attached();
CREATE EVENT TRIGGER hevo_history_drop ON sql_drop
    EXECUTE FUNCTION hevo_internal.mirror_drops();

-- Also where session_replication_role is replica.
DO $$
DECLARE
    name name;
BEGIN
    FOR name IN SELECT evtname FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid
                WHERE p.pronamespace = 'hevo_internal'::regnamespace
    LOOP
        EXECUTE format('ALTER EVENT TRIGGER %I ENABLE ALWAYS', name);
    END LOOP;
END $$;
