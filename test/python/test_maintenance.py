"""DDL and maintenance in other connections change no answer."""
import time
from concurrent.futures import ThreadPoolExecutor

from psycopg2 import errors

from harness import DatabaseTest, connect

READS = ["hevo.as_of(NULL::history, '2024-02-01')", "hevo.diff('history', '2023-01-01', '2024-02-01')",
         "hevo.changes('history')", "hevo.versions(NULL::history, 'more', '2024-03-01')",
         "hevo.series('history', '2024-02-01', '2024-02-02', '1 day', group_by => '{id}')"]


class Maintenance(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.pool = self.enterContext(ThreadPoolExecutor())
        self.sql("""CREATE TABLE live AS SELECT generate_series(1, 3) id, 1 v;
                    CREATE TABLE more AS SELECT generate_series(4, 6) id, 1 v""")

    def create(self, partitions=None):
        self.sql("SELECT hevo.create_history('history', 'live', '{id}', partitions => %s)", partitions)
        self.sql("SELECT hevo.load('history', 'live', '2024-01-01')")

    def session(self, statement="SELECT"):
        cursor = connect(self.cursor.connection.info.dbname)
        self.addCleanup(cursor.connection.close)
        cursor.execute(statement)
        return cursor

    def old_transaction(self):
        return self.session("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")

    def blocked(self, cursor, statement):
        """Starts the statement, and returns its future once it waits for a lock."""
        pid = cursor.connection.get_backend_pid()
        future = self.pool.submit(cursor.execute, statement)
        while not self.value("SELECT pg_blocking_pids(%s)", pid):
            self.assertFalse(future.done(), f"it did not wait: {statement}")
            time.sleep(0.01)
        return future

    @staticmethod
    def load(value, day):
        return f"SELECT hevo.load('history', query => 'SELECT id, {value} v FROM live', at => '2024-01-0{day}')"

    def create_with_many_keys(self):
        """More than get a place in the lock table, so that they are claimed."""
        self.sql("INSERT INTO live SELECT generate_series(4, 30), 1")
        self.create()

    def test_keys_stay_locked_through_a_concurrent_reindex(self):
        self.create_with_many_keys()
        report = self.old_transaction()
        reindexed = self.blocked(self.session(), "REINDEX TABLE CONCURRENTLY hevo_internal.key_claims")
        first = self.session("BEGIN; " + self.load(2, 2))
        report.execute("COMMIT")
        while "before marking dead" not in self.value("SELECT phase FROM pg_stat_progress_create_index"):
            time.sleep(0.01)
        loaded = self.blocked(self.session(), self.load(3, 3))
        first.execute("COMMIT")
        loaded.result(), reindexed.result()
        self.assertEqual(self.sql("SELECT v FROM history WHERE __hevo__is_active"), [(3,)] * 30)

    def test_a_claim_costs_the_same_while_earlier_ones_cannot_be_vacuumed(self):
        self.create_with_many_keys()
        self.old_transaction()

        def pages_read():
            self.sql("BEGIN")
            query = "SELECT pg_stat_get_xact_blocks_fetched('hevo_internal.key_claims'::regclass)"
            before = self.value(query)
            self.sql(self.load(1, 1))
            pages = self.value(query) - before
            self.sql("COMMIT")
            return pages

        pages = [pages_read() for _ in range(100)]
        self.assertLessEqual(min(pages[-10:]), max(pages[:10]))

    def test_a_claim_that_was_left_in_place_holds_its_key_and_goes_once_it_can(self):
        self.create_with_many_keys()
        report = self.old_transaction()
        for _ in range(6):
            self.sql(self.load(1, 1))
        self.assertEqual(self.value("SELECT count(*) FROM hevo_internal.key_claims"), 30)
        first = self.session("BEGIN; " + self.load(2, 2))
        loaded = self.blocked(self.session(), self.load(3, 3))
        first.execute("COMMIT")
        loaded.result()
        report.execute("COMMIT")
        self.sql("VACUUM hevo_internal.key_claims")
        self.sql(self.load(1, 1))
        self.assertEqual(self.sql("SELECT count(*), max(v) FROM history WHERE __hevo__is_active"), [(30, 3)])
        self.assertEqual(self.value("SELECT count(*) FROM hevo_internal.key_claims"), 0)

    def test_no_partition_is_detached_concurrently(self):
        self.create(partitions=2)
        with self.assertRaisesRegex(errors.FeatureNotSupported, "cannot detach"):
            self.sql("ALTER TABLE history DETACH PARTITION history_p0 CONCURRENTLY")
        self.assertEqual(self.value("SELECT count(*) FROM history"), 3)

    def test_a_load_counts_from_its_commit(self):
        self.create()
        writer = self.session("BEGIN; SELECT hevo.load('history', 'more', '2024-01-02')")
        moment = self.value("SELECT clock_timestamp()")
        writer.execute("COMMIT")
        counts = """SELECT (SELECT count(*) FROM hevo.as_known(NULL::history, %s)) AS known,
                           (SELECT count(*) FROM hevo.touched('history', %s))"""
        self.assertEqual(self.sql(counts, moment, moment), [(3, 3)])
        moment = self.value("SELECT max(committed_at) FROM hevo.loads")
        self.assertEqual(self.sql(counts, moment, moment), [(6, 0)])

    def test_a_reader_that_waited_for_a_rewrite(self):
        for change in ["ALTER TABLE history ALTER v TYPE integer USING v + 0",
                       "TRUNCATE history; SELECT hevo.load('history', 'live', '2024-01-01')"]:
            for partitions, read in ((partitions, read) for partitions in (None, 2) for read in READS):
                with self.subTest(change=change, read=read, partitions=partitions):
                    self.sql("DROP TABLE IF EXISTS history")
                    self.create(partitions)
                    query = f"SELECT count(*) FROM {read}"
                    plain, prepared = self.session(), self.session(f"PREPARE counted AS {query}; EXECUTE counted")
                    writer = self.session("BEGIN; " + change)
                    waiting = self.blocked(plain, query), self.blocked(prepared, "EXECUTE counted")
                    writer.execute("COMMIT")
                    waiting[0].result()
                    self.assertEqual(plain.fetchall(), [(3,)])
                    if not isinstance(waiting[1].exception(), errors.SerializationFailure):
                        self.assertEqual(prepared.fetchall(), [(3,)])
                    plain.connection.close(), prepared.connection.close(), writer.connection.close()

    def test_a_reader_whose_snapshot_is_older_than_a_change(self):
        self.create()
        self.sql("CREATE VIEW shown AS TABLE history")
        for change, read in [("TRUNCATE more", READS[3]), ("ALTER TABLE history RENAME v TO w", READS[2]),
                             ("TRUNCATE history", "hevo.as_of(NULL::shown, now())")]:
            old = self.old_transaction()
            self.sql(change)
            with self.subTest(change), self.assertRaises(errors.SerializationFailure):
                old.execute(f"SELECT FROM {read}")
            old.execute("ROLLBACK")

    def test_vacuum_full_is_no_such_change(self):
        self.create()
        old = self.old_transaction()
        self.sql("VACUUM FULL history")
        old.execute(f"SELECT count(*) FROM {READS[0]}")
        self.assertEqual(old.fetchall(), [(3,)])

    def test_ddl_in_a_transaction_that_is_older_than_the_history(self):
        statements = ["ALTER TABLE history ADD w integer", "ALTER TABLE history DROP v", "TRUNCATE history",
                      "ALTER TABLE history RENAME v TO w", "DROP TABLE history", "TRUNCATE history_p0",
                      "DROP TABLE history_p0"]
        transactions = [self.old_transaction() for _ in statements]
        self.create(partitions=2)
        for old, statement in zip(transactions, statements):
            with self.subTest(statement), self.assertRaises(errors.SerializationFailure):
                old.execute(statement)
            old.execute("ROLLBACK")

    def test_ddl_in_a_transaction_that_is_older_than_a_change(self):
        self.create()
        for change in ["ALTER TABLE history ADD w integer", "ALTER TABLE history ALTER v TYPE bigint",
                       "SELECT hevo.attach('history', 'more')"]:
            old = self.old_transaction()
            self.sql(change)
            with self.subTest(change), self.assertRaises(errors.SerializationFailure):
                old.execute("DROP TABLE history")
            old.execute("ROLLBACK")

    def test_a_tracked_row_that_replaces_another_with_no_unique_index(self):
        self.sql("SELECT hevo.track(hevo.create_history('history', 'live', '{id}'), 'live')")
        inserter = self.session("BEGIN; INSERT INTO live VALUES (1, 2)")
        self.sql("DELETE FROM live WHERE (id, v) = (1, 1)")
        inserter.execute("COMMIT")
        self.assert_same_rows("SELECT id, v FROM history WHERE __hevo__is_active", "TABLE live")
