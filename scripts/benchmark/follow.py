"""hevo.sync from a second server: catching up against a subscription, the lag of a steady stream, and memory."""
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2

from harness import Bench, print_table

TABLE = "CREATE TABLE {} (id integer PRIMARY KEY, revision integer, name text, note text)"
ROWS = "SELECT i, 0, md5(i::text), 'renewal note for account ' || i FROM generate_series(1, {}) i"
SYNC = "CALL hevo.sync('bench')"
LAG_SECONDS = 15


def connect(dsn: str) -> Any:
    connection = psycopg2.connect(dsn)
    connection.autocommit = True
    return connection


class Source(Bench):
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.connection = connect(f"host={directory}")


@contextmanager
def source_server() -> Iterator[Source]:
    """With the settings of the first server, and run by its user."""
    user = Path(os.environ["PGHOST"]).owner() if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="hevo.") as directory:
        def control(program: str, *arguments: str) -> None:
            subprocess.run([program, "-D", "data", *arguments], user=user, cwd=directory, check=True,
                           stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(directory, user)
        control("initdb", "-N", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8")
        with Path(directory, "data/postgresql.conf").open("a") as file:
            file.write(Path(__file__).with_name("postgresql.conf").read_text())
            file.write(f"listen_addresses = ''\nunix_socket_directories = '{directory}'\n"
                       "wal_level = logical\nsynchronous_commit = off\n")
        control("pg_ctl", "-w", "-l", "log", "start")
        try:
            yield Source(directory)
        finally:
            control("pg_ctl", "-w", "-m", "immediate", "stop")


def wait_until(bench: Bench, condition: str) -> None:
    while not bench.value(f"SELECT {condition}"):
        time.sleep(0.01)


def write_backlog(source: Source, records: int, changes: int) -> int:
    """One-row transactions. Returns the revision that they set."""
    revision: int = source.value("SELECT max(revision) + 1 FROM account")
    source.run(f"""DO $$ BEGIN FOR i IN 1..{changes} LOOP
                       UPDATE account SET revision = {revision} WHERE id = 1 + i * 7919::bigint % {records};
                       COMMIT;
                   END LOOP; END $$""", "CHECKPOINT")
    return revision


def catch_up_times(bench: Bench, source: Source, records: int, changes: int, reads_ahead: bool) -> list[float]:
    """Seconds for a backlog: the subscription's, and ours."""
    bench.run("ALTER SUBSCRIPTION plain DISABLE", f"SET hevo.enable_read_ahead = {reads_ahead}")
    wait_until(source, "NOT bool_or(active) FROM pg_replication_slots")
    revision = write_backlog(source, records, changes)
    theirs = bench.seconds("ALTER SUBSCRIPTION plain ENABLE")
    began = time.perf_counter()
    wait_until(bench, f"revision = {revision} FROM account WHERE id = {1 + changes * 7919 % records}")
    theirs += time.perf_counter() - began
    ours = bench.seconds(SYNC)
    bench.expect(f"(SELECT count(*) FROM followed.account WHERE revision = {revision}) = "
                 f"(SELECT count(*) FROM account WHERE revision = {revision})")
    return [theirs, ours]


def lags(bench: Bench, source: Source, records: int) -> list[float]:
    """Milliseconds from a commit in the source until a reader here has seen it: the median and the 99th percentile."""
    script = f"\\set id random(1, {records})\nUPDATE account SET revision = revision + 1 WHERE id = :id;\n"
    newest = "SELECT max(load_id) FROM hevo_internal.loads WHERE history = '{}'".format(
        bench.value("SELECT id FROM hevo_internal.settings WHERE history::oid = 'followed.account'::regclass"))
    bench.run(SYNC, "CHECKPOINT")
    before = bench.value(newest)
    seen: dict[int, float] = {}
    with closing(connect("")) as connection, ThreadPoolExecutor() as pool:
        sync = pool.submit(connection.cursor().execute, f"CALL hevo.sync('bench', '{LAG_SECONDS + 3} s')")
        time.sleep(1)
        # A commit that does not wait for the disk is sent only once the source has flushed it, up to 200 ms later.
        writers = pool.submit(subprocess.run, ["pgbench", "-n", "-M", "prepared", "-c", "8", "-R", "1000",
                                               "-T", str(LAG_SECONDS), "-f", "-",
                                               f"host={source.directory} options='-c synchronous_commit=on'"],
                              input=script, text=True, check=True, stdout=subprocess.DEVNULL)
        while wait([sync], timeout=0.005).not_done:
            seen.setdefault(bench.value(newest), time.time())
        sync.result()
        writers.result()
    seen.setdefault(bench.value(newest), time.time())
    return list(bench.value(f"""
        SELECT percentile_cont('{{0.5, 0.99}}'::float8[]) WITHIN GROUP (ORDER BY 1000 * (
            (SELECT min(at) FROM unnest(ARRAY{list(seen)}, ARRAY{list(seen.values())}) seen (load, at)
             WHERE load >= __hevo__load_id) - extract(epoch FROM __hevo__source_modified_at)))
        FROM followed.account WHERE __hevo__load_id > {before}"""))


def cost_of_sync() -> tuple[float, float]:
    """Its seconds, and by how many megabytes the private memory of a new backend rises."""
    with closing(connect("")) as connection, ThreadPoolExecutor() as pool:
        status = Path(f"/proc/{connection.get_backend_pid()}/status")

        def megabytes() -> float:
            return int(re.findall(r"RssAnon:\s*(\d+)", status.read_text())[0]) / 1024

        peak = before = megabytes()
        began = time.perf_counter()
        sync = pool.submit(connection.cursor().execute, SYNC)
        while wait([sync], timeout=0.01).not_done:
            peak = max(peak, megabytes())
        sync.result()
        return time.perf_counter() - began, peak - before


def large_syncs(bench: Bench, source: Source, seconds_per_change: float) -> Iterator[list[str]]:
    copied, changed = 10 * bench.rows, 5 * bench.rows

    def row(name: str, rival: str, rival_seconds: float) -> list[str]:
        source.run("CHECKPOINT")
        bench.run("CHECKPOINT")
        seconds, megabytes = cost_of_sync()
        return [name, f"{seconds:.1f}", f"{megabytes:.0f}", rival, f"{seconds / rival_seconds:.2f}"]

    for server in bench, source:
        server.run(TABLE.format("large"), f"INSERT INTO large {ROWS.format(copied)}", "VACUUM large")
    bench.run(SYNC, "SELECT hevo.create_history('loaded', 'large')")
    load_seconds = bench.seconds("SELECT hevo.load('loaded', 'large', at => now())")
    bench.run("DROP TABLE loaded, large")
    source.run("ALTER PUBLICATION everything ADD TABLE large")
    yield row(f"A copy of {copied:,} rows", "`hevo.load` of them", load_seconds)
    source.run(f"UPDATE large SET revision = 1 WHERE id <= {changed}")
    yield row(f"A transaction of {changed:,} rows", "as many small ones", seconds_per_change * changed)
    bench.expect(f"count(*) = {copied + changed} FROM followed.large")


def measure_follow(bench: Bench) -> None:
    records, changes = bench.rows // 2, bench.rows // 10
    with source_server() as source:
        source.run(TABLE.format("account"), f"INSERT INTO account {ROWS.format(records)}",
                   "CREATE PUBLICATION everything FOR TABLE account")
        bench.run("CREATE EXTENSION postgres_fdw", "CREATE SCHEMA followed",
                  f"CREATE SERVER origin FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{source.directory}')",
                  "CREATE USER MAPPING FOR CURRENT_USER SERVER origin OPTIONS (user 'postgres')",
                  "SELECT hevo.follow('bench', 'origin', 'everything', 'followed')", SYNC,
                  # Otherwise a subscription that is enabled waits seconds for its worker.
                  "ALTER SYSTEM SET wal_retrieve_retry_interval = '10ms'", "SELECT pg_reload_conf()",
                  TABLE.format("account"),
                  f"CREATE SUBSCRIPTION plain CONNECTION 'host={source.directory} user=postgres' "
                  "PUBLICATION everything")
        wait_until(bench, "srsubstate = 'r' FROM pg_subscription_rel")
        theirs_too, waiting, theirs, ours = bench.medians(lambda: [
            *catch_up_times(bench, source, records, changes, False),
            *catch_up_times(bench, source, records, changes, True)])
        print_table(["Catching up", "Subscription, s", "hevo.sync, s", "Times faster"],
                    [[name, f"{rival:.2f}", f"{own:.2f}", f"{rival / own:.2f}"]
                     for name, rival, own in ((f"{changes:,} transactions", theirs, ours),
                                              ("with `hevo.enable_read_ahead` off", theirs_too, waiting))])
        bench.run("DROP SUBSCRIPTION plain", "DROP TABLE account")

        print_table(["Lag, ms", "Median", "99th percentile"],
                    [["1,000 transactions a second",
                      *(f"{lag:.0f}" for lag in bench.medians(lambda: lags(bench, source, records)))]])
        limit = bench.value("SHOW maintenance_work_mem")
        print_table([f"With maintenance_work_mem at {limit}", "Seconds", "Memory, MB", "Against", "Times as long"],
                    large_syncs(bench, source, ours / changes))
        bench.run("CALL hevo.unfollow('bench')", "DROP SCHEMA followed CASCADE", "DROP EXTENSION postgres_fdw CASCADE")
