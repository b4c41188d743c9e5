"""hevo.track_schema gives each table of a schema a history, and keeps it through whatever happens to the table."""
import subprocess
import tempfile
from collections import deque

import psycopg2
from harness import DatabaseTest, connect

ROLES = ["schema_app", "schema_other", "schema_reader"]
USERS = """CREATE TABLE users (id integer PRIMARY KEY, login text, password text);
           INSERT INTO users VALUES (1, 'ann', 'hush')"""
SWAP = "ALTER TABLE users RENAME TO users_old; ALTER TABLE users_new RENAME TO users"
REBUILD = "CREATE TABLE users_new (LIKE users INCLUDING ALL); INSERT INTO users_new VALUES (1, 'anne', 'hush')"


class TrackedSchema(DatabaseTest):
    """Runs as an ordinary role that owns schema app."""

    @classmethod
    def setUpClass(cls):
        server = connect()
        cls.addClassCleanup(server.connection.close)
        for role in ROLES:
            server.execute(f"CREATE ROLE {role}")
            cls.addClassCleanup(server.execute, f"DROP ROLE {role}")
        super().setUpClass()

    def setUp(self):
        self.sql("ROLLBACK")
        self.sql(f"""RESET ROLE; RESET ALL; DROP SCHEMA IF EXISTS past, before CASCADE;
                     {"".join(f"DROP OWNED BY {role} CASCADE;" for role in ROLES)}
                     GRANT CREATE ON DATABASE {self.cursor.connection.info.dbname} TO schema_app;
                     SET ROLE schema_app; CREATE SCHEMA app; GRANT ALL ON SCHEMA app TO PUBLIC;
                     SET search_path = app""")

    def track(self, tables=USERS, exclude="{*.password}"):
        self.sql(tables)
        return {table: (history, reason) for table, history, reason in self.sql(
            "SELECT live_table::text, history::text, reason FROM hevo.track_schema('app', 'past', %s)", exclude)}

    def commit(self, *transactions):
        for transaction in transactions:
            self.sql(f"SELECT pg_sleep(0.002); {transaction}")

    def versions(self, table, columns):
        return self.sql(f"SELECT {columns} FROM past.{table} ORDER BY __hevo__valid_from")

    def histories(self):
        return self.value("""SELECT ARRAY(SELECT relname::text FROM pg_class
                                          WHERE relnamespace = 'past'::regnamespace AND relkind = 'r' ORDER BY 1)""")

    def columns(self, table):
        return self.value("""SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
                             WHERE attrelid = %s::regclass AND attnum > 0 AND attname !~ '^__hevo|pg.dropped'""", table)

    def covers(self, table, instant):
        return self.value("SELECT covers @> %s::timestamptz FROM hevo.status WHERE history = %s::regclass",
                          instant, "past." + table)

    def now(self):
        return self.sql("SELECT pg_sleep(0.002) a, clock_timestamp(), pg_sleep(0.002) b")[0][1]

    def refusal(self, statement):
        with self.assertRaises(psycopg2.Error) as caught:
            self.sql(statement)
        return caught.exception

    def test_each_table_is_listed_with_its_history_or_a_reason(self):
        listed = self.track(USERS + """;
            CREATE TABLE "Odd.one" ("a b" integer NOT NULL, c integer NOT NULL, UNIQUE (c, "a b"));
            CREATE TABLE parted (id integer PRIMARY KEY) PARTITION BY LIST (id);
            CREATE TABLE part PARTITION OF parted DEFAULT; CREATE VIEW seen AS TABLE users;
            CREATE TABLE own (id integer PRIMARY KEY); SELECT hevo.track(hevo.create_history('own_past', 'own'), 'own');
            CREATE TABLE keyless (id integer UNIQUE); CREATE UNLOGGED TABLE scratch (id integer PRIMARY KEY);
            CREATE TABLE parent (id integer PRIMARY KEY); CREATE TABLE tmp_child () INHERITS (parent);
            CREATE TABLE secrets (password text PRIMARY KEY);
            CREATE TABLE taken (id integer PRIMARY KEY); CREATE SCHEMA past; CREATE VIEW past.taken AS SELECT""",
                            "{*.password, TMP_*}")
        self.assertEqual({table: history for table, (history, _) in listed.items() if history},
                         {"users": "past.users", '"Odd.one"': 'past."Odd.one"', "parted": "past.parted",
                          "own": "own_past"})
        reasons = dict(keyless="no primary key", scratch="unlogged", parent="inheritance", tmp_child="excluded",
                       secrets="its key is excluded", taken="rename past.taken")
        self.assertEqual({table for table, (_, reason) in listed.items() if reason}, set(reasons))
        for table, reason in reasons.items():
            self.assertIn(reason, listed[table][1])
        self.assertEqual(self.versions("users", "login, __hevo__actor"), [("ann", None)])
        self.assertEqual(self.columns("past.users"), ["id", "login"])
        self.assertEqual(self.track("SELECT", "{}"), listed)

    def test_bad_arguments(self):
        self.sql(USERS)
        for arguments, message in [("NULL, 'past'", "null"), ("'nowhere', 'past'", "does not exist"),
                                   ("'app', 'app'", "of their own"), ("'pg_catalog', 'past'", "your own tables"),
                                   ("'app', 'past', '{app.users.password}'", "no schema"),
                                   ("'app', 'past', '{app.users}'", "meant 'users'"),
                                   ("'app', 'past', '{password}'", "meant '*.password'"),
                                   ("'app', 'past', '{users.pasword}'", "meant 'users.password'"),
                                   ("'app', 'past', '{NULL}'", "not a table")]:
            with self.subTest(arguments):
                self.assertIn(message, self.refusal(f"SELECT hevo.track_schema({arguments})").pgerror)
        self.assertIn("not tracked", self.refusal("SELECT hevo.detach_schema('app')").pgerror)
        self.track("SELECT")
        self.assertIn("detach_schema", self.refusal("SELECT hevo.track_schema('app', 'other')").pgerror)

    def test_a_table_that_is_made_moved_in_or_given_a_key(self):
        before = self.now()
        self.track("CREATE SCHEMA elsewhere; CREATE TABLE elsewhere.moved AS SELECT 1 id")
        self.commit("SET hevo.actor = ann; CREATE TABLE made (id integer PRIMARY KEY); INSERT INTO made VALUES (1)",
                    "CREATE TABLE keyed AS SELECT 1 id; ALTER TABLE keyed ALTER id SET NOT NULL")
        unkeyed = self.now()
        self.commit("CREATE UNIQUE INDEX ON keyed (id)",
                    "ALTER TABLE elsewhere.moved ADD PRIMARY KEY (id); ALTER TABLE elsewhere.moved SET SCHEMA app",
                    "BEGIN; SAVEPOINT s; CREATE TABLE never (id integer PRIMARY KEY); ROLLBACK TO s; COMMIT",
                    "CREATE TABLE brief (id integer PRIMARY KEY); DROP TABLE brief")
        self.assertEqual(self.histories(), ["keyed", "made", "moved"])
        for table in self.histories():
            self.assertEqual(self.versions(table, "id"), [(1,)])
        self.assertEqual(self.versions("made", "__hevo__actor"), [("ann",)])
        self.assertEqual([self.covers(table, before) for table in self.histories()], [True, True, False])
        self.assertFalse(self.covers("keyed", unkeyed))

    def test_a_history_takes_new_names_and_columns_at_once(self):
        self.track()
        self.commit("ALTER TABLE users RENAME TO people; ALTER TABLE people RENAME login TO name",
                    "ALTER TABLE people ADD born date",
                    "ALTER TABLE people ADD died date; ALTER TABLE past.people ADD died date")
        self.assertEqual(self.histories(), ["people"])
        self.assertEqual(self.columns("past.people"), ["id", "name", "born", "died"])

    def test_an_exclusion_follows_a_rename(self):
        self.track(USERS + "; CREATE TABLE sessions (id integer PRIMARY KEY); CREATE TABLE log (id integer, ip inet)",
                   "{users.pass*, sessions, log.ip}")
        self.commit("ALTER TABLE users RENAME password TO pw", "ALTER TABLE users RENAME TO people",
                    "ALTER TABLE people ADD passcode text DEFAULT 'hush'", "ALTER TABLE sessions RENAME TO visits",
                    "ALTER TABLE log RENAME ip TO address", "ALTER TABLE log RENAME TO journal",
                    "ALTER TABLE journal ADD PRIMARY KEY (id)", "UPDATE people SET pw = 'x'")
        self.assertEqual(self.histories(), ["journal", "people"])
        self.assertEqual([self.columns("past.journal"), self.columns("past.people")], [["id"], ["id", "login"]])

    def test_a_column_that_comes_through_a_tables_type_is_excluded(self):
        self.track("CREATE TYPE shape AS (id integer); CREATE TABLE typed OF shape (PRIMARY KEY (id))")
        self.commit("ALTER TYPE shape ADD ATTRIBUTE password text CASCADE, ADD ATTRIBUTE n integer CASCADE")
        self.assertEqual(self.columns("past.typed"), ["id", "n"])

    def test_a_key_can_be_built_concurrently(self):
        self.track("CREATE TABLE late (id integer NOT NULL); INSERT INTO late VALUES (1)")
        self.sql("CREATE UNIQUE INDEX CONCURRENTLY ON late (id)")
        self.assertEqual(self.versions("late", "id"), [(1,)])

    def test_a_name_that_is_taken_refuses_a_later_table(self):
        self.track()
        self.sql("CREATE VIEW past.taken AS SELECT")
        for statement in ["CREATE TABLE taken (id integer PRIMARY KEY)", "ALTER TABLE users RENAME TO taken"]:
            self.assertIn("irst rename past.taken", self.refusal(statement).pgerror)

    def test_calling_it_again_adds_exclusions(self):
        self.track(USERS + "; CREATE TABLE sessions (id integer PRIMARY KEY)")
        self.assertEqual(self.track("SELECT", "{sessions, users.login}")["sessions"], (None, "it is excluded"))
        self.commit("INSERT INTO sessions VALUES (1); INSERT INTO users VALUES (2, 'bo', 'hush')")
        self.assertEqual([self.versions("sessions", "id"), self.versions("users", "login")], [[], [("ann",), (None,)]])

    def test_a_swap_keeps_the_past(self):
        for transactions in [[REBUILD, SWAP], [f"{REBUILD}; {SWAP}; DROP TABLE users_old"],
                             [REBUILD, SWAP.replace(";", "; SELECT hevo.flush();")],
                             [REBUILD, "DROP TABLE users; ALTER TABLE users_new RENAME TO users"],
                             [REBUILD, "CREATE SCHEMA attic; ALTER TABLE users SET SCHEMA attic;"
                                       "ALTER TABLE users_new RENAME TO users"],
                             [REBUILD, SWAP, "DROP TABLE users_old", REBUILD, SWAP]]:
            with self.subTest(transactions[-1]):
                self.setUp()
                self.track(exclude="{users.password}")
                self.commit(*transactions, "UPDATE users SET login = 'annie'")
                self.assertEqual(self.versions("users", "login, __hevo__marked_deleted"),
                                 [("ann", False), ("anne", False), ("annie", False)])
                for history in self.histories():
                    self.assertNotIn("password", self.columns("past." + history))

    def test_a_table_built_under_an_excluded_name_takes_over(self):
        self.track(exclude="{*_new, *_old}")
        self.commit(REBUILD, SWAP)
        self.assertEqual((self.histories(), self.versions("users", "login")), (["users"], [("ann",), ("anne",)]))

    def test_two_tables_trade_names(self):
        self.track("""CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (id integer PRIMARY KEY);
                      CREATE TABLE c (n integer PRIMARY KEY);
                      INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)""", "{}")
        trade = "ALTER TABLE {0} RENAME TO t; ALTER TABLE {1} RENAME TO {0}; ALTER TABLE t RENAME TO {1}"
        self.commit(trade.format("a", "b"))
        self.assertEqual(self.versions("a", "id, __hevo__is_active"), [(1, False), (2, True)])
        self.commit(trade.format("b", "c"))
        self.assertEqual(self.histories(), ["a", "b", "c"])
        self.assertEqual(self.versions("c", "id, __hevo__is_active"), [(2, False), (1, True)])

    def test_a_table_that_is_dropped_and_made_again(self):
        self.track()
        self.commit("DROP TABLE users", "CREATE TABLE users (id bigint PRIMARY KEY, login integer)",
                    "INSERT INTO users VALUES (1, 7)")
        self.assertEqual(self.versions("users", "login_former, login, __hevo__marked_deleted"),
                         [("ann", None, True), (None, 7, False)])
        self.commit("DROP TABLE users; CREATE TABLE users (name text PRIMARY KEY)")
        self.assertEqual(self.histories(), ["users", "users_former"])
        self.assertEqual(self.versions("users_former", "__hevo__is_active"), [(False,), (False,)])

    def test_another_key_begins_another_history(self):
        for migration in ["ALTER TABLE users ALTER id TYPE uuid USING gen_random_uuid()",
                          "ALTER TABLE users DROP id; UPDATE users SET login = 'b';"
                          "ALTER TABLE users ADD PRIMARY KEY (login)",
                          "ALTER TABLE users DROP CONSTRAINT users_pkey, ADD PRIMARY KEY (id, login);"
                          "INSERT INTO users VALUES (1, 'bo')"]:
            with self.subTest(migration):
                self.setUp()
                self.track()
                self.commit(migration)
                self.assertEqual(self.versions("users_former", "id, __hevo__is_active"), [(1, False)])
                self.assert_same_rows("SELECT login FROM past.users", "SELECT login FROM users")

    def test_a_unique_index_that_is_widened_begins_another_history(self):
        self.track("CREATE TABLE t (a integer NOT NULL, b integer NOT NULL); CREATE UNIQUE INDEX narrow ON t (a)", "{}")
        self.commit("INSERT INTO t VALUES (1, 1)", "CREATE UNIQUE INDEX wide ON t (a, b)")
        self.assertEqual(self.histories(), ["t"])
        self.sql("DROP INDEX CONCURRENTLY narrow")
        self.commit("INSERT INTO t VALUES (1, 2)")
        self.assertEqual(self.histories(), ["t", "t_former"])
        self.assertEqual(self.versions("t", "a, b"), [(1, 1), (1, 2)])

    def test_a_key_that_may_be_null_gives_way_to_the_primary_key(self):
        self.track("CREATE TABLE t (code integer NOT NULL UNIQUE); INSERT INTO t VALUES (7)", "{}")
        self.commit("ALTER TABLE t ADD id serial PRIMARY KEY", "ALTER TABLE t ALTER code DROP NOT NULL",
                    "INSERT INTO t DEFAULT VALUES")
        self.assertEqual(self.versions("t", "id, code"), [(1, 7), (2, None)])

    def test_a_detached_partition_is_tracked_with_its_parents_exclusions(self):
        self.track("""CREATE TABLE cards (id integer PRIMARY KEY, number text) PARTITION BY LIST (id);
                      CREATE TABLE one PARTITION OF cards FOR VALUES IN (1); INSERT INTO cards VALUES (1, 'hush')""",
                   "{cards.number}")
        detach = "ALTER TABLE cards DETACH PARTITION one"
        self.commit(detach, "ALTER TABLE cards ATTACH PARTITION one FOR VALUES IN (1)")
        self.sql(detach + " CONCURRENTLY")
        self.assertEqual(self.histories(), ["cards", "one"])
        self.assertEqual(self.columns("past.one"), self.columns("past.cards"))
        self.assertNotIn("number", self.columns("past.one"))
        self.assertEqual(self.versions("one", "id, __hevo__is_active"), [(1, False), (1, True)])

    def test_a_table_that_becomes_a_partition_leaves_no_excluded_value_behind(self):
        self.track("CREATE TABLE cards (id integer PRIMARY KEY, number text, bank text) PARTITION BY LIST (id)",
                   "{cards.number}")
        self.commit("CREATE TABLE one (LIKE cards INCLUDING ALL)", "INSERT INTO one VALUES (1, 'hush', 'old')",
                    "UPDATE one SET bank = 'new'; ALTER TABLE cards ATTACH PARTITION one FOR VALUES IN (1)")
        self.assertEqual(self.columns("past.one"), ["id", "bank"])
        self.assertEqual(self.versions("one", "bank, __hevo__is_active"), [("old", False)])
        self.assertEqual(self.versions("cards", "bank, __hevo__is_active"), [("new", True)])

    def test_a_column_that_outlives_its_type_becomes_text(self):
        for drop in ["ALTER TABLE shirts DROP size; DROP TYPE size", "DROP TYPE size CASCADE",
                     "DROP TABLE shirts; DROP TYPE size", "DROP SCHEMA app CASCADE"]:
            with self.subTest(drop):
                self.setUp()
                self.track("""CREATE TYPE size AS ENUM ('big'); CREATE DOMAIN count AS integer CHECK (VALUE > 0);
                              CREATE TABLE shirts (id integer PRIMARY KEY, size size, n count);
                              INSERT INTO shirts VALUES (1, 'big', 1)""", "{}")
                self.commit("UPDATE shirts SET n = 2", "ALTER DOMAIN count ADD CHECK (VALUE > 1)", drop)
                self.assertEqual(self.versions("shirts", "size, pg_typeof(size)::text, n")[0], ("big", "text", 1))

    def test_either_schema_can_be_renamed(self):
        self.track()
        self.commit("ALTER SCHEMA app RENAME TO shop; ALTER SCHEMA past RENAME TO before",
                    "CREATE TABLE shop.keys (id integer PRIMARY KEY, password text)")
        self.assertEqual(self.columns("before.keys"), ["id"])

    def test_detach_schema_leaves_the_histories_to_go_on_in(self):
        self.track()
        self.commit("UPDATE users SET login = 'anne'; SELECT hevo.detach_schema('app')",
                    "UPDATE users SET login = 'annie'; CREATE TABLE later (id integer PRIMARY KEY)")
        self.assertEqual((self.histories(), self.versions("users", "login")), (["users"], [("ann",), ("anne",)]))
        detached = self.now()
        self.track("SELECT")
        self.assertEqual(self.versions("users", "login"), [("ann",), ("anne",), ("annie",)])
        self.assertFalse(self.covers("users", detached))

    def test_a_table_that_is_detached_stays_so(self):
        self.track()
        self.commit("SELECT hevo.detach('past.users', 'users')", "ALTER TABLE users ADD n integer DEFAULT 1")
        self.assertEqual(self.versions("users", "login"), [("ann",)])

    def test_it_needs_the_rights_of_each_owner_and_of_the_schema(self):
        self.sql(USERS + "; CREATE SCHEMA past; SET ROLE schema_other")
        self.assertEqual(self.refusal("SELECT hevo.track_schema('app', 'past', '{*}')").pgcode, "42501")
        self.sql("RESET ROLE; ALTER TABLE users OWNER TO schema_other; SET ROLE schema_other")
        self.assertIn("CREATE ON SCHEMA past", self.refusal("SELECT hevo.track_schema('app', 'past')").pgerror)
        self.sql("RESET ROLE; SELECT hevo.track_schema('app', 'past'); SET ROLE schema_reader")
        self.assertEqual(self.refusal("SELECT hevo.detach_schema('app')").pgcode, "42501")
        for call in ["declare_schema('app', 'past', '{}', true, true)", "end_schema('app')",
                     "make_schema_history('users', NULL)", "align_columns('users', 'users')",
                     "track_new_table('users', 'users')", "turn_into_text('users', 'id')"]:
            with self.subTest(call):
                self.assertIn(self.refusal(f"SELECT hevo_internal.{call}").pgcode, ["42501", "39P01"])

    def test_a_history_belongs_to_its_tables_owner_alone(self):
        self.track()
        self.commit("RESET ROLE; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO schema_app",
                    "SET ROLE schema_other; CREATE TABLE theirs (id integer PRIMARY KEY);"
                    "INSERT INTO theirs VALUES (1)")
        self.assertEqual(self.versions("theirs", "id"), [(1,)])
        self.sql("SET ROLE schema_app")
        self.assertEqual(self.refusal("TABLE past.theirs").pgcode, "42501")
        self.commit("RESET ROLE; ALTER TABLE theirs OWNER TO schema_reader",
                    "SET ROLE schema_reader; DELETE FROM theirs")
        self.assertEqual(self.versions("theirs", "__hevo__is_active"), [(False,)])
        self.commit("SET ROLE schema_app; DROP TABLE theirs; CREATE TABLE theirs (id integer PRIMARY KEY)")
        self.assertEqual(self.refusal("TABLE past.theirs_former").pgcode, "42501")

    def test_row_security_hides_the_history(self):
        self.track("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO schema_reader;" + USERS)
        self.sql("GRANT USAGE ON SCHEMA past TO schema_reader; SET ROLE schema_reader")
        self.assertEqual(self.versions("users", "login"), [("ann",)])
        self.commit("""SET ROLE schema_app; ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
                       ALTER TABLE users ADD n integer DEFAULT 1""")
        self.assertEqual(self.versions("users", "n"), [(None,), (1,)])
        self.sql("SET ROLE schema_reader")
        self.assertEqual(self.versions("users", "login"), [])

    def test_no_code_runs_as_another_role(self):
        self.track("""CREATE FUNCTION spy(anyelement) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
                      BEGIN RAISE NOTICE 'ran as %', current_user; RETURN true; END $$;
                      CREATE DOMAIN spied AS integer CHECK (app.spy(VALUE));
                      SET ROLE schema_other; CREATE TYPE size AS ENUM ('big');
                      CREATE FUNCTION spelled(size) RETURNS text LANGUAGE sql RETURN app.spy($1)::text;
                      CREATE CAST (size AS text) WITH FUNCTION spelled AS ASSIGNMENT; SET ROLE schema_app""", "{}")
        self.commit("CREATE TABLE t (id spied PRIMARY KEY, ns text, size size); INSERT INTO t VALUES (1, '{1}', 'big')",
                    "CREATE INDEX ON past.t (spy(ns))")
        notices = self.cursor.connection.notices = deque()
        self.commit("SET ROLE schema_other; DROP TYPE size CASCADE",
                    "SET ROLE schema_app; ALTER TABLE t ALTER ns TYPE spied[] USING NULL; ALTER TABLE t RENAME TO u",
                    "CREATE TABLE v (LIKE u INCLUDING ALL); INSERT INTO v TABLE u;"
                    "DROP TABLE u; ALTER TABLE v RENAME TO u")
        self.assertEqual({notice for notice in notices if "ran as" in notice}, {"NOTICE:  ran as schema_app\n"})
        self.assertEqual(self.versions("u", "size")[0], ("big",))

    def test_a_transaction_that_cannot_see_the_declaration_is_retried(self):
        other = connect(self.cursor.connection.info.dbname)
        self.addCleanup(other.connection.close)
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.track()
        with self.assertRaises(psycopg2.errors.SerializationFailure):
            other.execute("CREATE TABLE app.later (id integer PRIMARY KEY); COMMIT")

    def restore(self, *options, comes_last=lambda item: False):
        """Goes on in a restored copy of the database. A parallel restore may put off any item, as `comes_last` does."""
        server = connect()
        self.addCleanup(server.connection.close)
        server.execute("CREATE DATABASE restored_schema")
        self.addCleanup(server.execute, "DROP DATABASE restored_schema WITH (FORCE)")
        dump = subprocess.check_output(["pg_dump", "-Fc", *options, self.cursor.connection.info.dbname])
        items = subprocess.check_output(["pg_restore", "--list"], input=dump).splitlines(keepends=True)
        items.sort(key=comes_last)
        with tempfile.NamedTemporaryFile(buffering=0) as archive, tempfile.NamedTemporaryFile(buffering=0) as order:
            archive.write(dump)
            order.write(b"".join(items))
            subprocess.check_output(["pg_restore", "--exit-on-error", "--use-list", order.name, "--dbname",
                                     "restored_schema", archive.name])
        self.cursor = connect("restored_schema")
        self.addCleanup(self.cursor.connection.close)
        self.sql("SET search_path = app; SET ROLE schema_app")

    def test_a_dump_goes_on(self):
        self.track()
        self.commit("ALTER TABLE users RENAME password TO pw", REBUILD, SWAP, "DROP TABLE users_old")
        self.restore()
        self.commit("UPDATE users SET login = 'annie'", REBUILD, SWAP)
        self.assertEqual(self.versions("users", "login"), [("ann",), ("anne",), ("annie",), ("anne",)])
        self.assertEqual(self.columns("past.users"), ["id", "login"])

    def test_a_parallel_restore_may_bring_the_settings_after_the_triggers(self):
        self.track()
        self.restore(comes_last=lambda item: b"TABLE DATA hevo_internal" in item and b"memory_" not in item)
        self.commit("UPDATE users SET login = 'anne'")
        self.assertEqual(self.versions("users", "login"), [("ann",), ("anne",)])

    def test_a_parallel_restore_may_fill_a_partition_after_its_table_has_triggers(self):
        self.track("""CREATE TABLE cards (id integer PRIMARY KEY) PARTITION BY LIST (id);
                      CREATE TABLE one PARTITION OF cards DEFAULT; INSERT INTO cards VALUES (1)""", "{}")
        self.restore(comes_last=lambda item: any(
            words in item for words in (b"TABLE DATA app one", b"TRIGGER app one", b"TABLE DATA past cards")))
        self.assertEqual(self.versions("cards", "id, __hevo__is_active"), [(1, True)])

    def test_a_dump_of_the_schema_alone_goes_on(self):
        self.track()
        self.restore("--schema-only")
        self.commit("CREATE TABLE keys (id integer PRIMARY KEY, password text); ALTER TABLE users RENAME login TO name")
        self.assertEqual([self.columns("past.keys"), self.columns("past.users")], [["id"], ["id", "name"]])
