"""hevo.attach against a row trigger, and hevo.track against the periods extension."""
from dataclasses import dataclass

from harness import DAY, Bench, print_table
from loads import DATA_COLUMNS


@dataclass
class Watched:
    watcher: str
    table: str
    setup: tuple[str, ...] = ()
    closed_versions: str | None = None
    cleanup: tuple[str, ...] = ()


PLAIN = Watched("nothing", "plain")
TRACKED = Watched("hevo.track", "tracked", ("CALL new_history('history')", "SELECT hevo.track('history', 'tracked')"),
                  "history WHERE NOT __hevo__is_active")
PERIODS = Watched("periods", "versioned",
                  ("CREATE EXTENSION periods CASCADE", "SELECT periods.add_system_time_period('versioned')",
                   "SELECT periods.add_system_versioning('versioned')"), "versioned_history",
                  ("SELECT periods.drop_system_versioning('versioned', 'CASCADE', purge => true)",
                   "SELECT periods.drop_system_time_period('versioned')", "DROP EXTENSION periods"))


def insert_times(bench: Bench, versions_each: int) -> list[float]:
    """The versions come a day's batch at a time, as they would in life."""
    records = bench.rows // versions_each
    days = [f"day_{day}" for day in range(versions_each)]
    for day, name in enumerate(days):
        bench.stage_changes(name, records, f"i, {day}, {day * DAY}")
    bench.new_plain_table(*days)
    bench.new_history("history", *days)
    bench.run("CREATE TABLE for_trigger OF account_change", "CREATE TABLE for_attach OF account_change",
              "CREATE TRIGGER by_hand AFTER INSERT ON for_trigger FOR EACH ROW EXECUTE FUNCTION close_and_insert()",
              "SELECT hevo.attach('history', 'for_attach')", "CHECKPOINT")
    versions_of = {"for_trigger": "by_hand", "for_attach": "history"}
    times = bench.microseconds(*(f"""\\set serial random(0, {records - 1})
        \\set edits random(1, 1000000000)
        INSERT INTO {staged} SELECT * FROM change(:serial, :edits, extract(epoch FROM now() - '2024-01-01'))"""
                                 for staged in versions_of))
    for staged, versions in versions_of.items():
        # Two changes of a record within a millisecond are one version.
        bench.expect(f"(SELECT count(*) FROM {versions}) - {bench.rows} > 0.9 * (SELECT count(*) FROM {staged})")
    bench.run(f"DROP TABLE for_trigger, for_attach, {', '.join(days)}")
    return times


def update_of_a_tenth(table: str) -> str:
    return f"UPDATE {table} SET seats = seats + 1 WHERE extract(second FROM renews_at) < 6"


def update_times(bench: Bench, tables: list[Watched]) -> list[float]:
    """Seconds for one large UPDATE of each table, then microseconds for a one-row UPDATE of each."""
    seconds = []
    for live in tables:
        bench.run(f"CREATE TABLE {live.table} AS SELECT {DATA_COLUMNS} FROM initial",
                  f"ALTER TABLE {live.table} ADD PRIMARY KEY (id)", *live.setup, "VACUUM (FREEZE, ANALYZE)")
        seconds.append(bench.seconds(update_of_a_tenth(live.table)))
        if live.closed_versions:
            bench.expect(f"(SELECT count(*) FROM {live.closed_versions}) = "
                         f"(SELECT count(*) FROM {live.table} WHERE seats = 2)")
    # periods keeps a plan for each row that it has closed, and those would slow all that follows.
    bench.connection.close()
    bench.connect()
    microseconds = bench.microseconds(*(f"""\\set serial random(0, {bench.rows - 1})
        UPDATE {live.table} SET seats = seats + 1 WHERE id = (SELECT id FROM change(:serial, 0, 0))"""
                                        for live in tables))
    for live in tables:
        bench.run(*live.cleanup, f"DROP TABLE {live.table}")
    return seconds + microseconds


def measure_triggers(bench: Bench) -> None:
    print_table(["One-row INSERT, µs", "PL/pgSQL row trigger", "hevo.attach"],
                ([name, *(f"{time:.0f}" for time in bench.medians(lambda: insert_times(bench, versions_each)))]
                 for name, versions_each in (("Records with one version", 1), ("Records with ten", 10))))

    bench.run("CALL new_plain_table('by_hand')")
    has_periods = bench.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'periods'")
    tables = [PLAIN, TRACKED, PERIODS] if has_periods else [PLAIN, TRACKED]
    times = bench.medians(lambda: update_times(bench, tables))
    print_table(["A table watched by", "UPDATE of a tenth, s", "One-row UPDATE, µs"],
                ([live.watcher, f"{large:.2f}", f"{small:.0f}"]
                 for live, large, small in zip(tables, times, times[len(tables):])))
