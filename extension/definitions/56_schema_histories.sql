
-- Gives each table of a tracked schema its history, and keeps that in step with the table's name, owner and key.
-- All of it runs as a superuser: see 55_track_schema.sql.

-- The history that track_schema made for the table, while that tracks it.
CREATE OR REPLACE FUNCTION hevo_internal.schema_history_of(live regclass) RETURNS regclass
LANGUAGE sql STABLE
RETURN (SELECT s.history FROM hevo_internal.schema_histories made JOIN hevo_internal.settings s ON s.id = made.history
        WHERE made.live = schema_history_of.live
          AND s.history::regclass IN (SELECT hevo_internal.histories_of(schema_history_of.live)));

CREATE OR REPLACE FUNCTION hevo_internal.namesake_in(schema name, live regclass) RETURNS regclass
LANGUAGE sql STABLE
RETURN to_regclass(format('%I.%I', schema, hevo_internal.relation_name(live)));

-- Whether the relation is a history that track_schema made, and that has no table by whose name it must go.
CREATE OR REPLACE FUNCTION hevo_internal.can_give_way(relation regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM hevo_internal.settings s JOIN hevo_internal.schema_histories made ON made.history = s.id
               LEFT JOIN LATERAL hevo_internal.declaration_for(made.live) t ON true
               WHERE s.history = relation
                 AND CASE WHEN t.live IS NULL THEN true
                          ELSE hevo_internal.namesake_in(t.histories, made.live) IS DISTINCT FROM relation END);

-- What stands between a fit table and a history of its name and owner, or NULL.
CREATE OR REPLACE FUNCTION hevo_internal.obstacle_for(live regclass) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT CASE WHEN namesake IS NOT NULL AND NOT hevo_internal.can_give_way(namesake)
                        THEN format('the name of its history is taken: first rename %s', namesake)
                    WHEN NOT t.grants_usage AND NOT has_schema_privilege(owner::oid, t.histories::text, 'USAGE')
                        THEN format('its owner cannot reach a history: first run GRANT USAGE ON SCHEMA %I TO %s',
                                    t.histories, owner) END
        FROM hevo_internal.declaration_for(live) t, hevo_internal.owner_of(obstacle_for.live) owner,
             hevo_internal.namesake_in(t.histories, obstacle_for.live) namesake);

CREATE OR REPLACE FUNCTION hevo_internal.has_key_of(history regclass, live regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM hevo_internal.settings s, hevo_internal.key_of(live) wanted
               WHERE s.history = has_key_of.history AND s.key <@ wanted AND s.key @> wanted);

CREATE OR REPLACE FUNCTION hevo_internal.has_wider_key(history regclass, live regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM hevo_internal.settings s, hevo_internal.key_of(live) wanted
               WHERE s.history = has_wider_key.history AND s.key <@ wanted AND NOT s.key @> wanted);

-- The history in which the table goes on: that of a table whose name it has taken, with the same key and owner.
CREATE OR REPLACE FUNCTION hevo_internal.predecessor_of(live regclass) RETURNS regclass
LANGUAGE sql STABLE
RETURN (SELECT s.history
        FROM hevo_internal.declaration_for(live) t,
             hevo_internal.schema_histories made JOIN hevo_internal.settings s ON s.id = made.history
        WHERE CASE WHEN (made.renamed_in, made.former_schema, made.former_name)
                        = (pg_current_xact_id(), t.live, hevo_internal.relation_name(predecessor_of.live))
                   THEN made.live::regclass <> predecessor_of.live
                   WHEN made.live::oid = 0
                   THEN s.history::regclass = hevo_internal.namesake_in(t.histories, predecessor_of.live) END
          AND hevo_internal.owner_of(s.history) = hevo_internal.owner_of(predecessor_of.live)
          AND hevo_internal.has_key_of(s.history, predecessor_of.live)
        ORDER BY made.renamed_in = pg_current_xact_id() DESC NULLS LAST LIMIT 1);

CREATE OR REPLACE FUNCTION hevo_internal.make_room(schema name, name name) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holder regclass := to_regclass(format('%I.%I', schema, name));
    number integer := 0;
    aside text;
