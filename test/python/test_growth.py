"""A load's work follows its batch, not its history. These tests count pages and searches, and time nothing."""
import os
import re
from pathlib import Path

from harness import DatabaseTest

VERSIONS = "id, plan, __hevo__valid_from, __hevo__valid_to, __hevo__is_active"


class Growth(DatabaseTest):
    def create(self, history, records, days=1, partitions=None):
        self.sql("CREATE TABLE IF NOT EXISTS shape (id text, plan integer)")
        self.sql("SELECT hevo.create_history(%s, 'shape', '{id}', partitions => %s)", history, partitions)
        self.sql("SELECT hevo.load(%s, query => %s)", history, f"""
                 SELECT md5(n::text) AS id, day AS plan, date '2024-01-01' + 2 * day AS __hevo__source_modified_at
                 FROM generate_series(1, {records}) n, generate_series(0, {days - 1}) day""")

    def load(self, history, records, at):
        """Changes the first so many records, and returns how often it touched a page."""
        query = f"SELECT md5(n::text) AS id, -1 AS plan FROM generate_series(1, {records}) n"
        plan = self.value("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT hevo.load(%s, query => %s, at => %s)",
                          history, query, at)[0]["Plan"]
        return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]

    def test_a_batch_touches_about_as_many_pages_of_a_history_a_hundred_times_the_size(self):
        self.create("small", records=2000)
        self.create("large", records=200000)
        self.sql("SET effective_io_concurrency = 0")
        small, large = (self.load(history, 1000, "2025-01-01") for history in ("small", "large"))
        # The index is a level deeper.
        self.assertLess(large, 1.4 * small)

    def test_so_does_a_late_event_for_a_record_with_very_many_versions(self):
        self.create("short", records=1, days=1000)
        self.create("long", records=1, days=100000)
        short, long = (self.load(history, 1, "2024-01-02") for history in ("short", "long"))
        self.assertLess(long, 1.4 * short)

    def test_a_scoped_snapshot_reads_only_its_part_and_writes_nothing_for_an_unchanged_row(self):
        self.sql("""CREATE TABLE live AS SELECT n / 100 AS tenant, n AS id, 0 AS plan FROM generate_series(1, 100000) n;
                    CREATE TABLE part AS SELECT * FROM live WHERE tenant = 7""")
        for history, key in ("by_key", "{tenant, id}"), ("by_index", "{id}"):
            self.sql("SELECT hevo.load(hevo.create_history(%s, 'live', %s), 'live', '2024-01-01')", history, key)
        self.sql("CREATE INDEX ON by_index (tenant); ANALYZE by_key, by_index")
        for history in "by_key", "by_index":
            rows = f"SELECT ctid, xmin FROM {history} WHERE tenant = 7"
            before = self.sql(rows)
            for day, scope in enumerate(['{"tenant": 7}', '{"tenant": {"from": 7, "until": 8}}'], 2):
                pages = self.pages_touched(
                    f"SELECT hevo.load_snapshot('{history}', 'part', '2024-01-0{day}', scope => '{scope}')")
                self.assertLess(pages * 8192, self.value("SELECT pg_relation_size(%s) / 4", history))
            self.assertEqual(self.sql(rows), before)

    def searches_of(self, table, statement):
        """How often the statement scanned the table, and searched its indexes."""
        query = """SELECT pg_stat_get_xact_numscans(indrelid), sum(pg_stat_get_xact_numscans(indexrelid))
                   FROM pg_index WHERE indrelid = %s::regclass GROUP BY indrelid"""
        self.sql("BEGIN")
        before, = self.sql(query, table)
        self.sql(statement)
        after, = self.sql(query, table)
        self.sql("COMMIT")
        return after[0] - before[0], after[1] - before[1]

    def test_an_erasure_neither_scans_the_memos_nor_costs_each_later_row_a_search(self):
        self.create("history", records=20000)
        for day in 1, 2:
            self.load("history", 20000, f"2024-02-0{day}")
        memos = self.value("SELECT hevo_internal.memo_table(s) FROM hevo_internal.settings s")
        self.sql(f"ANALYZE {memos}")
        erase = "SELECT hevo.erase('history', jsonb_build_object('id', md5(n::text))) FROM generate_series(1, 50) n"
        self.assertEqual(self.searches_of(memos, erase)[0], 0)

        query = "SELECT md5(n::text) AS id, -1 AS plan FROM generate_series(20000, 1, -1) n"
        snapshot = f"SELECT hevo.load_snapshot('history', query => '{query}', at => '2024-03-01')"
        self.assertLess(self.searches_of("hevo_internal.erasures", snapshot)[1], 200)
        self.assertEqual(self.value("SELECT count(DISTINCT id) FROM history"), 19950)

    def test_many_truncates_in_a_batch_visit_a_version_once(self):
        def records_sorted_on_disk(history, truncates):
            self.create(history, records=10000)
            self.sql("SET maintenance_work_mem = '8MB'; SET log_temp_files = 0")
            query = f"""SELECT jsonb_build_object('op', 't', 'source', jsonb_build_object(
                            'connector', 'postgresql', 'table', 't', 'ts_ms', 1735689600000 + n, 'lsn', n))
                        FROM generate_series(1, {truncates}) n"""
            return self.reports("temporary file", lambda: self.sql(
                "SELECT hevo.load(%s, query => %s, format => 'debezium')", history, query))

        self.assertEqual([records_sorted_on_disk("once", 1), records_sorted_on_disk("often", 120)], [False, False])
        self.assert_same_rows(f"SELECT {VERSIONS} FROM once", f"SELECT {VERSIONS} FROM often")

    def pages_touched(self, statement):
        plan = self.value(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {statement}")[0]["Plan"]
        return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]

    def test_ddl_grows_with_the_number_of_columns_and_no_faster(self):
        self.sql("""CREATE FUNCTION run(statement text) RETURNS void LANGUAGE plpgsql AS
                    'BEGIN EXECUTE statement; END'""")
        pages = []
        for width in 100, 400:
            self.sql(f"CREATE TABLE wide{width} (id integer, {', '.join(f'c{n} integer' for n in range(width))})")
            pages.append(self.pages_touched(f"""SELECT hevo.create_history('history{width}', 'wide{width}', '{{id}}'),
                                                       run('ALTER TABLE history{width} ADD more integer')"""))
        self.assertLess(pages[1], 6 * pages[0])

    def evict(self, history):
        """A table that was moved is not in shared buffers, and the kernel can drop its pages once they are on disk."""
        self.sql("SET allow_in_place_tablespaces = on")
        self.sql("CREATE TABLESPACE elsewhere LOCATION ''")
        for leaf, in self.sql("""SELECT oid::regclass::text FROM pg_class
                                 WHERE relkind = 'r' AND coalesce(pg_partition_root(oid), oid) = %s::regclass""",
                              history):
            self.sql(f"ALTER TABLE {leaf} SET TABLESPACE elsewhere; ALTER TABLE {leaf} SET TABLESPACE pg_default")
            path = self.value("SELECT current_setting('data_directory') || '/' || pg_relation_filepath(%s)", leaf)
            with open(path, "rb") as file:
                os.fsync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self.sql("DROP TABLESPACE elsewhere")

    def bytes_from_disk(self):
        account = Path(f"/proc/{self.value('SELECT pg_backend_pid()')}/io")
        return int(re.findall(r"^read_bytes: (\d+)", account.read_text(), re.M)[0]) if account.exists() else 0

    def searches_to_load(self, history):
        searches = """SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index
                      WHERE coalesce(pg_partition_root(indrelid), indrelid) = %s::regclass"""
        self.sql("BEGIN")
        before = self.value(searches, history)
        self.load(history, 500, "2024-01-02")
        after = self.value(searches, history)
        self.sql("COMMIT")
        return after - before

    def test_prefetching_is_only_for_pages_on_disk_and_gives_the_same_rows(self):
        self.create("cached", records=10000, days=2)
        usual = self.searches_to_load("cached")
        for history, partitions, enabled in ("plain", None, True), ("parted", 3, True), ("unwanted", None, False):
            with self.subTest(history):
                self.create(history, records=10000, days=2, partitions=partitions)
                self.evict(history)
                self.sql("SET hevo.enable_prefetch = %s", enabled)
                before = self.bytes_from_disk()
                searches = self.searches_to_load(history)
                if self.bytes_from_disk() == before:
                    self.skipTest("this file system reports no reads from a disk")
                self.assertEqual(searches > usual, enabled)
                self.assert_same_rows(f"SELECT {VERSIONS} FROM {history}", f"SELECT {VERSIONS} FROM cached")
