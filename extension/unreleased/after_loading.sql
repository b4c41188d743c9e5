
GRANT INSERT (optional, time_zone), UPDATE (optional, time_zone, dropped_columns)
    ON hevo_internal.own_settings TO PUBLIC;
