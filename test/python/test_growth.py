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
        for history, partitions, concurrency in ("plain", None, 1), ("parted", 3, 1), ("unwanted", None, 0):
            with self.subTest(history):
                self.create(history, records=10000, days=2, partitions=partitions)
                self.evict(history)
                self.sql("SET effective_io_concurrency = %s", concurrency)
                before = self.bytes_from_disk()
                searches = self.searches_to_load(history)
                if self.bytes_from_disk() == before:
                    self.skipTest("this file system reports no reads from a disk")
                self.assertEqual(searches > usual, concurrency > 0)
                self.assert_same_rows(f"SELECT {VERSIONS} FROM {history}", f"SELECT {VERSIONS} FROM cached")
