"""A worker spills a large history's versions while a snapshot's rows are read, if parallel mode allows the reading."""
from psycopg2 import errors

from harness import DatabaseTest

VERSIONS = "SELECT id, plan, note, __hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted FROM "


class SpillingWorker(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.sql("""SET min_parallel_table_scan_size = 0;
                    CREATE TABLE staged AS
                    SELECT id, 0 AS plan, repeat('n', 100) AS note FROM generate_series(1, 20000) id;
                    CREATE TABLE copy AS
                    SELECT id + 50 AS id, (mod(id, 50) = 1)::integer AS plan, note FROM staged WHERE mod(id, 10) > 0;
                    INSERT INTO copy SELECT * FROM copy WHERE mod(id, 999) = 0;
                    CREATE SEQUENCE calls;
                    CREATE FUNCTION unsafe() RETURNS boolean RETURN nextval('calls') > 0""")
        self.fill("expected")
        self.assertFalse(self.snapshot_is_shared("expected", "TABLE copy", memory="256MB"))
        self.fill("history")

    def fill(self, history):
        self.sql("SELECT hevo.load(hevo.create_history(%s, 'staged', '{id}'), 'staged', '2024-01-01')", history)

    def snapshot_is_shared(self, history, query, on_error="stop", memory="1MB"):
        self.sql("SET maintenance_work_mem = %s", memory)
        return self.reports("started hevo_scan_worker", lambda: self.sql(
            "SELECT hevo.load_snapshot(%s, at => '2024-01-02', query => %s, on_error => %s)", history, query, on_error))

    def check(self, is_shared, setup, query="TABLE copy", on_error="stop"):
        with self.subTest(setup=setup, query=query, on_error=on_error):
            self.sql("ROLLBACK; BEGIN; " + setup)
            self.assertEqual(self.snapshot_is_shared("history", query, on_error), is_shared)
            self.sql("RESET ROLE")
            self.assert_same_rows(VERSIONS + "history", VERSIONS + "expected")
        self.sql("ROLLBACK")

    def test_the_rows_are_those_of_a_join_in_memory(self):
        self.assertEqual(self.sql("SELECT count(*), sum(__hevo__is_active::integer) FROM expected"),
                         [(20444, 18000)])
        self.check(True, "")
        self.check(True, "", "SELECT id::text, plan::numeric, note FROM copy")
        self.check(True, "SET timezone_abbreviations = 'India'")
        self.check(True, "CREATE TEMPORARY TABLE own AS TABLE copy", "TABLE own")
        self.check(True, "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0",
                   "SELECT * FROM copy WHERE id <= (SELECT count(*) * 2 FROM history)")
        self.check(True, """SELECT hevo.erase('history', '{"id": -1}')""")

    def test_the_worker_sees_what_the_transaction_has_written(self):
        self.check(True, "TRUNCATE history; SELECT hevo.load('history', 'staged', '2024-01-01')")

    def test_the_load_works_alone_if_it_gets_no_worker(self):
        self.check(False, "SET max_parallel_workers = 0")
        self.check(False, "SET max_parallel_maintenance_workers = 0")

    def test_queries_that_parallel_mode_would_refuse(self):
        self.check(False, "", "SELECT * FROM copy WHERE unsafe()")
        self.check(False, "", "SELECT * FROM copy FOR UPDATE")
        self.check(False, "", "DELETE FROM copy RETURNING *")
        self.check(False, "", "WITH gone AS (DELETE FROM copy RETURNING *) TABLE gone")
        self.check(False, "CREATE VIEW hidden AS SELECT * FROM copy WHERE unsafe()", "TABLE hidden")
        self.check(False, """CREATE ROLE spilling_worker_loader;
                             GRANT USAGE ON SCHEMA public TO spilling_worker_loader;
                             GRANT ALL ON history, copy, calls TO spilling_worker_loader;
                             ALTER TABLE copy ENABLE ROW LEVEL SECURITY;
                             CREATE POLICY counted ON copy USING (unsafe());
                             SET ROLE spilling_worker_loader""")

    def test_conversions_that_parallel_mode_would_refuse(self):
        self.check(False, "", on_error="reject")
        self.check(False, """CREATE DOMAIN counted AS integer CHECK (unsafe());
                             ALTER TABLE history ALTER plan TYPE counted""")
        self.check(False, """CREATE TYPE tier AS ENUM ('0', '1');
                             CREATE FUNCTION plan_of(tier) RETURNS integer RETURN $1::text::integer * unsafe()::integer;
                             CREATE CAST (tier AS integer) WITH FUNCTION plan_of AS ASSIGNMENT""",
                   "SELECT id, plan::text::tier, note FROM copy")

    def test_a_bad_row_is_named_and_the_transaction_goes_on(self):
        self.sql("BEGIN; SAVEPOINT attempt")
        with self.assertRaisesRegex(errors.InvalidTextRepresentation, "row 18019 "):
            self.snapshot_is_shared("history", "SELECT id, plan::text, note FROM copy UNION ALL SELECT 0, 'junk', ''")
        self.sql("ROLLBACK TO attempt")
        self.assertTrue(self.snapshot_is_shared("history", "TABLE copy"))
        self.assert_same_rows(VERSIONS + "history", VERSIONS + "expected")

    def test_explain_counts_the_workers_files(self):
        self.sql("SET maintenance_work_mem = '1MB'")
        plan = self.value("""EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON)
                             SELECT hevo.load_snapshot('history', at => '2024-01-02', query =>
                                 'SELECT * FROM staged WHERE (SELECT pg_sleep(0.2)) IS NOT NULL')""")[0]["Plan"]
        self.assertGreater(plan["Temp Written Blocks"] * 8192, 2 * 20000 * 100)
        self.assertEqual(plan["Temp Read Blocks"], plan["Temp Written Blocks"])
