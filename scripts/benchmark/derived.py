"""Derived histories against SQL that is written for one query, and as their inputs grow."""
from collections.abc import Iterator

from growth import seconds_and_megabytes
from harness import Bench, print_table

JOINED = "FROM contracts JOIN tenants USING (tenant) JOIN tariffs USING (tariff)"
QUERIES = {  # each has the key `k`
    "join": f"SELECT id AS k, zone, units * rate AS fee {JOINED}",
    "totals": f"SELECT zone AS k, count(*) AS contracts, sum(units * rate) AS fee {JOINED} GROUP BY 1",
    "min and max of one group": "SELECT 1 AS k, min(id), max(units * id) FROM contracts",
    "outer join with one group": "SELECT id AS k, rate FROM contracts LEFT JOIN tariffs ON tariffs.tariff = id * 0",
    "outer join to one group": """SELECT tariffs.tariff AS k, count(id) FROM tariffs
                                  LEFT JOIN contracts ON tariffs.tariff = id * 0 GROUP BY 1""",
}

# These rely on there being no deletes, as a careful author's would.
OVERLAPS = """
    SELECT id, zone, units * rate AS fee,
           greatest(c.__hevo__valid_from, t.__hevo__valid_from, r.__hevo__valid_from) starts,
           least(c.__hevo__valid_to, t.__hevo__valid_to, r.__hevo__valid_to) + interval '1 ms' AS ends
    FROM contracts c JOIN tenants t USING (tenant) JOIN tariffs r USING (tariff)
    WHERE greatest(c.__hevo__valid_from, t.__hevo__valid_from) <= least(c.__hevo__valid_to, t.__hevo__valid_to)
      AND greatest(c.__hevo__valid_from, t.__hevo__valid_from, r.__hevo__valid_from)
          <= least(c.__hevo__valid_to, t.__hevo__valid_to, r.__hevo__valid_to)"""
BY_HAND = {
    "join": ("zone, fee", f"""
        SELECT id AS k, zone, fee, starts
        FROM (SELECT *, lag(zone) OVER w = zone AND lag(fee) OVER w = fee AS repeats FROM ({OVERLAPS}) o
              WINDOW w AS (PARTITION BY id ORDER BY starts)) o WHERE repeats IS NOT TRUE"""),
    "totals": ("contracts, fee", f"""
        SELECT zone AS k, sum(sum(step)) OVER w AS contracts, sum(sum(step * fee)) OVER w AS fee, at AS starts
        FROM ({OVERLAPS}) o, LATERAL (VALUES (starts, 1), (ends, -1)) edge (at, step) WHERE at < '9999-01-01'
        GROUP BY zone, at HAVING (sum(step), sum(step * fee)) <> (0, 0) WINDOW w AS (PARTITION BY zone ORDER BY at)"""),
}


def hour(expression: str) -> str:
    return f"timestamptz '2020-01-01' + round(({expression}) * 3600) * interval '1 second'"


def make_inputs(bench: Bench, records: int) -> None:
    """Contracts have ten versions in 10,000 hours, and tenants and tariffs four."""
    def spread(versions: int) -> str:
        return hour(f"{10000 / versions} * (n + sign(n) * (hashint4(i * 16 + n) & 65535) / 65536.0)")

    tenants = records // 3
    for name, key, count, versions, columns in [
            ("contracts", "id", records, 10,
             f"i % {tenants} AS tenant, (i + n / 3) % 25 AS tariff, (i + n) % 7 AS units"),
            ("tenants", "tenant", tenants, 4, "'zone ' || (i + n / 2) % 10 AS zone, n AS rating"),
            ("tariffs", "tariff", 25, 4, "100 + i * 10 + n AS rate")]:
        bench.stage("events", f"""SELECT i AS {key}, {columns}, {spread(versions)} AS __hevo__source_modified_at
                                  FROM generate_series(0, {count - 1}) i, generate_series(0, {versions - 1}) n""")
        bench.run(f"SELECT hevo.load(hevo.create_history('{name}', 'events', '{{{key}}}'), 'events')",
                  f"VACUUM (FREEZE, ANALYZE) {name}")


def derive(name: str) -> str:
    return f"SELECT hevo.derive('derived', $${QUERIES[name]}$$, '{{k}}')"


def build(bench: Bench, name: str) -> float:
    bench.run("DROP TABLE IF EXISTS derived")
    seconds = bench.seconds(derive(name))
    bench.run("VACUUM ANALYZE derived")
    return seconds


