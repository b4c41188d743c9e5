"""Runs the sections that scripts/bench is asked for, on the server that it has started."""
import argparse
from pathlib import Path

from ages import measure_ages
from audit import measure_audit
from chart import draw
from derived import measure_derived
from feeds import measure_feeds
from follow import measure_follow
from growth import measure_growth
from harness import Bench
from loads import measure_loads, stage_batches
from mechanisms import measure_mechanisms
from reads import measure_reads
from scopes import measure_scopes
from storage import measure_storage
from tracking import measure_tracking
from travel import measure_series, measure_travel
from triggers import measure_triggers

LATER_SECTIONS = {"storage": measure_storage, "reads": measure_reads, "ages": measure_ages, "growth": measure_growth,
                  "triggers": measure_triggers, "mechanisms": measure_mechanisms, "scopes": measure_scopes,
                  "feeds": measure_feeds, "follow": measure_follow, "audit": measure_audit,
                  "tracking": measure_tracking, "derived": measure_derived, "travel": measure_travel,
                  "series": measure_series}
SECTIONS = ["loads", *LATER_SECTIONS]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("sections", nargs="*", default=SECTIONS)
    arguments = parser.parse_args()
    if not set(arguments.sections) <= set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    if arguments.rows < 10_000 or arguments.runs < 1:
        parser.error("it takes at least 10000 rows and one run")
    if arguments.chart and "loads" not in arguments.sections:
        parser.error("the chart shows the loads section")
    return arguments


def main() -> None:
    arguments = read_arguments()
    bench = Bench(arguments.rows, arguments.runs)
    here = Path(__file__).parent
    bench.run("CREATE EXTENSION hevo_history", (here / "data.sql").read_text(), "CALL new_plain_table('by_hand')")
    stage_batches(bench)
    bench.run((here / "rivals.sql").read_text())
    print(f"PostgreSQL {bench.value('SHOW server_version')}, {bench.rows:,} rows, medians of {bench.runs}\n")

    if "loads" in arguments.sections:
        pairs = [(race.name, race.rival, theirs, ours) for race, theirs, ours in measure_loads(bench)]
        if arguments.chart:
            arguments.chart.write_text(draw(f"Seconds for a load, at {bench.rows:,} rows", pairs))
    for name, measure in LATER_SECTIONS.items():
        if name in arguments.sections:
            measure(bench)


main()
