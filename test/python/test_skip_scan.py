"""A skip scan gives what the plain rule gives, on every plan, and its work does not follow the history's age."""
from datetime import timedelta

from psycopg2 import errors

from harness import DatabaseTest, connect
from test_model import ORIGIN, Scenario

# Makes every other way to read a history look dear, even a small one.
PREFER_SKIPPING = """SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
                     SET enable_mergejoin = off; SET enable_material = off;
                     SET cpu_operator_cost = 0; SET seq_page_cost = 0; SET cpu_index_tuple_cost = 1"""
SKIP_SCAN = "History Skip Scan"
STARTS = "hevo_internal.instant(h.__hevo__valid_from)"
ENDS = """CASE WHEN NOT h.__hevo__is_active THEN hevo_internal.instant(h.__hevo__valid_to)
               + CASE WHEN h.__hevo__marked_deleted THEN interval '0' ELSE interval '1 ms' END END"""
VERSION = "h.tenant, h.id, h.plan, h.__hevo__valid_from"


def in_force(at):
    return f"({STARTS} <= {at} AND coalesce({ENDS} > {at}, {at} IS NOT NULL))"


def overlaps(since, until):
    return f"""CASE WHEN {since} >= {until} THEN false
                    ELSE tstzrange({STARTS}, {ENDS}) && tstzrange({since}, {until}) END"""


class Reading(DatabaseTest):
    def create(self, history="history", id_type="integer", key="{id}", **options):
        self.step(f"CREATE TABLE IF NOT EXISTS shape (tenant integer, id {id_type}, plan integer)")
        self.step("SELECT hevo.create_history(%s, 'shape', %s" + "".join(f", {name} => %s" for name in options) + ")",
                  history, key, *options.values())

    def fill(self, history, records, days):
        self.sql("SELECT hevo.load(%s, query => %s)", history, f"""
                 SELECT mod(id, 2) AS tenant, id, day AS plan, date '2025-01-01' - day AS __hevo__source_modified_at
                 FROM generate_series(1, {records}) id, generate_series(1, {days}) day""")
        self.sql(f"ANALYZE {history}")

    def plan(self, query):
        return "\n".join(line for line, in self.sql("EXPLAIN " + query))

    def another_connection(self):
        cursor = connect(self.cursor.connection.info.dbname)
        self.addCleanup(cursor.connection.close)
        return cursor


