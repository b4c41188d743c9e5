
CREATE TRIGGER columns_readmitted AFTER UPDATE OF exclude ON hevo_internal.settings
    FOR EACH ROW WHEN (NOT OLD.exclude <@ NEW.exclude)
    EXECUTE FUNCTION hevo_internal.catch_up_on_columns();
