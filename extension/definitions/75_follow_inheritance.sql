
-- What passes from a followed table to the one that takes its place or its name: which column is which, and which are
-- excluded or untracked.

CREATE OR REPLACE FUNCTION hevo_internal.is_same_database(one_origin text, other_origin text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN starts_with(one_origin, substring(other_origin FROM '.*/'));

-- What was known of a table's columns, numbered for the table that takes its place. That may be the same table in a
-- new publication; otherwise only the names tell.
CREATE OR REPLACE FUNCTION hevo_internal.carried_columns(former hevo_internal.followed_tables, origin text,
                                                         description jsonb)
RETURNS hevo_internal.followed_column[] LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT (present.number, was.name, was.type, was.typmod, '{}', true, was.declaration, was.target,
            was.place)::hevo_internal.followed_column
    FROM unnest((former).columns) was JOIN hevo_internal.source_columns(description) present
      ON CASE WHEN (former).relation = (description ->> 'relation')::bigint
                   AND hevo_internal.is_same_database(origin, (former).origin)
              THEN present.number = was.number ELSE present.name = was.name END
    WHERE was.is_published ORDER BY present.number);

-- The tables with another history that have had this table's name, or are this table in an earlier publication.
CREATE OR REPLACE FUNCTION hevo_internal.former_namesakes(followed hevo_internal.followed_tables, description jsonb)
RETURNS hevo_internal.followed_tables[] LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT ROW(t.*)::hevo_internal.followed_tables FROM hevo_internal.own_followed_tables t
    WHERE t.follow = (followed).follow AND t.history IS DISTINCT FROM (followed).history
      AND (hevo_internal.source_name(former_namesakes.description)
           IN (t.original_name, hevo_internal.source_name(t.description))
           OR t.relation = (followed).relation AND hevo_internal.is_same_database(t.origin, (followed).origin)));

-- What a setting (exclude, dropped_columns or untracked) names in the histories of the `formers`. A column or a path is
-- there both as that history spells it and as the described table does.
CREATE OR REPLACE FUNCTION hevo_internal.inherited_names(setting text, formers hevo_internal.followed_tables[],
                                                         origin text, description jsonb)
RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT DISTINCT spelling
    FROM unnest(formers) former, hevo_internal.find_history(former.history) former_history,
         LATERAL (SELECT hevo_internal.settings_to_read(former_history) WHERE former_history IS NOT NULL) s (settings),
         jsonb_array_elements_text(to_jsonb(settings) -> setting) path,
         LATERAL (SELECT path
                  UNION ALL
                  SELECT present.name || substr(path, length(known_as) + 1)
                  FROM unnest(hevo_internal.carried_columns(former, inherited_names.origin,
                                                            inherited_names.description)) was
                  JOIN hevo_internal.source_columns(inherited_names.description) present USING (number),
                       hevo_internal.target_of(settings, was) known_as
                  WHERE starts_with(path || '.', known_as || '.')) spellings (spelling)
    ORDER BY 1);

-- The same, as another history spells them. `known` are the columns of the table that feeds that one.
CREATE OR REPLACE FUNCTION hevo_internal.as_spelled_in(history regclass, known hevo_internal.followed_column[],
                                                       description jsonb, paths text[])
RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT coalesce(hevo_internal.find_column(history, path), path) FROM unnest(paths) path
    UNION
    SELECT hevo_internal.target_of(settings, was) || substr(path, length(present.name) + 1)
    FROM hevo_internal.settings_to_read(history) settings, unnest(paths) path,
         unnest(known) was JOIN hevo_internal.source_columns(description) present USING (number)
    WHERE starts_with(path || '.', present.name || '.') AND was.target IS NOT NULL
    ORDER BY 1);

-- Adds names to a history's settings. Its key stays stored and tracked.
CREATE OR REPLACE FUNCTION hevo_internal.extend_settings(history regclass, excluded text[], dropped text[],
                                                         untracked text[])
RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE hevo_internal.own_settings s
    SET exclude = s.exclude || ARRAY(SELECT unnest(excluded) EXCEPT SELECT unnest(s.exclude || s.key) ORDER BY 1),
        dropped_columns = s.dropped_columns || ARRAY(SELECT unnest(dropped) EXCEPT SELECT unnest(s.dropped_columns)),
        untracked = ARRAY(SELECT unnest(s.untracked || extend_settings.untracked)
                          EXCEPT SELECT unnest(excluded || s.key) ORDER BY 1)
    WHERE s.history = extend_settings.history AND excluded || extend_settings.untracked <> '{}';
END;

-- Drops what the history of `former` excludes from the history that `heir` had until it took that table's name. A
-- history of another role stays as it is.
CREATE OR REPLACE FUNCTION hevo_internal.clear_interim_history(
    heir hevo_internal.followed_tables, former hevo_internal.followed_tables, description jsonb)
RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT hevo_internal.drop_columns_excluded_for(
        hevo_internal.source_name(description), s.history,
        hevo_internal.as_spelled_in(
            s.history, (heir).columns, description,
            hevo_internal.inherited_names('exclude', ARRAY[former], (heir).origin, description)))
    FROM hevo_internal.own_settings s WHERE s.id = (heir).history;
END;
