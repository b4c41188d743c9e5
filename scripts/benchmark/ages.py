"""What a history's age costs: the same records and answers, with 20 days of past and with 200."""
import time
from collections.abc import Iterator
from typing import Any

from harness import DAY, Bench, print_table

AGES = {"young": 20, "old": 200}
LAST_DAY = 200


def day(number: float) -> str:
    return f"(timestamptz '2025-01-01 00:00+00' + interval '{number * DAY} s')"


HOUR = f"{day(195.5)}, {day(195.5 + 1 / 24)}"
JOIN = "SELECT sum(seats) FROM {0}_facts f JOIN {0} h ON h.id = f.id AND hevo.valid_at(h, f.at)"
JOBS = {
    "The state now": f"SELECT sum(seats) FROM {{0}} h WHERE hevo.valid_at(h, {day(LAST_DAY)})",
    "The state ten days ago": f"SELECT sum(seats) FROM {{0}} h WHERE hevo.valid_at(h, {day(190)})",
    "The same by `as_of`": f"SELECT sum(seats) FROM hevo.as_of(NULL::{{0}}, {day(190)})",
    "A join of ten facts a record": JOIN,
    "`changes` over an hour": f"SELECT count(*) FROM hevo.changes('{{0}}', NULL, {HOUR})",
    "`diff` over an hour": f"SELECT count(*) FROM hevo.diff('{{0}}', {HOUR})",
    "A snapshot": f"SELECT versions_added FROM hevo.load_snapshot('{{0}}', 'present', {day(LAST_DAY + 1)})",
    "Unloading a day": """SELECT versions_removed FROM hevo.unload('{0}', (
                              SELECT load_id FROM hevo.loads WHERE history = '{0}'::regclass AND label = 'day 190'))""",
}
RIVALS = {
    "The join, against `LATERAL`": (JOIN.format("old"), """
        SET LOCAL enable_memoize = off;
        SELECT sum(seats) FROM old_facts f CROSS JOIN LATERAL (
            SELECT * FROM (SELECT seats, __hevo__valid_to FROM old WHERE id = f.id AND __hevo__valid_from <= f.at
                           ORDER BY __hevo__valid_from DESC LIMIT 1) last
            WHERE __hevo__valid_to > f.at - interval '1 ms') h"""),
    "A daily `series`, against a running sum": (f"""
        SELECT labels ->> 'tier', at, records, total
        FROM hevo.series('old', {day(1)}, {day(LAST_DAY)}, '24 hours', 'balance', '{{tier}}') ORDER BY 1, 2""", f"""
        SELECT tier, {day(0)} + n * interval '24 hours', sum(records) OVER so_far, sum(total) OVER so_far
        FROM unnest('{{starter, standard, business, frozen}}'::text[]) tier
        CROSS JOIN generate_series(1, {LAST_DAY - 1}) n
        LEFT JOIN (SELECT tier, greatest(1, ceil(date_part('epoch', at - {day(0)}) / {DAY}))::integer AS n,
                          sum(sign) AS records, sum(sign * balance) AS total
                   FROM old, LATERAL (VALUES (1, __hevo__valid_from), (-1, __hevo__valid_to + '1 ms')) step (sign, at)
                   GROUP BY 1, 2) steps USING (tier, n)
        WINDOW so_far AS (PARTITION BY tier ORDER BY n) ORDER BY 1, 2"""),
}


def changes_of(number: int, records: int) -> str:
    """Each record changes once a day, at a second of its own."""
    return f"""SELECT c.* FROM generate_series(0, {records - 1}) i,
               change(i, i + {number}, {number} * {DAY} + mod(abs(hashint4(i * 1000 + {number})), {DAY})) c"""


