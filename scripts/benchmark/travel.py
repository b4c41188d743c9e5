"""Reading the past by travel_to, and finding and reverting a transaction."""
import time
from collections.abc import Iterator

from harness import Bench, print_table

LOOKUPS = 20_000
VERSIONS = 4
GROUPS = 15_000


def create(bench: Bench, table: str, rows: int) -> None:
    bench.run(f"CREATE TABLE {table} (id integer PRIMARY KEY, owner integer, balance integer, remark text)",
              f"INSERT INTO {table} SELECT id, id % {GROUPS}, 0, md5(id::text) FROM generate_series(1, {rows}) id",
              f"SELECT hevo.track(hevo.create_history('past_{table}', '{table}', audit => true), '{table}')",
              f"VACUUM (FREEZE, ANALYZE) {table}, past_{table}")


def repeated(bench: Bench, statement: str, times: int, at: str | None = None) -> float:
    """Microseconds for each run of a statement, in which {} is a number from 1 up. It includes the round trip."""
    with bench.connection.cursor() as cursor:
        cursor.execute("BEGIN" if at is None else f"BEGIN; SELECT hevo.travel_to({at})")
        began = time.perf_counter()
        for number in range(1, times + 1):
            cursor.execute(statement.format(number))
        seconds = time.perf_counter() - began
        cursor.execute("COMMIT")
    return seconds / times * 1e6


def row(name: str, unit: str, figures: list[float]) -> list[str]:
    first, second = figures
    return [name, f"{first:,.0f} {unit}", f"{second:,.0f} {unit}", f"{second / first:.2f}"]


def reads(bench: Bench) -> Iterator[list[str]]:
    records = bench.rows // VERSIONS
    create(bench, "live", records)
    moments = []
    for _ in range(VERSIONS - 1):
        bench.run("UPDATE live SET balance = balance + 1")
        moments.append(bench.value("SELECT quote_literal(clock_timestamp()) FROM pg_sleep(0.002)"))
    bench.run("VACUUM (FREEZE, ANALYZE) live, past_live")
    at = moments[0]
    lookup = f"SELECT balance FROM live WHERE id = 1 + {{}} * 7919 % {records}"

    never = Bench(bench.rows, bench.runs)
    loaded = Bench(bench.rows, bench.runs)
    loaded.run("SELECT hevo.id(1)")
    yield row("A lookup without the library, and with it but no travel", "µs",
              bench.medians(lambda: [repeated(one, lookup, LOOKUPS) for one in (never, loaded)]))
    never.connection.close()
    loaded.connection.close()

    bench.run("PREPARE lookup (integer) AS SELECT balance FROM live WHERE id = $1")
    prepared = f"EXECUTE lookup (1 + {{}} * 7919 % {records})"
    for name, statement in (("A lookup by key", lookup), ("The same, prepared", prepared)):
        yield row(f"{name}, live and under travel", "µs",
                  bench.medians(lambda: [repeated(bench, statement, LOOKUPS, moment) for moment in (None, at)]))
    bench.run("DEALLOCATE lookup")

    bench.run(f"BEGIN; SELECT hevo.travel_to({at})")
    bench.expect(f"sum(balance) = {records} FROM live")
    bench.run("COMMIT")
    yield row("A scan by `valid_at`, and under travel", "ms", bench.medians(lambda: [
        repeated(bench, f"SELECT sum(balance) FROM past_live h WHERE hevo.valid_at(h, {at})", 5) / 1000,
        repeated(bench, "SELECT sum(balance) FROM live", 5, at) / 1000]))
    bench.run("DROP TABLE past_live, live")


