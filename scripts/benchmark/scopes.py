"""What a snapshot of one tenant costs, and what very many of them cost later loads."""
from collections.abc import Iterator
from itertools import count
from statistics import median

from growth import REPEATS, comparison
from harness import Bench, print_table

TENANTS = 1000
NIGHTS = 100
FIRST_NIGHT = "date '2025-01-01'"


def new_history(bench: Bench, name: str, key: str, records: int) -> None:
    bench.stage("tenants", f"""SELECT i % {TENANTS} AS tenant, id, owner, tier, region, seats, balance, remark
                               FROM generate_series(0, {records - 1}) i, change(i, 0, 0)""")
    bench.run("CREATE INDEX ON tenants (tenant)", f"DROP TABLE IF EXISTS {name}",
              f"SELECT hevo.load_snapshot(hevo.create_history('{name}', 'tenants', '{key}'), 'tenants', {FIRST_NIGHT})",
              f"VACUUM ANALYZE {name}, tenants")


def snapshot_of(history: str, tenant: str, night: str) -> str:
    return f"""hevo.load_snapshot('{history}', query => 'SELECT * FROM tenants WHERE tenant = ' || {tenant},
                                  at => {FIRST_NIGHT} + {night}, scope => jsonb_build_object('tenant', {tenant}))"""


def one_tenant(bench: Bench) -> Iterator[list[str]]:
    for name, key in ("the key's first column", "{tenant, id}"), ("an indexed column", "{id}"):
        new_history(bench, "history", key, bench.rows)
        if key == "{id}":
            bench.run("CREATE INDEX ON history (tenant)")
        nights = count(1)
        part, whole = bench.medians(lambda: [
            bench.seconds(f"SELECT {snapshot_of('history', '7', str(next(nights)))}"),
            bench.seconds(f"SELECT hevo.load_snapshot('history', 'tenants', {FIRST_NIGHT} + {next(nights)})")])
        yield comparison(f"A snapshot of one tenant in {TENANTS:,}, by {name}, and of all", part, whole, "s")[:-1]


def many_snapshots(bench: Bench) -> Iterator[list[str]]:
    for history in "history", "nightly":
        new_history(bench, history, "{tenant, id}", 10 * TENANTS)
    for night in range(1, NIGHTS + 1):
        bench.run(f"SELECT FROM generate_series(0, {TENANTS - 1}) t, {snapshot_of('nightly', 't', str(night))}")
    bench.run("VACUUM ANALYZE")

    for name, day in ("in order", NIGHTS), ("a day late", NIGHTS - 1):
        times: list[list[float]] = [[], []]
        for _ in range(REPEATS):
            bench.stage("few", f"""SELECT DISTINCT ON (tenant) tenant, id, owner, tier, region, -1 AS seats,
                                       balance, remark,
                                       {FIRST_NIGHT} + {day} + interval '12 hours' AS __hevo__source_modified_at
                                   FROM tenants ORDER BY tenant, random()""")
            for history, figures in zip(("history", "nightly"), times):
                figures.append(1000 * bench.seconds(f"BEGIN; SELECT hevo.load('{history}', 'few'); ROLLBACK"))
        yield comparison(f"1,000 changes {name}, before and after {TENANTS * NIGHTS:,} such snapshots",
                         median(times[0]), median(times[1]), "ms")[:-1]
    bench.run("DROP TABLE nightly, tenants")


def measure_scopes(bench: Bench) -> None:
    print_table(["Two cases", "First", "Second", "Ratio"],
                (row for part in (one_tenant, many_snapshots) for row in part(bench)))
