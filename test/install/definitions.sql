-- The definition of everything in the extension's schemas and of the histories. pg_dump would leave the former out.
CREATE TEMPORARY VIEW relations AS
    SELECT oid, oid::regclass AS name, relkind, relpersistence, relowner::regrole, reloptions,
           coalesce(relacl, acldefault('r', relowner)) AS acl
    FROM pg_class WHERE relnamespace::regnamespace::text IN ('public', 'hevo', 'hevo_internal');

SELECT regexp_replace(line, '[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}', 'UUID', 'g') FROM (
    SELECT concat_ws(' ', extversion, extconfig::regclass[], extcondition) FROM pg_extension
    WHERE extname = 'hevo_history'
    UNION ALL
    SELECT concat_ws(' ', pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name))
    FROM pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'hevo_history')
    UNION ALL
    SELECT concat_ws(' ', nspname, nspacl) FROM pg_namespace WHERE nspname IN ('hevo', 'hevo_internal')
    UNION ALL
    SELECT concat_ws(' ', pg_get_functiondef(oid),
                     ARRAY(SELECT unnest(coalesce(proacl, acldefault('f', proowner)))::text ORDER BY 1))
    FROM pg_proc
    WHERE pronamespace IN ('hevo'::regnamespace, 'hevo_internal'::regnamespace)
    UNION ALL
    SELECT concat_ws(' ', name, relkind, relpersistence, relowner, reloptions, acl, pg_get_viewdef(oid),
                     pg_get_indexdef(oid))
    FROM relations
    UNION ALL
    -- A private table gains columns at its end, so their order depends on its age.
    SELECT name || ' ' || string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod), attnotnull, attacl,
                                               pg_get_expr(adbin, adrelid)), ', '
                                     ORDER BY CASE WHEN name::text ~ '^hevo_internal' THEN attname END, attnum)
    FROM relations r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE relkind NOT IN ('i', 'I') GROUP BY name
    UNION ALL
    SELECT concat_ws(' ', name, conname, pg_get_constraintdef(c.oid))
    FROM relations r JOIN pg_constraint c ON conrelid = r.oid
    UNION ALL
    SELECT concat_ws(' ', pg_get_triggerdef(oid), tgenabled) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL
    SELECT concat_ws(' ', evtname, evtevent, evtfoid::regproc, evtenabled, evttags) FROM pg_event_trigger
) objects (line) ORDER BY 1;
