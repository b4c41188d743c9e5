
ALTER TABLE hevo_internal.follows
    ADD audit boolean NOT NULL DEFAULT false,       -- for the histories that it makes
    ADD timeline bigint;                            -- of the source's log, at the position

ALTER TABLE hevo_internal.followed_tables
    ADD original_name text,                         -- the table's, when its history began; NULL for the present one
    ADD awaits jsonb,                               -- a migration that is put off: see follow_catalog
    ADD unfilled jsonb NOT NULL DEFAULT '{}',       -- the columns that only a copy can tell: see unfilled_columns
    ADD level_until timestamptz;                    -- while a copy is due, when the history last equaled the table
