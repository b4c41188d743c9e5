"""What each mechanism that only makes loads faster saves, with its setting on and off."""
import os
from collections.abc import Callable, Iterator
from itertools import count

from harness import DAY, Bench, print_table
from loads import DATA_COLUMNS, SNAPSHOT, load
from triggers import update_of_a_tenth

SMALL_MEMORY = "SET maintenance_work_mem = '64MB'"


def compare(bench: Bench, setting: str, workload: str, prepare: Callable[[], None], statement: str) -> list[str]:
    def seconds(enabled: bool) -> float:
        prepare()
        bench.run(f"SET hevo.{setting} = {enabled}")
        result = bench.seconds(statement)
        bench.run("RESET ALL")
        return result

    # The gains are small beside a shared machine's drift, which this order cancels.
    def on_and_off() -> list[float]:
        first, second, third, fourth = (seconds(enabled) for enabled in (True, False, False, True))
        return [(first + fourth) / 2, (second + third) / 2, 1 - (first + fourth) / (second + third)]

    on, off, saved = bench.medians(on_and_off)
    return [f"`hevo.{setting}`", workload, f"{off:.2f}", f"{on:.2f}", f"{saved:.0%}"]


def evict(bench: Bench) -> None:
    """A rewrite bypasses shared buffers, and the kernel can drop the pages once they are on disk."""
    bench.run("VACUUM FULL history", "CHECKPOINT")
    path = bench.value("SELECT current_setting('data_directory') || '/' || pg_relation_filepath('history')")
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def comparisons(bench: Bench) -> Iterator[list[str]]:
    days = count(1000)

    def stage_few_and_evict() -> None:
        day = next(days)
        bench.stage_changes("few", 1000, f"(i * 997 + {day}) % {bench.rows}, {day}, {day} * {DAY}")
        evict(bench)

    yield compare(bench, "enable_index_worker", "initial", lambda: bench.new_history("history"), load("initial"))
    yield compare(bench, "enable_wal_writer_wakeup", "initial", lambda: bench.new_history("history"), load("initial"))
    yield compare(bench, "enable_index_worker", "incremental", lambda: bench.new_history("history", "initial"),
                  load("incremental"))
    yield compare(bench, "enable_leaf_reader", "incremental", lambda: bench.new_history("history", "initial"),
                  load("incremental"))
    yield compare(bench, "enable_leaf_reader", "late", lambda: bench.new_history("history", "backlog"), load("late"))
    bench.new_history("history", "initial")
    undone = f"BEGIN; {SNAPSHOT}; ROLLBACK"
    yield compare(bench, "enable_scan_worker", "snapshot", lambda: bench.run(), undone)
    yield compare(bench, "enable_spill", "snapshot in 64 MB, with no worker",
                  lambda: bench.run(SMALL_MEMORY, "SET hevo.enable_scan_worker = off"), undone)
    yield compare(bench, "enable_prefetch", "1,000 changes to versions on disk", stage_few_and_evict, load("few"))
    bench.new_history("history")
    bench.run(f"CREATE TABLE live AS SELECT {DATA_COLUMNS} FROM initial", "ALTER TABLE live ADD PRIMARY KEY (id)",
              "SELECT hevo.track('history', 'live')")
    yield compare(bench, "enable_row_lock_reuse", "UPDATE of a tenth of a tracked table",
                  lambda: bench.run("VACUUM ANALYZE"),
                  f"BEGIN; {update_of_a_tenth('live')}; SELECT hevo.flush(); ROLLBACK")
    bench.run("DROP TABLE live")


def measure_mechanisms(bench: Bench) -> None:
    print_table(["Setting", "Load", "Off, s", "On, s", "Saved"], comparisons(bench))
