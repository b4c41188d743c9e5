"""The connection, the clock and the printed tables that all sections share."""
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import psycopg2

DAY = 86400


class Bench:
    def __init__(self, rows: int, runs: int) -> None:
        self.rows = rows
        self.runs = runs
        self.connect()

    def connect(self) -> None:
        self.connection = psycopg2.connect("")
        self.connection.autocommit = True

    def run(self, *statements: str) -> None:
        with self.connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    def value(self, query: str) -> Any:
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchall()[0][0]

    def stage(self, name: str, query: str) -> None:
        self.run(f"CALL stage('{name}', $query${query}$query$)", f"VACUUM (FREEZE, ANALYZE) {name}")

    def stage_changes(self, name: str, count: int, arguments: str, columns: str = "c.*") -> None:
        """`arguments` are those of the SQL function change(), for i from 0."""
        self.stage(name, f"SELECT {columns} FROM generate_series(0, {count - 1}) i, change({arguments}) c")

    def new_history(self, name: str, *batches: str) -> None:
        self.run(f"CALL new_history('{name}')")
        for batch in batches:
            self.run(f"SELECT hevo.load('{name}', '{batch}')", f"VACUUM ANALYZE {name}")

    def new_plain_table(self, *batches: str) -> None:
        self.run("CALL new_plain_table('by_hand')")
        for batch in batches:
            self.run(f"CALL load_by_hand('{batch}')", "VACUUM ANALYZE by_hand")

    def seconds(self, statement: str) -> float:
        self.run("CHECKPOINT")
        began = time.perf_counter()
        self.run(statement)
        return time.perf_counter() - began

    def microseconds(self, *scripts: str) -> list[float]:
        """The mean time of each pgbench script. One client picks among them at random, so they share any noise."""
        with tempfile.TemporaryDirectory() as directory:
            files = [Path(directory, str(number)) for number in range(len(scripts))]
            for file, script in zip(files, scripts):
                file.write_text(script)
            # Waiting for the disk at each commit would hide every difference.
            report = subprocess.run(["pgbench", "-n", "-M", "prepared", "-T", "8", *(f"-f{file}" for file in files)],
                                    env={**os.environ, "PGOPTIONS": "-c synchronous_commit=off"}, text=True,
                                    check=True, stdout=subprocess.PIPE).stdout
        return [1000 * float(mean) for mean in re.findall(r" - latency average = ([0-9.]+) ms", report)]

    def medians(self, measure: Callable[[], Sequence[float]]) -> list[float]:
        """Rivals take turns within each run, so that a slow spell of the machine falls on all of them."""
        return [median(figures) for figures in zip(*(measure() for _ in range(self.runs)))]

    def expect(self, condition: str) -> None:
        if self.value(f"SELECT {condition}") is not True:
            sys.exit(f"wrong result: not {condition}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("|", " | ".join(header), "|")
    print("|---" + "|--:" * (len(header) - 1) + "|", flush=True)
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()
