
-- A column of a source before and after a change: see SourceColumn in src/core/column_plan.h.
CREATE TYPE hevo_internal.source_column AS (
    name text, type regtype, typmod integer, former_name text, former_type regtype, former_typmod integer, target text);
