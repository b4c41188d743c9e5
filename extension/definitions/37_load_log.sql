
-- What the log of loads must remember, and what it must not.

CREATE OR REPLACE VIEW hevo_internal.own_repeats WITH (security_barrier) AS
    SELECT * FROM hevo_internal.repeats WHERE history IN (SELECT id FROM hevo_internal.own_settings) WITH CHECK OPTION;

-- NULL for a text that cannot be read as SQL.
CREATE OR REPLACE FUNCTION hevo_internal.without_constants(query text) RETURNS text
    AS 'MODULE_PATHNAME', 'hevo_without_constants' LANGUAGE c STABLE STRICT;

-- A load writes its row past this trigger, so it fires for a restore, whose dump may be older than the rule.
CREATE OR REPLACE FUNCTION hevo_internal.drop_restored_constants() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.source := hevo_internal.without_constants(NEW.source);
    RETURN NEW;
END $$;

-- The last batch of rows may have had, as data, a column that is excluded from now on. The next batch is compared with
-- it: see check_no_renamed_exclusion in src/sources/loading/lacking_columns.h.
CREATE OR REPLACE FUNCTION hevo_internal.log_newly_excluded() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE hevo_internal.own_loads l
    SET columns_excluded = l.columns_excluded || ARRAY(
        SELECT unnest(NEW.exclude) INTERSECT SELECT unnest(OLD.column_names[:l.columns_known])
        EXCEPT SELECT unnest(OLD.exclude || l.columns_missing))
    WHERE l.history = NEW.id
      AND l.load_id = (SELECT max(load_id) FROM hevo_internal.own_loads WHERE history = NEW.id AND format = 'rows');
    RETURN NULL;
END $$;
