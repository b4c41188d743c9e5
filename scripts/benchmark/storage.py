"""Bytes on disk and in the log for each version."""
from collections.abc import Iterator

from harness import Bench, print_table
from loads import RACES

# With the memo table, and the private tables that all histories share.
HISTORY_SIZE = """SELECT pg_total_relation_size('history') + sum(pg_total_relation_size(oid))
                  FROM pg_class WHERE relnamespace = 'hevo_internal'::regnamespace AND relkind = 'r'"""


def costs(bench: Bench, table: str, size: str, statement: str) -> list[str]:
    def totals() -> list[float]:
        return [float(bench.value(query))
                for query in (f"SELECT count(*) FROM {table}", size, "SELECT pg_current_wal_insert_lsn() - '0/0'")]

    before = totals()
    bench.seconds(statement)
    versions, stored, logged = (now - then for now, then in zip(totals(), before))
    return [f"{stored / versions:,.0f}", f"{logged / versions:,.0f}"]


def measure_storage(bench: Bench) -> None:
    def rows() -> Iterator[list[str]]:
        for race in RACES[:4]:
            bench.new_plain_table(*race.before)
            theirs = costs(bench, "by_hand", "SELECT pg_total_relation_size('by_hand')", race.rival_statement)
            bench.new_history("history", *race.before)
            yield [race.name, *costs(bench, "history", HISTORY_SIZE, race.statement), *theirs]

    print_table(["Bytes for each new version", "Disk", "WAL", "Disk, tuned SQL", "WAL, tuned SQL"], rows())
