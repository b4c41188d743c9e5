"""Runs real dbt on the example project in dbt/, and on models that are added to a copy of it."""
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import DatabaseTest

PACKAGE = Path(__file__).resolve().parents[2] / "dbt"
SNAPSHOT = """{{% snapshot {0} %}} {{{{ config(target_schema='shop', unique_key='id', {1}) }}}}
              select * from public.source {{% endsnapshot %}}"""
SNAPSHOTS = {
    "checked": "strategy='check', check_cols='all', hard_deletes='invalidate'",
    "stamped": "strategy='timestamp', updated_at='updated', hard_deletes='invalidate', "
               "dbt_valid_to_current=\"'2040-01-01'::timestamp\"",
    "marked": "strategy='timestamp', updated_at='updated', hard_deletes='new_record'",
}


@unittest.skipUnless(shutil.which("dbt"), "dbt, with its postgres adapter, is not on the PATH")
class Dbt(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.sql("DROP SCHEMA IF EXISTS shop CASCADE")
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(PACKAGE, folder / "dbt", ignore=shutil.ignore_patterns("dbt_packages", "target"))
        self.project = folder / "dbt" / "example"
        self.dbt("deps")

    def dbt(self, *arguments, fails=False):
        environment = {**os.environ, "PGDATABASE": self.cursor.connection.info.dbname, "DO_NOT_TRACK": "1",
                       "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_USE_COLORS": "false"}
        done = subprocess.run(["dbt", *arguments], cwd=self.project, env=environment, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode != 0, fails, done.stdout)
        return done.stdout

    def model(self, name, options, query="select * from public.source"):
        (self.project / "models" / f"{name}.sql").write_text(
            f"{{{{ config(materialized='history', tags='added', {options}) }}}}\n{query}")

    def test_the_example(self):
        self.assertRegex(self.dbt("build"), r"load \d+: 3 staged, 3 added, 0 deleted")
        self.assertEqual(self.sql("SELECT status FROM shop.order_history WHERE order_id = 10 ORDER BY changed_at"),
                         [("placed",), ("shipped",), ("delivered",)])
        self.sql("""UPDATE shop.customers SET last_seen = '2025-02-01', plan = 'pro';
                    DELETE FROM shop.customers WHERE id = 3""")
        self.assertIn("a full refresh keeps", self.dbt("run", "--full-refresh"))
        versions = "SELECT id, plan, __hevo__is_active FROM shop.customer_history ORDER BY id, __hevo__valid_from"
        expected = [(1, "free", False), (1, "pro", True), (2, "pro", True), (3, "free", False)]
        self.assertEqual(self.sql(versions), expected)
        self.assertEqual(self.value("SELECT count(*) FROM shop.order_history"), 4)

        self.assertIn("nothing loaded", self.dbt("run", "--empty"))
        self.sql("UPDATE shop.customers SET id = id + 10")
        self.assertIn("max_deleted", self.dbt("run", fails=True))
        self.assertEqual(self.sql(versions), expected)

    def test_options(self):
        self.sql("""CREATE TABLE source ("it's ""id"" \\" integer, region text, day date, secret text, seen integer);
                    INSERT INTO source VALUES (1, 'e''u\\', '2025-01-01', 's', 1), (2, 'us', '2025-01-01', 's', 1),
                                              (NULL, 'us', '2025-01-01', 's', 1);
                    CREATE TABLE calls (hook text)""")
        key = """unique_key='it\\'s "id" \\\\'"""
        self.model("odd", f"""{key}, alias="Odd 'name", exclude='secret', on_error='reject',
                              indexes=[{{'columns': ['region']}}], sql_header="set local datestyle = 'German';",
                              grants={{'select': ['pg_monitor']}}, pre_hook="insert into public.calls values ('pre')",
                              post_hook="insert into public.calls values ('post')" """,
                   "select *, '$$ 100% '' \\' as note from public.source -- a comment")
        self.model("scoped", key, """select * from public.source where "it's ""id"" \\" is not null""")
        self.assertIn("set 1 of its rows aside", self.dbt("run", "-s", "tag:added"))
        self.assertEqual(self.sql("""SELECT DISTINCT note, to_jsonb(h) ? 'secret' FROM shop."Odd 'name" h"""),
                         [("$$ 100% ' \\", False)])
        self.assertEqual(self.value("SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%Odd%(region)'"), 1)
        self.assertEqual(self.sql("TABLE calls"), [("pre",), ("post",)])
        self.assertTrue(self.value("SELECT has_table_privilege('pg_monitor', %s, 'SELECT')", '''shop."Odd 'name"'''))

        self.sql("UPDATE source SET seen = 2")
        self.model("scoped", key + """, untracked=['seen'],
                                      scope={'region': 'e\\'u\\\\', 'day': {'from': '2025-01-01'}}""",
                   "select * from public.source where region <> 'us'")
        self.model("odd", """unique_key='region', alias="Odd 'name" """)
        self.model("unkeyed", "mode='changes'")
        self.model("taken", key)
        self.sql("CREATE TABLE shop.taken AS SELECT 1 AS mine")
        output = self.dbt("run", "-s", "tag:added", fails=True)
        for message in ["cannot change", "needs unique_key", "is not a history"]:
            self.assertIn(message, output)
        self.assertEqual(self.sql("SELECT seen, __hevo__is_active FROM shop.scoped ORDER BY region"),
                         [(2, True), (1, True)])
        self.assertEqual(self.sql("TABLE shop.taken"), [(1,)])

    def test_snapshots_move_over(self):
        snapshots = self.project / "snapshots"
        snapshots.mkdir()
        for name, options in SNAPSHOTS.items():
            (snapshots / f"{name}.sql").write_text(SNAPSHOT.format(name, options))
        self.sql("CREATE TABLE source (id integer, v text, updated timestamp)")
        # Record 2 is deleted, and returns with its old time. Record 3 is deleted.
        for rows in ["(1, 'a', '2025-01-01'), (2, 'a', '2025-01-01'), (3, 'a', '2025-01-01')", "(1, 'b', '2025-02-01')",
                     "(1, 'b', '2025-02-01'), (2, 'a', '2025-01-01')"]:
            self.sql(f"TRUNCATE source; INSERT INTO source VALUES {rows}")
            self.dbt("snapshot")

        shutil.rmtree(snapshots)
        for name in SNAPSHOTS:
            self.model(name, "unique_key='id', meta={'adopt': 'dbt'}")
        self.sql("UPDATE source SET v = 'c' WHERE id = 1; INSERT INTO source VALUES (3, 'back', now())")
        self.assertEqual(self.dbt("run", "-s", "tag:added").count("3 staged, 2 added, 1 changed, 0 deleted"), 3)
        for name in SNAPSHOTS:
            current = "dbt_valid_to = '2040-01-01'" if name == "stamped" else "dbt_valid_to IS NULL"
            self.assert_same_rows(f"SELECT id, v, updated FROM shop.{name} WHERE {current}", "TABLE source")
            self.assertEqual(self.sql(f"""SELECT a.v || b.v FROM shop.{name} a JOIN shop.{name} b USING (id)
                                          WHERE id = 1 AND a.dbt_valid_to = b.dbt_valid_from ORDER BY 1"""),
                             [("ab",), ("bc",)])
            self.assert_sound(f"shop.{name}")
