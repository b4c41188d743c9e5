
-- For adopt's keep_columns: see src/catalog/kept_columns.h. All are NULL without it.
ALTER TABLE hevo_internal.settings
    ADD kept_columns text[], ADD kept_end_is_exclusive boolean, ADD kept_open_end timestamptz,
    ADD kept_last_fine_start timestamptz;
