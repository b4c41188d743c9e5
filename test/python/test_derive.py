"""Derived histories of random queries, against PostgreSQL's own answer on the inputs as they were at each instant."""
from collections import Counter
from datetime import datetime, timedelta, timezone

from harness import DatabaseTest
from queries import TABLES, Queries

START = datetime(2025, 1, 1, tzinfo=timezone.utc)
MILLISECONDS = 9
PERIOD = "tstzrange(moment(since), moment(until))"


def moment(number):
    return START + timedelta(milliseconds=number)


class Inputs(DatabaseTest):
    """Three histories, of which `contracts` states its own periods. In schema `past`, their rows at one instant."""

    def start_afresh(self):
        super().start_afresh()
        self.loads = []
        self.step(f"""
            DROP SCHEMA IF EXISTS past CASCADE; CREATE SCHEMA past;
            CREATE FUNCTION moment(integer) RETURNS timestamptz LANGUAGE sql IMMUTABLE
            RETURN to_timestamp({START.timestamp()} + $1 / 1000.0);
            CREATE TYPE plain AS (a integer, b integer, c integer);
            CREATE TYPE dated AS (a integer, b integer, c integer, since integer, until integer);
            SELECT hevo.create_history('people', 'plain', '{{a}}');
            SELECT hevo.create_history('contracts', 'dated', '{{a}}');
            SELECT hevo.create_history('teams', 'plain', '{{a}}', time_type => 'timestamp', partitions => 2)""")
        at = "current_setting('past.at')::timestamptz"
        for name in TABLES:
            holds = f"__hevo__is_active AND {PERIOD} @> {at}" if name == "contracts" else f"hevo.valid_at(h, {at})"
            self.step(f"CREATE VIEW past.{name} AS SELECT a, b, c FROM {name} h WHERE {holds}")

    def change(self, random, rows=None):
        if self.loads and not rows and random.random() < 0.2:
            self.step("SELECT hevo.unload(%s, %s, force => true)", *self.loads.pop(random.randrange(len(self.loads))))
            return
        name = random.choice(TABLES) if not rows else TABLES[len(self.loads) % 3]
        events = {}
        for _ in range(rows or random.choice([1, 1, 3])):
            key, time, since = random.randrange(5), random.randrange(MILLISECONDS), random.randrange(MILLISECONDS)
            events[key, time] = (key, random.randrange(4), random.choice([0, 1, 2, 3, None]),
                                 random.choice([since, None]), random.choice([since + random.randrange(5), None]),
                                 random.choice("UUUD"), moment(time))
        values = ", ".join(self.cursor.mogrify("%s", [event]).decode() for event in events.values())
        dates = ", since::integer, until::integer" if name == "contracts" else ""
        query = (f"SELECT a, b, c::integer{dates}, __hevo_op_type, __hevo__source_modified_at FROM (VALUES {values}) "
                 "v (a, b, c, since, until, __hevo_op_type, __hevo__source_modified_at)")
        self.loads.append((name, self.step("SELECT load_id FROM hevo.load(%s, query => %s)", name, query)[0][0]))

    def derive(self, name, query, key):
        periods = f'{{"contracts": "{PERIOD}"}}' if " contracts " in query else "{}"
        self.step("SELECT hevo.derive(%s, %s, %s, %s)", name, query, key, periods)

    def assert_right(self, name, query, first=-1):
        """It has the query's rows at each instant, and a version only where a row begins."""
        self.sql(f"SET search_path = past; PREPARE answer AS {query}")
        columns = ", ".join(self.value("""SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
                                          WHERE attrelid = %s::regclass AND attnum > 0 AND attname !~ '^__hevo'""",
                                       f"public.{name}"))
        stored = self.sql(f"SELECT hevo.period(h) AS period, {columns} FROM public.{name} h "
                          "WHERE isfinite(__hevo__valid_from) UNION ALL "
                          f"SELECT tstzrange(NULL, upper(hevo.period(h))), {columns} FROM public.{name} h "
                          "WHERE NOT isfinite(__hevo__valid_from)")
        beginnings, before = 0, Counter()
        try:
            for at in map(moment, range(first, MILLISECONDS + 4)):
                rows = Counter(map(tuple, self.sql("SET past.at = %s; EXECUTE answer", str(at))))
                self.assertEqual(Counter(row[1:] for row in stored if at in row.period), rows, f"at {at}")
                beginnings, before = beginnings + (rows - before).total(), rows
        finally:
            self.sql("RESET search_path; DEALLOCATE answer")
        self.assertEqual(len(stored), beginnings)
        self.assert_sound(name)

    def assert_rebuild_writes_nothing(self, name):
        self.assertEqual(self.value("""SELECT versions_added + versions_changed + versions_removed
                                       FROM hevo.refresh(%s, rebuild => true)""", name), 0)


