
GRANT UPDATE (kept_columns, kept_end_is_exclusive, kept_open_end, kept_last_fine_start)
    ON hevo_internal.own_settings TO PUBLIC;
