"""After any commit of random writes and DDL, the active versions equal the table, and no past value is lost."""
from harness import DatabaseTest

NAMES = ["a", "b", "c", "d", "e"]
# Each type's values are spelled alike in any other type that takes them.
VALUES = {"integer": ["1", "2"], "bigint": ["2", "5000000000"], "text": ["1", "low", "words"],
          "varchar(3)": ["2", "low"],
          "level": ["low", "top"], "positive": ["1"], "date": ["2025-01-01"]}
SETUP = """
    CREATE TYPE level AS ENUM ('low', 'top'); CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
    CREATE TABLE t (id integer PRIMARY KEY, a text, b integer) {0};
"""
PARTITIONS = """PARTITION BY RANGE (id); CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (3);
                CREATE TABLE t_rest PARTITION OF t DEFAULT"""
DECLARE = "CREATE SCHEMA past; SELECT hevo.track(hevo.create_history('past.t', 't'), 't')"


class RandomMigrations(DatabaseTest):
    def start_afresh(self):
        self.sql("ROLLBACK")
        self.sql("DROP SCHEMA IF EXISTS past CASCADE")
        super().start_afresh()

    def columns(self):
        return dict(self.sql("""SELECT attname,
                                       replace(format_type(atttypid, atttypmod), 'character varying', 'varchar')
                                FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = ANY (%s)
                                ORDER BY attnum""", NAMES))

    def key(self):
        return self.value("SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND attname ~ '^(id|k)$'")

    def statement(self, rng):
        columns, key = self.columns(), self.key()
        free = [name for name in NAMES if name not in columns]
        type, record = rng.choice(list(VALUES)), rng.randrange(6)
        value = rng.choice(VALUES[type])
        row = "".join(f", '{rng.choice(VALUES[one])}'" for one in columns.values())
        choices = [
            *[f"INSERT INTO t ({', '.join([key, *columns])}) VALUES ({record}{row}) ON CONFLICT DO NOTHING"] * 4,
            f"DELETE FROM t WHERE {key} = {record}", "SELECT hevo.flush()",
            f"UPDATE t SET {key} = {record} WHERE {key} = {rng.randrange(6)} AND {record} NOT IN (SELECT {key} FROM t)",
            "; ".join(["ALTER TYPE level RENAME TO old_level; CREATE TYPE level AS ENUM ('low', 'top')",
                       *[f"ALTER TABLE t ALTER {name} TYPE level USING {name}::text::level"
                         for name, one in columns.items() if one == "level"],
                       "DROP TYPE old_level" if self.is_of_schema else
                       f"ALTER TYPE old_level RENAME TO level_{len(self.statements)}"])]
        if free:
            new = rng.choice(free)
            choices += [f"ALTER TABLE t ADD {new} {type}",
                        f"ALTER TABLE t ADD {new} {type} DEFAULT '{value}'; ALTER TABLE t ALTER {new} DROP DEFAULT"]
        if columns:
            name = rng.choice(list(columns))
            choices += [*[f"UPDATE t SET {name} = '{rng.choice(VALUES[columns[name]])}' WHERE {key} <= {record}"] * 3,
                        f"ALTER TABLE t DROP {name}", f"ALTER TABLE t ALTER {name} TYPE text",
                        f"ALTER TABLE t ALTER {name} TYPE {type} USING '{value}'"]
        if columns and free:
            choices += [f"ALTER TABLE t RENAME {name} TO {new}"] * 2
        if not self.is_partitioned:
            choices += [f"ALTER TABLE t ALTER {key} TYPE {rng.choice(['integer', 'bigint'])}"]
        if self.may_rebuild:
            choices += ["""CREATE TABLE t_new (LIKE t INCLUDING ALL); INSERT INTO t_new TABLE t;
                           ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t; DROP TABLE t_old"""]
        else:  # a new table whose key has another name would begin another history
            choices += [f"ALTER TABLE t RENAME {key} TO {'k' if key == 'id' else 'id'}"]
        return rng.choice(choices)

    def name_in_history(self, name):
        return self.value("SELECT coalesce(min(name), %s) FROM hevo_internal.renames WHERE live_name = %s", name, name)

    def check(self):
        names = [self.key(), *self.columns()]
        targets = names if self.is_of_schema else map(self.name_in_history, names)
        self.assert_same_rows(
            "SELECT " + ", ".join(f"to_jsonb(t) ->> '{name}'" for name in names) + " FROM t",
            "SELECT " + ", ".join(f"to_jsonb(h) ->> '{name}'" for name in targets)
            + " FROM past.t h WHERE __hevo__is_active")
        self.assert_sound("past.t")

        # Each version keeps its values, under whatever names.
        values = dict(self.sql("""
            SELECT __hevo_id || __hevo__valid_from, array_agg(value ORDER BY value)
            FROM past.t h, jsonb_each_text(to_jsonb(h)) WHERE key !~ '^__hevo' AND value IS NOT NULL GROUP BY 1"""))
        self.assertEqual({version: values.get(version) for version in self.past}, self.past)
        self.past = values

    def scenario(self, rng):
        self.is_of_schema, self.is_partitioned, self.past = rng.random() < 0.5, rng.random() < 0.3, {}
        self.step(SETUP.format(PARTITIONS if self.is_partitioned else ""))
        self.step("SELECT hevo.track_schema('public', 'past')" if self.is_of_schema else DECLARE)
        for _ in range(12):
            self.may_rebuild = self.is_of_schema and not self.is_partitioned and rng.random() < 0.5
            self.step("BEGIN; SELECT pg_sleep(0.001); SAVEPOINT s")
            for _ in range(rng.randint(1, 6)):
                self.step(self.statement(rng))
                if rng.random() < 0.2:
                    self.step(rng.choice(["SAVEPOINT s", "ROLLBACK TO s"]))
            self.step("COMMIT")
            self.check()

    def test_the_active_versions_equal_the_table(self):
        self.for_each_seed(8, self.scenario)
