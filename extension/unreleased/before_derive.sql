
-- What is stored about derived histories: see src/derive/definition.h and notes.h.
CREATE TABLE hevo_internal.derivations (
    history uuid PRIMARY KEY,
    query text NOT NULL,                            -- these two as they were given; the table's rule is what counts
    periods jsonb NOT NULL,
    settings text[] NOT NULL,                       -- the time zone and styles, as name=value
    columns integer[] NOT NULL,                     -- for each output, its place in settings.column_names, from 0
    last_refresh bigint
);

CREATE TABLE hevo_internal.derived_inputs (
    history uuid,
    input uuid,
    columns integer[] NOT NULL,                     -- those of the input that its notes hold
    has_periods boolean NOT NULL,
    PRIMARY KEY (history, input)
);
CREATE INDEX derived_inputs_input ON hevo_internal.derived_inputs (input);

CREATE TABLE hevo_internal.notes (
    history uuid,
    id bigint DEFAULT (random() * 2 ^ 62)::bigint,
    input uuid,                                     -- NULL asks for a rebuild
    since timestamptz,
    until timestamptz,
    columns integer[],                              -- from here on, NULL if any row may have changed in that span
    bounds timestamptz[],                           -- for each row, the start and the end of the time that changed
    cells text[],                                   -- for each row, its values
    PRIMARY KEY (history, id)
);
-- A note is read once, so compressing it would only slow the load.
ALTER TABLE hevo_internal.notes ALTER bounds SET STORAGE EXTERNAL, ALTER cells SET STORAGE EXTERNAL;
-- The planner's statistics would keep values that have been erased.
ALTER TABLE hevo_internal.notes ALTER cells SET STATISTICS 0;

SELECT pg_catalog.pg_extension_config_dump('hevo_internal.derivations', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.derived_inputs', '');
SELECT pg_catalog.pg_extension_config_dump('hevo_internal.notes', '');
