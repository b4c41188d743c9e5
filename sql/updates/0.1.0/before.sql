
-- What the definitions need first. A restored dump skips the update, so each new column of a private table has a
-- default that is right for the rows of 0.1.0.

-- Nothing must follow this script's own DDL while half of the functions are new.
DROP EVENT TRIGGER hevo_history_0_key;
DROP EVENT TRIGGER hevo_history_1_types;
DROP EVENT TRIGGER hevo_history_2_memory;
DROP EVENT TRIGGER hevo_history_3_settings;
DROP EVENT TRIGGER hevo_history_drop;

ALTER FUNCTION hevo_internal.extend_memory RENAME TO extend_memo_table;
ALTER FUNCTION hevo_internal.memory_table RENAME TO memo_table;
ALTER FUNCTION hevo_internal.create_memory RENAME TO create_memo_table;
ALTER FUNCTION hevo_internal.create_memory_index RENAME TO create_memo_index;
ALTER FUNCTION hevo_internal.clear_memory RENAME TO clear_memos;
DROP FUNCTION hevo_internal.changed_columns;

DROP TABLE hevo_internal.claims;

-- A function cannot gain an argument in place, and users' objects may depend on it. See 85_earlier_signatures.sql.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{adopt, create_history, alter_history, load_snapshot}'::text[] LOOP
        EXECUTE format('ALTER FUNCTION hevo.%I RENAME TO %I', name, name || '_0_1');
        EXECUTE format('ALTER FUNCTION hevo.%I SET SCHEMA hevo_internal', name || '_0_1');
    END LOOP;
END $$;
ALTER FUNCTION hevo_internal.create_history RENAME TO obsolete_create_history;

ALTER TABLE hevo_internal.settings ADD skew interval;
ALTER TABLE hevo_internal.loads ADD log bigint, ADD skew bigint, ADD scope jsonb;
ALTER TABLE hevo_internal.markers ADD log bigint, ADD skew bigint, ADD subsequence bytea, ADD scope jsonb;