class RandomQueries(Inputs):
    def follow(self, random, depths):
        for _ in range(3):
            self.change(random, rows=9)
        queries = {f"derived_{number}": Queries(random).keyed(depth) for number, depth in enumerate(depths)}
        for name, (query, key) in queries.items():
            self.derive(name, query, key)
            self.assert_right(name, query)
        for _ in range(4):
            for _ in range(random.choice([1, 1, 3])):
                self.change(random)
            # Such a rebuild would hide a fault in the tracing.
            self.assertFalse(self.reports("cannot be traced", lambda: self.step("SELECT hevo.refresh()")))
            for name, (query, _) in queries.items():
                self.assert_right(name, query)
        for name in queries:
            self.assert_rebuild_writes_nothing(name)

    def test_nested_operators(self):
        self.for_each_seed(8, lambda random: self.follow(random, [0, 0, 1, 1, 2]))

    def test_chains_through_erasures_and_prunes(self):
        def scenario(random):
            for _ in range(3):
                self.change(random, rows=9)
            first = "SELECT p.a, t.b, p.c FROM people p LEFT JOIN teams t ON t.a = p.b"
            second = "SELECT coalesce(b, -1) AS b, count(*) AS n, max(c) AS top FROM {} f GROUP BY b"
            self.derive("first", first, ["a"])
            self.derive("second", second.format("first"), ["b"])
            self.change(random)
            self.step("SELECT hevo.erase('people', %s)", f'{{"a": {random.randrange(5)}}}')
            self.assert_right("second", second.format(f"({first})"))

            cut = random.randrange(1, MILLISECONDS)
            self.step("SELECT hevo.prune('teams', %s)", moment(cut))
            for _ in range(3):
                self.assert_right("first", first, cut - 1)
                self.assert_right("second", second.format(f"({first})"), cut - 1)
                self.step("""SELECT hevo.load('people', at => %s, query => %s), hevo.refresh('second')""",
                          moment(random.randrange(MILLISECONDS)) + timedelta(microseconds=random.randrange(1000)),
                          f"SELECT {random.randrange(5)} a, {random.randrange(4)} b, {random.randrange(4)} c")
            self.assert_rebuild_writes_nothing("second")
        self.for_each_seed(4, scenario)


class LargeGroups(DatabaseTest):
    def test_rows_in_force_that_outgrow_memory(self):
        self.sql("""CREATE TYPE shape AS (id integer, amount numeric, note text, since integer, until integer);
                    SELECT hevo.create_history('rows', 'shape', '{id}');
                    SELECT hevo.load('rows', at => now(), query => $$
                        SELECT id, id / 8.0 AS amount, md5(id::text) AS note, id % 97 AS since, 100 + id % 89 AS until
                        FROM generate_series(1, 6000) id $$);
                    SET work_mem = '64kB'""")
        totals = "count(*) AS n, sum(amount) AS total, avg(amount) AS mean, min(note) AS first, max(id) AS last"
        period = "daterange(date '2025-01-01' + since, date '2025-01-01' + until)"
        # The first sweep's result is swept again.
        self.assertTrue(self.reports("FROM (TABLE stage_1) x ORDER BY", lambda: self.sql(
            "SET client_min_messages = debug2;"
            "SELECT hevo.derive('totals', %s, '{odd}', jsonb_build_object('rows', %s))",
            f"SELECT id % 2 AS odd, {totals} FROM rows GROUP BY 1", period)))
        days = "generate_series(date '2024-12-31', '2025-07-20', '1 day') day"
        self.assert_same_rows(
            f"""SELECT day, odd, n, total, mean::numeric(20, 9), first, last
                FROM {days} JOIN totals t ON hevo.valid_at(t, day)""",
            f"""SELECT day, odd, n, total, mean::numeric(20, 9), first, last FROM (
                    SELECT day, id % 2 AS odd, {totals}
                    FROM {days} JOIN rows ON {period} @> day::date GROUP BY 1, 2) t""")
