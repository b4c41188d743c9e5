
-- What the log of loads must remember, and what it must not.

CREATE OR REPLACE VIEW hevo_internal.own_repeats WITH (security_barrier) AS
    SELECT * FROM hevo_internal.repeats WHERE history IN (SELECT id FROM hevo_internal.own_settings) WITH CHECK OPTION;

-- NULL for a text that cannot be read as SQL.
CREATE OR REPLACE FUNCTION hevo_internal.without_constants(query text) RETURNS text
    AS 'MODULE_PATHNAME', 'hevo_without_constants' LANGUAGE c STABLE STRICT;

-- A load writes its row past this trigger, so it fires for a restore, whose dump may be older than the rule.
CREATE OR REPLACE FUNCTION hevo_internal.drop_restored_constants() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.source := hevo_internal.without_constants(NEW.source);
    RETURN NEW;
END $$;

-- A rejected row, less these columns and parts of columns.
CREATE OR REPLACE FUNCTION hevo_internal.without_excluded(rejected jsonb, format text, exclude text[]) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'hevo_without_excluded' LANGUAGE c STABLE STRICT;

-- These columns and parts of columns, under the names that the columns began with.
CREATE OR REPLACE FUNCTION hevo_internal.under_first_names(settings hevo_internal.settings, paths text[]) RETURNS text[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ARRAY(SELECT coalesce(c.first_name, c.name) || substr(path, length(c.name) + 1)
                 FROM unnest((settings).column_names, (settings).first_names) c (name, first_name)
                 JOIN unnest(paths) path ON starts_with(lower(path) || '.', lower(c.name) || '.'));

-- The memo of an update may hold the values that it replaced, under each column's first name. These take the named
-- columns and parts of columns out of them. The second runs the first as the history's owner, whose triggers may fire.
CREATE OR REPLACE FUNCTION hevo_internal.filter_links(history regclass, names text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    settings hevo_internal.settings := (SELECT ROW(s.*)::hevo_internal.settings FROM hevo_internal.own_settings s
                                        WHERE s.history = filter_links.history);
    memos regclass := to_regclass(hevo_internal.memo_table(settings));
    paths text[] := hevo_internal.under_first_names(settings, names);
BEGIN
    IF paths <> '{}' AND memos IS NOT NULL THEN
        EXECUTE format($query$
            UPDATE %s SET __hevo_memo_link = hevo_internal.without_excluded(__hevo_memo_link, 'rows', $1)
            WHERE __hevo_op_type <> 'D'
              AND __hevo_memo_link <> hevo_internal.without_excluded(__hevo_memo_link, 'rows', $1)
            $query$, memos)
        USING paths;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.forget_replaced_values(history regclass, names text[]) RETURNS void
    AS 'MODULE_PATHNAME', 'hevo_forget_replaced_values' LANGUAGE c STRICT;

CREATE OR REPLACE FUNCTION hevo_internal.apply_new_exclusions() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[] := ARRAY(SELECT unnest(NEW.exclude) EXCEPT SELECT unnest(OLD.exclude));
    -- A row that was rejected before a column was renamed has its former name.
    paths text[] := names || ARRAY(SELECT path FROM unnest(hevo_internal.under_first_names(NEW, names)) path
                                   WHERE split_part(path, '.', 1) <> ALL (array_remove(NEW.column_names, NULL)));
BEGIN
    PERFORM hevo_internal.forget_replaced_values(NEW.history, names);

    -- A reason quotes the value of the column that it blames.
    UPDATE hevo_internal.own_rejects r
    SET "row" = hevo_internal.without_excluded(r."row", coalesce(l.format, 'rows'), paths),
        reason = coalesce((SELECT min(blame || 'a value that is now excluded')
                           FROM unnest(paths) name, unnest(ARRAY[name, split_part(name, '.', 1)]) blamed,
                                format('column "%s" has ', blamed) blame
                           WHERE starts_with(lower(r.reason), lower(blame))), r.reason)
    FROM hevo_internal.own_loads l
    WHERE r.history = NEW.id AND l.history = NEW.id AND l.load_id = r.load_id;

    -- The last batch of rows may have had them as data, and the next is compared with it: see
    -- check_no_renamed_exclusion in src/sources/loading/lacking_columns.h.
    UPDATE hevo_internal.own_loads l
    SET columns_excluded = l.columns_excluded || ARRAY(
        SELECT unnest(names) INTERSECT SELECT unnest(OLD.column_names[:l.columns_known])
        EXCEPT SELECT unnest(l.columns_missing))
    WHERE l.history = NEW.id
      AND l.load_id = (SELECT max(load_id) FROM hevo_internal.own_loads WHERE history = NEW.id AND format = 'rows');
    RETURN NULL;
END $$;
