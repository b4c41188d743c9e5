"""What it costs to look back past one late batch."""
from collections.abc import Iterator

from harness import DAY, Bench, print_table


def comparisons(bench: Bench) -> Iterator[list[str]]:
    def compare(name: str, plain: str, looking_back: str) -> list[str]:
        first, second = bench.medians(lambda: [1000 * bench.seconds(f"SELECT count(*) FROM {source}")
                                               for source in (plain, looking_back)])
        return [name, f"{first:.1f} ms", f"{second:.1f} ms", f"{second / first:.2f}"]

    bench.new_history("history", "backlog")
    moment = bench.value("SELECT quote_literal(clock_timestamp())")
    bench.stage_changes("few", 1000, f"i * 7, 99, (i % 9 + 0.5) * {DAY}")
    bench.run("SELECT hevo.load('history', 'few')", "VACUUM ANALYZE history",
              """CREATE FUNCTION all_rows() RETURNS SETOF history LANGUAGE plpgsql
                 AS 'BEGIN RETURN QUERY TABLE history; END'""")
    as_known, touched = f"hevo.as_known(NULL::history, {moment})", f"hevo.touched('history', {moment})"
    bench.expect(f"(SELECT count(*) FROM {as_known}) = {bench.rows} AND (SELECT count(*) FROM {touched}) = 1000")

    scan = "history WHERE __hevo__ingested_at IS NOT NULL"
    yield compare("A function that returns the table, and `as_known`", "all_rows()", as_known)
    yield compare("A scan, and `touched`", scan, touched)
    bench.run("CREATE INDEX ON history (__hevo__loaded_at)")
    yield compare("The same, with an index on `__hevo__loaded_at`", scan, touched)
    bench.run("DROP FUNCTION all_rows")


def measure_audit(bench: Bench) -> None:
    print_table(["Two cases", "First", "Second", "Ratio"], comparisons(bench))
