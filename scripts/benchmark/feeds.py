"""Debezium's messages against SQL that takes them apart, and what following a log's order costs changes in order."""
from collections.abc import Iterator

from growth import comparison
from harness import Bench, print_table
from loads import Race, load, run_race

MESSAGES = """
    SELECT jsonb_build_object(
        'op', 'c', 'before', NULL, 'after', to_jsonb(i) - '{__hevo_op_type, __hevo__source_modified_at}'::text[],
        'source', jsonb_build_object('connector', 'postgresql', 'schema', 'public', 'table', 'accounts', 'lsn', 1,
                                     'ts_ms', (extract(epoch FROM __hevo__source_modified_at) * 1000)::bigint)) message
    FROM initial i"""
PARSED = """
    SELECT row.*, 'I' AS __hevo_op_type,
           to_timestamp((message #>> '{source, ts_ms}')::bigint / 1000.0) AS __hevo__source_modified_at
    FROM messages, jsonb_populate_record(NULL::snapshot, message -> 'after') row"""
DEBEZIUM = Race("Debezium messages", "`jsonb_populate_record` and tuned SQL", "CALL load_by_hand('parsed')",
                "SELECT hevo.load('history', 'messages', format => 'debezium')")


def messages(bench: Bench) -> Iterator[list[str]]:
    bench.stage("messages", MESSAGES)
    bench.run(f"CREATE VIEW parsed AS {PARSED}")
    theirs, ours, ratio = bench.medians(lambda: run_race(bench, DEBEZIUM))
    bench.run("DROP TABLE messages CASCADE")
    yield [DEBEZIUM.name, DEBEZIUM.rival, f"{theirs:.2f}", f"{ours:.2f}", f"{ratio:.1f}"]


def skews(bench: Bench) -> Iterator[list[str]]:
    def seconds(skew: str, batches: list[str]) -> float:
        bench.new_history("history")
        bench.run(f"SELECT hevo.alter_history('history', skew => '{skew}')")
        for batch in batches[:-1]:
            bench.run(load(f"logged_{batch}"), "VACUUM ANALYZE history")
        return bench.seconds(load(f"logged_{batches[-1]}"))

    for batch in "initial", "incremental":
        bench.stage(f"logged_{batch}", f"""
            SELECT *, extract(epoch FROM __hevo__source_modified_at)::bigint AS __hevo__sequence FROM {batch}""")
    for batches in ["initial"], ["initial", "incremental"]:
        without, skewed = bench.medians(lambda: [seconds("0", batches), seconds("1 hour", batches)])
        yield comparison(f"`{batches[-1]}` with no skew, and with one of an hour", without, skewed, "s")[:-1]
    bench.run("DROP TABLE logged_initial, logged_incremental")


def measure_feeds(bench: Bench) -> None:
    print_table(["Batch", "Rival", "Rival, s", "hevo_history, s", "Times faster"], messages(bench))
    print_table(["Two cases", "First", "Second", "Ratio"], skews(bench))
