"""DDL on a tracked table is followed, reported or refused, and later writes are recorded."""
import re
from collections import deque

import psycopg2
from harness import DatabaseTest

TRACKED = """
    CREATE TABLE live (id integer PRIMARY KEY, code varchar(3), secret text, seen integer);
    INSERT INTO live VALUES (1, 'a', 's', 1);
    SELECT hevo.track(hevo.create_history('h', 'live', exclude => '{secret}', untracked => '{seen}'), 'live');
"""
SWAP = "ALTER TABLE {0} RENAME code TO t; ALTER TABLE {0} RENAME seen TO code; ALTER TABLE {0} RENAME t TO seen;"

# A migration, what it must say, a row to insert afterwards, and that row in the history.
RENAMES = [
    ("ALTER TABLE live RENAME code TO tag", "run ALTER TABLE public.h RENAME code TO tag.",
     "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
    ('ALTER TABLE live RENAME id TO "N ""o"', 'RENAME id TO "N ""o".', "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME code TO x; ALTER TABLE live RENAME x TO y", "RENAME code TO y.",
     "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME code TO x; ALTER TABLE live RENAME x TO code", "",
     "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME secret TO password", "", "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME secret TO password; SELECT hevo.alter_history('h', exclude => '{password}')", "",
     "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME secret TO password; ALTER TABLE live ADD secret text", "",
     "2, 'b', 's', 7, 't'", dict(id=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME code TO __hevo_op_type", "goes on feeding",
     "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME code TO tag; ALTER TABLE h RENAME code TO tag", "",
     "2, 'b', 's', 7", dict(id=2, tag="b", seen=7)),
    ("ALTER TABLE h RENAME code TO tag; ALTER TABLE live RENAME code TO tag", "",
     "2, 'b', 's', 7", dict(id=2, tag="b", seen=7)),
    ("ALTER TABLE h RENAME id TO number", "", "2, 'b', 's', 7", dict(number=2, code="b", seen=7)),
    ("ALTER TABLE live RENAME code TO tag; ALTER TABLE h ADD tag text", "",
     "2, 'b', 's', 7", dict(id=2, code=None, tag="b", seen=7)),
    ("ALTER TABLE live RENAME code TO tag; ALTER TABLE h DROP code", "", "2, 'b', 's', 7", dict(id=2, tag="b", seen=7)),
    (SWAP.format("live"), "RENAME seen TO seen_2; ALTER TABLE public.h RENAME code TO seen.",
     "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
    (SWAP.format("live") + SWAP.format("h"), "", "2, 'b', 's', 7", dict(id=2, seen="b", code=7)),
    (SWAP.format("h") + SWAP.format("live"), "", "2, 'b', 's', 7", dict(id=2, seen="b", code=7)),
    ("ALTER TABLE live RENAME code TO old; ALTER TABLE live ADD code integer", 'a new column "code_2"',
     "2, 'b', 's', 7, 9", dict(id=2, code="b", seen=7, code_2=9)),
    ("ALTER TABLE live RENAME code TO old; ALTER TABLE live ADD code integer;"
     "ALTER TABLE h RENAME code TO old; ALTER TABLE h ADD code integer", "",
     "2, 'b', 's', 7, 9", dict(id=2, old="b", seen=7, code=9)),
    ("ALTER TABLE live ADD new text; UPDATE live SET new = code; ALTER TABLE live DROP code;"
     "ALTER TABLE live RENAME new TO code", "RENAME code TO code_2; ALTER TABLE public.h RENAME new TO code.",
     "2, 's', 7, 'long'", dict(id=2, code=None, seen=7, new="long")),
    ("ALTER TABLE live ADD x text; ALTER TABLE live RENAME x TO y", "",
     "2, 'b', 's', 7, 'y'", dict(id=2, code="b", seen=7, y="y")),
    ("ALTER TABLE live RENAME code TO tag; ALTER TABLE live DROP tag, ADD tag integer", 'keeps column "code"',
     "2, 's', 7, 9", dict(id=2, code=None, seen=7, tag=9)),
    ("ALTER TABLE live DROP code; ALTER TABLE live ADD code text", "widened history",
     "2, 's', 7, 'long'", dict(id=2, code="long", seen=7)),
    ("ALTER TABLE live RENAME id TO n; SELECT hevo.detach('h', 'live'), hevo.track('h', 'live')", "",
     "2, 'b', 's', 7", dict(id=2, code="b", seen=7)),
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
OTHER_CHANGES = [("bigint", "integer"), ("integer", "text"), ("text", "integer"), ("numeric(6,2)", "numeric(6,3)"),
                 ("integer", "numeric(9,0)"), ("bigint", "double precision"), ("timestamp", "timestamptz"),
                 ("coin", "die")]

# A statement, and part of its WARNING.
WARNINGS = [
    ("ALTER TABLE live ADD n integer DEFAULT 5", "run SELECT hevo.track('public.h', 'public.live')"),
    ("ALTER TABLE live ADD n serial", "has not recorded"),
    ("ALTER TABLE live ADD n integer GENERATED ALWAYS AS (id * 2) STORED", "has not recorded"),
    ("ALTER TABLE live ALTER code TYPE varchar(3) USING upper(code)", "has not recorded"),
    ("SELECT hevo.alter_history('h', evolve => false); ALTER TABLE live ADD n date", "public.h ADD COLUMN n date"),
    ("ALTER TABLE live ADD __hevo__is_active boolean", "will not record"),
    ("CREATE VIEW v AS SELECT code FROM h; ALTER TABLE live ALTER code TYPE text", "used by a view"),
    ("ALTER TABLE h ALTER code SET NOT NULL; ALTER TABLE live DROP code", "DROP NOT NULL"),
    ("ALTER TABLE live ALTER code SET NOT NULL; ALTER TABLE h ALTER code SET NOT NULL;"
     "ALTER TABLE live ALTER code DROP NOT NULL", "DROP NOT NULL"),
    ("ALTER TABLE live ADD t date; ALTER TABLE h ADD t date DEFAULT now()", 'fills column "t" itself'),
    ("ALTER TABLE h ADD n serial; ALTER TABLE live ADD n integer", 'fills column "n" itself'),
    ("ALTER TABLE live ALTER seen TYPE timestamptz USING to_timestamp(seen)", "USING <the migration's expression>"),
    ("SELECT hevo.track(hevo.create_history('p', 'live', partitions => 2), 'live');"
     "ALTER TABLE live ALTER id TYPE bigint", "A partition key cannot change"),
    ("ALTER TABLE live DROP CONSTRAINT live_pkey", "no constraint"),
    ("ALTER TABLE live DISABLE TRIGGER USER", "while a trigger is disabled"),
    ("ALTER TABLE live SET UNLOGGED", "a crash"),
    ("ALTER TABLE live OWNER TO pg_monitor", "ALTER TABLE public.h OWNER TO pg_monitor"),
    ("DO $$BEGIN EXECUTE format('DROP TRIGGER %I ON live', "
     "(SELECT min(tgname) FROM pg_trigger WHERE tgrelid = 'live'::regclass)); END$$", "without this trigger"),
    ("DROP TABLE live", "its records stay active"),
]
QUIET = ["ALTER TABLE live ADD n integer", "ALTER TABLE live ALTER code TYPE text USING code::text",
         "ALTER TABLE h ALTER id TYPE bigint; ALTER TABLE live ALTER id TYPE bigint",
         "ALTER TABLE live ALTER id TYPE bigint; ALTER TABLE h ALTER id TYPE bigint",
         "ALTER TABLE live ADD n integer; ALTER TABLE h ADD n integer", "ALTER TABLE live ALTER secret TYPE varchar(1)",
         "ALTER TABLE h ADD n integer; ALTER TABLE live ADD n integer", "ALTER TABLE h ADD n serial",
         "ALTER TABLE live ADD n integer; ALTER TABLE h ADD n integer DEFAULT 0",
         "ALTER TABLE live ALTER code DROP NOT NULL",
         "ALTER TABLE live DROP code", "ALTER TABLE live ADD CONSTRAINT c CHECK (id > 0), ALTER code SET DEFAULT 'x'",
         "SELECT hevo.detach('h', 'live'); DROP TABLE live", "DROP TABLE h", "DROP TABLE live, h",
         "ALTER TABLE live RENAME TO other"]
REFUSED = ["ALTER TABLE live DROP id", "ALTER TABLE live RENAME id TO n; ALTER TABLE live DROP n",
           "CREATE DOMAIN d AS integer; ALTER TABLE live ALTER id TYPE d; DROP DOMAIN d CASCADE",
           "ALTER TABLE live DROP secret; ALTER TABLE live RENAME code TO secret",
           "CREATE TABLE p (LIKE live) PARTITION BY RANGE (id); ALTER TABLE p ATTACH PARTITION live DEFAULT",
           "CREATE TABLE p (); ALTER TABLE live INHERIT p", "CREATE TABLE c () INHERITS (live)",
           "CREATE TABLE c (LIKE live); ALTER TABLE c INHERIT live",
           "CREATE SCHEMA s CREATE TABLE c () INHERITS (public.live)"]


class Migrations(DatabaseTest):
    def each(self, cases, setup=TRACKED):
        for case in cases:
            self.sql("ROLLBACK")
            self.sql("BEGIN;" + setup)
            yield case
        self.sql("ROLLBACK")

    def messages(self, statement):
        self.cursor.connection.notices = deque()
        self.sql(statement)
        return "".join(self.cursor.connection.notices)

    def active(self):
        rows = self.sql("SELECT to_json(h) FROM h WHERE __hevo__is_active ORDER BY h")
        return [{name: value for name, value in row.items() if not name.startswith("__hevo")} for row, in rows]

    def type_of(self, table, column):
        return self.value("SELECT format_type(atttypid, atttypmod) FROM pg_attribute "
                          "WHERE attrelid = %s::regclass AND attname = %s", table, column)

    def test_renames(self):
        for migration, message, row, recorded in self.each(RENAMES):
            with self.subTest(migration):
                self.assertIn(message, self.messages(migration))
                # Two changes in one statement make the triggers look at the table itself.
                self.sql(f"WITH gone AS (DELETE FROM live) INSERT INTO live VALUES ({row})")
                self.assertEqual(self.active(), [recorded])
                self.sql("SELECT hevo.track('h', 'live')")
                self.assertEqual(self.active(), [recorded])
                self.sql("TRUNCATE live")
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
            self.sql(f"DROP TABLE {table}")
            self.assertEqual(self.value("SELECT count(*) FROM hevo_internal.renames"), 0)

    def track_one(self, type):
        self.sql(f"""CREATE TABLE live (id integer PRIMARY KEY, v {type}); INSERT INTO live VALUES (1);
                     SELECT hevo.track(hevo.create_history('h', 'live'), 'live')""")

    def test_widenings(self):
        for narrow, wide, value in self.each(WIDENINGS, "CREATE DOMAIN short AS varchar(3)"):
            with self.subTest(narrow=narrow, wide=wide):
                self.track_one(narrow)
                self.assertNotIn("WARNING", self.messages(f"ALTER TABLE live ALTER v TYPE {wide}"))
                self.sql("UPDATE live SET v = %s", value)
                self.assertEqual(self.sql("SELECT v::text FROM h WHERE __hevo__is_active"), [(value,)])

    def test_other_changes_of_type_give_a_statement_that_works(self):
        for before, after in self.each(OTHER_CHANGES, "CREATE TYPE coin AS ENUM (); CREATE TYPE die AS ENUM ()"):
            with self.subTest(before=before, after=after):
                self.track_one(before)
                had = self.type_of("h", "v")
                warning = self.messages(f"ALTER TABLE live ALTER v TYPE {after} USING v::text::{after}")
                self.assertEqual(self.type_of("h", "v"), had)
                self.sql(re.search(r"WARNING.*?HINT: +Run (.*?)\.\n", warning, re.DOTALL)[1])
                self.assertEqual(self.type_of("h", "v"), self.type_of("live", "v"))

    def test_the_tables_owner_need_not_own_the_history(self):
        for _ in self.each([1], TRACKED + "ALTER TABLE live OWNER TO pg_monitor; GRANT ALL ON SCHEMA public TO PUBLIC"):
            self.sql("SET LOCAL ROLE pg_monitor; ALTER TABLE live RENAME code TO tag")
            self.sql("ALTER TABLE live ALTER tag TYPE text")
            self.assertIn("different owners", self.messages("ALTER TABLE live ADD n integer"))
            self.sql("RESET ROLE; UPDATE live SET tag = 'longer'")
            self.assertEqual(self.active(), [dict(id=1, code="longer", seen=1, n=None)])

    def test_warnings(self):
        for statement, warning in self.each(WARNINGS):
            with self.subTest(statement):
                self.assertRegex(self.messages(statement), "(?s)WARNING.*" + re.escape(warning))

    def test_no_false_alarms(self):
        for statement in self.each(QUIET):
            with self.subTest(statement):
                self.assertNotIn("WARNING", self.messages(statement))

    def test_refusals(self):
        for statement in self.each(REFUSED):
            with self.subTest(statement):
                with self.assertRaises(psycopg2.errors.FeatureNotSupported) as caught:
                    self.sql(statement)
                self.assertIn("hevo.detach('public.h', 'public.live')", caught.exception.diag.message_hint)

    def test_virtual_columns_have_their_values(self):
        if self.cursor.connection.server_version < 180000:
            self.skipTest("virtual generated columns need PostgreSQL 18")
        self.sql("""CREATE TABLE live (n integer, gone integer, id integer GENERATED ALWAYS AS (n + 10),
                                       label text GENERATED ALWAYS AS ('n' || n::text));
                    ALTER TABLE live DROP gone; INSERT INTO live VALUES (1), (2);
                    SELECT hevo.track(hevo.create_history('h', 'live', '{id}'), 'live')""")
        for change in ["SELECT", "INSERT INTO live VALUES (3)", "UPDATE live SET n = n + 1",
                       "DELETE FROM live WHERE n = 2", "TRUNCATE live"]:
            self.sql(change)
            self.assert_same_rows("SELECT n, id, label FROM h WHERE __hevo__is_active", "TABLE live")

        self.sql("""CREATE TABLE staged (id integer, label text GENERATED ALWAYS AS ('n' || id::text),
                                         __hevo__source_modified_at date DEFAULT '2025-01-01');
                    SELECT hevo.attach(hevo.create_history('loaded', 'staged', '{id}'), 'staged', 'reject');
                    INSERT INTO staged VALUES (1), (2)""")
        self.assertEqual(self.sql("SELECT label FROM loaded ORDER BY 1"), [("n1",), ("n2",)])
        self.sql("INSERT INTO live VALUES (1)")
        self.assertIn("has not recorded", self.messages("ALTER TABLE live ALTER label SET EXPRESSION AS ('x')"))
