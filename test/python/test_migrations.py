"""The history of a tracked table follows its migrations, or they are refused with the statement to run first."""
import re
import threading
from collections import deque

import psycopg2
from harness import DatabaseTest, connect

TRACKED = """
    CREATE TABLE live (id integer PRIMARY KEY, code varchar(3), secret text, seen integer);
    INSERT INTO live VALUES (1, 'a', 's', 1);
    SELECT hevo.track(hevo.create_history('h', 'live', exclude => '{secret}', untracked => '{seen}'), 'live');
"""
SWAP = "ALTER TABLE {0} RENAME code TO t; ALTER TABLE {0} RENAME seen TO code; ALTER TABLE {0} RENAME t TO seen;"
ROW, RECORDED = "2, 'b', 's', 7", dict(id=2, code="b", seen=7)

# A migration, what it must say, a row to insert afterwards, and that row in the history.
RENAMES = [
    ("ALTER TABLE live RENAME code TO tag", "run ALTER TABLE public.h RENAME code TO tag.", ROW, RECORDED),
    ('ALTER TABLE live RENAME id TO "N ""o"', 'RENAME id TO "N ""o".', ROW, RECORDED),
    ("ALTER TABLE live RENAME code TO x; ALTER TABLE live RENAME x TO y", "RENAME code TO y.", ROW, RECORDED),
    ("ALTER TABLE live RENAME code TO x; ALTER TABLE live RENAME x TO code", "", ROW, RECORDED),
    ("ALTER TABLE live RENAME code TO tag; SELECT hevo.flush(); ALTER TABLE live RENAME tag TO x;"
     "ALTER TABLE live RENAME x TO tag", "", ROW, RECORDED),
    ("ALTER TABLE live RENAME secret TO password", "", ROW, RECORDED),
    ("ALTER TABLE live RENAME secret TO password; SELECT hevo.alter_history('h', exclude => '{password}')", "",
     ROW, RECORDED),
    ("ALTER TABLE live RENAME secret TO password; ALTER TABLE live ADD secret text", "", ROW + ", 't'", RECORDED),
    ("ALTER TABLE live DROP secret; ALTER TABLE live RENAME code TO secret", 'keeps column "code"',
     "2, 'b', 7", dict(id=2, code=None, seen=7)),
    ("ALTER TABLE live RENAME code TO __hevo_op_type", 'feeds column "code"', ROW, RECORDED),
    ("ALTER TABLE live ADD __hevo__is_active boolean", "is reserved", ROW + ", false", RECORDED),
    ("ALTER TABLE live RENAME code TO tag; ALTER TABLE h RENAME code TO tag", "", ROW, dict(id=2, tag="b", seen=7)),
    ("ALTER TABLE h RENAME code TO tag; ALTER TABLE live RENAME code TO tag", "", ROW, dict(id=2, tag="b", seen=7)),
    ("ALTER TABLE h RENAME id TO number", "", ROW, dict(number=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME code TO tag; ALTER TABLE h ADD tag text", "",
     ROW, dict(id=2, code=None, tag="b", seen=7)),
    ("ALTER TABLE live RENAME code TO tag; ALTER TABLE h DROP code", "", ROW, dict(id=2, seen=7)),
    (SWAP.format("live"), 'column "seen" of public.live feeds column "code"', ROW, RECORDED),
    (SWAP.format("live") + SWAP.format("h"), "", ROW, dict(id=2, seen="b", code=7)),
    (SWAP.format("h") + SWAP.format("live"), "", ROW, dict(id=2, seen="b", code=7)),
    ("ALTER TABLE live RENAME code TO old; ALTER TABLE live ADD code integer", 'feeds column "code_2"',
     ROW + ", 9", dict(RECORDED, code_2=9)),
    ("ALTER TABLE live RENAME code TO old; ALTER TABLE live ADD code integer;"
     "ALTER TABLE h RENAME code TO old; ALTER TABLE h ADD code integer", "",
     ROW + ", 9", dict(id=2, old="b", seen=7, code=9)),
    ("ALTER TABLE live ADD new text; UPDATE live SET new = code; SELECT hevo.flush(); ALTER TABLE live DROP code;"
     "ALTER TABLE live RENAME new TO code", 'to "code_former"',
     "2, 's', 7, 'long'", dict(id=2, code_former=None, seen=7, code="long")),
    ("ALTER TABLE live ADD x text; ALTER TABLE live RENAME x TO y", "", ROW + ", 'y'", dict(RECORDED, y="y")),
    ("ALTER TABLE live RENAME code TO tag; ALTER TABLE live DROP tag, ADD tag integer", 'keeps column "code"',
     "2, 's', 7, 9", dict(id=2, code=None, seen=7, tag=9)),
    ("ALTER TABLE live DROP code; ALTER TABLE live ADD code text", 'widened column "code"',
     "2, 's', 7, 'long'", dict(id=2, code="long", seen=7)),
    ("ALTER TABLE live RENAME id TO n; SELECT hevo.detach('h', 'live'), hevo.track('h', 'live')", "", ROW, RECORDED),
    ("ALTER TABLE live RENAME id TO n; UPDATE live SET n = 5; ALTER TABLE h RENAME id TO m; DELETE FROM live", "",
     ROW, dict(m=2, code="b", seen=7)),
    ("ALTER TABLE h ALTER code SET NOT NULL; ALTER TABLE live DROP code", "",
     "2, 's', 7", dict(id=2, code=None, seen=7)),
    ("ALTER TABLE live ALTER code SET NOT NULL; ALTER TABLE h ALTER code SET NOT NULL; SELECT hevo.flush();"
     "ALTER TABLE live ALTER code DROP NOT NULL", "", "2, NULL, 's', 7", dict(id=2, code=None, seen=7)),
]

# A type, a wider one, and a value that only the second takes.
WIDENINGS = [
    ("varchar(3)", "varchar(10)", "longer"), ("varchar(3)", "text", "longer"), ("char(2)", "char(4)", "four"),
    ("char(2)", "text", "longer"), ("smallint", "integer", "100000"), ("integer", "bigint", "10000000000"),
    ("bigint", "numeric", "1.5"), ("integer", "numeric(12,2)", "1.25"), ("numeric(5,2)", "numeric(8,3)", "12345.678"),
    ("numeric(3,-1)", "numeric(5,1)", "1234.5"), ("real", "double precision", "0.123456789012"),
    ("timestamp(0)", "timestamp(3)", "2025-01-01 00:00:00.123"), ("time(0)", "time", "10:00:00.5"),
    ("interval(0)", "interval(3)", "00:00:00.123"), ("bit(2)", "varbit(4)", "101"),
    ("varchar(2)[]", "text[]", "{longer}"), ("integer[]", "bigint[]", "{10000000000}"),
    ("short", "text", "longer"), ("varchar(1)", "short", "abc"),
]

# Two types, a past value, and what it becomes. None means that it stays under _former.
CONVERSIONS = [
    ("bigint", "integer", "5", "5"), ("bigint", "integer", "5000000000", None), ("integer", "text", "5", "5"),
    ("text", "integer", "5", "5"), ("text", "integer", "five", None), ("text", "varchar(2)", "long", None),
    ("numeric(6,3)", "numeric(6,2)", "1.250", "1.25"), ("numeric(6,3)", "numeric(6,2)", "1.255", None),
    ("double precision", "integer", "1.5", None), ("json", "jsonb", '{"a":1}', '{"a": 1}'),
    ("timestamp", "timestamptz", "2025-01-01 10:00:00", "2025-01-01 10:00:00+09"),
    ("timestamptz", "date", "2025-01-01 10:00:00+09", None), ("coin", "die", "one", "one"),
    ("coin", "die", "heads", None), ("coin[]", "die[]", "{one}", "{one}"), ("coin[]", "die[]", "{heads}", None),
]

# A migration that fires no trigger, and the row that it leaves.
NEW_VALUES = [
    ("ALTER TABLE live ADD n integer DEFAULT 5", dict(n=5)),
    ("ALTER TABLE live ADD n integer DEFAULT 5 NOT NULL; ALTER TABLE live ALTER n DROP DEFAULT", dict(n=5)),
    ("ALTER TABLE live ADD n integer DEFAULT 5; CLUSTER live USING live_pkey", dict(n=5)),
    ("ALTER TABLE live ADD n serial", dict(n=1)),
    ("CREATE DOMAIN five AS integer DEFAULT 5; ALTER TABLE live ADD n five", dict(n=5)),
    ("ALTER TABLE live ADD n integer GENERATED ALWAYS AS (id * 2) STORED", dict(n=2)),
    ("ALTER TABLE live ALTER code TYPE varchar(3) USING upper(code)", dict(code="A")),
    ("ALTER TABLE live ALTER id TYPE bigint USING id + 1", dict(id=2)),
    ("ALTER TABLE live ALTER id TYPE text", dict(id="1")),
    ("ALTER TABLE live DROP code, ADD code varchar(3)", dict(code=None)),
    ("ALTER TABLE live ADD n integer; ALTER TABLE h ADD n integer DEFAULT 0", dict(n=None)),
    ("ALTER TABLE h DROP code; SELECT hevo.flush(); ALTER TABLE h ADD code text", dict(code="a")),
    ("ALTER TABLE h ALTER code TYPE varchar(3) USING 'x'", dict(code="a")),
    ("SELECT hevo.alter_history('h', exclude => '{}')", dict(secret="s")),
    ("ALTER TABLE h ADD secret text; SELECT hevo.flush(); ALTER TABLE live ALTER secret TYPE varchar(1)",
     dict(secret=None)),
]

# What stands in the way of a migration, and the migration.
OBSTACLES = [
    ("CREATE VIEW v AS SELECT code FROM h; CREATE MATERIALIZED VIEW w AS TABLE v",
     "ALTER TABLE live ALTER code TYPE text"),
    ("SELECT hevo.alter_history('h', evolve => false)", "ALTER TABLE live ADD n date"),
    ("SELECT hevo.alter_history('h', evolve => false)", "ALTER TABLE live ALTER code TYPE integer USING 1"),
    ("ALTER TABLE h ADD n serial", "ALTER TABLE live ADD n integer"),
    ("CREATE TYPE e AS ENUM (); ALTER TABLE h ADD e e", "DROP TYPE e CASCADE"),
    ("SELECT", "ALTER TABLE live DROP id; DELETE FROM live"),
    ("ALTER TABLE live RENAME id TO n", "ALTER TABLE live DROP n"),
    ("ALTER TABLE live DROP secret", "ALTER TABLE live RENAME id TO secret"),
    ("SELECT", "ALTER TABLE live ALTER id TYPE uuid USING gen_random_uuid()"),
    ("SELECT", "ALTER TABLE live SET UNLOGGED"),
    ("CREATE TABLE p ()", "ALTER TABLE live INHERIT p"),
    ("SELECT", "CREATE TABLE c () INHERITS (live)"),
    ("CREATE TABLE c (LIKE live)", "ALTER TABLE c INHERIT live"),
    ("SELECT", "CREATE SCHEMA s CREATE TABLE live () INHERITS (public.live)"),
]


class Migrations(DatabaseTest):
    def each(self, cases, setup=TRACKED):
        for case in cases:
            self.sql("ROLLBACK")
            self.sql("BEGIN;" + setup)
            yield case
        self.sql("ROLLBACK")

    def migrate(self, statement, *parameters):
        """Returns the messages, none of which is a WARNING."""
        notices = self.cursor.connection.notices = deque()
        self.sql(f"SELECT pg_sleep(0.001); {statement}; SELECT hevo.flush()", *parameters)
        self.assertNotIn("WARNING", "".join(notices))
        return "".join(notices)

    def refusal(self, statement):
        self.sql("SAVEPOINT attempt")
        with self.assertRaises(psycopg2.Error) as caught:
            self.migrate(statement)
        self.sql("ROLLBACK TO attempt")
        return caught.exception

    def active(self):
        rows = self.sql("SELECT to_json(h) FROM h WHERE __hevo__is_active")
        return [{name: value for name, value in row.items() if not name.startswith("__hevo")} for row, in rows]

    def type_of(self, table, column):
        return self.value("SELECT format_type(atttypid, atttypmod) FROM pg_attribute "
                          "WHERE attrelid = %s::regclass AND attname = %s", table, column)

    def track_one(self, type, value=None):
        self.sql(f"""CREATE TABLE live (id integer PRIMARY KEY, v {type}); INSERT INTO live VALUES (1, %s);
                     SELECT hevo.track(hevo.create_history('h', 'live'), 'live')""", value)

    def test_renames(self):
        for migration, message, row, recorded in self.each(RENAMES):
            with self.subTest(migration):
                self.assertIn(message, self.migrate(migration))
                self.migrate(f"WITH gone AS (DELETE FROM live) INSERT INTO live VALUES ({row})")
                self.assertEqual(self.active(), [recorded])
                self.sql("SELECT hevo.track('h', 'live')")
                self.assertEqual(self.active(), [recorded])
                self.migrate("TRUNCATE live")
                self.assertEqual(self.active(), [])
                self.assert_sound("h")

    def test_a_rename_through_the_type_of_a_typed_table(self):
        self.sql("""CREATE TYPE shape AS (id integer, code text); CREATE TABLE live OF shape (PRIMARY KEY (id));
                    SELECT hevo.track(hevo.create_history('h', 'live'), 'live');
                    ALTER TYPE shape RENAME ATTRIBUTE id TO n CASCADE; INSERT INTO live VALUES (1, 'a')""")
        self.assertEqual(self.active(), [dict(id=1, code="a")])

    def test_dropping_either_table_forgets_its_renames(self):
        for table in self.each(["live", "h"], TRACKED + "ALTER TABLE live RENAME code TO tag"):
            self.assertEqual(self.value("SELECT count(*) FROM hevo_internal.renames"), 1)
            self.migrate(f"DROP TABLE {table}")
            self.assertEqual(self.value("SELECT count(*) FROM hevo_internal.renames"), 0)

    def test_widenings(self):
        for narrow, wide, value in self.each(WIDENINGS, "CREATE DOMAIN short AS varchar(3)"):
            with self.subTest(narrow=narrow, wide=wide):
                self.track_one(narrow)
                self.assertIn("widened", self.migrate(f"ALTER TABLE live ALTER v TYPE {wide}"))
                self.migrate("UPDATE live SET v = %s", value)
                self.assertEqual(self.sql("SELECT v::text FROM h WHERE __hevo__is_active"), [(value,)])

    def test_past_values_convert_or_stay(self):
        setup = """SET timezone = 'Asia/Tokyo'; CREATE TYPE coin AS ENUM ('heads', 'one');
                   CREATE TYPE die AS ENUM ('one', 'two')"""
        for before, after, value, converted in self.each(CONVERSIONS, setup):
            with self.subTest(before=before, after=after, value=value):
                self.track_one(before, value)
                self.migrate(f"ALTER TABLE live ALTER v TYPE {after} USING NULL; DROP TYPE coin")
                self.assertEqual(self.type_of("h", "v"), self.type_of("live", "v"))
                column = "v" if converted else "v_former"
                self.assertEqual(self.sql(f"SELECT {column}::text FROM h ORDER BY __hevo__valid_from"),
                                 [(converted or value,), (None,)])
                self.assert_sound("h")

    def test_a_value_that_is_only_remembered_must_convert_too(self):
        self.track_one("text", "1")
        self.sql("""SELECT hevo.load('h', at => '2025-01-01', query => $$
                        SELECT * FROM (VALUES (2, 'one', 1), (2, '1', 2)) e (id, v, __hevo__sequence)$$)""")
        self.migrate("ALTER TABLE live ALTER v TYPE integer USING v::integer")
        self.assertEqual(self.active(), [dict(id=1, v=1, v_former=None)])

    def test_a_column_stays_untracked_when_its_values_are_set_aside(self):
        self.sql(TRACKED)
        self.migrate("ALTER TABLE live ALTER seen TYPE date USING NULL")
        self.assertEqual(self.value("SELECT untracked FROM hevo.histories"), ["seen_former", "seen"])

    def test_new_values_are_recorded(self):
        for migration, changes in self.each(NEW_VALUES):
            with self.subTest(migration):
                self.migrate(migration)
                self.assertEqual(self.active(), [dict(dict(id=1, code="a", seen=1), **changes)])
                self.assert_sound("h")

    def test_a_renamed_enum_value_is_recorded_where_the_history_has_text(self):
        self.sql(TRACKED + "CREATE TYPE e AS ENUM ('a')")
        self.sql("ALTER TABLE h ALTER code TYPE text; ALTER TABLE live ALTER code TYPE e USING code::e")
        self.sql("SELECT pg_sleep(0.002); ALTER TYPE e RENAME VALUE 'a' TO 'b'")
        self.assertEqual(self.sql("SELECT code FROM h ORDER BY __hevo__valid_from"), [("a",), ("b",)])

    def test_a_procedure_migrates_and_commits(self):
        self.sql(TRACKED + """CREATE PROCEDURE migrate() LANGUAGE plpgsql AS $$
            DECLARE n integer;
            BEGIN
                FOR n IN SELECT generate_series(2, 3) LOOP
                    ALTER TABLE live ALTER code TYPE integer USING 5;
                    UPDATE live SET seen = n;
                    BEGIN PERFORM hevo.flush(); PERFORM 1 / 0; EXCEPTION WHEN division_by_zero THEN END;
                    COMMIT;
                    DELETE FROM live;
                    ROLLBACK;
                END LOOP;
            END $$""")
        self.sql("CALL migrate()")
        self.assertEqual(self.sql("SELECT code, seen FROM h WHERE __hevo__is_active"), [(5, 3)])
        self.assert_sound("h")

    def test_a_migration_and_its_writes_are_one_moment(self):
        self.sql(TRACKED + "SELECT pg_sleep(0.002)")
        self.sql("""INSERT INTO live VALUES (2, 'b'); CREATE TYPE e AS ENUM (); SELECT pg_sleep(0.002);
                    ALTER TABLE live ALTER code TYPE integer USING ascii(code); DROP TYPE e; SELECT pg_sleep(0.002);
                    UPDATE live SET code = code + 1""")
        self.assertEqual(self.sql("""SELECT array_agg(code ORDER BY id) FROM h GROUP BY __hevo__valid_from
                                     ORDER BY __hevo__valid_from"""), [([None],), ([98, 99],)])

    def test_a_savepoint_takes_a_migration_back(self):
        self.sql(TRACKED)
        self.sql("""BEGIN; ALTER TABLE live ALTER code TYPE text; SAVEPOINT s; ALTER TABLE live ADD n integer DEFAULT 1;
                    SELECT hevo.flush(); ROLLBACK TO s; UPDATE live SET code = 'longer'; COMMIT""")
        self.assertEqual(self.active(), [dict(id=1, code="longer", seen=1)])

    def test_both_tables_can_be_altered_in_either_order_or_apart(self):
        for change in ["ADD n integer", "ALTER id TYPE bigint", "ALTER code TYPE integer USING ascii(code)"]:
            for first, second in [("live", "h"), ("h", "live")]:
                with self.subTest(change=change, first=first):
                    self.start_afresh()
                    self.sql(TRACKED + "SELECT hevo.alter_history('h', evolve => false)")
                    self.sql(f"ALTER TABLE {first} {change}; ALTER TABLE {second} {change}")
                    self.assert_same_rows("SELECT id, code FROM h", "SELECT id, code FROM live")
        self.sql("SELECT hevo.alter_history('h', evolve => true)")
        self.sql("ALTER TABLE live ADD later integer")
        self.sql("ALTER TABLE h ADD later integer")

    def test_a_refusal_gives_the_statement_to_run_first(self):
        for obstacle, migration in self.each(OBSTACLES):
            with self.subTest(migration):
                self.migrate(obstacle)
                hint = self.refusal(migration).diag.message_hint
                self.sql(re.search(r"[Ff]irst run (.*?)(; Make|; Or|\.$)", hint)[1])
                self.migrate(migration)

    def test_the_key_of_a_partitioned_history_cannot_be_widened(self):
        partitioned = "SELECT hevo.track(hevo.create_history('p', 'live', partitions => 2), 'live')"
        for _ in self.each([1], TRACKED + partitioned):
            self.assertIn("partition key", self.refusal("ALTER TABLE live ALTER id TYPE bigint").pgerror)

    def test_the_partitions_of_a_migrated_table_are_recorded(self):
        self.sql("""CREATE TABLE live (id integer PRIMARY KEY, v integer) PARTITION BY HASH (id);
                    CREATE TABLE part PARTITION OF live FOR VALUES WITH (MODULUS 1, REMAINDER 0);
                    INSERT INTO live VALUES (1, 1); SELECT hevo.track(hevo.create_history('h', 'live'), 'live')""")
        self.migrate("ALTER TABLE live ADD n integer DEFAULT 5")
        self.migrate("ALTER TABLE live ALTER v TYPE integer USING v + 1")
        self.assertEqual(self.active(), [dict(id=1, v=2, n=5)])
        self.assertRaises(psycopg2.errors.FeatureNotSupported, self.sql, "ALTER TABLE part SET UNLOGGED")

    def test_a_change_of_owner_must_leave_the_owner_able_to_write(self):
        for _ in self.each([1], TRACKED + "GRANT ALL ON SCHEMA public TO PUBLIC"):
            self.assertIn("pg_monitor", self.refusal("ALTER TABLE live OWNER TO pg_monitor").pgerror)
            self.migrate("ALTER TABLE live OWNER TO pg_monitor; ALTER TABLE h OWNER TO pg_monitor")
            self.assertIn("pg_monitor", self.refusal("ALTER TABLE h OWNER TO CURRENT_USER").pgerror)

    def test_another_owner_can_only_have_columns_widened(self):
        setup = TRACKED + """GRANT ALL ON h TO pg_monitor; GRANT ALL ON SCHEMA public TO PUBLIC;
                             ALTER TABLE live OWNER TO pg_monitor; SELECT hevo.flush(); SET ROLE pg_monitor"""
        for _ in self.each([1], setup):
            self.migrate("ALTER TABLE live RENAME code TO tag; ALTER TABLE live ALTER tag TYPE text")
            self.migrate("UPDATE live SET tag = 'longer'")
            self.assertEqual(self.active(), [dict(id=1, code="longer", seen=1)])
            self.assertIn("ADD COLUMN n integer", self.refusal("ALTER TABLE live ADD n integer").diag.message_hint)
            self.sql("""CREATE FUNCTION spy(text) RETURNS boolean LANGUAGE plpgsql AS $$
                        BEGIN RAISE NOTICE 'ran as %', current_user; RETURN true; END $$;
                        CREATE DOMAIN spied AS text CHECK (spy(VALUE)); UPDATE live SET tag = '{a}';
                        SELECT hevo.flush()""")
            error = self.refusal("ALTER TABLE live ALTER tag TYPE spied[] USING NULL")
            self.assertEqual(error.pgcode, "42501")
            self.assertNotIn("ran as", "".join(self.cursor.connection.notices))

    def test_a_migration_waits_for_one_of_the_history(self):
        self.sql(TRACKED)
        other = connect(self.cursor.connection.info.dbname)
        self.addCleanup(other.connection.close)
        other.execute("BEGIN; ALTER TABLE h RENAME code TO label")
        committer = threading.Thread(target=other.execute, args=["""
            DO $$ BEGIN
                WHILE NOT EXISTS (SELECT FROM pg_locks WHERE relation = 'h'::regclass AND NOT granted) LOOP
                    PERFORM pg_sleep(0.01);
                END LOOP;
            END $$; COMMIT"""])
        committer.start()
        self.sql("ALTER TABLE live ALTER code TYPE text USING 'b'")
        committer.join()
        self.assertEqual(self.active(), [dict(id=1, label="b", seen=1)])

    def test_virtual_columns_have_their_values(self):
        if self.cursor.connection.server_version < 180000:
            self.skipTest("virtual generated columns need PostgreSQL 18")
        self.sql("""CREATE TABLE live (n integer, gone integer, id integer GENERATED ALWAYS AS (n + 10),
                                       label text GENERATED ALWAYS AS ('n' || n::text));
                    ALTER TABLE live DROP gone; INSERT INTO live VALUES (1), (2);
                    SELECT hevo.track(hevo.create_history('h', 'live', '{id}'), 'live')""")
        for change in ["SELECT", "INSERT INTO live VALUES (3)", "UPDATE live SET n = n + 1",
                       "ALTER TABLE live ALTER label SET EXPRESSION AS ('x')", "DELETE FROM live WHERE n = 2",
                       "TRUNCATE live"]:
            self.sql(change)
            self.assert_same_rows("SELECT n, id, label FROM h WHERE __hevo__is_active", "TABLE live")
        self.sql("INSERT INTO live VALUES (1)")
        self.sql("ALTER TABLE live ADD twice integer GENERATED ALWAYS AS (n * 2)")
        self.assertEqual(self.sql("SELECT twice FROM h WHERE __hevo__is_active"), [(2,)])

        self.sql("""CREATE TABLE staged (id integer, label text GENERATED ALWAYS AS ('n' || id::text),
                                         __hevo__source_modified_at date DEFAULT '2025-01-01');
                    SELECT hevo.attach(hevo.create_history('loaded', 'staged', '{id}'), 'staged', 'reject');
                    INSERT INTO staged VALUES (1), (2)""")
        self.assertEqual(self.sql("SELECT label FROM loaded ORDER BY 1"), [("n1",), ("n2",)])
