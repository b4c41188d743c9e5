"""How time and memory grow with the batch and with the history. Each row compares an easy case with a hard one."""
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from pathlib import Path
from statistics import median

from harness import DAY, Bench, print_table
from loads import DATA_COLUMNS, TAKEN, stage_initial, stage_snapshot

REPEATS = 15
later_days = count(1000)


def seconds_and_megabytes(bench: Bench, statement: str) -> list[float]:
    """On a new connection, whose peak of private memory is sampled every 10 ms."""
    fresh = Bench(bench.rows, bench.runs)
    fresh.run("SET maintenance_work_mem = '64MB'")
    status = Path(f"/proc/{fresh.value('SELECT pg_backend_pid()')}/status")
    peak = 0
    with ThreadPoolExecutor() as pool:
        seconds = pool.submit(fresh.seconds, statement)
        while wait([seconds], timeout=0.01).not_done:
            peak = max(peak, int(re.findall(r"RssAnon:\s*(\d+)", status.read_text())[0]))
    fresh.connection.close()
    return [seconds.result(), peak / 1024]


def load_afresh(bench: Bench, history: str, batch: str) -> list[float]:
    bench.new_history(history)
    return seconds_and_megabytes(bench, f"SELECT hevo.load('{history}', '{batch}')")


def load_then_snapshots(bench: Bench, history: str, batch: str, snapshot: str) -> list[float]:
    """The second snapshot has the server's own memory setting, and changes back what the first changed."""
    figures = load_afresh(bench, history, batch)
    bench.run(f"VACUUM ANALYZE {history}")
    figures += seconds_and_megabytes(bench, f"SELECT hevo.load_snapshot('{history}', '{snapshot}', {TAKEN})")
    bench.run(f"VACUUM ANALYZE {history}")
    return figures + [bench.seconds(f"SELECT hevo.load_snapshot('{history}', at => '2025-06-02 00:00+00', "
                                    f"query => 'SELECT {DATA_COLUMNS} FROM {batch}')")]


def comparison(name: str, easy: float, hard: float, unit: str, megabytes: float | None = None) -> list[str]:
    return [name, f"{easy:.3g} {unit}", f"{hard:.3g} {unit}", f"{hard / easy:.1f}",
            f"{megabytes:.0f} MB" if megabytes else ""]


def small_batches(bench: Bench, name: str, histories: tuple[str, str], size: int, arguments: str,
                  read_first: bool = False) -> list[str]:
    """`arguments` of change() may use i, and a {day} that is later for each batch."""
    times: list[list[float]] = [[], []]
    for _ in range(REPEATS):
        bench.stage_changes("few", size, arguments.format(day=next(later_days)))
        for history, figures in zip(histories, times):
            if read_first:
                bench.run(f"SELECT (SELECT max(seats) FROM {history} WHERE id = few.id) FROM few")
            figures.append(1000 * bench.seconds(f"SELECT hevo.load('{history}', 'few')"))
    return comparison(name, median(times[0]), median(times[1]), "ms")


def more_rows(bench: Bench) -> Iterator[list[str]]:
    rows = bench.rows
    stage_initial(bench, "large_batch", 10 * rows)
    stage_snapshot(bench, "large_snapshot", 10 * rows)
    load, _, snapshot, _, roomy, large_load, load_memory, large_snapshot, snapshot_memory, large_roomy = bench.medians(
        lambda: (load_then_snapshots(bench, "history", "initial", "snapshot")
                 + load_then_snapshots(bench, "large", "large_batch", "large_snapshot")))
    yield comparison(f"A load of {rows:,} rows, and of {10 * rows:,}", load, large_load, "s", load_memory)
    yield comparison("A snapshot of each", snapshot, large_snapshot, "s", snapshot_memory)
    yield comparison("The same, with 256 MB to work in", roomy, large_roomy, "s")

    stage_initial(bench, "small_batch", rows // 10)
    bench.new_history("history", "small_batch")
    for name, read_first in ((f"1,000 changes to {rows // 10:,} versions, and to {10 * rows:,}", True),
                             ("The same, with only the first in shared buffers", False)):
        yield small_batches(bench, name, ("history", "large"), 1000,
                            f"(i * 97 + {{day}}) % {rows // 10}, {{day}}, {{day}} * {DAY}", read_first)
    bench.run("DROP TABLE large, large_batch, large_snapshot, small_batch")


def one_key(bench: Bench) -> Iterator[list[str]]:
    events = 3 * bench.rows
    stage_initial(bench, "many_keys", events)
    bench.stage_changes("one_key", events, "0, i, i")
    spread, _, single, memory = bench.medians(
        lambda: load_afresh(bench, "history", "many_keys") + load_afresh(bench, "long", "one_key"))
    yield comparison(f"{events:,} events of different keys, and of one", spread, single, "s", memory)
    yield small_batches(bench, "A late event for a key of each", ("history", "long"), 1, "0, -4 * {day}, {day} + 0.5")
    bench.run("DROP TABLE long, many_keys, one_key")


def many_snapshots(bench: Bench) -> Iterator[list[str]]:
    bench.stage_changes("quiet", 1000, "i, 0, 0", DATA_COLUMNS)
    for history, snapshots in (("history", 1), ("daily", 1000)):
        bench.new_history(history)
        for day in range(snapshots):
            bench.run(f"SELECT hevo.load_snapshot('{history}', 'quiet', date '2025-01-01' + {day})")
    yield small_batches(bench, "1,000 changes after one snapshot, and after 1,000", ("history", "daily"), 1000,
                        f"i, {{day}}, {{day}} * {DAY}")
    bench.run("DROP TABLE daily, quiet")


def bad_rows(bench: Bench) -> Iterator[list[str]]:
    def seconds(seats: str, on_error: str, rejected: int) -> float:
        query = f"SELECT id, owner, tier, region, {seats} AS seats, balance, renews_at, remark FROM worded"
        bench.new_history("history")
        result = bench.seconds(f"SELECT hevo.load('history', query => '{query}', at => {TAKEN}, "
                               f"on_error => '{on_error}')")
        bench.expect(f"(SELECT count(*) FROM hevo.rejects) = {rejected}")
        return result

    bench.stage_changes("worded", bench.rows, "i, 0, 0",
                        "c.*, seats::text AS good, CASE i % 1000 WHEN 999 THEN 'many' ELSE seats::text END AS mixed")
    clean, dirty = bench.medians(lambda: [seconds("good", "stop", 0), seconds("mixed", "reject", bench.rows // 1000)])
    yield comparison("A clean load, and one that rejects a row in 1,000", clean, dirty, "s")
    bench.run("DROP TABLE worded")


def measure_growth(bench: Bench) -> None:
    print_table(["Two cases", "First", "Second", "Ratio", "Memory, second"],
                (row for part in (more_rows, one_key, many_snapshots, bad_rows) for row in part(bench)))
