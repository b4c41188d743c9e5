
ALTER TABLE hevo_internal.settings
    ADD optional text[] NOT NULL DEFAULT '{}',          -- the columns that a batch may lack, or *
    ADD time_zone text,                                 -- of time_column; NULL is UTC
    ADD dropped_columns text[] NOT NULL DEFAULT '{}';   -- those of `exclude` that are there for having been dropped

ALTER TABLE hevo_internal.loads ADD columns_excluded text[];    -- those of `exclude` that a batch of rows had

-- See src/catalog/repeats.h.
CREATE TABLE hevo_internal.repeats (history uuid, original bigint, load_id bigint,
                                    PRIMARY KEY (history, original, load_id));
CREATE INDEX repeats_by_load ON hevo_internal.repeats (history, load_id);
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.repeats', '');
