"""A backend keeps an instant's scopes between snapshots. That must spare it work, and hide nothing from it."""
from psycopg2 import errors

from harness import DatabaseTest, connect


def snapshot(tenant, plan=0, ids=None):
    return f"""SELECT hevo.load_snapshot('history', at => '2024-02-01', scope => '{{"region": 1, "tenant": {tenant}}}',
                   query => 'SELECT 1 region, {tenant} tenant, unnest(ARRAY{ids or [tenant]}) id, {plan} plan')"""


class ScopesOfOneInstant(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.sql("""CREATE TABLE live AS SELECT 1 region, n tenant, n id, 0 plan FROM generate_series(1, 300) n;
                    SELECT hevo.load(hevo.create_history('history', 'live', '{id}'), 'live', '2024-01-01')""")
        self.other = connect(self.cursor.connection.info.dbname)
        self.addCleanup(self.other.connection.close)

    def test_each_reads_only_the_markers_that_are_new(self):
        read = "SELECT pg_stat_get_xact_tuples_fetched('hevo_internal.markers_pkey'::regclass) + " \
               "pg_stat_get_xact_tuples_fetched('hevo_internal.markers_by_load'::regclass)"
        self.sql("BEGIN")
        counts = []
        for tenant in range(1, 301):
            before = self.value(read)
            self.sql(snapshot(tenant, plan=1))
            counts.append(self.value(read) - before)
        self.assertEqual(counts[-1], counts[10])
        self.assertEqual(self.value("SELECT sum(plan) FROM history WHERE __hevo__is_active"), 300)

    def test_it_sees_the_scopes_of_another_connection(self):
        self.sql(snapshot(1))
        self.other.execute(snapshot(2, plan=1))
        with self.assertRaisesRegex(errors.UniqueViolation, "two scopes"):
            self.sql(snapshot(3, ids=[2, 3]))
        with self.assertRaisesRegex(errors.UniqueViolation, "another snapshot"):
            self.sql(snapshot(2, plan=2))

    def test_it_forgets_a_scope_that_was_rolled_back(self):
        self.sql(f"BEGIN; {snapshot(1, plan=1)}; {snapshot(2)}; ROLLBACK")
        self.sql(snapshot(1, plan=2))
        self.assertEqual(self.value("SELECT plan FROM history WHERE id = 1 AND __hevo__is_active"), 2)

    def test_it_forgets_a_scope_that_another_connection_took_back(self):
        self.sql(f"{snapshot(1, plan=1)}; {snapshot(2)}; {snapshot(3)}")
        self.other.execute("SELECT hevo.unload('history', min(load_id)) FROM hevo.loads WHERE kind = 'snapshot'")
        self.sql(snapshot(1, plan=2))
        self.assertEqual(self.value("SELECT plan FROM history WHERE id = 1 AND __hevo__is_active"), 2)