def build_by_hand(bench: Bench, name: str) -> float:
    columns, query = BY_HAND[name]
    bench.run("DROP TABLE IF EXISTS written", "CREATE TABLE written (LIKE derived INCLUDING INDEXES)")
    seconds = bench.seconds(f"""
        INSERT INTO written (k, {columns}, __hevo_id, __hevo__valid_from, __hevo__valid_to, __hevo__is_active,
                             __hevo__marked_deleted, __hevo_op_type, __hevo__source_modified_at, __hevo__ingested_at,
                             __hevo__loaded_at)
        SELECT k, {columns}, encode(sha256(k::text::bytea), 'hex'), starts,
               coalesce(lead(starts) OVER w - interval '1 ms', '9999-12-31 23:59:59+00'), lead(starts) OVER w IS NULL,
               false, 'U', starts, now(), now()
        FROM ({query}) q WINDOW w AS (PARTITION BY k ORDER BY starts)""")
    ours, theirs = (f"(SELECT sum(hashtext((k, {columns}, __hevo__valid_from, __hevo__valid_to)::text)) FROM {table})"
                    for table in ("derived", "written"))
    bench.expect(f"{ours} = {theirs}")
    return seconds


class Changes:
    """Loads changes to other contracts each time."""

    def __init__(self, bench: Bench, records: int) -> None:
        self.bench, self.records, self.batches = bench, records, 0

    def load(self, count: int, hours: str) -> float:
        self.batches += 1
        self.bench.stage("events", f"""
            SELECT id, id % {self.records // 3} AS tenant, id % 25 AS tariff, {10 + self.batches} AS units,
                   {hour(hours)} AS __hevo__source_modified_at
            FROM generate_series(0, {count - 1}) i,
                 LATERAL (SELECT (i * {self.records // count} + {self.batches}) % {self.records}) contract (id)""")
        return self.bench.seconds("SELECT hevo.load('contracts', 'events')")

    def load_recent(self, count: int) -> float:
        return self.load(count, f"{10000 + self.batches} + i / {count}.0")

    def refresh(self, kind: str) -> float:
        if kind == "recent":
            self.load_recent(1000)
        elif kind == "late":
            self.load(1000, f"i * 10 + {self.batches} / 100.0")
        return self.bench.seconds("SELECT hevo.refresh('derived')")


def in_schema(bench: Bench, schema: str, records: int) -> Changes:
    """Inputs of one size, with a connection of their own, so that two sizes can take turns."""
    own = Bench(bench.rows, bench.runs)
    own.run(f"CREATE SCHEMA {schema}", f"SET search_path = {schema}, public")
    make_inputs(own, records)
    return Changes(own, records)


def row(name: str, first: float, second: float) -> list[str]:
    return [name, f"{1000 * first:,.0f}", f"{1000 * second:,.0f}", f"{second / first:.3f}"]


def shares(large: Changes) -> Iterator[list[str]]:
    bench = large.bench
    for name in BY_HAND:
        built, by_hand = bench.medians(lambda: [build(bench, name), build_by_hand(bench, name)])
        yield row(f"`derive` the {name}", by_hand, built)
        for kind in ("no", "recent", "late"):
            yield row(f"`refresh` it after {kind} changes", by_hand, *bench.medians(lambda: [large.refresh(kind)]))


def growth(small: Changes, large: Changes) -> Iterator[list[str]]:
    bench = large.bench
    for name in QUERIES:
        first, second = bench.medians(lambda: [build(size.bench, name) for size in (small, large)])
        bench.run("DROP TABLE derived")
        _, megabytes = seconds_and_megabytes(bench, f"SET search_path = large; SET work_mem = '4MB'; {derive(name)}")
        yield [*row(f"`derive` the {name}", first, second), f"{megabytes:.0f}"]
    for size in small, large:
        build(size.bench, "join")
    late = bench.medians(lambda: [size.refresh("late") for size in (small, large)])
    yield [*row("`refresh` the join after late changes", *late), ""]


def loads(large: Changes) -> Iterator[list[str]]:
    def alone_and_watched(count: int) -> list[float]:
        large.bench.run("DROP TABLE derived")
        alone = large.load_recent(count)
        build(large.bench, "join")
        return [alone, large.load_recent(count)]

    for count in (1000, large.records // 10):
        yield row(f"{count:,} changes", *large.bench.medians(lambda: alone_and_watched(count)))


def measure_derived(bench: Bench) -> None:
    records = max(bench.rows // 10, 10000)
    small, large = in_schema(bench, "small", records // 10), in_schema(bench, "large", records)
    print_table(["Job", "Built by hand, ms", "This, ms", "Share"], shares(large))
    print_table(["Job", "A tenth, ms", "All, ms", "Ratio", "Memory, MB"], growth(small, large))
    print_table(["Loading an input", "Alone, ms", "With a derived history, ms", "Ratio"], loads(large))
    for size in small, large:
        size.bench.connection.close()
    bench.run("DROP SCHEMA small, large CASCADE")