def fill(bench: Bench, records: int) -> None:
    for name, days in AGES.items():
        bench.new_history(name)
        for number in range(LAST_DAY - days, LAST_DAY):
            changes = changes_of(number, records)
            bench.run(f"SELECT hevo.load('{name}', query => $${changes}$$, label => 'day {number}')")
        bench.run(f"VACUUM (FREEZE, ANALYZE) {name}")
        bench.stage(f"{name}_facts", f"""SELECT id, {day(LAST_DAY)} - random() * interval '{(days - 1) * DAY} s' AS at
                                         FROM {name}, generate_series(1, 10) WHERE __hevo__is_active""")
    bench.stage("present", """SELECT id, owner, tier, region, seats + (random() < 0.01)::integer AS seats, balance,
                                     renews_at, remark FROM old WHERE __hevo__is_active""")
    bench.stage("next_day", changes_of(LAST_DAY, records))


def undone(bench: Bench, query: str, skipping: bool = True) -> tuple[float, list[Any]]:
    """The milliseconds and the rows of a query on one core, in a transaction that is rolled back."""
    with bench.connection.cursor() as cursor:
        cursor.execute(f"""BEGIN; SET LOCAL max_parallel_workers_per_gather = 0;
                           SET LOCAL hevo.enable_skip_scan = {skipping}""")
        began = time.perf_counter()
        cursor.execute(query)
        result = 1000 * (time.perf_counter() - began), cursor.fetchall()
        cursor.execute("ROLLBACK")
    return result


def race(bench: Bench, *contenders: tuple[str, bool]) -> list[float]:
    """The contenders must give the same rows. That check also warms the cache."""
    first, *others = (undone(bench, *contender)[1] for contender in contenders)
    bench.expect(str(all(rows == first for rows in others)))
    return bench.medians(lambda: [undone(bench, *contender)[0] for contender in contenders])


def growth(bench: Bench) -> Iterator[list[str]]:
    for name, query in JOBS.items():
        (young, young_off), (old, old_off) = (race(bench, (query.format(age), True), (query.format(age), False))
                                              for age in AGES)
        yield [name, f"{young:,.0f}", f"{old:,.0f}", f"{old / young:.1f}", f"{young_off:,.0f}", f"{old_off:,.0f}"]


def rivals(bench: Bench) -> Iterator[list[str]]:
    for name, queries in RIVALS.items():
        ours, theirs = race(bench, *((query, True) for query in queries))
        yield [name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}"]


def leaf_reader(bench: Bench) -> Iterator[list[str]]:
    for name in "The state ten days ago", "A join of ten facts a record":
        off, on = race(bench, *((f"SET LOCAL hevo.enable_leaf_reader = {enabled}; {JOBS[name].format('old')}", True)
                                for enabled in (False, True)))
        yield [name, f"{off:,.0f}", f"{on:,.0f}", f"{1 - on / off:.0%}"]


def partial_index(bench: Bench) -> Iterator[list[str]]:
    def load(with_index: bool) -> float:
        bench.run("DROP INDEX IF EXISTS present_by_owner", "VACUUM young")
        if with_index:
            bench.run("CREATE INDEX present_by_owner ON young (owner) WHERE __hevo__is_active")
        return undone(bench, "SELECT hevo.load('young', 'next_day')")[0]

    yield ["A day's changes", *(f"{figure:,.0f}" for figure in bench.medians(lambda: [load(False), load(True)]))]


def measure_ages(bench: Bench) -> None:
    records = bench.rows // 100
    fill(bench, records)
    print_table([f"{records:,} records", "20 days, ms", "200 days, ms", "Ratio", "20 days, no skip scan",
                 "200 days, no skip scan"], growth(bench))
    print_table(["On 200 days", "hevo, ms", "SQL, ms", "Ratio"], rivals(bench))
    print_table(["`hevo.enable_leaf_reader`", "Off, ms", "On, ms", "Saved"], leaf_reader(bench))
    print_table(["Load", "ms", "With a partial index on is_active, ms"], partial_index(bench))
    bench.run("DROP TABLE young, old, young_facts, old_facts, present, next_day")
