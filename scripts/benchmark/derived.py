"""Derived histories against SQL that is written for one query, and as their inputs grow."""
from collections.abc import Iterator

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
    bench.run("DROP TABLE IF EXISTS derived, contracts, tenants, tariffs CASCADE")
    for name, key, count, versions, columns in [
            ("contracts", "id", records, 10,
             f"i % {tenants} AS tenant, (i + n / 3) % 25 AS tariff, (i + n) % 7 AS units"),
            ("tenants", "tenant", tenants, 4, "'zone ' || (i + n / 2) % 10 AS zone, n AS rating"),
            ("tariffs", "tariff", 25, 4, "100 + i * 10 + n AS rate")]:
        bench.stage("events", f"""SELECT i AS {key}, {columns}, {spread(versions)} AS __hevo__source_modified_at
                                  FROM generate_series(0, {count - 1}) i, generate_series(0, {versions - 1}) n""")
        bench.run(f"SELECT hevo.load(hevo.create_history('{name}', 'events', '{{{key}}}'), 'events')",
                  f"VACUUM (FREEZE, ANALYZE) {name}")


def build(bench: Bench, name: str) -> float:
    bench.run("DROP TABLE IF EXISTS derived")
    seconds = bench.seconds(f"SELECT hevo.derive('derived', $${QUERIES[name]}$$, '{{k}}')")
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


def row(name: str, first: float, second: float) -> list[str]:
    return [name, f"{1000 * first:,.0f} ms", f"{1000 * second:,.0f} ms", f"{second / first:.3f}"]


def comparisons(bench: Bench) -> Iterator[list[str]]:
    def measure(records: int) -> dict[str, float]:
        make_inputs(bench, records)
        changes = Changes(bench, records)
        times = {}
        for name in QUERIES:
            times[f"build the {name}"] = bench.medians(lambda: [build(bench, name)])[0]
            if name not in BY_HAND:
                continue
            times[f"{name} by hand"] = bench.medians(lambda: [build_by_hand(bench, name)])[0]
            for kind in ("no", "recent", "late"):
                times[f"refresh the {name} after {kind} changes"] = bench.medians(lambda: [changes.refresh(kind)])[0]
        return times

    def load(count: int) -> list[float]:
        bench.run("DROP TABLE derived")
        alone = changes.load_recent(count)
        build(bench, "join")
        return [alone, changes.load_recent(count)]

    records = max(bench.rows // 10, 10000)
    small, large = measure(records // 10), measure(records)
    for job, seconds in large.items():
        for name in BY_HAND:
            if job.startswith((f"build the {name}", f"refresh the {name}")):
                yield row(f"Building the {name} by hand, and: {job}", large[f"{name} by hand"], seconds)
    for job in [*(f"build the {name}" for name in QUERIES), "refresh the join after late changes"]:
        yield row(f"At a tenth of the size and at all of it: {job}", small[job], large[job])
    changes = Changes(bench, records)
    changes.batches = 100
    for count in (1000, records // 10):
        yield row(f"Loading {count:,} changes, without and with a derived history", *bench.medians(lambda: load(count)))
    bench.run("DROP TABLE derived, written, contracts, tenants, tariffs")


def measure_derived(bench: Bench) -> None:
    print_table(["Two cases", "First", "Second", "Ratio"], comparisons(bench))
