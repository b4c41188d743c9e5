"""A load's memory follows maintenance_work_mem, not its batch."""
import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

from harness import DatabaseTest, connect

ROWS = 500000
# Three times the setting below, and 25 bytes for each row.
ALLOWED_MEGABYTES = 12


class Memory(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.sql("CREATE TABLE batch (id text, plan text, at timestamptz)")
        self.sql("SELECT hevo.create_history('history', 'batch', '{id}', time_column => 'at')")

    def stage(self, key):
        self.sql(f"""INSERT INTO batch SELECT {key}, md5(n::text), timestamptz '2024-01-01' + n * interval '1 s'
                     FROM generate_series(1, {ROWS}) n""")

    def megabytes_for(self, call, setting="4MB"):
        """How far the private memory of a new backend rises."""
        cursor = connect(self.cursor.connection.info.dbname)
        with closing(cursor.connection), ThreadPoolExecutor() as pool:
            process = Path(f"/proc/{cursor.connection.get_backend_pid()}")
            if not process.exists() or "asan" in (process / "maps").read_text():
                self.skipTest("needs /proc, and no sanitizer that holds freed memory back")

            def sample():
                return int(re.findall(r"RssAnon:\s*(\d+)", (process / "status").read_text())[0]) / 1024

            cursor.execute("SET maintenance_work_mem = %s", [setting])
            peak = before = sample()
            load = pool.submit(cursor.execute, f"SELECT {call}")
            while wait([load], timeout=0.01).not_done:
                peak = max(peak, sample())
            load.result()
            return peak - before

    def test_changes_and_snapshots(self):
        self.stage(key="md5(n::text)")
        self.assertLess(self.megabytes_for("hevo.load('history', 'batch')"), ALLOWED_MEGABYTES)
        self.sql("""ALTER TABLE batch DROP at; UPDATE batch SET plan = 'other' WHERE id < '1';
                    SELECT hevo.alter_history('history', optional => '{at}')""")
        self.assertLess(self.megabytes_for("hevo.load_snapshot('history', 'batch', '2025-01-01')"), ALLOWED_MEGABYTES)

    def test_events_of_one_key(self):
        self.stage(key="'only'")
        self.assertLess(self.megabytes_for("hevo.load('history', 'batch')"), ALLOWED_MEGABYTES)

    def test_a_larger_setting_is_used(self):
        self.stage(key="'only'")
        self.assertGreater(self.megabytes_for("hevo.load('history', 'batch')", "1GB"), ALLOWED_MEGABYTES)

    def test_scopes_that_list_many_values(self):
        self.sql("CREATE TABLE shape (id integer PRIMARY KEY); SELECT hevo.create_history('listed', 'shape')")
        snapshot = """hevo.load_snapshot('listed', query => 'SELECT 1 id', at => '2024-01-01',
                      scope => jsonb_build_object('id', ARRAY(SELECT generate_series(1, 20000))))"""
        self.assertLess(self.megabytes_for(snapshot), 2 * ALLOWED_MEGABYTES)
        late = "hevo.load('listed', query => 'SELECT 2 id', at => '2023-01-01')"
        self.assertLess(self.megabytes_for(late), ALLOWED_MEGABYTES)