class RandomHistory:
    """Some records have hundreds of versions and most have few, so they begin and end anywhere in a leaf."""

    def __init__(self, test, rng):
        self.test, self.rng = test, rng
        self.id_type = rng.choice(["integer", "text", "varchar(9)", "numeric", "name", 'text COLLATE "C"'])
        self.key = rng.choice(["{id}", "{tenant, id}"])
        self.long_key = self.id_type in ("integer", "text") and rng.random() < 0.4
        test.create(id_type=self.id_type, key=self.key, long_key=self.long_key,
                    time_type=rng.choice(["timestamptz", "timestamp"]), partitions=rng.choice([None, None, 2]))
        test.step("SET timezone = %s", rng.choice(["UTC", "Asia/Kathmandu"]))
        if rng.random() < 0.5:
            test.step("CREATE INDEX ON history (__hevo__is_active)")  # so a closed version has two entries
        self.load(2500)
        test.step("BEGIN")
        self.load(500)
        test.step("ROLLBACK")
        test.step("SELECT hevo.unload('history', %s)", self.load(300))
        self.load(500)
        test.step("VACUUM ANALYZE history" if rng.random() < 0.3 else "ANALYZE history")
        test.step("DROP INDEX IF EXISTS history___hevo__is_active_idx")
        test.step(f"""CREATE TABLE facts AS
                      SELECT nullif(n, 7) AS n, mod(n, 3) AS tenant,
                             nullif(mod(n, 45), 44)::text::{self.id_type.replace('integer', 'bigint')} AS id,
                             CASE WHEN n <> 9 THEN {self.random_time()} END AS at
                      FROM generate_series(1, 200) n; ANALYZE facts""")

    @staticmethod
    def random_time():
        microseconds = "floor(random() * 600 - 300) * 1000 + (ARRAY[0, 0, 1, 999])[1 + floor(random() * 4)]"
        return f"timestamptz '{ORIGIN}' + ({microseconds}) * interval '1 microsecond'"

    def load(self, count):
        self.test.step("SELECT setseed(%s)", self.rng.random())
        return self.test.step("SELECT load_id FROM hevo.load('history', query => %s)", f"""
            SELECT floor(random() * 2)::integer AS tenant, floor(random() ^ 4 * 40)::text AS id,
                   floor(random() * 5)::integer AS plan, random() < 0.1 AS __hevo__marked_deleted,
                   {self.random_time()} AS __hevo__source_modified_at
            FROM generate_series(1, {count})""")[0][0]

    def instant(self, near=None):
        if near is None and self.rng.random() < 0.1:
            return f"timestamptz '{self.rng.choice(['infinity', '-infinity', '9999-12-31 23:59:59.5+00'])}'"
        millisecond = self.rng.randrange(-305, 305) if near is None else near + self.rng.randrange(-1, 4)
        offset = timedelta(milliseconds=millisecond, microseconds=self.rng.choice([0, 1, 999]))
        return f"timestamptz '{ORIGIN + offset}'"

    def window(self):
        near = self.rng.choice([None, *3 * [self.rng.randrange(-300, 300)]])
        return self.instant(near), self.instant(near)

    def same_record(self):
        columns = self.key.strip("{}").split(", ")
        if self.long_key:
            return f"h.__hevo_id = hevo.id({', '.join('f.' + column for column in columns)})"
        return " AND ".join(f"h.{column} = f.{column}" for column in columns)


