"""Runs real dbt on the example project in dbt/, and on models that are added to a copy of it."""
import json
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

    def run_added(self, *arguments, fails=False):
        return self.dbt("run", "-s", "tag:added", *arguments, fails=fails)

    def model(self, name, options, query="select * from public.source", materialized="history"):
        (self.project / "models" / f"{name}.sql").write_text(
            f"{{{{ config(materialized='{materialized}', tags='added', {options}) }}}}\n{query}")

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
        totals = "SELECT plan, customers, __hevo__is_active FROM shop.customers_by_plan ORDER BY 1, 2"
        self.assertEqual(self.sql(totals), [("free", 2, False), ("pro", 1, False), ("pro", 2, True)])

        self.assertIn("nothing loaded", self.dbt("run", "--empty"))
        self.assertEqual(len(self.sql(totals)), 3)
        self.assertEqual(self.sql(versions), expected)

    def test_options(self):
        self.sql("""CREATE TABLE source ("it's ""id"" \\" integer, region text, day date, secret text, seen integer);
                    INSERT INTO source VALUES (1, 'e''u\\', '2025-01-01', 's', 1), (2, 'us', '2025-01-01', 's', 1),
                                              (NULL, 'us', '2025-01-01', 's', 1);
                    CREATE TABLE calls (hook text)""")
        key = """unique_key='it\\'s "id" \\\\'"""
        self.model("odd", f"""{key}, alias="Odd 'name", exclude='secret', meta={{'on_error': 'reject'}},
                              indexes=[{{'columns': ['region']}}], sql_header="set local datestyle = 'German';",
                              grants={{'select': ['pg_monitor']}}, pre_hook="insert into public.calls values ('pre')",
                              post_hook="insert into public.calls values ('post')" """,
                   "select *, '$$ 100% '' \\' as note from public.source -- a comment")
        self.model("scoped", key, """select * from public.source where "it's ""id"" \\" is not null""")
        self.assertIn("set 1 of its rows aside", self.run_added())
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
        output = self.run_added(fails=True)
        for message in ["cannot change", "needs unique_key", "is not a history"]:
            self.assertIn(message, output)
        self.assertEqual(self.sql("SELECT seen, __hevo__is_active FROM shop.scoped ORDER BY region"),
                         [(2, True), (1, True)])
        self.assertEqual(self.sql("TABLE shop.taken"), [(1,)])

    def test_what_would_lose_values_fails_the_run_until_an_option_allows_it(self):
        self.sql("""CREATE TABLE source AS SELECT id, 'free' AS plan, 's' AS secret, date '2025-01-01' AS day
                    FROM generate_series(1, 10) id""")
        models = {"removed": ("select id, day from public.source", "optional=['plan', 'secret']"),
                  "renamed": ("select id, plan as tier, secret, day from public.source", "optional='plan'"),
                  "halved": ("select * from public.source where id < 5", "max_deleted=0.6"),
                  "bad": ("select nullif(id, 1) as id, plan, secret, day from public.source",
                          "meta={'on_error': 'reject'}")}
        for name in models:
            self.model(name, "unique_key='id'")
        self.model("local", "unique_key='id', mode='changes', time_column='day', time_zone='Asia/Tokyo', exclude=[]")
        self.run_added()
        self.assertEqual(self.value("SELECT min(__hevo__valid_from)::text FROM shop.local"), "2024-12-31 15:00:00+00")
        self.sql("ALTER TABLE shop.local DROP secret")

        for name, (query, _) in models.items():
            self.model(name, "unique_key='id', on_error='reject'", query)
        self.assertIn("ERROR=4", self.run_added(fails=True))
        self.assertEqual(self.value("SELECT count(*) FROM hevo.loads"), 6)
        for name, (query, option) in models.items():
            self.model(name, f"unique_key='id', {option}", query)
        self.run_added()
        self.assertEqual(self.sql("SELECT DISTINCT to_jsonb(h) ? 'secret' FROM shop.local h"), [(False,)])

    def test_contracts(self):
        self.sql("""CREATE TABLE plans (name text PRIMARY KEY); INSERT INTO plans VALUES ('free'), ('pro');
                    CREATE TABLE source AS SELECT 1 AS id, 'free' AS plan, 1 AS seats""")
        broken = {"added": ("*, 1 as extra", "enforced contract"), "empty": ("id, null as plan, seats", "not-null"),
                  "retyped": ("id, plan, seats::text", "enforced contract"),
                  "checked": ("id, plan, 0 as seats", "check constraint"),
                  "foreign": ("id, 'team' as plan, seats", "foreign key"),
                  "widened": ("id, plan, seats::bigint", "seats is integer, not bigint")}

        def write(columns_of, widened):
            for name in broken:
                self.model(name, "unique_key='id'", f"select {columns_of(name)} from public.source -- a comment")
            (self.project / "models" / "contracts.yml").write_text(json.dumps({"models": [
                {"name": name, "config": {"contract": {"enforced": True}}, "columns": [
                    {"name": "id", "data_type": "integer", "constraints": [{"type": "primary_key"}]},
                    {"name": "seats", "data_type": widened if name == "widened" else "integer",
                     "constraints": [{"type": "check", "expression": "seats > 0"}]},
                    {"name": "plan", "data_type": "text", "constraints": [
                        {"type": "not_null"}, {"type": "foreign_key", "expression": "public.plans (name)"}]}]}
                for name in broken]}))

        write(lambda name: "*", "integer")
        self.run_added()
        self.sql("UPDATE source SET plan = 'pro'")
        self.run_added()
        write(lambda name: broken[name][0], "bigint")
        output = self.run_added(fails=True)
        self.assertIn("ERROR=6", output)
        for name, (_, message) in broken.items():
            self.assertIn(message, output)
            self.assertEqual(self.sql(f'SELECT plan FROM shop."{name}" ORDER BY 1'), [("free",), ("pro",)])

    def test_no_other_materialization_destroys_a_history(self):
        self.sql("CREATE TABLE source AS SELECT 1 AS id, 'free' AS plan")
        others = ["table", "view", "incremental", "materialized_view"]
        for other in others:
            self.model(f"to_{other}", "unique_key='id'")
        self.run_added()
        for other in others:
            self.model(f"to_{other}", "unique_key='id'", materialized=other)
        for arguments in [], ["--full-refresh"]:
            self.assertIn("ERROR=4", self.run_added(*arguments, fails=True))
        for other in others:
            self.assertEqual(self.sql(f"SELECT plan, __hevo__is_active FROM shop.to_{other}"), [("free", True)])

    def test_a_clone_can_be_read_and_then_built(self):
        self.dbt("build")
        # dbt holds a clone to the contract, so this one lists the history's own columns too.
        columns = self.sql("""SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
                              WHERE attrelid = 'shop.customer_history'::regclass AND attnum > 0""")
        (self.project / "models" / "contract.yml").write_text(json.dumps({"models": [
            {"name": "customer_history", "config": {"contract": {"enforced": True}},
             "columns": [{"name": name, "data_type": type} for name, type in columns]}]}))
        self.dbt("run")
        shutil.copytree(self.project / "target", self.project / "state")
        profiles = self.project / "profiles.yml"
        profiles.write_text(profiles.read_text().replace("schema: shop", "schema: public"))
        self.dbt("clone", "--state", "state")
        self.assert_same_rows("TABLE public.customer_history", "TABLE shop.customer_history")
        self.dbt("run")
        self.assertEqual(self.value("SELECT count(*) FROM hevo.loads WHERE history = 'customer_history'::regclass"), 1)
        self.assertEqual(self.value("SELECT count(*) FROM public.current_customers"), 3)

    def test_names_are_quoted_as_the_project_says(self):
        self.sql("CREATE TABLE source AS SELECT 1 AS id")
        with open(self.project / "dbt_project.yml", "a") as project:
            project.write("quoting: {schema: false, identifier: false}\n")
        self.model("Mixed_Case", "unique_key='id'")
        self.model("reader", "", "select * from {{ ref('Mixed_Case') }}", materialized="view")
        for _ in range(2):
            self.run_added()
        self.assert_same_rows("TABLE shop.reader", "TABLE shop.mixed_case")

    def test_a_derived_history_is_derived_refreshed_and_replaced(self):
        self.sql("""CREATE TABLE source AS SELECT * FROM (VALUES (1, 10, date '2020-01-01', date '2021-01-01'),
                    (1, 20, '2021-01-01', NULL)) v (id, pay, since, until)""")
        self.model("salaries", "unique_key=['id', 'since']")
        self.model("through", "", "select id, pay from {{ ref('salaries') }}", materialized="view")
        options = "unique_key='id', meta={'periods': {'salaries': 'daterange(since, until)'}}"
        self.model("pay", options, "select id, pay from {{ ref('salaries') }} -- a comment", "derived_history")
        self.model("total", "unique_key='id'", "select id, sum(pay) from {{ ref('through') }} group by id",
                   "derived_history")
        (self.project / "models" / "contract.yml").write_text(json.dumps({"models": [
            {"name": "pay", "config": {"contract": {"enforced": True}}, "columns": [
                {"name": "id", "data_type": "integer"},
                {"name": "pay", "data_type": "integer",
                 "constraints": [{"type": "check", "expression": "pay > 0"}]}]}]}))
        pay = "SELECT pay, __hevo__valid_from::date::text FROM shop.pay ORDER BY 2"
        self.assertRegex(self.run_added("--empty"), r"shop\.pay .*\[derived")
        self.assertRegex(self.run_added(), r"shop\.pay .*\[replaced")
        self.assertEqual(self.sql(pay), [(10, "2020-01-01"), (20, "2021-01-01")])

        table = self.value("SELECT 'shop.total'::regclass::oid")
        self.sql("UPDATE source SET pay = 15 WHERE pay = 10")
        self.assertRegex(self.run_added(), r"shop\.pay .*\[load \d+")
        self.assertEqual(self.sql(pay), [(15, "2020-01-01"), (20, "2021-01-01")])
        # dbt has dropped the view beneath it, and made it again.
        self.assertEqual(self.sql("SELECT tableoid, sum FROM shop.total ORDER BY 2"), [(table, 30), (table, 35)])

        self.model("pay", options, "select id, -pay as pay from {{ ref('salaries') }}", "derived_history")
        self.assertIn("check constraint", self.run_added(fails=True))
        self.model("pay", options, "select id, 2 * pay as pay from {{ ref('salaries') }}", "derived_history")
        self.run_added()
        self.assertEqual(self.sql(pay), [(30, "2020-01-01"), (40, "2021-01-01")])

        self.model("salaries", "unique_key='id'", "select 1 as id", "derived_history")
        self.assertIn("is not a derived history", self.run_added(fails=True))
        self.assertEqual(self.value("SELECT count(*) FROM shop.salaries"), 3)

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
        self.assertEqual(self.run_added().count("3 staged, 2 added, 1 changed, 0 deleted"), 3)
        for name in SNAPSHOTS:
            current = "dbt_valid_to = '2040-01-01'" if name == "stamped" else "dbt_valid_to IS NULL"
            self.assert_same_rows(f"SELECT id, v, updated FROM shop.{name} WHERE {current}", "TABLE source")
            self.assertEqual(self.sql(f"""SELECT a.v || b.v FROM shop.{name} a JOIN shop.{name} b USING (id)
                                          WHERE id = 1 AND a.dbt_valid_to = b.dbt_valid_from ORDER BY 1"""),
                             [("ab",), ("bc",)])
            self.assert_sound(f"shop.{name}")
