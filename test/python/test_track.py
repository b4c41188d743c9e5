"""Whatever is done to a tracked table, the active versions of its history are its rows."""
from psycopg2 import errors

from harness import DatabaseTest

# {k} and {j} are keys, {v} is a value, and {some} picks rows.
STATEMENTS = [
    "INSERT INTO live (id, v, parent) VALUES ({k}, {v}, (SELECT min(id) FROM parents))",
    "INSERT INTO live (id, v, parent) SELECT n, {v}, (SELECT max(id) FROM parents) FROM generate_series(1, {k}) n "
    "WHERE n NOT IN (SELECT id FROM live)",
    "UPDATE live SET v = {v} WHERE {some}",
    "UPDATE live SET v = NULL WHERE {some}",
    "UPDATE live SET v = v",
    "UPDATE live SET seen = {k} WHERE {some}",
    "UPDATE live SET big = (SELECT string_agg(md5((n + {v})::text), '') FROM generate_series(1, 200) n) WHERE {some}",
    "UPDATE live SET id = {j} WHERE id = {k}",
    "UPDATE live SET id = {k} + {j} - id WHERE id IN ({k}, {j})",
    "UPDATE live SET id = id - 1",
    "UPDATE live SET id = 9 - id, v = {v} WHERE {some}",
    "DELETE FROM live WHERE {some}",
    "INSERT INTO live (id, v) SELECT DISTINCT unnest(ARRAY[{k}, {j}]), {v} ON CONFLICT (id) DO UPDATE SET v = {v}",
    "INSERT INTO live (id, v) SELECT DISTINCT unnest(ARRAY[{k}, {j}]), {v} ON CONFLICT (id) DO UPDATE "
    "SET id = live.id + {v}",
    "INSERT INTO live (id, v) VALUES ({k}, 1), ({k}, 2) ON CONFLICT DO NOTHING",
    "MERGE INTO live USING generate_series({k}, {k} + 3) n ON id = n WHEN MATCHED AND v = {v} THEN DELETE "
    "WHEN MATCHED THEN UPDATE SET v = {v}, id = id - {v} % 2 WHEN NOT MATCHED THEN INSERT (id, v) VALUES (n, {v})",
    "WITH gone AS (DELETE FROM live WHERE {some} RETURNING id) INSERT INTO live (id, v) SELECT id, {v} FROM gone",
    "WITH gone AS (DELETE FROM live WHERE id = {k} RETURNING id) UPDATE live SET id = gone.id FROM gone "
    "WHERE live.id = {j}",
    "WITH moved AS (UPDATE live SET id = {j} WHERE id = {k} RETURNING id) INSERT INTO live (id, v) "
    "SELECT {k}, {v} FROM moved",
    "WITH added AS (INSERT INTO live (id, v) VALUES ({k}, {v})) DELETE FROM live WHERE id = {j}",
    "UPDATE live SET v = bump({k}) WHERE id = {j} AND id <> {k}",
    "UPDATE live SET boss = (SELECT min(id) FROM live) WHERE {some}",
    "INSERT INTO parents VALUES ({k})",
    "UPDATE parents SET id = id + 10",
    "DELETE FROM parents WHERE {some}",
    "ALTER TABLE live ADD COLUMN extra_{v} text",
    "UPDATE live SET extra_{v} = {k} WHERE {some}",
    "TRUNCATE live",
    "TRUNCATE live; INSERT INTO live (id, v) VALUES ({k}, {v}); TRUNCATE live; INSERT INTO live (id) VALUES ({j})",
    # Until a scan has read it, PostgreSQL's CLUSTER can lose a row of this transaction whose update was rolled back.
    "SELECT max(v) FROM live; "
    "DO $$ BEGIN EXECUTE (SELECT format('CLUSTER %s USING %s', indrelid::regclass, indexrelid::regclass) "
    "FROM pg_index WHERE indexrelid = coalesce(to_regclass('low_pkey'), 'live_pkey')); END $$",
    "TRUNCATE parents CASCADE",
    # Two rows have one key for a while.
    "SET CONSTRAINTS ALL DEFERRED; INSERT INTO live (id, v) VALUES ({k}, 8); DELETE FROM live WHERE id = {k} AND v = 8",
    "SET CONSTRAINTS ALL DEFERRED; UPDATE live SET id = {j}, seen = -1 WHERE id = {k}; "
    "UPDATE live SET id = {k} WHERE id = {j} AND seen IS DISTINCT FROM -1",
]
PARTITIONS = """CREATE TABLE low PARTITION OF live FOR VALUES FROM (MINVALUE) TO (4);
                CREATE TABLE high (big text, seen integer, v integer, boss integer, parent integer,
                                   id integer NOT NULL);
                ALTER TABLE live ATTACH PARTITION high DEFAULT;"""