class SameAnswers(Reading):
    def agree(self, query, predicate, rule, skips=True):
        self.statements.append(query.format(predicate) + ";")
        expected = sorted(map(repr, self.sql(query.format(rule))))
        self.assertEqual(sorted(map(repr, self.sql(query.format(predicate)))), expected)
        self.sql("BEGIN;" + PREFER_SKIPPING)
        if skips:
            self.assertIn(SKIP_SCAN, self.plan(query.format(predicate)))
        self.assertEqual(sorted(map(repr, self.sql(query.format(predicate)))), expected)
        self.sql("ROLLBACK")
        self.statements.pop()

    def check_predicates(self, history):
        at, (since, until) = history.instant(), history.window()
        every = f"SELECT {VERSION} FROM history h WHERE {{}}"
        self.agree(every, f"hevo.valid_at(h, {at})", in_force(at))
        self.agree(every, f"hevo.valid_at(h, (SELECT {at}))", in_force(at))
        self.agree(every, f"hevo.period(h) @> {at}", in_force(at))
        self.agree(every + " AND tenant = 1 AND plan > 0", f"hevo.valid_at(h, {at})", in_force(at), skips=False)
        self.agree(every, f"hevo.valid_during(h, {since}, {until})", overlaps(since, until), skips=False)
        self.agree(every, f"hevo.valid_during(h, (SELECT {since}), {until})", overlaps(since, until), skips=False)
        self.agree(f"SELECT {VERSION} FROM (SELECT 1 more, * FROM history) h WHERE {{}}",
                   f"hevo.valid_at(h, {at})", in_force(at))
        self.agree(f"WITH h AS MATERIALIZED (TABLE history) SELECT {VERSION} FROM h WHERE {{}}",
                   f"hevo.valid_at(h, {at})", in_force(at), skips=False)

    def check_joins(self, history):
        joined = f"SELECT n, {VERSION} FROM facts f LEFT JOIN history h ON {history.same_record()} AND {{}}"
        self.agree(joined, "hevo.valid_at(h, f.at)", in_force("f.at"))
        self.agree(joined, "hevo.period(h) @> f.at", in_force("f.at"))
        since, until = "f.at", "CASE WHEN n > 3 THEN f.at + interval '3 ms' END"
        self.agree(joined, f"hevo.valid_during(h, {since}, {until})", overlaps(since, until))
        self.agree(f"SELECT n, (SELECT plan FROM history h WHERE {history.same_record()} AND {{}}) FROM facts f",
                   "hevo.valid_at(h, f.at)", in_force("f.at"))
        self.agree(f"SELECT n, {VERSION} FROM facts f LEFT JOIN history h ON h.tenant = f.tenant AND {{}} WHERE n < 12",
                   "hevo.valid_at(h, f.at)", in_force("f.at"))

    def check_functions(self, history):
        since, until = history.window()
        self.step(PREFER_SKIPPING)
        self.assert_same_rows(f"SELECT * FROM hevo.changes('history', NULL, {since}, {until})",
                              f"SELECT * FROM all_changes WHERE at >= {since} AND at < {until}")
        self.step(f"CREATE TABLE differences AS SELECT * FROM hevo.diff('history', {since}, {until})")
        self.step("RESET ALL")
        state = "(SELECT tenant, id, plan FROM history h WHERE {})"
        self.assert_same_rows(
            "SELECT key ->> 'id', before ->> 'plan', after ->> 'plan' FROM differences",
            f"""SELECT id, b.plan, a.plan FROM {state.format(in_force(since))} b
                FULL JOIN {state.format(in_force(until))} a USING ({history.key.strip('{}')})
                WHERE (b.tenant, b.plan) IS DISTINCT FROM (a.tenant, a.plan)""")
        self.step("DROP TABLE differences")

    def check_series(self, history):
        since = history.instant(history.rng.randrange(-300, 300))
        step = f"interval '{history.rng.choice([1, 333, 1000, 40000])} microseconds'"
        self.step(PREFER_SKIPPING)
        self.assert_same_rows(
            f"""SELECT at, labels ->> 'tenant', records, total
                FROM hevo.series('history', {since}, {since} + 7 * {step}, {step}, 'plan', '{{tenant}}')
                WHERE records <> 0 OR total <> 0""",
            f"""SELECT at, tenant, count(*), sum(plan)
                FROM generate_series({since}, {since} + 6 * {step}, {step}) at JOIN history h ON {in_force('at')}
                GROUP BY 1, 2""")
        self.step("RESET ALL")

    def test_random_histories(self):
        def run(rng):
            history = RandomHistory(self, rng)
            self.check_joins(history)
            for _ in range(3):
                self.check_predicates(history)
            self.step("CREATE TABLE all_changes AS SELECT * FROM hevo.changes('history')")
            for _ in range(3):
                self.check_functions(history)
                self.check_series(history)

        self.for_each_seed(8, run)


class AgedScenario(Scenario):
    """Other records, long deleted, have so many versions and memos that snapshots and unloads skip."""

    def __init__(self, test, rng):
        super().__init__(test, rng)
        test.step("SELECT hevo.load('history', query => %s)", """
                  SELECT -id AS id, (day / 2)::text AS a, day = 200 AS __hevo__marked_deleted,
                         date '1990-01-01' + day AS __hevo__source_modified_at
                  FROM generate_series(1, 9) id, generate_series(1, 200) day""")
        test.step("ANALYZE history, " + test.value("SELECT hevo_internal.memo_table(s) FROM hevo_internal.settings s"))

    def rows(self, relation="history", *parameters):
        return super().rows(f"(SELECT * FROM {relation} WHERE id >= 0)", *parameters)


