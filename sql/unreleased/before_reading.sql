
-- With `oldest`, the time through which an unload looks for a load's events. NULL leaves it open.
ALTER TABLE hevo_internal.loads ADD newest timestamptz;
