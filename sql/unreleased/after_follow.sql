
SELECT hevo_internal.revoke_from_others(oid::regclass::text, relowner, relacl)
FROM pg_class
WHERE oid = ANY ('{hevo_internal.follows, hevo_internal.followed_tables, hevo_internal.own_follows,
                   hevo_internal.own_followed_tables, hevo.follows}'::regclass[]);

GRANT SELECT ON hevo.follows TO PUBLIC;
-- No owner picks an id, which names the slot.
GRANT SELECT, DELETE, INSERT (name, server, publication, schema),
      UPDATE (slot, origin, position, earliest, sequence, source_time, last_sync)
    ON hevo_internal.own_follows TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON hevo_internal.own_followed_tables TO PUBLIC;
