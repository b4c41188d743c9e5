
-- A table whose row type a function uses cannot gain a column with a default.
ALTER TABLE hevo_internal.settings
    ADD audit boolean,                              -- NULL is false
    ADD pruned_at timestamptz,                      -- when versions were last pruned
    ADD log_begins_at timestamptz;                  -- loads that ended earlier may be missing from the log

-- An unload keeps what it takes out, for hevo.as_known. Events become memos whose millisecond is -infinity.
ALTER TABLE hevo_internal.markers ADD retired boolean NOT NULL DEFAULT false;
ALTER TABLE hevo_internal.loads ADD retired_events boolean;