BEGIN
    IF NOT hevo_internal.can_give_way(holder) THEN
        RETURN;
    END IF;
    LOOP
        aside := hevo_internal.name_with_suffix(name, '_former', number);
        EXIT WHEN to_regclass(format('%I.%I', schema, aside)) IS NULL;
        number := greatest(number + 1, 2);
    END LOOP;
    RAISE NOTICE 'renamed history % to "%"', holder, aside USING DETAIL = 'Another history takes its name.';
    EXECUTE format('ALTER TABLE %s RENAME TO %I', holder, aside);
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.take_name(history regclass, live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schema name := hevo_internal.schema_of(history);
    name name := hevo_internal.relation_name(live);
BEGIN
    IF hevo_internal.relation_name(history) <> name THEN
        PERFORM hevo_internal.make_room(schema, name);
        IF hevo_internal.namesake_in(schema, live) IS NOT NULL THEN
            RAISE duplicate_table USING MESSAGE = format('history %s cannot take the name of table %s', history, live),
                HINT = format('First rename %s.', hevo_internal.namesake_in(schema, live));
        END IF;
        EXECUTE format('ALTER TABLE %s RENAME TO %I', history, name);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.take_owner(history regclass, live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t hevo_internal.tracked_schemas := hevo_internal.declaration_for(live);
    owner regrole := hevo_internal.owner_of(live);
BEGIN
    EXECUTE format('ALTER TABLE %s OWNER TO %s', history, owner);
    IF t.grants_usage AND NOT has_schema_privilege(owner::oid, t.histories::text, 'USAGE') THEN
        EXECUTE format('GRANT USAGE ON SCHEMA %I TO %s', t.histories, owner);
    END IF;
END $$;

-- Leaves the history with the privileges that it would have if its owner had made it.
CREATE OR REPLACE FUNCTION hevo_internal.take_default_privileges(history regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item record;
BEGIN
    PERFORM hevo_internal.revoke_from_others(history::text, relowner, relacl) FROM pg_class WHERE oid = history;
    FOR item IN
        SELECT granted.* FROM pg_class c JOIN pg_default_acl d ON d.defaclrole = c.relowner,
             aclexplode(d.defaclacl) granted
        WHERE c.oid = history AND d.defaclobjtype = 'r' AND d.defaclnamespace IN (0, c.relnamespace)
          AND granted.grantee <> c.relowner
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s %s', item.privilege_type, history,
                       coalesce(nullif(item.grantee, 0)::regrole::text, 'PUBLIC'),
                       CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
END $$;

-- Those among the names that are excluded for the table.
CREATE OR REPLACE FUNCTION hevo_internal.excluded_among(names text[], live regclass) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT name FROM hevo_internal.declaration_for(live) t, unnest(names) name
             WHERE NOT hevo_internal.is_reserved(name)
               AND hevo_internal.is_excluded(t.live, hevo_internal.relation_name(excluded_among.live), name));

-- For a table that has a new name. `former_columns` are those that the history of that name excluded.
CREATE OR REPLACE FUNCTION hevo_internal.drop_excluded_columns(history regclass, live regclass, former_columns text[])
RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT hevo_internal.drop_columns_excluded_for(live::text, history, former_columns || hevo_internal.excluded_among(
               ARRAY(SELECT unnest(ARRAY[stored, hevo_internal.without_former(stored)])
                     FROM unnest(hevo_internal.column_names(history)) stored), live))
    WHERE hevo_internal.owner_of(history) = hevo_internal.owner_of(live);
END;

CREATE OR REPLACE FUNCTION hevo_internal.take_protections(history regclass, live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted text[] := hevo_internal.excluded_among(hevo_internal.column_names(live), live);
BEGIN
    UPDATE hevo_internal.settings s
    SET exclude = s.exclude || ARRAY(SELECT unnest(wanted) EXCEPT SELECT unnest(s.exclude))
    WHERE s.history = take_protections.history AND NOT wanted <@ s.exclude;
    IF (SELECT relrowsecurity FROM pg_class WHERE oid = live)
       > (SELECT relrowsecurity FROM pg_class WHERE oid = history)
    THEN
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', history);
    END IF;
END $$;

-- Nobody knows who wrote the rows of a table that was there before.
CREATE OR REPLACE FUNCTION hevo_internal.start_recording(history regclass, live regclass, is_new boolean) RETURNS void
LANGUAGE sql
RETURN CASE WHEN is_new THEN hevo_internal.track_new_table(history, live)
            ELSE hevo_internal.start_tracking(history, live) END;

-- `made_at` is when the table was made, if that was seen; infinity if it was in this transaction.
CREATE OR REPLACE FUNCTION hevo_internal.make_schema_history(live regclass, made_at timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t hevo_internal.tracked_schemas := hevo_internal.declaration_for(live);
    history regclass;
    typed record;
BEGIN
    PERFORM hevo_internal.make_room(t.histories, hevo_internal.relation_name(live));
    history := hevo.create_history(format('%I.%I', t.histories, hevo_internal.relation_name(live)), live,
                                   hevo_internal.key_of(live), audit => t.audit,
                                   exclude => hevo_internal.excluded_among(hevo_internal.column_names(live), live));
    -- A domain may gain a constraint that past values break, or be dropped.
    FOR typed IN SELECT * FROM hevo_internal.columns_of(history) c WHERE c.type <> c.base_type LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s%s', history, typed.name, typed.base_declaration,
                       typed.collating);
    END LOOP;
    PERFORM hevo_internal.take_owner(history, live);
    PERFORM hevo_internal.take_default_privileges(history);
    PERFORM hevo_internal.take_protections(history, live);
    INSERT INTO hevo_internal.schema_histories VALUES ((hevo_internal.settings_to_read(history)).id, live);

    IF made_at IS NOT NULL THEN
        PERFORM hevo_internal.begin_coverage(history, '-infinity');
        PERFORM hevo_internal.end_coverage(history, 'detached', made_at) WHERE isfinite(made_at);
    END IF;
    PERFORM hevo_internal.start_recording(history, live, is_new => made_at = 'infinity');
END $$;

-- Its records are closed, unless another table takes it over before the flush. Returns the table that it had, if any.
CREATE OR REPLACE FUNCTION hevo_internal.release_history(history regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id uuid := (SELECT s.id FROM hevo_internal.settings s WHERE s.history = release_history.history);
    former regclass := (SELECT nullif(made.live::oid, 0) FROM hevo_internal.schema_histories made
                        WHERE made.history = id);
BEGIN
    IF hevo_internal.schema_history_of(former) = history THEN
        PERFORM hevo_internal.stop_tracking(history, former);
    END IF;
    UPDATE hevo_internal.schema_histories made SET live = 0::regclass WHERE made.history = id;
    DELETE FROM hevo_internal.renames r WHERE (r.live::regclass, r.history) = (former, id);
    RETURN former;
END $$;

-- Its records stay as they are.
CREATE OR REPLACE FUNCTION hevo_internal.detach_schema_table(live regclass) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT hevo.detach(history, live) FROM hevo_internal.schema_history_of(live) history WHERE history IS NOT NULL;
    UPDATE hevo_internal.schema_histories made SET live = 0::regclass WHERE made.live = detach_schema_table.live;
END;

CREATE OR REPLACE FUNCTION hevo_internal.go_on_in(history regclass, live regclass, is_new boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE hevo_internal.schema_histories made SET live = go_on_in.live, renamed_in = NULL
    FROM hevo_internal.settings s WHERE s.id = made.history AND s.history = go_on_in.history;
    DELETE FROM hevo_internal.waiting_tables w WHERE w.live = go_on_in.live;
    PERFORM hevo_internal.take_name(history, live);
    PERFORM hevo_internal.take_protections(history, live);
    PERFORM hevo_internal.align_columns(history, live);
    -- Unless its key would not convert, and a new history has begun.
    IF NOT EXISTS (SELECT FROM hevo_internal.histories_of(live)) THEN
        PERFORM hevo_internal.start_recording(history, live, is_new);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hevo_internal.begin_new_history(live regclass) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF hevo_internal.declaration_for(live) IS NULL OR hevo_internal.unfit_reason(live) IS NOT NULL THEN
        RETURN false;
    END IF;
    PERFORM hevo_internal.release_history(hevo_internal.find_history(made.history))
    FROM hevo_internal.schema_histories made WHERE made.live = begin_new_history.live;
    PERFORM hevo_internal.make_schema_history(live, NULL);
    RETURN true;
END $$;

-- An exclusion follows a rename, of the table or of a column.
CREATE OR REPLACE FUNCTION hevo_internal.carry_exclusions(live regclass, former_schema name, former_name name,
                                                          former_columns text[]) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO hevo_internal.schema_exclusions
    SELECT t.live, hevo_internal.literal_pattern(name), carried
    FROM hevo_internal.declaration_for(live) t, hevo_internal.relation_name(carry_exclusions.live) name, LATERAL (
        SELECT e.column_pattern FROM hevo_internal.schema_exclusions e
        WHERE e.live = former_schema AND former_name COLLATE "default" ILIKE e.table_pattern
          AND NOT (e.live = t.live AND name COLLATE "default" ILIKE e.table_pattern)
          -- A table that was built under an excluded name, to take the place of a tracked one, is tracked.
          AND (e.column_pattern <> '' OR hevo_internal.namesake_in(t.histories, carry_exclusions.live) IS NULL)
        UNION ALL
        SELECT hevo_internal.literal_pattern(a.attname)
        FROM unnest(former_columns) WITH ORDINALITY former (name, number)
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (carry_exclusions.live, former.number) AND NOT a.attisdropped
        WHERE former.name NOT IN ('', a.attname) AND hevo_internal.is_excluded(former_schema, former_name, former.name)
    ) patterns (carried)
    WHERE t.live IS NOT NULL
    ON CONFLICT DO NOTHING;
END;

-- For a table that becomes a partition, before it leaves the history that it had meanwhile.
CREATE OR REPLACE FUNCTION hevo_internal.absorb_partition(root regclass, partition regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM hevo_internal.drop_excluded_columns(hevo_internal.schema_history_of(partition), root, s.exclude)
    FROM hevo_internal.settings s WHERE s.history = hevo_internal.schema_history_of(root);
END $$;

-- For a partition that has been detached. If it had a history before it was attached, it goes on in that.
CREATE OR REPLACE FUNCTION hevo_internal.release_partition(parent regclass, partition regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root regclass := pg_partition_root(parent);
BEGIN
    PERFORM hevo_internal.carry_exclusions(partition, hevo_internal.schema_of(root), hevo_internal.relation_name(root),
                                           '{}');
    UPDATE hevo_internal.schema_histories made SET live = 0::regclass
    WHERE made.live = partition AND hevo_internal.schema_history_of(partition) IS NULL;
END $$;

-- For a table that existed before the migration. `former_columns` go by attribute number, with '' for a dropped one.
CREATE OR REPLACE FUNCTION hevo_internal.mirror_schema_table(live regclass, former_schema name, former_name name,
                                                             former_owner oid, former_columns text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history regclass := hevo_internal.schema_history_of(live);
BEGIN
    PERFORM hevo_internal.carry_exclusions(live, former_schema, former_name, former_columns);
    UPDATE hevo_internal.schema_histories made
    SET renamed_in = pg_current_xact_id(), former_schema = mirror_schema_table.former_schema,
        former_name = mirror_schema_table.former_name
    WHERE made.live = mirror_schema_table.live AND made.renamed_in IS DISTINCT FROM pg_current_xact_id()
      AND to_regclass(format('%I.%I', mirror_schema_table.former_schema, mirror_schema_table.former_name))
          IS DISTINCT FROM mirror_schema_table.live;
    -- A history that was given to another role stays with that role.
    IF hevo_internal.owner_of(history) = former_owner AND hevo_internal.owner_of(live) <> former_owner THEN
        PERFORM hevo_internal.take_owner(history, live);
    END IF;
END $$;

-- Whether the table should get a history. One that was detached does not, until it has another key.
CREATE OR REPLACE FUNCTION hevo_internal.awaits_history(live regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN hevo_internal.declaration_for(live) IS NOT NULL AND hevo_internal.is_users_table(live)
   AND NOT EXISTS (SELECT FROM hevo_internal.histories_of(live))
   AND NOT EXISTS (SELECT FROM hevo_internal.schema_histories made
                   WHERE made.live = awaits_history.live
                     AND hevo_internal.has_key_of(hevo_internal.find_history(made.history), awaits_history.live));

-- Lets the tables go on in the histories of those whose names they have taken. Returns the tables that lose one so.
CREATE OR REPLACE FUNCTION hevo_internal.take_over_histories(tables regclass[], arrived regclass[]) RETURNS regclass[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    live regclass;
    predecessor regclass;
    displaced regclass[] := ARRAY[]::regclass[];
    interim regclass;
    interims regclass[] := ARRAY[]::regclass[];
    heirs regclass[] := ARRAY[]::regclass[];
BEGIN
    FOREACH live IN ARRAY tables LOOP
        interim := hevo_internal.schema_history_of(live);
        CONTINUE WHEN NOT (interim IS NOT NULL AND live = ANY (arrived) OR hevo_internal.awaits_history(live));
        predecessor := hevo_internal.predecessor_of(live);
        CONTINUE WHEN predecessor IS NULL OR hevo_internal.unfit_reason(live) IS NOT NULL;
        displaced := displaced || hevo_internal.release_history(predecessor);
        IF interim IS NOT NULL THEN
            PERFORM hevo_internal.release_history(interim);
            interims := interims || interim;
            heirs := heirs || live;
        END IF;
        PERFORM hevo_internal.go_on_in(predecessor, live, is_new => live = ANY (arrived));
    END LOOP;

    -- Where tables trade names, an interim history has another table by now.
    PERFORM hevo_internal.drop_excluded_columns(one.history, one.heir, s.exclude)
    FROM unnest(interims, heirs) one (history, heir)
    JOIN hevo_internal.settings s ON s.history = hevo_internal.schema_history_of(one.heir)
    WHERE one.history NOT IN (SELECT hevo_internal.histories_of(other) FROM unnest(tables) other);
    RETURN array_remove(displaced, NULL);
END $$;

-- `arrived` are those of the tables that have a new name or schema, and `made` those of them that are new.
CREATE OR REPLACE FUNCTION hevo_internal.settle_schema_tables(tables regclass[], arrived regclass[], made regclass[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    member regclass;
    history regclass;
    obstacle text;
    made_at timestamptz;
BEGIN
    tables := tables || hevo_internal.take_over_histories(tables, arrived);
    -- First those that have a history, which may give up a name that another needs.
    FOR member, history IN SELECT one, hevo_internal.schema_history_of(one) FROM unnest(tables) one ORDER BY 2, 1 LOOP
        IF history IS NOT NULL AND hevo_internal.unfit_reason(member) LIKE '%is excluded' THEN
            PERFORM hevo_internal.detach_schema_table(member);
        ELSIF history IS NOT NULL THEN
            IF member = ANY (arrived)
               AND hevo_internal.relation_name(history) <> hevo_internal.relation_name(member) THEN
                PERFORM hevo_internal.take_name(history, member);
                PERFORM hevo_internal.drop_excluded_columns(history, member, '{}');
            END IF;
            PERFORM hevo_internal.take_protections(history, member);
            PERFORM hevo_internal.copy_settings(history);
        ELSIF hevo_internal.awaits_history(member) THEN
            INSERT INTO hevo_internal.waiting_tables SELECT member, clock_timestamp() WHERE member = ANY (made)
            ON CONFLICT DO NOTHING;
            CONTINUE WHEN hevo_internal.unfit_reason(member) IS NOT NULL;
            UPDATE hevo_internal.schema_histories m SET live = 0::regclass WHERE m.live = member;
            obstacle := hevo_internal.obstacle_for(member);
            IF obstacle IS NULL THEN
                DELETE FROM hevo_internal.waiting_tables w WHERE w.live = member
                RETURNING w.made_at INTO made_at;
                PERFORM hevo_internal.make_schema_history(
                    member, CASE WHEN member = ANY (made) THEN 'infinity' ELSE made_at END);
            ELSIF member = ANY (arrived) OR member IN (SELECT w.live::regclass FROM hevo_internal.waiting_tables w) THEN
                RAISE object_not_in_prerequisite_state USING
                    MESSAGE = format('cannot track table %s, as %s', member, obstacle),
                    HINT = 'Do that, or exclude the table by calling hevo.track_schema again.';
            END IF;
        END IF;
    END LOOP;
END $$;
