
ALTER TABLE hevo_internal.settings
    ADD optional text[] NOT NULL DEFAULT '{}',          -- the columns that a batch may lack, or *
    ADD time_zone text,                                 -- of time_column; NULL is UTC
    ADD dropped_columns text[] NOT NULL DEFAULT '{}';   -- those of `exclude` that are there for having been dropped