TRIGGERS = [
    ("BEFORE UPDATE", "NEW.v := NEW.v + 1"),
    ("BEFORE INSERT", "DELETE FROM live WHERE id = NEW.id"),
    ("AFTER INSERT", "UPDATE live SET v = v + 1 WHERE id = NEW.id"),
    ("AFTER INSERT", "DELETE FROM live WHERE id = NEW.id AND v = 1"),
    ("AFTER UPDATE", "UPDATE live SET v = 7 WHERE id IN (NEW.id, NEW.id + 1)"),
    ("AFTER UPDATE", "UPDATE live SET id = id + 20 WHERE id = NEW.id AND v = 2"),
    ("AFTER DELETE", "INSERT INTO live (id, v) SELECT OLD.id, 9 WHERE OLD.v = 1"),
    ("AFTER DELETE", "INSERT INTO live (id, v) SELECT OLD.id, 5 WHERE OLD.v = 2; PERFORM hevo.flush()"),
    ("AFTER UPDATE", "BEGIN UPDATE live SET v = 6; RAISE 'undo'; EXCEPTION WHEN raise_exception THEN END"),
]
# What a statement can meet on a table that is not tracked, too.
ORDINARY_ERRORS = (errors.UniqueViolation, errors.ForeignKeyViolation, errors.DuplicateColumn, errors.UndefinedColumn,
                   errors.CardinalityViolation, errors.TriggeredDataChangeViolation,
                   errors.ObjectNotInPrerequisiteState)


class Track(DatabaseTest):
    def create_tables(self, rng):
        deferrable = rng.random() < 0.4
        is_partitioned = rng.random() < 0.3
        self.step(f"""
            CREATE TABLE parents (id integer PRIMARY KEY);
            CREATE TABLE live (id integer PRIMARY KEY {'DEFERRABLE' * deferrable}, v integer, seen integer, big text,
                               parent integer REFERENCES parents ON UPDATE CASCADE ON DELETE CASCADE, boss integer)
                {'PARTITION BY RANGE (id)' * is_partitioned};
            {PARTITIONS * is_partitioned}
            CREATE FUNCTION bump(integer) RETURNS integer LANGUAGE sql
                AS 'UPDATE live SET v = v + 1 WHERE id = $1 RETURNING v';
            INSERT INTO parents VALUES (1), (2);
            INSERT INTO live (id, v, parent) VALUES (1, 1, 1), (2, 2, 2), (3, 3, 1)""")
        if not deferrable and not is_partitioned:
            self.step("ALTER TABLE live ADD FOREIGN KEY (boss) REFERENCES live ON UPDATE CASCADE ON DELETE "
                      + rng.choice(["CASCADE", "SET NULL"]))
        for number, (moment, action) in enumerate(rng.sample(TRIGGERS, rng.choice([0, 1, 2]))):
            self.step(f"""CREATE FUNCTION meddle_{number}() RETURNS trigger LANGUAGE plpgsql
                              AS $$ BEGIN {action}; RETURN NEW; END $$;
                          CREATE TRIGGER meddle_{number} {moment} ON live FOR EACH ROW WHEN (pg_trigger_depth() < 1)
                              EXECUTE FUNCTION meddle_{number}()""")
        self.step("""SELECT hevo.create_history('history', 'live', untracked => '{seen}', partial => %s,
                                                partitions => %s, long_key => %s);
                     SELECT hevo.track('history', 'live')""",
                  rng.random() < 0.3, rng.choice([None, None, 2]), rng.random() < 0.2)

    def attempt(self, rng):
        """Runs one statement under a savepoint, which is sometimes rolled back."""
        statement = rng.choice(STATEMENTS).format(
            k=rng.randint(1, 8), j=rng.randint(1, 8), v=rng.randint(1, 3),
            some=rng.choice(["true", "id % 2 = 0", f"id = {rng.randint(1, 8)}", f"id > {rng.randint(1, 8)}"]))
        self.step("SAVEPOINT attempt")
        try:
            self.step(statement + "; SET CONSTRAINTS ALL IMMEDIATE")
            self.flush_sometimes(rng)
            if rng.random() < 0.85:
                return
        except ORDINARY_ERRORS as error:
            self.assertNotRegex(str(error), "(?i)history|hevo")
        self.step("ROLLBACK TO attempt")
        self.flush_sometimes(rng)

    def flush_sometimes(self, rng):
        if rng.random() < 0.3:
            self.step("SELECT hevo.flush()")
            self.check()

    def check(self):
        live, active = ([{column: value for column, value in row.items()
                          if value is not None and not column.startswith("__hevo")}
                         for row, in self.sql(f"SELECT to_jsonb(r) FROM {rows} ORDER BY id")]
                        for rows in ("live r", "history r WHERE __hevo__is_active"))
        self.assertEqual(active, live)

    def test_random_statements(self):
        def run(rng):
            self.create_tables(rng)
            for _ in range(10):
                self.step("BEGIN ISOLATION LEVEL " + rng.choice(["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]))
                for _ in range(rng.choice([1, 3, 8])):
                    self.attempt(rng)
                self.step(rng.choice(["COMMIT"] * 5 + ["ROLLBACK"]))
                self.check()
            self.assert_sound("history")

        self.for_each_seed(50, run)