class Loads(DatabaseTest):
    def test_snapshots_truncates_and_unloads_that_skip_match_the_model(self):
        def run(rng):
            scenario = AgedScenario(self, rng)
            self.assertTrue(self.reports('skipping through table "history"', scenario.load_snapshot))
            scenario.load_changes()
            self.assertTrue(self.reports('skipping through table "memory_', scenario.unload))
            weights = {scenario.load_changes: 8, scenario.load_snapshot: 4, scenario.load_truncate: 1,
                       scenario.unload: 5}
            for action in rng.choices(list(weights), weights.values(), k=25):
                action()
                scenario.check()

        self.for_each_seed(12, run)

    def test_unloading_a_snapshot_brings_back_a_truncate_of_its_millisecond(self):
        self.sql("""CREATE TABLE live AS SELECT 1 id;
                    SELECT hevo.load(hevo.create_history('history', 'live', '{id}'), 'live', '2024-01-01');
                    SELECT hevo.load('history', format => 'wal2json', query =>
                        $$SELECT json '{"action": "T", "table": "live", "timestamp": "2024-02-01 00:00+00"}'$$)""")
        snapshot = self.value("SELECT load_id FROM hevo.load_snapshot('history', 'live', '2024-02-01 00:00+00')")
        self.assertEqual(self.sql("SELECT __hevo__marked_deleted FROM history"), [(False,)])
        self.sql("SELECT hevo.unload('history', %s)", snapshot)
        self.assertEqual(self.sql("SELECT __hevo__marked_deleted FROM history"), [(True,)])


