"""A load takes another path when its batch is large or its memory small. Each path must give the same rows."""
import itertools

from psycopg2 import errors

from harness import DatabaseTest

PROMISED = """id::text, plan, note, __hevo_id, __hevo__valid_from, __hevo__valid_to, __hevo__is_active,
              __hevo__marked_deleted, CASE WHEN __hevo__is_active THEN seen END AS seen"""
SMALL, LARGE = "1MB", "256MB"


class Paths(DatabaseTest):
    def stage_changes(self, count, keys):
        """Shuffled, with deletes, repeats, partial events and several events in some milliseconds."""
        self.sql("SELECT setseed(0.5)")
        self.sql("""CREATE TABLE staged AS
                    SELECT 'key ' || floor(random() * %s) AS id, floor(random() * 3)::integer AS plan,
                           repeat('n', 60) || (random() < 0.1) AS note, n AS seen,
                           CASE WHEN random() < 0.1 THEN 'D' ELSE 'U' END AS __hevo_op_type,
                           CASE WHEN random() < 0.1 THEN '{plan}'::text[] END AS __hevo__unchanged,
                           timestamptz '2024-01-01' + n * interval '400 microseconds' AS __hevo__source_modified_at
                    FROM generate_series(1, %s) n ORDER BY md5(n::text);
                    INSERT INTO staged SELECT * FROM staged WHERE random() < 0.05""", keys, count)

    def create(self, history, like="staged", partitions=None, long_key=False):
        self.sql("SELECT hevo.create_history(%s, %s, '{id}', untracked => '{seen}', partitions => %s, long_key => %s)",
                 history, like, partitions, long_key)

    def load(self, history, memory, rows="true"):
        self.sql("SET maintenance_work_mem = %s", memory)
        self.sql("SELECT hevo.load(%s, query => %s)", history, f"SELECT * FROM staged WHERE {rows}")

    def load_in_batches(self, history, count):
        self.sql(f"CREATE INDEX IF NOT EXISTS batches ON staged (mod(seen, {count})); ANALYZE staged")
        for batch in range(count):
            self.load(history, LARGE, f"mod(seen, {count}) = {batch}")

    def assert_alike(self, left, right, at_least, columns=PROMISED):
        self.assertGreaterEqual(self.value(f"SELECT count(*) FROM {left}"), at_least)
        self.assert_same_rows(f"SELECT {columns} FROM {left}", f"SELECT {columns} FROM {right}")
        self.assert_sound(left)

    def spills(self, work):
        self.sql("SET log_temp_files = 0")
        return self.reports("temporary file", work)

    def uses_index_worker(self, work):
        return self.reports("started hevo_index_worker", work)

    def test_a_sort_that_spills(self):
        self.stage_changes(30000, keys=5000)
        self.create("on_disk")
        self.create("in_memory")
        for half in "mod(seen, 2) = 0", "mod(seen, 2) = 1":
            self.assertTrue(self.spills(lambda: self.load("on_disk", SMALL, half)))
            self.assertFalse(self.spills(lambda: self.load("in_memory", LARGE, half)))
        self.assert_alike("on_disk", "in_memory", at_least=15000)

    def test_versions_found_in_the_leaves_and_by_index_scans(self):
        """Batches that are rolled back, and closings that move their rows, leave dead entries among the live ones."""
        self.stage_changes(12000, keys=400)
        self.sql("""UPDATE staged SET id = 'key 1' WHERE mod(seen, 10) = 0;
                    UPDATE staged SET id = 'key 2' WHERE seen BETWEEN 5000 AND 5200""")
        for history, enabled in ("leaves", True), ("scans", False):
            self.create(history)
            self.sql(f"CREATE INDEX ON {history} (__hevo__valid_to); SET hevo.enable_leaf_reader = {enabled}")
            for batch in range(4):
                self.sql("BEGIN")
                self.load(history, LARGE, f"mod(seen, 7) = {batch}")
                self.sql("ROLLBACK")
                self.load(history, LARGE, f"mod(seen / 3, 4) = {batch}")
            self.assertEqual(self.sql("SELECT staged - duplicates FROM hevo.load(%s, 'staged')", history), [(0,)])
        self.assert_alike("leaves", "scans", at_least=5000)

    def test_values_of_each_length_and_alignment_survive_the_sort(self):
        self.sql("""CREATE TABLE staged AS
                    SELECT n || repeat('k', mod(n, 8)) AS id, 0 AS seen, mod(n, 2) = 0 AS flag,
                           nullif(repeat('s', mod(n, 140)), '') AS short, n * interval '1 day 1 s' AS span,
                           md5(n::text)::uuid AS uuid, n::text::name AS name, (n || ' & a')::tsquery AS query,
                           array_fill(n::float8, ARRAY[mod(n, 20)]) AS floats, n / 7.0 AS ratio,
                           CASE WHEN mod(n, 100) = 0 THEN repeat(n::text, n) END AS compressed,
                           (SELECT string_agg(md5(n || ' ' || i), '') FROM generate_series(1, 400) i
                            WHERE mod(n, 500) = 0) AS toasted
                    FROM generate_series(1, 6000) n""")
        columns = "id, flag, short, span, uuid, name, query, floats, ratio, compressed, toasted"
        for history, memory in ("on_disk", SMALL), ("in_memory", LARGE):
            self.create(history)
            self.sql("SET maintenance_work_mem = %s", memory)
            spilled = self.spills(lambda: self.sql("SELECT hevo.load(%s, 'staged', '2024-01-01')", history))
            self.assertEqual(spilled, memory == SMALL)
            self.assert_same_rows(f"SELECT {columns} FROM {history}", f"SELECT {columns} FROM staged")

        # A lone event skips the sort.
        self.create("one_by_one")
        chosen = "SELECT * FROM staged WHERE mod(floats[1]::integer, 97) = 0 OR toasted IS NOT NULL"
        self.sql(f"""SELECT hevo.load('one_by_one', query => format('SELECT * FROM staged WHERE id = %L', id),
                                      at => '2024-01-01') FROM ({chosen}) c""")
        self.assert_same_rows(f"SELECT {columns} FROM one_by_one", f"SELECT {columns} FROM ({chosen}) c")

    def test_one_key_with_very_many_events(self):
        self.stage_changes(90000, keys=1)
        self.create("at_once")
        self.create("interleaved")
        self.load("at_once", SMALL)
        self.load_in_batches("interleaved", 3)
        self.assert_alike("at_once", "interleaved", at_least=10000)

        self.sql("SELECT hevo.unload(history, min(load_id)) FROM hevo.loads WHERE history = 'interleaved'::regclass "
                 "GROUP BY history; TRUNCATE at_once")
        self.load("at_once", SMALL, "mod(seen, 3) > 0")
        self.assert_alike("at_once", "interleaved", at_least=10000, columns=PROMISED.partition(", CASE")[0])

    def test_a_large_first_load_and_small_batches(self):
        self.stage_changes(60000, keys=15000)
        self.create("in_batches")
        self.load_in_batches("in_batches", 101)
        for enabled, layout in (True, {}), (False, {}), (True, {"partitions": 3}), (True, {"long_key": True}):
            with self.subTest(enabled=enabled, **layout):
                self.sql("DROP TABLE IF EXISTS at_once; SET hevo.enable_index_worker = %s", enabled)
                self.create("at_once", **layout)
                self.sql("CREATE INDEX ON at_once (plan, id)")
                self.assertEqual(self.uses_index_worker(lambda: self.load("at_once", LARGE)),
                                 enabled and "partitions" not in layout)
                self.assert_alike("at_once", "in_batches", at_least=35000)
                self.check_indexes("at_once")
                # A second sending finds the versions and the remembered events through their indexes.
                self.assertEqual(self.sql("""SELECT staged - duplicates AS fresh, versions_added, versions_changed
                                             FROM hevo.load('at_once', 'staged')"""), [(0, 0, 0)])

    def test_other_work_amid_a_long_run_of_inserts(self):
        """Such a run hands its index entries to a parallel worker."""
        self.sql("""CREATE TABLE staged AS
                    SELECT id, 1 AS plan, 0 AS seen,
                           CASE WHEN mod(id, 5000) = 0 THEN (SELECT string_agg(md5(id || ' ' || n), '')
                                                             FROM generate_series(1, 500) n) END AS note
                    FROM generate_series(1, 50000) id""")
        for history, workers in ("shared", 2), ("alone", 0):
            self.create(history)
            script = f"""SET max_parallel_maintenance_workers = {workers};
                        CREATE INDEX ON {history} (plan);
                        SELECT hevo.load('{history}', query => 'SELECT 25000 id, 0 plan', at => '2024-01-01');
                        SELECT hevo.load('{history}', query => 'SELECT 48000 id, 0 plan', at => '2024-01-03');
                        BEGIN; SAVEPOINT undone;
                        SELECT hevo.load('{history}', 'staged', '2024-01-02');
                        ROLLBACK TO undone;
                        SELECT hevo.load_snapshot('{history}', at => '2024-01-02', on_error => 'reject',
                                                  query => 'TABLE staged UNION ALL VALUES (23000, 2, 0, NULL)');
                        COMMIT"""
            self.assertEqual(self.uses_index_worker(lambda: self.sql(script)), workers > 0)
            self.check_indexes(history)
        self.assert_alike("shared", "alone", at_least=50000)
        self.assertEqual(self.value("SELECT count(*) FROM hevo.rejects WHERE history = 'shared'::regclass"), 2)

        self.sql("RESET max_parallel_maintenance_workers; TRUNCATE shared; CREATE UNIQUE INDEX ON shared (note)")
        with self.assertRaises(errors.UniqueViolation):
            self.sql("""SELECT hevo.load('shared', at => '2024-01-01',
                                         query => 'SELECT id, least(id, 49000)::text note FROM staged')""")
        self.assertEqual(self.value("SELECT count(*) FROM shared"), 0)

    def test_closings_wait_only_where_nothing_can_tell(self):
        self.stage_changes(120000, keys=30000)
        self.sql("""CREATE FUNCTION refuse_overlap() RETURNS trigger LANGUAGE plpgsql AS $$
                    BEGIN
                        ASSERT NOT EXISTS (SELECT FROM watched
                                           WHERE id = NEW.id AND __hevo__valid_from > NEW.__hevo__valid_from);
                        RETURN NEW;
                    END $$""")
        for history, workers, observer in [
                ("waiting", 2, "CREATE INDEX ON waiting (__hevo__is_active)"),
                ("alone", 0, "SELECT"),
                ("constrained", 2, "CREATE UNIQUE INDEX ON constrained (id, __hevo__valid_to)"),
                ("watched", 2, """CREATE TRIGGER refuse_overlap BEFORE UPDATE ON watched
                                  FOR EACH ROW EXECUTE FUNCTION refuse_overlap()""")]:
            self.create(history)
            self.sql(f"SET max_parallel_maintenance_workers = {workers}; {observer}")
            for half in "seen <= 60000", "seen > 60000":
                self.load(history, LARGE, half)
            self.sql("SELECT hevo.alter_history(%s, optional => '{note, seen}')", history)
            every_key = f"""SELECT hevo.load('{history}', at => '2025-01-01',
                                             query => 'SELECT DISTINCT id, 9 AS plan FROM staged')"""
            self.assertEqual(self.uses_index_worker(lambda: self.sql(every_key)), history == "waiting")
            self.assert_alike(history, "waiting", at_least=70000)
        self.check_indexes("waiting")

    def test_the_index_worker_runs_no_operator_class_of_a_users(self):
        self.sql("""CREATE TYPE pair AS (n integer);
                    CREATE TABLE staged AS SELECT id, ROW(id)::pair AS pair, 0 AS seen FROM generate_series(1, 9000) id;
                    CREATE FUNCTION compare(integer, integer) RETURNS integer IMMUTABLE RETURN btint4cmp($1, $2);
                    CREATE OPERATOR CLASS own FOR TYPE integer USING btree AS
                        OPERATOR 1 <, OPERATOR 3 =, OPERATOR 5 >, FUNCTION 1 compare(integer, integer)""")
        for columns, expected in ("id", True), ("id own", False), ("pair", False):
            self.sql("DROP TABLE IF EXISTS history")
            self.create("history")
            self.sql(f"CREATE INDEX ON history ({columns})")
            used = self.uses_index_worker(lambda: self.sql("SELECT hevo.load('history', 'staged', '2024-01-01')"))
            self.assertEqual(used, expected, columns)

    def test_a_worker_reads_a_share_of_the_versions_for_a_snapshot(self):
        self.sql("""SET min_parallel_table_scan_size = 0; SET log_temp_files = 0;
                    CREATE TABLE staged AS
                    SELECT id, 0 AS plan, repeat('n', 100) AS note, 0 AS seen FROM generate_series(1, 100000) id""")
        query = """SELECT id, (mod(id, 50) = 1)::integer AS plan, note, seen, NULL::date AS added
                   FROM staged WHERE mod(id, 10) > 0"""
        for history, worker, spill, message in [
                ("shared", True, True, "started hevo_scan_worker"), ("alone", False, True, "spilling"),
                ("sorted", False, False, "temporary file")]:
            # The worker has to see a history and rows that are not yet committed.
            self.sql("BEGIN; SET hevo.enable_scan_worker = %s; SET hevo.enable_spill = %s", worker, spill)
            self.create(history)
            self.sql("SELECT hevo.load(%s, 'staged', '2024-01-01'); SET maintenance_work_mem = %s", history, SMALL)
            counts = []
            self.assertTrue(self.reports(message, lambda: counts.extend(self.sql(
                "SELECT versions_added, deleted FROM hevo.load_snapshot(%s, at => '2024-01-02', query => %s)",
                history, query))))
            sent = "".join(self.cursor.connection.notices)
            self.assertEqual(("hevo_scan_worker" in sent, "spilling" in sent), (worker, spill))
            self.sql("COMMIT")
            self.assertEqual(counts, [(2000, 10000)])
            self.assert_alike(history, "shared", at_least=102000)

    def test_a_default_that_no_worker_could_evaluate(self):
        self.sql("""SET min_parallel_table_scan_size = 0;
                    CREATE TABLE staged AS SELECT id, 0 AS plan, 0 AS seen FROM generate_series(1, 5000) id;
                    CREATE FUNCTION usual_plan() RETURNS integer IMMUTABLE LANGUAGE plpgsql AS
                    'BEGIN RETURN 1 / 0; EXCEPTION WHEN division_by_zero THEN RETURN 7; END'""")
        self.create("history")
        self.sql("ALTER TABLE history ALTER plan SET DEFAULT usual_plan()")
        self.sql("SELECT hevo.alter_history('history', optional => '{plan}')")
        self.sql("""SELECT hevo.load('history', 'staged', '2024-01-01');
                    SELECT hevo.load_snapshot('history', query => 'SELECT id, seen FROM staged', at => '2024-01-02')""")
        self.assertEqual(self.sql("SELECT plan, count(*) FROM history WHERE __hevo__is_active GROUP BY 1"), [(7, 5000)])

    def test_keys_of_each_type_are_grouped_by_its_equality(self):
        """Sorts and joins take short cuts for some types. `half` picks one of two spellings of the same key."""
        self.sql("CREATE EXTENSION citext")
        for key in ["(n - 150)::smallint", "(n - 150) * 30000000000000000", "md5(n::text)::uuid",
                    "date '1999-09-01' + n", "repeat('a', n / 10) || repeat('é', mod(n, 10))",
                    "decode(repeat('00', n), 'hex')", "round(n - 150, half)",
                    "CASE n WHEN 1 THEN 0::float8 * (0.5 - half) ELSE n END", "(n || repeat(' ', half))::bpchar",
                    "(n || chr(65 + 32 * half))::citext", "n * ('{1 day,24 hours}'::interval[])[half + 1]",
                    "jsonb_build_array(round(n, half))", "ARRAY[n / 10, mod(n, 10)]"]:
            with self.subTest(key):
                self.sql(f"""DROP TABLE IF EXISTS staged, history;
                             CREATE TABLE staged AS
                             SELECT {key} AS id, n, half, 0 AS seen,
                                    date '2024-01-01' + half AS __hevo__source_modified_at
                             FROM generate_series(1, 300) n, generate_series(0, 1) half
                             ORDER BY md5(n || ' ' || half)""")
                self.create("history")
                self.load("history", LARGE)
                snapshot, = self.sql("""SELECT * FROM hevo.load_snapshot('history', at => '2024-02-01', query =>
                                            'SELECT id, n, 1 AS half, seen FROM staged WHERE half = 0')""")
                self.assertEqual((snapshot.versions_added, snapshot.versions_changed), (0, 0))
                self.assertCountEqual(self.sql("SELECT half, __hevo__is_active, count(*) FROM history GROUP BY 1, 2"),
                                      [(0, False, 300), (1, True, 300)])

    def test_staged_columns_match_in_the_historys_order_and_in_any_other(self):
        self.sql("CREATE TABLE staged (id integer, plan integer, note integer, seen integer)")
        self.create("history")
        ids = itertools.count()

        def load(columns):
            """Each staged value is its column's place in the list."""
            key = next(ids)
            values = ", ".join(f"{key if name == 'id' else place} AS {name}" for place, name in enumerate(columns))
            self.sql("SELECT hevo.load('history', query => %s, at => '2024-01-01')", f"SELECT {values}")
            return tuple(self.sql("SELECT plan, note FROM history WHERE id = %s", key)[0])

        for columns in itertools.permutations(["id", "plan", "note"]):
            self.assertEqual(load(columns), (columns.index("plan"), columns.index("note")))
        self.assertEqual(load(["id", "plan"]), (1, None))
        self.sql("""ALTER TABLE history RENAME plan TO other; ALTER TABLE history RENAME note TO plan;
                    ALTER TABLE history RENAME other TO note""")
        self.assertEqual(load(["id", "plan", "note"]), (1, 2))
        with self.assertRaises(errors.AmbiguousColumn):
            load(["id", "plan", "plan"])

    def check_indexes(self, history):
        self.sql("CREATE EXTENSION IF NOT EXISTS amcheck")
        checked = self.sql("""SELECT bt_index_check(indexrelid, heapallindexed => true)
                              FROM pg_index JOIN pg_class ON oid = indexrelid
                              WHERE coalesce(pg_partition_root(indrelid), indrelid) = %s::regclass AND relkind = 'i'
                                AND indisvalid""", history)
        self.assertGreaterEqual(len(checked), 2)

    def test_snapshots_compared_in_memory_on_disk_and_by_sorting(self):
        # Bit strings can be sorted, but not hashed.
        self.sql("""CREATE TABLE hashable (id text, plan integer, note text, seen integer);
                    CREATE TABLE unhashable (id varbit, plan integer, note text, seen integer)""")
        self.create("in_memory", "hashable")
        self.create("on_disk", "hashable")
        self.create("by_sorting", "unhashable")
        self.sql("SELECT setseed(0.5)")
        for day in 2, 4, 1, 3:
            self.sql("""DROP TABLE IF EXISTS copy;
                        CREATE TABLE copy AS
                        SELECT n::bit(16)::text AS id, CASE WHEN random() < 0.01 THEN 'junk'
                                                            ELSE (random() < 0.05)::integer::text END AS plan,
                               repeat('n', 100) AS note, (random() < 0.05)::integer AS seen
                        FROM generate_series(1, 15000) n, generate_series(0, (mod(n, 50) = 0)::integer)
                        WHERE mod(hashtext(n || %s), 20) <> 0 ORDER BY md5(n::text)""", str(day))
            results = []

            def send(history, memory):
                self.sql("SET maintenance_work_mem = %s", memory)
                results.extend(self.sql("""SELECT rejected, duplicates, versions_added, versions_changed, deleted
                                           FROM hevo.load_snapshot(%s, 'copy', %s, on_error => 'reject')""",
                                        history, f"2024-01-0{day}"))

            self.assertFalse(self.spills(lambda: send("in_memory", LARGE)))
            self.assertTrue(self.spills(lambda: send("on_disk", SMALL)))
            send("by_sorting", SMALL)
            self.assertEqual(results[1:], [results[0]] * 2)
        self.assert_alike("on_disk", "in_memory", at_least=17000)
        self.assert_alike("by_sorting", "in_memory", at_least=17000)

    def test_a_snapshot_that_spills_rows_of_every_length(self):
        """Rows begin and end anywhere in a temporary file's blocks, and some span several."""
        self.sql("""CREATE VIEW staged AS
                    SELECT id, 0 AS plan, 0 AS seen,
                           repeat('n', CASE mod(id, 500) WHEN 0 THEN 20 * id ELSE mod(id, 997) END) AS note
                    FROM generate_series(1, 10000) id""")
        least = self.value("SELECT min_val FROM pg_settings WHERE name = 'maintenance_work_mem'")
        for history, memory in ("in_memory", LARGE), ("large_blocks", "4MB"), ("small_blocks", least):
            self.create(history)
            self.sql("SELECT hevo.load(%s, query => 'SELECT * FROM staged WHERE id > 100', at => '2024-01-01')",
                     history)
            self.sql("SET maintenance_work_mem = %s", memory)
            spilled = self.spills(lambda: self.sql(
                """SELECT hevo.load_snapshot(%s, at => '2024-01-02', query =>
                       'SELECT id, (mod(id, 1000) = 0)::integer AS plan, seen, note FROM staged WHERE id <= 9000')""",
                history))
            self.assertEqual(spilled, memory != LARGE)
            self.assert_same_rows(f"SELECT id, plan, note FROM {history} WHERE __hevo__is_active",
                                  "SELECT id, (mod(id, 1000) = 0)::integer, note FROM staged WHERE id <= 9000")
            self.assertEqual(self.value(f"SELECT count(*) FROM {history}"), 10009)
            self.assert_sound(history)

    def test_a_snapshot_keeps_each_rows_time_and_values_of_each_width(self):
        """The first row's time is shared by a third of the rows."""
        self.sql("""CREATE VIEW staged AS
                    SELECT id, 0 AS seen, mod(id, 2) = 0 AS flag, chr(65 + mod(id, 26))::"char" AS letter,
                           (100 - id)::smallint AS small, nullif(100 - id, 0) * 100000 AS whole,
                           (100 - id) * 10000000000 AS big, (id / -7.0)::real AS ratio, md5(id::text)::uuid AS uuid
                    FROM generate_series(1, 20000) id;
                    CREATE VIEW copy AS
                    SELECT id, seen, flag, letter, small, whole, big, ratio * (1 + mod(id, 2))::real AS ratio, uuid,
                           timestamptz '2024-01-02' + mod(id - 1, 3) * id * interval '1 s' AS __hevo__source_modified_at
                    FROM staged""")
        values = "id, flag, letter, small, whole, big, ratio, uuid"
        for history, memory in ("in_memory", LARGE), ("on_disk", SMALL):
            self.create(history)
            self.sql("SELECT hevo.load(%s, 'staged', '2024-01-01'); SET maintenance_work_mem = %s", history, memory)
            spilled = self.spills(lambda: self.sql("SELECT hevo.load_snapshot(%s, 'copy', '2024-02-01')", history))
            self.assertEqual(spilled, memory == SMALL)
            self.assert_same_rows(f"SELECT {values}, __hevo__valid_from FROM {history}",
                                  f"""SELECT {values}, '2024-01-01' FROM staged UNION ALL
                                      SELECT {values}, __hevo__source_modified_at FROM copy WHERE NOT flag""")

    def test_explain_reports_the_temporary_files_of_a_snapshot(self):
        self.sql("""CREATE TABLE staged AS
                    SELECT id, repeat('n', 100) AS note, 0 AS seen FROM generate_series(1, 20000) id""")
        self.create("history")
        self.sql("SELECT hevo.load('history', 'staged', '2024-01-01')")
        self.sql("SET track_io_timing = on; SET maintenance_work_mem = %s", SMALL)
        plan = self.value("""EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON)
                             SELECT hevo.load_snapshot('history', 'staged', '2024-01-02')""")[0]["Plan"]
        self.assertGreater(plan["Temp Written Blocks"] * 8192, 2 * 20000 * 100)
        self.assertEqual(plan["Temp Read Blocks"], plan["Temp Written Blocks"])
        self.assertGreater(plan["Temp I/O Read Time"], 0)
        self.assertGreater(plan["Temp I/O Write Time"], 0)
