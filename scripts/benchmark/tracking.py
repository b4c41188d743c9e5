"""What tracking costs an application: short transactions, bulk statements, and very long transactions."""
from growth import seconds_and_megabytes
from harness import Bench, print_table

KEYED = {"accounts": 1, "tellers": 10_000, "branches": 100_000}  # the accounts for each row
STATEMENTS = 10_000


def create(bench: Bench, table: str, rows: int, tracked: bool) -> None:
    bench.run(f"CREATE TABLE {table} (id integer, branch integer, balance integer, filler char(84))",
              f"INSERT INTO {table} SELECT id, id / 100000, 0, '' FROM generate_series(1, {rows}) id",
              f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    if tracked:
        bench.run(f"SELECT hevo.track(hevo.create_history('past_{table}', '{table}', audit => true), '{table}')",
                  f"VACUUM (FREEZE, ANALYZE) past_{table}")
    bench.run(f"VACUUM (FREEZE, ANALYZE) {table}")


def check_and_drop(bench: Bench, table: str) -> None:
    bench.expect(f"(SELECT sum(balance) FROM {table}) = "
                 f"(SELECT sum(balance) FROM past_{table} WHERE __hevo__is_active)")
    bench.run(f"DROP TABLE past_{table}, {table}")


def tpc_b(bench: Bench) -> list[float]:
    """pgbench's own script, on two sets of tables at once."""
    rows = {table: max(1, bench.rows // accounts) for table, accounts in KEYED.items()}
    for kind in ("plain", "tracked"):
        for table, count in rows.items():
            create(bench, f"{kind}_{table}", count, kind == "tracked")
    bench.run("CREATE TABLE journal (account integer, teller integer, branch integer, delta integer, at timestamp)")
    times = bench.microseconds(*("".join(f"\\set {table} random(1, {count})\n" for table, count in rows.items()) + f"""
        \\set delta random(-5000, 5000)
        BEGIN;
        UPDATE {kind}_accounts SET balance = balance + :delta WHERE id = :accounts;
        SELECT balance FROM {kind}_accounts WHERE id = :accounts;
        UPDATE {kind}_tellers SET balance = balance + :delta WHERE id = :tellers;
        UPDATE {kind}_branches SET balance = balance + :delta WHERE id = :branches;
        INSERT INTO journal VALUES (:accounts, :tellers, :branches, :delta, now());
        END;""" for kind in ("plain", "tracked")))
    for table in rows:
        check_and_drop(bench, f"tracked_{table}")
    bench.run(f"DROP TABLE journal, {', '.join(f'plain_{table}' for table in rows)}")
    return times


def one_row_statements(bench: Bench) -> list[float]:
    """Seconds for a plain table, a tracked one, and a tracked one with a flush after each statement."""
    seconds = []
    for tracked, then in ((False, ""), (True, ""), (True, "PERFORM hevo.flush();")):
        create(bench, "live", STATEMENTS, tracked)
        seconds.append(bench.seconds(f"""DO $$ BEGIN FOR n IN 1..{STATEMENTS} LOOP
            UPDATE live SET balance = n WHERE id = n; {then} END LOOP; END $$"""))
        if tracked:
            check_and_drop(bench, "live")
        else:
            bench.run("DROP TABLE live")
    return seconds


def one_transaction(bench: Bench, rows: int) -> list[float]:
    create(bench, "live", 0, True)
    figures = seconds_and_megabytes(bench, f"INSERT INTO live SELECT generate_series(1, {rows}), 0, 1")
    check_and_drop(bench, "live")
    return figures


def measure_tracking(bench: Bench) -> None:
    plain, tracked = bench.medians(lambda: tpc_b(bench))
    print_table(["TPC-B", "Plain, µs", "Tracked and audited, µs", "Share of the plain rate"],
                [["One client", f"{plain:.0f}", f"{tracked:.0f}", f"{plain / tracked:.2f}"]])

    plain, batched, flushed = bench.medians(lambda: one_row_statements(bench))
    print_table(["One transaction", "Plain, s", "Recorded at commit, s", "After each statement, s", "Gain"],
                [[f"{STATEMENTS:,} one-row updates", f"{plain:.3f}", f"{batched:.3f}", f"{flushed:.3f}",
                  f"{flushed / batched:.1f}×"]])

    print_table(["Rows that one transaction inserts", "s", "µs a row", "Memory, MB"],
                ([f"{rows:,}", f"{seconds:.1f}", f"{seconds / rows * 1e6:.2f}", f"{megabytes:.0f}"]
                 for rows in (bench.rows, 10 * bench.rows) for seconds, megabytes in [one_transaction(bench, rows)]))
