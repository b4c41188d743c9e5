"""Random queries over three small inputs, nested to any depth, for test_derive.py.

Every relation has the integer columns a, b and c, so that any can stand in any place. A query has one right answer:
whatever depends on an order has a total one.
"""
from itertools import count

TABLES = ["people", "teams", "contracts"]


class Queries:
    def __init__(self, random):
        self.random = random
        self.numbers = count(1)

    def pick(self, *choices):
        return self.random.choice(choices)

    def alias(self):
        return f"t{next(self.numbers)}"

    def column(self, *aliases):
        return f"{self.pick(*aliases)}.{self.pick('a', 'a', 'b', 'b', 'c')}"

    def value(self, *aliases):
        one, other = self.column(*aliases), self.column(*aliases)
        return self.pick(one, one, one, one, f"coalesce({one}, {other})", f"({one} + {other}) % 4", f"{one} / 2",
                         f"nullif({one}, 1)", f"CASE WHEN {one} > {other} THEN 6 / ({one} - {other}) END")

    def test(self, *aliases):
        one, other = self.value(*aliases), self.value(*aliases)
        return self.pick(f"{one} <= {other}", f"{one} <> 1", f"{one} IS NOT NULL", f"({one} = {other} OR {one} > 1)")

    def link(self, left, right):
        equal = f"{self.column(left)} = {self.column(right)}"
        return self.pick(equal, equal, equal, f"{equal} AND {self.test(left, right)}",
                         f"{self.value(left)} = {self.value(right)}", f"{self.column(left)} < {self.column(right)}")

    def three(self, *aliases):
        return ", ".join(f"{self.value(*aliases)} AS {name}" for name in "abc")

    def aggregate(self, t):
        value = self.value(t)
        call = self.pick("count(*)", f"count({value})", f"sum({value})", f"sum({value}::numeric)", f"min({value})",
                         f"max({value})", f"avg({value})", f"bit_or({value})", f"count(DISTINCT {value})",
                         f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {value})")
        return self.pick(f"{call}::integer", f"{call}::integer", f"{call} FILTER (WHERE {self.test(t)})::integer")

    def source(self, depth, outer=None):
        """Returns a FROM item and its alias. It may refer to the row `outer`."""
        alias = self.alias()
        if outer and (depth <= 0 or self.random.random() < 0.6):
            inner, t = self.source(depth - 1)
            return f"(SELECT {t}.a, {t}.b, {t}.c FROM {inner} WHERE {self.link(outer, t)}) {alias}", alias
        if depth <= 0 or (not outer and self.random.random() < 0.25):
            return f"{self.pick(*TABLES)} {alias}", alias
        return f"({self.query(depth - 1, outer)}) {alias}", alias

    def query(self, depth, outer=None):
        make = self.pick(self.filter, self.join, self.join, self.comma_join, self.lateral, self.group, self.total,
                         self.distinct, self.distinct_on, self.set_operation, self.sublink, self.sublink, self.scalar,
                         self.window, self.limit, self.function, self.common_table)
        return make(depth, *self.source(depth, outer))

    def filter(self, depth, source, t):
        return f"SELECT {self.three(t)} FROM {source} WHERE {self.test(t)}"

    def join(self, depth, source, t):
        other, u = self.source(depth)
        kind = self.pick("INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL")
        if self.random.random() < 0.3:
            return f"SELECT a, {t}.b, {u}.c FROM {source} {kind} JOIN {other} USING (a)"
        link = f"{self.column(t)} = {self.column(u)} AND {self.test(t, u)}" if kind == "FULL" else self.link(t, u)
        return f"SELECT {self.three(t, u)} FROM {source} {kind} JOIN {other} ON {link}"

    def comma_join(self, depth, source, t):
        (second, u), (third, v) = self.source(depth - 1), self.source(depth - 1)
        return (f"SELECT {self.three(t, u, v)} FROM {source}, {second}, {third} "
                f"WHERE {self.link(t, v)} AND {self.link(v, u)}")

    def lateral(self, depth, source, t):
        other, u = self.source(depth, t)
        return f"SELECT {self.three(t, u)} FROM {source} {self.pick('INNER', 'LEFT')} JOIN LATERAL {other} ON true"

    def group(self, depth, source, t):
        second = self.pick(self.value(t), self.aggregate(t))
        groups = "1" if "::integer" in second else "1, 2"
        having = self.pick("", "", f"HAVING {self.aggregate(t)} > 1")
        return (f"SELECT {self.value(t)} AS a, {second} AS b, {self.aggregate(t)} AS c FROM {source} "
                f"GROUP BY {groups} {having}")

    def total(self, depth, source, t):
        return f"SELECT {self.aggregate(t)} AS a, {self.aggregate(t)} AS b, 1 AS c FROM {source}"

    def distinct(self, depth, source, t):
        return f"SELECT DISTINCT {self.three(t)} FROM {source}"

    def distinct_on(self, depth, source, t):
        first, second, third = self.random.sample("abc", 3)
        return f"SELECT DISTINCT ON ({first}) a, b, c FROM {source} ORDER BY {first}, {second} DESC, {third}"

    def set_operation(self, depth, source, t):
        other, u = self.source(depth)
        operation = f"{self.pick('UNION', 'INTERSECT', 'EXCEPT')} {self.pick('', 'ALL')}"
        return (f"SELECT {self.column(t)} AS a, {t}.b / 2 AS b, 0 AS c FROM {source} {operation} "
                f"SELECT {self.column(u)}, {u}.b / 2, 0 FROM {other}")

    def sublink(self, depth, source, t):
        other, u = self.source(depth, self.pick(t, None))
        rows = f"(SELECT {self.value(u)} FROM {other})"
        test = self.pick(f"EXISTS (SELECT FROM {other} WHERE {self.link(t, u)})", f"{self.value(t)} IN {rows}",
                         f"{self.value(t)} {self.pick('> ANY', '>= ALL')} {rows}",
                         f"{self.value(t)} IN (SELECT {self.aggregate(u)} FROM {other})",
                         f"EXISTS (SELECT FROM {other} HAVING {self.aggregate(u)} > 1)",
                         f"({t}.a, {t}.b) IN (SELECT {u}.b, {u}.a FROM {other})")
        return self.pick(f"SELECT a, b, c FROM {source} WHERE {test}", f"SELECT a, b, c FROM {source} WHERE NOT {test}",
                         f"SELECT a, b, c FROM {source} WHERE {test} OR {t}.c = 1",
                         f"SELECT a, b, ({test})::integer AS c FROM {source}")

    def scalar(self, depth, source, t):
        other, u = self.source(depth, self.pick(t, t, None))
        team = self.alias()
        value = self.pick(f"SELECT {self.aggregate(u)} FROM {other}", f"SELECT {u}.c FROM {other} ORDER BY 1 LIMIT 1",
                          f"SELECT {team}.b FROM teams {team} WHERE {team}.a = {self.column(t)}")
        return f"SELECT a, b, ({value}) AS c FROM {source}"

    def window(self, depth, source, t):
        over = self.pick("", f"PARTITION BY {self.value(t)}", f"PARTITION BY {t}.b")
        call = self.pick(f"rank() OVER ({over} ORDER BY {self.value(t)} DESC)", f"sum({t}.c) OVER ({over})",
                         f"lag({t}.c) OVER ({over} ORDER BY a, b, c)",
                         f"count(*) OVER ({over} ORDER BY {t}.a RANGE BETWEEN 1 PRECEDING AND CURRENT ROW)",
                         f"max({t}.c) OVER ({over} ORDER BY a, b, c ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING "
                         "EXCLUDE CURRENT ROW)")
        return f"SELECT a, b, {call}::integer AS c FROM {source}"

    def limit(self, depth, source, t):
        return f"SELECT a, b, c FROM {source} " + self.pick(
            "ORDER BY c DESC, b, a LIMIT 1", "ORDER BY b, c, a LIMIT 3 OFFSET 1",
            "ORDER BY b FETCH FIRST 2 ROWS WITH TIES")

    def function(self, depth, source, t):
        u = self.alias()
        return self.pick(f"SELECT a, generate_series(1, b % 4) AS b, c FROM {source}",
                         f"SELECT a, {u} AS b, c FROM {source}, generate_series(1, {t}.b % 4) {u}",
                         f"SELECT a, b, {u}.n AS c FROM {source} LEFT JOIN (VALUES (1), (2)) {u} (n) ON {u}.n <= {t}.c")

    def common_table(self, depth, source, t):
        name, u, v = self.alias(), self.alias(), self.alias()
        return (f"WITH {name} AS (SELECT a, b, c FROM {source}) "
                f"SELECT {self.three(u, v)} FROM {name} {u} JOIN {name} {v} ON {self.link(u, v)}")

    def keyed(self, depth):
        """Returns a query and its key. Its rows tell the whole bag of rows of a random one."""
        rows = self.query(depth)
        first, second, third = self.random.sample("abc", 3)
        bag = "string_agg((a, b, c)::text, '' ORDER BY a, b, c) AS bag"
        return self.pick(
            (f"SELECT {first}, {bag} FROM ({rows}) q WHERE {first} IS NOT NULL GROUP BY 1", [first]),
            (f"SELECT a, b, {bag} FROM ({rows}) q WHERE a + b IS NOT NULL GROUP BY 1, 2", ["a", "b"]),
            (f"SELECT coalesce({first}, -1) AS k, {bag} FROM ({rows}) q GROUP BY {first}", ["k"]))
