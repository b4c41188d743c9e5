
-- They fire in the order of their names. An update drops them first, so that they do not follow its own DDL.
CREATE EVENT TRIGGER hevo_history_0_key ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.check_retyped_key();
CREATE EVENT TRIGGER hevo_history_1_types ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.mirror_type_changes();
CREATE EVENT TRIGGER hevo_history_2_memos ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION hevo_internal.extend_memory();
CREATE EVENT TRIGGER hevo_history_3_settings ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE')
    EXECUTE FUNCTION hevo_internal.follow_alteration();
CREATE EVENT TRIGGER hevo_history_drop ON sql_drop EXECUTE FUNCTION hevo_internal.follow_drop();

ALTER EVENT TRIGGER hevo_history_0_key ENABLE ALWAYS;
ALTER EVENT TRIGGER hevo_history_1_types ENABLE ALWAYS;
ALTER EVENT TRIGGER hevo_history_2_memos ENABLE ALWAYS;
ALTER EVENT TRIGGER hevo_history_3_settings ENABLE ALWAYS;
ALTER EVENT TRIGGER hevo_history_drop ENABLE ALWAYS;