def trail_time(bench: Bench, transactions: int) -> list[float]:
    """Microseconds for one transaction by its id, and by its time. They are loaded, as commits take minutes."""
    bench.run("CREATE TABLE shape (id integer PRIMARY KEY, balance integer)",
              "SELECT hevo.create_history('audited', 'shape', audit => true)",
              f"""SELECT hevo.load('audited', query => $$
                  SELECT n % {transactions // 10} AS id, n AS balance, n::text AS __hevo__transaction,
                         timestamptz '2025-01-01' + n * interval '1 s' AS __hevo__source_modified_at
                  FROM generate_series(1, {transactions}) n $$)""", "VACUUM ANALYZE audited")
    start = "timestamptz '2025-01-01' + {0} * interval '7 s'"
    calls = ["hevo.trail(transaction => ({0} * 7)::text)", f"hevo.trail({start}, {start} + '1 s')"]
    for call in calls:
        bench.expect(f"count(*) = 1 FROM {call.format(5)}")
    times = bench.medians(lambda: [repeated(bench, f"SELECT * FROM {call}", 1000) for call in calls])
    bench.run("DROP TABLE audited, shape")
    return times


def change_and_revert(bench: Bench, statement: str) -> list[float]:
    create(bench, "live", 100_000)
    making = bench.seconds(statement)
    transaction = bench.value("SELECT transaction_id FROM hevo.trail() LIMIT 1")
    reverting = bench.seconds(f"SELECT hevo.revert('{transaction}')")
    bench.expect("count(*) = 100000 AND sum(balance) = 0 FROM live")
    bench.run("DROP TABLE past_live, live")
    return [1000 * making, 1000 * reverting]


def comparisons(bench: Bench) -> Iterator[list[str]]:
    yield from reads(bench)
    few, many = trail_time(bench, 10_000), trail_time(bench, bench.rows)
    for name, figures in zip(("id", "time"), zip(few, many)):
        yield row(f"`trail` of one transaction by its {name}, among 10,000 and among {bench.rows:,}", "µs",
                  list(figures))
    for name, statement in (("updates", "UPDATE live SET balance = 1"), ("deletes", "DELETE FROM live"),
                            ("inserts", "INSERT INTO live SELECT id + 100000, owner, 1, remark FROM live")):
        yield row(f"Making 100,000 {name}, and reverting them", "ms",
                  bench.medians(lambda: change_and_revert(bench, statement)))


def series_times(bench: Bench) -> Iterator[list[str]]:
    """Each record has twenty versions in a year."""
    bench.run("CREATE TABLE shape (id integer PRIMARY KEY, owner integer, balance integer)",
              "SELECT hevo.create_history('grouped', 'shape')",
              f"""SELECT hevo.load('grouped', query => $$
                  SELECT id, id % {GROUPS} AS owner, n AS balance, timestamptz '2025-01-01'
                         + (n * 18 + abs(hashint4(id * 20 + n)) % 18) * interval '24 h' AS __hevo__source_modified_at
                  FROM generate_series(1, {bench.rows // 20}) id, generate_series(0, 19) n $$)""",
              "VACUUM ANALYZE grouped")
    for step in ("1 month", "1 week"):
        instants = f"timestamptz '2025-01-01', '2025-12-31 12:00', '{step}'"
        queries = [f"""SELECT sum(records * total) FROM (SELECT count(*) AS records, sum(balance) AS total
                       FROM generate_series({instants}) at JOIN grouped h ON hevo.valid_at(h, at)
                       GROUP BY at, owner) s""",
                   f"SELECT sum(records * total) FROM hevo.series('grouped', {instants}, 'balance', '{{owner}}')"]
        bench.expect(f"({queries[0]}) = ({queries[1]})")
        yield row(f"{GROUPS:,} groups by {step[2:]}: a join, and `series`", "ms",
                  bench.medians(lambda: [1000 * bench.seconds(query) for query in queries]))
    bench.run("DROP TABLE grouped, shape")


def measure_travel(bench: Bench) -> None:
    print_table(["Two cases", "First", "Second", "Ratio"], comparisons(bench))


def measure_series(bench: Bench) -> None:
    print_table(["Two cases", "First", "Second", "Ratio"], series_times(bench))
