
GRANT UPDATE (kept_columns, kept_end_is_exclusive, kept_open_end) ON hevo_internal.own_settings TO PUBLIC;
