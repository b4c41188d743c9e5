-- The same jobs in tuned SQL, on the table by_hand. They do less than the extension: changes must come in order and
-- only once, and nothing is remembered.

CREATE FUNCTION id_of(key text) RETURNS text LANGUAGE sql STABLE
RETURN encode(sha256(convert_to(octet_length(key)::text || ':' || key || ',', 'UTF8')), 'hex');

CREATE FUNCTION end_before(next_time timestamptz, next_op text) RETURNS timestamptz LANGUAGE sql STABLE
RETURN coalesce(next_time - CASE next_op WHEN 'D' THEN interval '0' ELSE interval '1 ms' END,
                '9999-12-31 23:59:59+00');

-- One statement. The batch is sorted first, so that a merge join and both windows share the sort. Versions are closed
-- by ctid: the planner expects most of them to be, and would scan the table but for the array.
-- A key's first change is compared column by column, which is faster than forming the records that lag() needs.
CREATE PROCEDURE load_by_hand(batch regclass) LANGUAGE plpgsql AS $procedure$
BEGIN
    EXECUTE format($$
        WITH compared AS (
            SELECT b.*, b.__hevo_op_type AS op, b.__hevo__source_modified_at AS at, v.ctid AS in_force,
                   CASE WHEN row_number() OVER per_key = 1
                        THEN (b.__hevo_op_type = 'D', b.owner, b.tier, b.region, b.seats, b.balance, b.renews_at,
                              b.remark) IS DISTINCT FROM
                             (v.id IS NULL, v.owner, v.tier, v.region, v.seats, v.balance, v.renews_at, v.remark)
                        ELSE ROW(b.__hevo_op_type = 'D', b.owner, b.tier, b.region, b.seats, b.balance, b.renews_at,
                                 b.remark)::record IS DISTINCT FROM
                             lag(ROW(b.__hevo_op_type = 'D', b.owner, b.tier, b.region, b.seats, b.balance,
                                     b.renews_at, b.remark)) OVER per_key END AS differs
            FROM (SELECT * FROM %s ORDER BY id, __hevo__source_modified_at) b
            LEFT JOIN by_hand v ON v.id = b.id AND v.__hevo__is_active
            WINDOW per_key AS (PARTITION BY b.id ORDER BY b.__hevo__source_modified_at)
        ), steps AS MATERIALIZED (
            SELECT id, owner, tier, region, seats, balance, renews_at, remark, op, at,
                   CASE WHEN row_number() OVER per_key = 1 THEN in_force END AS to_close,
                   lead(at) OVER per_key AS next_time, lead(op) OVER per_key AS next_op
            FROM compared WHERE differs
            WINDOW per_key AS (PARTITION BY id ORDER BY at)
        ), closing AS (
            UPDATE by_hand v SET __hevo__valid_to = end_before(s.at, s.op), __hevo__is_active = false,
                                 __hevo__marked_deleted = s.op = 'D', __hevo__loaded_at = now()
            FROM steps s
            WHERE v.ctid = s.to_close AND v.ctid = ANY (ARRAY(SELECT to_close FROM steps WHERE to_close IS NOT NULL))
        )
        INSERT INTO by_hand
        SELECT id, owner, tier, region, seats, balance, renews_at, remark, id_of(id), at,
               end_before(next_time, next_op), next_op IS NULL, next_op IS NOT DISTINCT FROM 'D', op, at, NULL, now(),
               1, now()
        FROM steps WHERE op <> 'D' $$, batch);
END $procedure$;

-- One hash join finds the new, the changed and the missing.
CREATE PROCEDURE snapshot_by_hand(taken timestamptz) LANGUAGE sql AS $$
    WITH differing AS MATERIALIZED (
        SELECT c.*, v.in_force
        FROM (SELECT *, ctid AS in_force FROM by_hand WHERE __hevo__is_active) v FULL JOIN snapshot c ON c.id = v.id
        WHERE (v.id, v.owner, v.tier, v.region, v.seats, v.balance, v.renews_at, v.remark) IS DISTINCT FROM
              (c.id, c.owner, c.tier, c.region, c.seats, c.balance, c.renews_at, c.remark)
    ), closing AS (
        UPDATE by_hand v SET __hevo__valid_to = end_before(taken, CASE WHEN d.id IS NULL THEN 'D' END),
                             __hevo__is_active = false, __hevo__marked_deleted = d.id IS NULL, __hevo__loaded_at = now()
        FROM differing d WHERE v.ctid = d.in_force AND v.ctid = ANY (ARRAY(SELECT in_force FROM differing))
    )
    INSERT INTO by_hand
    SELECT id, owner, tier, region, seats, balance, renews_at, remark, id_of(id), taken, end_before(NULL, NULL), true,
           false, 'R', taken, NULL, now(), 1, now()
    FROM differing WHERE id IS NOT NULL
$$;

-- The plan of a dbt snapshot with the check strategy: three joins fill a temporary table, then an UPDATE and an INSERT.
CREATE PROCEDURE snapshot_like_dbt(taken timestamptz) LANGUAGE plpgsql AS $$
BEGIN
    CREATE TEMPORARY TABLE actions ON COMMIT DROP AS
        WITH present AS (SELECT * FROM by_hand WHERE __hevo__is_active), source AS (SELECT * FROM snapshot)
        SELECT 'insert' AS action, c.*, c.id AS key FROM source c LEFT JOIN present v USING (id)
        WHERE (v.id, v.owner, v.tier, v.region, v.seats, v.balance, v.renews_at, v.remark) IS DISTINCT FROM
              (c.id, c.owner, c.tier, c.region, c.seats, c.balance, c.renews_at, c.remark)
        UNION ALL
        SELECT 'update', c.*, c.id FROM source c JOIN present v USING (id)
        WHERE (v.owner, v.tier, v.region, v.seats, v.balance, v.renews_at, v.remark) IS DISTINCT FROM
              (c.owner, c.tier, c.region, c.seats, c.balance, c.renews_at, c.remark)
        UNION ALL
        SELECT 'delete', c.*, v.id FROM present v LEFT JOIN source c USING (id) WHERE c.id IS NULL;

    UPDATE by_hand v SET __hevo__valid_to = end_before(taken, CASE action WHEN 'delete' THEN 'D' END),
                         __hevo__is_active = false, __hevo__marked_deleted = action = 'delete',
                         __hevo__loaded_at = now()
    FROM actions WHERE action <> 'insert' AND v.id = key AND v.__hevo__is_active;
    INSERT INTO by_hand
    SELECT id, owner, tier, region, seats, balance, renews_at, remark, id_of(id), taken, end_before(NULL, NULL), true,
           false, 'R', taken, NULL, now(), 1, now()
    FROM actions WHERE action = 'insert';
END $$;

CREATE FUNCTION close_and_insert() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE by_hand SET __hevo__valid_to = end_before(NEW.__hevo__source_modified_at, NEW.__hevo_op_type),
                       __hevo__is_active = false, __hevo__marked_deleted = NEW.__hevo_op_type = 'D',
                       __hevo__loaded_at = now()
    WHERE id = NEW.id AND __hevo__is_active;
    IF NEW.__hevo_op_type <> 'D' THEN
        INSERT INTO by_hand
        VALUES (NEW.id, NEW.owner, NEW.tier, NEW.region, NEW.seats, NEW.balance, NEW.renews_at, NEW.remark,
                id_of(NEW.id), NEW.__hevo__source_modified_at, end_before(NULL, NULL), true, false, NEW.__hevo_op_type,
                NEW.__hevo__source_modified_at, NULL, now(), 1, now());
    END IF;
    RETURN NULL;
END $$;