class Plans(Reading):
    STATE = "SELECT count(*), sum(plan) FROM history h WHERE hevo.valid_at(h, '2024-12-27')"

    def setUp(self):
        super().setUp()
        self.create()
        self.fill("history", records=100, days=200)
        self.sql("SELECT hevo.alter_history('history', optional => '{*}')")

    def rows_read(self, history, statement):
        count = f"SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = '{history}'"
        self.sql("BEGIN")
        before = self.value(count)
        self.sql(statement)
        after = self.value(count)
        self.sql("ROLLBACK")
        return after - before

    def test_the_rows_read_follow_the_records(self):
        self.sql("""SELECT hevo.load('history', query => 'SELECT 1 id, 0 plan', at => '2024-09-01 12:00',
                                     label => 'late');
                    CREATE TABLE facts AS SELECT id, timestamptz '2024-12-01' at FROM generate_series(1, 100) id;
                    ANALYZE facts""")
        for statement in (
                self.STATE, "SELECT FROM hevo.as_of(NULL::history, '2024-09-01')",
                "SELECT FROM history h WHERE hevo.valid_during(h, '2024-09-01', '2024-09-03')",
                "SELECT FROM facts f JOIN history h ON h.id = f.id AND hevo.valid_at(h, f.at)",
                "SELECT FROM hevo.changes('history', since => '2024-09-01', until => '2024-09-02')",
                "SELECT FROM hevo.diff('history', '2024-09-01', '2024-09-02')",
                "SELECT FROM hevo.series('history', '2024-09-01', '2024-09-02', '1 hour')",
                "SELECT hevo.load_snapshot('history', query => 'SELECT 1 id', at => '2025-02-01', max_deleted => 1)",
                """SELECT hevo.load_snapshot('history', query => 'SELECT 1 id, 1 tenant', at => '2025-02-01',
                                             scope => '{"tenant": 1}', max_deleted => 1)""",
                "SELECT hevo.unload(history, load_id) FROM hevo.loads WHERE label = 'late'"):
            with self.subTest(statement):
                self.sql("SET hevo.enable_skip_scan = on")
                self.assertLess(self.rows_read("history", statement), 500)
                self.sql("SET hevo.enable_skip_scan = off")
                self.assertGreater(self.rows_read("history", statement), 5000)

    def test_a_new_connection_needs_nothing_loaded(self):
        for condition in "hevo.valid_at(h, now())", \
                         "hevo.period(__hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted) @> now()":
            cursor = self.another_connection()
            cursor.execute(f"EXPLAIN SELECT FROM history h WHERE {condition}")
            self.assertIn(SKIP_SCAN, cursor.fetchone()[0])

    def test_where_it_is_not_offered(self):
        self.create("young")
        self.fill("young", records=5000, days=1)
        self.sql("""CREATE TABLE copy (LIKE history INCLUDING ALL); INSERT INTO copy TABLE history; ANALYZE copy;
                    SELECT hevo.create_history('appended', 'shape', id_strategy => 'none')""")
        self.fill("appended", records=100, days=200)
        self.sql("ALTER TABLE appended ADD PRIMARY KEY (id, __hevo__valid_from);" + PREFER_SKIPPING)
        for query in ("SELECT FROM young h WHERE {}", "SELECT FROM copy h WHERE {}", "SELECT FROM appended h WHERE {}",
                      "SELECT FROM history h WHERE id = 7 AND {}", "SELECT xmin FROM history h WHERE {}",
                      "SELECT FROM history h WHERE {} FOR UPDATE", "DELETE FROM history h WHERE {}",
                      "SELECT FROM history h TABLESAMPLE SYSTEM (50) WHERE {}", "SELECT FROM history h WHERE NOT {}"):
            with self.subTest(query):
                self.assertNotIn(SKIP_SCAN, self.plan(query.format("hevo.valid_at(h, now())")))
        self.assertNotIn(SKIP_SCAN, self.plan("SELECT FROM history h WHERE hevo.valid_at(h, clock_timestamp())"))

    def test_a_statement_that_may_wait_for_a_row_of_another_table(self):
        self.sql("""CREATE TABLE facts AS SELECT id, timestamptz '2024-12-01' at FROM generate_series(1, 10) id;
                    ANALYZE facts""")
        join = "h.id = f.id AND hevo.valid_at(h, f.at)"
        self.assertIn(SKIP_SCAN, self.plan(f"SELECT FROM facts f JOIN history h ON {join}"))
        for statement in (f"SELECT FROM facts f JOIN history h ON {join} FOR UPDATE OF f",
                          f"UPDATE facts f SET id = h.id FROM history h WHERE {join}",
                          f"DELETE FROM facts f USING history h WHERE {join}",
                          f"MERGE INTO facts f USING history h ON {join} WHEN MATCHED THEN DELETE"):
            with self.subTest(statement):
                self.assertNotIn(SKIP_SCAN, self.plan(statement))

    def test_whole_rows_system_columns_and_order(self):
        query = """SELECT h::text, ctid, tableoid FROM history h WHERE hevo.valid_at(h, '2024-12-27') ORDER BY id"""
        self.assertRegex(self.plan(query), f"^Custom Scan .{SKIP_SCAN}")
        rows = self.sql(query)
        self.assertEqual(self.sql(f"BEGIN; DECLARE c SCROLL CURSOR FOR {query}; MOVE ALL c; FETCH BACKWARD ALL c"),
                         rows[::-1])
        self.assertEqual(self.sql("SET hevo.enable_leaf_reader = off;" + query), rows)
        self.assertEqual(self.sql("SET hevo.enable_skip_scan = off;" + query), rows)

    def test_a_generic_plan(self):
        self.sql("""SET plan_cache_mode = force_generic_plan; DEALLOCATE ALL;
                    PREPARE state AS SELECT count(*), sum(plan) FROM history h WHERE hevo.valid_at(h, $1)""")
        self.assertIn(SKIP_SCAN, self.plan("EXECUTE state(now())"))
        self.assertEqual([self.sql("EXECUTE state(%s)", at)[0] for at in ("2024-12-27", None, "2024-12-30")],
                         [(100, 500), (0, None), (100, 200)])

    def test_in_parallel_workers(self):
        self.sql("""CREATE TABLE facts AS SELECT n / 200 id, timestamptz '2024-12-27' at
                    FROM generate_series(0, 20199) n;
                    ANALYZE facts; SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
                    SET parallel_leader_participation = off; SET enable_hashjoin = off; SET enable_mergejoin = off""")
        query = "SELECT count(*), sum(plan) FROM facts f LEFT JOIN history h ON h.id = f.id AND hevo.valid_at(h, f.at)"
        self.assertRegex(self.plan(query), f"(?s)Gather.*{SKIP_SCAN}")
        self.assertEqual(self.sql(query), [(20200, 100000)])

    def test_planned_during_a_parallel_query(self):
        self.sql(f"""CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE
                     AS $$BEGIN RETURN (SELECT sum FROM ({self.STATE}) state); END$$;
                     SELECT set_config(name, 'on', false) FROM pg_settings
                     WHERE name IN ('force_parallel_mode', 'debug_parallel_query')""")
        self.assertIn("Gather", self.plan("SELECT total()"))
        self.assertEqual(self.value("SELECT total()"), 500)

    def test_a_key_of_another_type(self):
        self.sql("DROP TABLE shape")
        self.create("named", id_type="text")
        self.fill("named", records=100, days=50)
        self.sql("CREATE TABLE facts AS SELECT n::text::name AS id FROM generate_series(1, 200) n;" + PREFER_SKIPPING)
        query = """SELECT count(*), sum(plan) FROM facts f LEFT JOIN named h
                   ON h.id = f.id COLLATE "default" AND hevo.valid_at(h, '2024-12-27')"""
        self.assertIn("Key: ", self.plan(query))
        self.assertEqual(self.sql(query), [(200, 500)])

    def test_a_policy_that_hides_a_version_does_not_bring_back_an_older_one(self):
        self.sql("""BEGIN; CREATE ROLE skipping_reader; GRANT USAGE ON SCHEMA public TO skipping_reader;
                    GRANT SELECT ON history TO skipping_reader; ALTER TABLE history ENABLE ROW LEVEL SECURITY;
                    CREATE POLICY hide ON history USING (tenant = 0 OR plan <> 5); SET ROLE skipping_reader""")
        self.assertIn(SKIP_SCAN, self.plan(self.STATE))
        self.assertEqual(self.sql(self.STATE), [(50, 250)])

    def test_a_cursor_keeps_its_rows_while_leaves_split_and_go(self):
        other = self.another_connection()
        other.execute("SET hevo.allow_edits = on; DELETE FROM history WHERE id BETWEEN 11 AND 30")
        query = "SELECT id, plan FROM history h WHERE hevo.valid_at(h, '2024-12-27 12:00')"
        self.assertIn(SKIP_SCAN, self.plan(query))
        rows = self.sql(f"BEGIN; DECLARE c NO SCROLL CURSOR FOR {query}; FETCH 10 c")
        other.execute("SELECT hevo.load('history', query => %s)", ["""
                      SELECT id, -n AS plan,
                             timestamptz '2024-12-27' + n * interval '1 min' AS __hevo__source_modified_at
                      FROM unnest('{9, 10, 31, 50}'::integer[]) id, generate_series(1, 1000) n"""])
        other.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE off) history")
        self.assertEqual(rows + self.sql("FETCH ALL c"), [(id, 5) for id in range(1, 101) if not 11 <= id <= 30])

    def test_serializable_notices_a_record_that_it_did_not_find(self):
        self.assertIn(SKIP_SCAN, self.plan(self.STATE))
        first, second = self.cursor, self.another_connection()
        for cursor in first, second:
            cursor.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL hevo.allow_edits = on;" + self.STATE)
        insert = """INSERT INTO history SELECT (jsonb_populate_record(row, '{"id": %s}')).*
                    FROM (SELECT %s::history) one (row)"""
        row = self.value("SELECT h::text FROM history h WHERE id = 50 AND hevo.valid_at(h, '2024-12-27')")
        with self.assertRaises(errors.SerializationFailure):
            for cursor, id in (first, 0), (second, 101):
                cursor.execute(insert, (id, row))
            for cursor in first, second:
                cursor.execute("COMMIT")
