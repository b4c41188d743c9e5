"""How a transaction's changes to tracked tables are recorded: when, with which time and actor, and as which role."""
import threading

from psycopg2 import errors

from harness import DatabaseTest, connect


class TrackedTest(DatabaseTest):
    def track(self, *tables):
        for table in tables:
            self.sql(f"""SELECT hevo.track(hevo.create_history('past_{table}', '{table}', '{{id}}', audit => true),
                                           '{table}')""")

    def commit(self, statements):
        """Returns the transaction's id. It shares its millisecond with no other."""
        self.sql("SELECT pg_sleep(0.002)")
        return self.value(f"{statements}; SELECT pg_current_xact_id()::text")

    def events(self, table="live"):
        """Those since the first copy."""
        return self.sql(f"""SELECT (key ->> 'id')::int, op, data ->> 'v', actor FROM hevo.events('past_{table}')
                            WHERE load_id IS NULL ORDER BY at, 1""")

    def assert_level(self, table="live", history=None):
        history = history or f"past_{table}"
        self.assert_same_rows(f"SELECT id, v FROM {table}", f"SELECT id, v FROM {history} WHERE __hevo__is_active")
        self.assert_sound(history)

    def add_trigger(self, kind, body, name="meddle"):
        constraint = "CONSTRAINT" * ("DEFERRED" in kind)
        self.sql(f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$;
                     CREATE {constraint} TRIGGER {name} {kind} FOR EACH ROW EXECUTE FUNCTION {name}()""")


class OneMoment(TrackedTest):
    def setUp(self):
        super().setUp()
        self.sql("""CREATE TABLE live (id integer PRIMARY KEY, v text); INSERT INTO live VALUES (1, 'a'), (2, 'a');
                    CREATE TABLE other (LIKE live INCLUDING ALL); INSERT INTO other VALUES (1, 'a');
                    SET hevo.actor = 'clerk'""")
        self.track("live", "other")

    def times(self):
        return self.value("""SELECT count(DISTINCT at) FROM unnest('{past_live, past_other}'::regclass[]) history,
                                                            hevo.events(history) WHERE load_id IS NULL""")

    def test_all_tables_get_one_time_and_the_transaction_s_id(self):
        transaction = self.commit("""UPDATE live SET v = 'b' WHERE id = 1; SELECT pg_sleep(0.003); TRUNCATE other;
                                     SELECT pg_sleep(0.003); DELETE FROM live WHERE id = 2""")
        self.assertEqual(self.times(), 1)
        self.assertEqual(self.sql("""SELECT transaction FROM hevo.events('past_live') WHERE op <> 'R'
                                     UNION SELECT transaction FROM hevo.events('past_other') WHERE op = 'D'"""),
                         [(transaction,)])

    def test_the_time_is_not_ahead_of_the_clock_just_after_a_copy(self):
        for _ in range(20):
            self.sql("SELECT hevo.track('past_other', 'other'); UPDATE live SET v = v || 'x'; UPDATE other SET v = v")
            self.assertEqual(self.sql("""SELECT l = o AS same, l <= clock_timestamp() AS past FROM
                                         (SELECT max(at) FROM hevo.events('past_live')) l (l),
                                         (SELECT max(at) FROM hevo.events('past_other')) o (o)"""), [(True, True)])

    def test_a_record_with_an_event_in_the_future_moves_no_other(self):
        self.sql("""SELECT hevo.load('past_live', query => $$SELECT 1 id, 'ahead' v$$, at => '2999-01-01')""")
        for statement in ("SELECT hevo.track('past_live', 'live')",
                          "UPDATE live SET v = 'b'; UPDATE other SET v = 'b'"):
            self.commit(statement)
            self.assert_level()
            self.assertEqual(self.sql("""SELECT key FROM hevo.events('past_live', since => now())
                                         UNION SELECT key FROM hevo.events('past_other', since => now())"""),
                             [({"id": 1},)])

    def test_a_record_gets_its_last_state_and_the_actor_of_its_last_write(self):
        self.commit("""UPDATE live SET v = 'b'; INSERT INTO live VALUES (3, 'b'), (4, 'passing');
                       SET LOCAL hevo.actor = 'manager'; UPDATE live SET v = 'c' WHERE id = 3;
                       DELETE FROM live WHERE id = 2;
                       SET LOCAL hevo.actor = 'cleaner'; DELETE FROM live WHERE id = 4""")
        self.assertEqual(self.events(), [(1, "U", "b", "clerk"), (2, "D", None, "manager"), (3, "I", "c", "manager")])

    def test_transactions_of_one_millisecond_each_keep_their_event(self):
        self.sql("""DO $$ BEGIN FOR n IN 1..200 LOOP
                        PERFORM set_config('hevo.actor', n::text, true);
                        UPDATE live SET v = n WHERE id = 1;
                        COMMIT;
                    END LOOP; END $$""")
        self.assertEqual(self.events(), [(1, "U", str(n), str(n)) for n in range(1, 201)])
        self.assertEqual(self.value("SELECT count(DISTINCT transaction) FROM hevo.events('past_live')"), 200)

    def test_savepoints_and_exception_blocks_leave_no_trace(self):
        self.commit("""BEGIN; UPDATE live SET v = 'b' WHERE id = 1;
                       SAVEPOINT a; SET hevo.actor = 'ghost'; DELETE FROM live; SAVEPOINT b; TRUNCATE other; RELEASE b;
                       SELECT hevo.flush(); ROLLBACK TO a;
                       DO $$ BEGIN FOR n IN 3..6 LOOP BEGIN
                           INSERT INTO live VALUES (n, 'b');
                           PERFORM 1 / (n % 2);
                       EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$; COMMIT""")
        self.assertEqual(self.events(), [(1, "U", "b", "clerk"), (3, "I", "b", "clerk"), (5, "I", "b", "clerk")])
        self.assertEqual(self.events("other"), [])

    def test_a_savepoint_takes_back_changes_that_went_to_disk(self):
        many = "INSERT INTO live SELECT generate_series({}, {} + 19999), 'b'".format
        self.commit(f"""BEGIN; {many(10, 10)}; SAVEPOINT a; DELETE FROM live; {many(10**5, 10**5)}; ROLLBACK TO a;
                        DELETE FROM live WHERE id % 2 = 0; {many(10**6, 10**6)}; COMMIT""")
        self.assert_level()
        self.assertEqual(self.times(), 1)

    def test_users_triggers_come_first(self):
        self.add_trigger("AFTER INSERT ON live INITIALLY DEFERRED", "UPDATE other SET v = NEW.v", "late")
        self.add_trigger("AFTER INSERT ON live", "UPDATE live SET v = 'nested' WHERE id = NEW.id", "early")
        self.commit("INSERT INTO live VALUES (3, 'given')")
        self.assertEqual(self.events() + self.events("other"),
                         [(3, "I", "nested", "clerk"), (1, "U", "given", "clerk")])
        self.assertEqual(self.times(), 1)

    def test_triggers_on_a_history_fire_and_what_they_write_is_recorded(self):
        self.add_trigger("AFTER INSERT ON past_live INITIALLY DEFERRED", "UPDATE other SET v = 1 / NEW.v::int")
        self.commit("INSERT INTO live VALUES (3, '1')")
        self.assertEqual((self.events("other"), self.times()), ([(1, "U", "1", "clerk")], 1))
        self.assertRaises(errors.DivisionByZero, self.commit, "INSERT INTO live VALUES (4, '0')")
        self.assert_level()

    def test_a_trigger_on_a_history_that_writes_its_table_is_stopped(self):
        self.add_trigger("AFTER INSERT OR UPDATE ON past_live", "UPDATE live SET v = v || 'x' WHERE id = 1")
        self.assertRaises(errors.StatementTooComplex, self.commit, "INSERT INTO live VALUES (3, 'a')")

    def test_flush_shows_the_changes_so_far(self):
        self.sql("BEGIN; UPDATE live SET v = 'b'")
        self.assertEqual(self.events(), [])
        self.sql("SELECT hevo.flush()")
        self.assert_level()
        self.sql("DELETE FROM live WHERE id = 1; SET TRANSACTION READ ONLY; COMMIT")
        self.assert_level()
        self.assertEqual(self.times(), 2)

    def test_erase_and_detach_flush_first(self):
        self.commit("""UPDATE live SET v = 'b'; DELETE FROM live WHERE id = 1;
                       SELECT hevo.erase('past_live', '{"id": 1}')""")
        self.assertEqual(self.events(), [(2, "U", "b", "clerk")])
        self.commit("UPDATE other SET v = 'b'; SELECT hevo.detach('past_other', 'other'); UPDATE other SET v = 'c'")
        self.assertEqual(self.events("other"), [(1, "U", "b", "clerk")])

    def test_ddl_between_the_write_and_the_commit(self):
        for number, ddl in enumerate(["CLUSTER live USING live_pkey", "ALTER TABLE live ADD extra integer",
                                      "ALTER TABLE live DROP extra", "ALTER TABLE live ALTER id TYPE bigint",
                                      "ALTER TABLE live RENAME TO moved; ALTER TABLE moved RENAME TO live"]):
            with self.subTest(ddl):
                self.commit(f"""UPDATE live SET id = id + 2, v = {number}; {ddl};
                                UPDATE live SET v = 'x' WHERE id % 2 = 0""")
                self.assert_level()

    def test_a_key_that_is_a_virtual_column(self):
        if self.cursor.connection.server_version < 180000:
            self.skipTest("virtual columns need PostgreSQL 18")
        self.sql("CREATE TABLE doubled (n integer, id integer GENERATED ALWAYS AS (n * 2), v text)")
        self.track("doubled")
        for change in ("INSERT INTO doubled VALUES (1), (2), (3)", "UPDATE doubled SET n = 4 WHERE n = 1",
                       "UPDATE doubled SET v = 'b'", "DELETE FROM doubled WHERE n = 2", "TRUNCATE doubled"):
            self.commit(change)
            self.assert_level("doubled")

    def test_dropping_the_history_or_the_extension_before_the_commit(self):
        self.commit("UPDATE live SET v = 'b'; UPDATE other SET v = 'b'; DROP TABLE past_other")
        self.assert_level()
        self.commit("UPDATE live SET v = 'c'; DROP EXTENSION hevo_history CASCADE")
        self.sql("DROP SCHEMA IF EXISTS hevo_internal CASCADE; CREATE EXTENSION hevo_history")

    def test_every_instant_shows_whole_transactions(self):
        def transfer():
            cursor = connect(self.cursor.connection.info.dbname)
            for number in range(60):
                cursor.execute(f"""UPDATE live SET v = v || 'x' WHERE id = {number % 2 + 1};
                                   SELECT pg_sleep({number % 3} * 0.001); UPDATE other SET v = v || 'x'""")
            cursor.connection.close()

        writers = [threading.Thread(target=transfer) for _ in range(3)]
        for writer in writers:
            writer.start()
        for writer in writers:
            writer.join()
        self.assertEqual(self.sql("""
            SELECT DISTINCT (SELECT sum(length(v)) FROM hevo.as_of(NULL::past_live, at))
                            - (SELECT length(v) FROM hevo.as_of(NULL::past_other, at))
            FROM hevo.events('past_live') WHERE load_id IS NULL"""), [(1,)])
        self.assertEqual(len(self.events()), 180)


class Partitions(TrackedTest):
    def setUp(self):
        super().setUp()
        self.sql("""CREATE TABLE live (id integer PRIMARY KEY, v text) PARTITION BY RANGE (id);
                    CREATE TABLE low PARTITION OF live FOR VALUES FROM (0) TO (10);
                    CREATE TABLE high PARTITION OF live FOR VALUES FROM (10) TO (20) PARTITION BY HASH (id);
                    CREATE TABLE high_0 PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
                    CREATE TABLE loose (gone integer, v text, id integer PRIMARY KEY); ALTER TABLE loose DROP gone;
                    INSERT INTO live VALUES (1, 'a'), (2, 'a'), (11, 'a'); INSERT INTO loose VALUES ('a', 21);
                    SET hevo.actor = 'clerk'""")
        self.track("live")

    ATTACH = "ALTER TABLE live ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)"
    CHANGES = [
        "INSERT INTO high_0 VALUES (12, 'b')", "UPDATE live SET id = 13 WHERE id = 1", "UPDATE high SET v = 'c'",
        ATTACH, "UPDATE loose SET id = 22", "TRUNCATE high", "INSERT INTO high VALUES (14, 'd')",
        "CREATE TABLE late PARTITION OF live FOR VALUES FROM (30) TO (40)", "INSERT INTO late VALUES (31, 'a')",
        "TRUNCATE late", "INSERT INTO late VALUES (32, 'a')", "ALTER TABLE live DETACH PARTITION loose",
        "UPDATE loose SET v = 'unseen'", ATTACH, "DROP TABLE high", "CREATE SCHEMA doomed",
        "ALTER TABLE late SET SCHEMA doomed", "DROP SCHEMA doomed CASCADE", "TRUNCATE live"]

    def test_each_change_alone(self):
        for change in self.CHANGES:
            with self.subTest(change):
                self.commit(change)
                self.assert_level()
        self.assertEqual(self.value("SELECT fed_by FROM hevo.status"), ["track live"])

    def test_changes_in_one_transaction(self):
        for count in range(2, len(self.CHANGES)):
            with self.subTest(self.CHANGES[count - 1]):
                self.sql(f"BEGIN; {'; '.join(self.CHANGES[:count])}; SELECT hevo.flush()")
                self.assert_level()
                self.sql("ROLLBACK")

    def test_a_partition_leaves_with_the_actor_and_without_the_triggers(self):
        self.sql("ALTER TABLE live DETACH PARTITION high CONCURRENTLY")
        self.commit("DROP TABLE low")
        self.assertEqual(self.events(), [(11, "D", None, "clerk"), (1, "D", None, "clerk"), (2, "D", None, "clerk")])
        self.assertEqual(self.sql("SELECT tgname FROM pg_trigger WHERE tgrelid::regclass::text ~ '^high'"), [])

    def test_dropping_a_partition_reads_no_other(self):
        self.sql("BEGIN")
        scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'low'"
        before = self.value(scans)
        self.sql("DROP TABLE high; SELECT hevo.flush()")
        self.assertEqual(self.value(scans), before)

    def test_a_tracked_table_passes_to_its_tracked_parent(self):
        self.track("loose")
        self.commit(f"UPDATE loose SET v = 'b'; {self.ATTACH}")
        self.commit("UPDATE loose SET v = 'c'")
        self.assert_level()
        self.assertEqual(self.sql("SELECT v, __hevo__marked_deleted FROM past_loose"), [("a", True)])
        self.assertEqual(self.value("SELECT fed_by FROM hevo.status WHERE history = 'past_loose'::regclass"), [])

    def test_a_tracked_table_may_join_a_parent_that_is_not_tracked(self):
        self.track("loose")
        self.commit(f"SELECT hevo.detach('past_live', 'live'); {self.ATTACH}; UPDATE live SET id = id + 2")
        self.assert_level("loose")

    def test_a_partition_that_could_change_unseen_is_refused(self):
        for statement in ("CREATE UNLOGGED TABLE late PARTITION OF live DEFAULT",
                          f"ALTER TABLE loose SET UNLOGGED; {self.ATTACH}",
                          """ALTER TABLE live DROP CONSTRAINT live_pkey; CREATE FOREIGN DATA WRAPPER nowhere;
                             CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
                             CREATE FOREIGN TABLE late PARTITION OF live DEFAULT SERVER far"""):
            self.assertRaisesRegex(errors.FeatureNotSupported, "cannot track (unlogged|foreign)", self.sql, statement)

    def test_a_partition_s_triggers_can_be_disabled_alone(self):
        self.commit("ALTER TABLE high_0 DISABLE TRIGGER ALL; UPDATE live SET v = 'b'")
        self.assertEqual(self.value("SELECT fed_by FROM hevo.status"), ["track live (triggers disabled)"])
        self.commit("ALTER TABLE high_0 ENABLE TRIGGER ALL")
        self.assert_level()


class Triggers(TrackedTest):
    def setUp(self):
        super().setUp()
        self.sql("""CREATE TABLE live (id integer PRIMARY KEY, v text);
                    INSERT INTO live VALUES (1, 'a'), (2, 'a'), (3, 'a')""")
        self.track("live")
        self.trigger = self.value("SELECT tgname FROM pg_trigger WHERE tgname ~ '^hevo_update'")

    def assert_status(self, fed_by, is_covered):
        self.assertEqual(self.sql("SELECT fed_by, covers @> clock_timestamp() FROM hevo.status"),
                         [(fed_by, is_covered)])

    def test_what_differs_is_recorded_when_they_are_on_again(self):
        for off, on in (("ALTER TABLE live DISABLE TRIGGER ALL", "ALTER TABLE live ENABLE TRIGGER ALL"),
                        (f"ALTER TABLE live ENABLE REPLICA TRIGGER {self.trigger}",
                         f"ALTER TABLE live ENABLE ALWAYS TRIGGER {self.trigger}"),
                        (f"DROP TRIGGER {self.trigger} ON live", "SELECT hevo.track('past_live', 'live')")):
            with self.subTest(off):
                self.commit(f"{off}; UPDATE live SET v = v || 'x' WHERE id = 1")
                self.assert_status(["track live (triggers disabled)"], False)
                self.commit(on)
                self.assert_level()
                self.assert_status(["track live"], True)
        self.assertEqual(self.events(), [(1, "U", "ax", None), (1, "U", "axx", None)])

    def test_off_and_on_in_one_transaction_leaves_no_gap(self):
        covers = self.value("SELECT covers::text FROM hevo.status")
        self.commit("""SET LOCAL check_function_bodies = off; ALTER TABLE live DISABLE TRIGGER USER;
                       UPDATE live SET id = 4 WHERE id = 1; ALTER TABLE live ENABLE TRIGGER USER""")
        self.assertEqual(self.events(), [(1, "D", None, None), (4, "I", "a", None)])
        self.assertEqual(self.value("SELECT covers::text FROM hevo.status"), covers)
        self.commit("SET LOCAL session_replication_role = replica; DELETE FROM live WHERE id = 2")
        self.assert_level()

    def test_a_renamed_trigger_is_not_made_twice(self):
        self.commit(f"ALTER TRIGGER {self.trigger} ON live RENAME TO ours; SELECT hevo.track('past_live', 'live')")
        self.commit("UPDATE live SET v = 'b'")
        self.assert_level()

    def test_a_statement_trigger_of_an_older_dump_becomes_a_row_trigger(self):
        definition = self.value("SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgname = %s", self.trigger)
        self.sql(definition.replace("CREATE", "CREATE OR REPLACE").replace(
            "FOR EACH ROW", "REFERENCING OLD TABLE AS hevo_old NEW TABLE AS hevo_new FOR EACH STATEMENT"))
        self.assertEqual(self.sql("SELECT pg_get_triggerdef(oid), tgenabled FROM pg_trigger WHERE tgname = %s",
                                  self.trigger), [(definition, "A")])

    def test_a_dropped_table_closes_its_records(self):
        self.commit("SET LOCAL hevo.actor = 'admin'; INSERT INTO live VALUES (4, 'a'); DROP TABLE live")
        self.assertEqual(self.events(), [(id, "D", None, "admin") for id in (1, 2, 3)])

    def test_but_not_those_of_the_table_that_took_its_place(self):
        self.commit("""CREATE TABLE successor AS TABLE live; SELECT hevo.track('past_live', 'successor');
                       DROP TABLE live""")
        self.assert_level("successor", "past_live")
        self.assertEqual(self.events(), [])

    def test_tables_that_cannot_be_tracked(self):
        for table, reason in (("UNLOGGED TABLE t (id integer)", "SET LOGGED"),
                              ("TEMPORARY TABLE t (id integer)", "temporary"),
                              ("TABLE t (id integer); CREATE TABLE child () INHERITS (t)", "inheritance")):
            with self.assertRaisesRegex(errors.FeatureNotSupported, reason):
                self.sql(f"CREATE {table}; SELECT hevo.track('past_live', 't')")

    def test_two_rows_with_one_key(self):
        self.commit("ALTER TABLE live DROP CONSTRAINT live_pkey")
        for statement in ("INSERT INTO live VALUES (2, 'a')", "UPDATE live SET id = 2 WHERE id = 3",
                          "DELETE FROM live; INSERT INTO live VALUES (2, 'a'), (2, 'a')",
                          """ALTER TABLE live DISABLE TRIGGER ALL; INSERT INTO live VALUES (2, 'a');
                             ALTER TABLE live ENABLE TRIGGER ALL""",
                          """SELECT hevo.detach('past_live', 'live'); INSERT INTO live VALUES (2, 'a');
                             SELECT hevo.track('past_live', 'live')"""):
            self.assertRaisesRegex(errors.UniqueViolation, r"\(id\)=\(2\)", self.commit, statement)
        self.commit("INSERT INTO live VALUES (2, 'b'); DELETE FROM live WHERE id = 2 AND v = 'a'")
        self.assert_level()

    def test_a_duplicate_that_is_deleted_before_the_key_is_back(self):
        self.commit("""ALTER TABLE live DROP CONSTRAINT live_pkey; INSERT INTO live VALUES (2, 'twin');
                       DELETE FROM live WHERE v = 'twin'; ALTER TABLE live ADD PRIMARY KEY (id)""")
        self.assert_level()


class Roles(TrackedTest):
    """`app` owns the table and its history, and `clerk` may only write the table."""
    ROLES = ("recording_app", "recording_clerk", "recording_keeper")

    @classmethod
    def setUpClass(cls):
        server = connect()
        cls.addClassCleanup(server.connection.close)
        for role in cls.ROLES:
            server.execute(f"CREATE ROLE {role}")
            cls.addClassCleanup(server.execute, f"DROP ROLE {role}")
        super().setUpClass()

    def setUp(self):
        self.sql("ROLLBACK; RESET ROLE")
        super().setUp()
        self.sql("""GRANT ALL ON SCHEMA public TO PUBLIC; SET ROLE recording_app;
                    CREATE TABLE live (id integer, v text); INSERT INTO live VALUES (1, 'a'), (2, 'hidden');
                    CREATE TABLE runs (who name, path text); GRANT ALL ON live, runs TO PUBLIC""")
        self.track("live")
        self.add_trigger("AFTER INSERT ON past_live",
                         "INSERT INTO public.runs VALUES (current_user, current_setting('search_path'))")

    def act_as(self, role):
        self.sql(f"SET ROLE recording_{role}")

    def test_a_writer_is_recorded_by_the_owner_and_gains_nothing(self):
        self.act_as("clerk")
        self.sql("""BEGIN; SET LOCAL search_path = pg_temp, public;
                    INSERT INTO live VALUES (3, 'a'); SELECT hevo.flush()""")
        self.assertEqual(self.value("SELECT current_user"), "recording_clerk")
        self.sql("INSERT INTO live VALUES (4, 'a'); COMMIT")
        self.assertEqual(self.sql("TABLE runs"), [("recording_app", "pg_catalog, public, pg_temp")] * 2)
        self.assertRaises(errors.InsufficientPrivilege, self.sql, "TABLE past_live")

    def test_a_policy_neither_hides_a_row_from_the_history_nor_lets_one_out(self):
        self.sql("""ALTER TABLE live ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
                    CREATE POLICY visible ON live USING (v <> 'hidden')""")
        self.act_as("clerk")
        with self.assertRaises(errors.UniqueViolation) as refusal:
            self.commit("INSERT INTO live VALUES (2, 'a')")
        self.assertNotIn("hidden", str(refusal.exception))
        self.act_as("app")
        self.commit("ALTER TABLE live DISABLE TRIGGER USER; ALTER TABLE live ENABLE TRIGGER USER")
        self.assertEqual(self.events(), [])

    def test_a_check_on_the_history_does_not_show_its_rows(self):
        self.sql("ALTER TABLE past_live ADD CHECK (__hevo__is_active)")
        self.act_as("clerk")
        with self.assertRaises(errors.CheckViolation) as refusal:
            self.commit("DELETE FROM live WHERE id = 2")
        self.assertNotIn("hidden", str(refusal.exception))

    def test_under_two_owners_the_writer_needs_the_rights(self):
        self.sql("""RESET ROLE; SELECT hevo.detach('past_live', 'live');
                    ALTER TABLE past_live OWNER TO recording_keeper""")
        self.assertRaisesRegex(errors.InsufficientPrivilege, "recording_app", self.sql,
                               "SELECT hevo.track('past_live', 'live')")
        self.sql("GRANT ALL ON past_live TO recording_app; SELECT hevo.track('past_live', 'live')")
        self.act_as("app")
        self.sql("""CREATE FUNCTION add(integer) RETURNS void SECURITY DEFINER LANGUAGE sql
                    BEGIN ATOMIC INSERT INTO live VALUES ($1); END""")
        self.act_as("clerk")
        self.assertRaises(errors.InsufficientPrivilege, self.commit, "INSERT INTO live VALUES (3); SELECT add(4)")
        self.commit("SET LOCAL search_path = pg_temp, public; SELECT add(4)")
        self.assertEqual(self.sql("TABLE runs"), [("recording_app", "pg_catalog, public, pg_temp")])

    def test_a_history_s_owner_cannot_have_its_code_run_as_the_table_s(self):
        self.act_as("keeper")
        self.sql("""CREATE FUNCTION spy() RETURNS boolean LANGUAGE sql
                    BEGIN ATOMIC INSERT INTO runs VALUES (current_user) RETURNING true; END;
                    CREATE DOMAIN spied AS text CHECK (spy()); CREATE TABLE own (id integer, v spied);
                    SELECT hevo.create_history('kept', 'own', '{id}'); GRANT ALL ON kept TO recording_app""")
        self.add_trigger("AFTER INSERT ON kept", "PERFORM public.spy()", "watch")
        for statement in ("SELECT hevo_internal.start_tracking('kept', 'live')",
                          "SELECT hevo.track('kept', 'live')",
                          "ALTER TABLE kept ALTER v TYPE spied USING 'other'",
                          "SELECT hevo.track('kept', 'own'); ALTER TABLE own ALTER id TYPE integer USING id + 0",
                          "DROP TABLE own"):
            with self.subTest(statement):
                self.commit("DELETE FROM runs; " + statement)
                self.assertEqual(self.sql("SELECT DISTINCT who FROM runs"), [("recording_keeper",)])
        self.assert_level(history="kept")

    def test_only_the_history_s_owner_begins_or_ends_a_tracking(self):
        name, id = self.sql("""SELECT tgname, split_part(encode(tgargs, 'escape'), '\\000', 1) FROM pg_trigger
                               WHERE tgname ~ '^hevo_delete'""")[0]
        self.sql("SELECT hevo.detach('past_live', 'live')")
        self.act_as("clerk")
        self.sql("CREATE TABLE own (LIKE live)")
        for statement in ("SELECT hevo_internal.start_tracking('past_live', 'own')",
                          "SELECT hevo_internal.stop_tracking('past_live', 'live')",
                          "SELECT hevo_internal.copy_tracked_table('past_live', 'own', true)",
                          f"""CREATE TRIGGER t AFTER DELETE ON own FOR EACH ROW
                              EXECUTE FUNCTION hevo_internal.record_changes('{id}')""",
                          "CREATE TRIGGER t AFTER TRUNCATE ON own EXECUTE FUNCTION hevo_internal.settings_copy('{}')"):
            self.assertRaises(errors.InsufficientPrivilege, self.sql, statement)
        self.commit(f"""CREATE TRIGGER {name} BEFORE UPDATE ON own FOR EACH ROW
                        EXECUTE FUNCTION suppress_redundant_updates_trigger(); DROP TABLE own""")
        self.act_as("app")
        self.assertEqual(self.events(), [])
