"""What a feed cannot get right is refused, with a hint that works; and what was loaded once can be sent again."""
import itertools
import json

import psycopg2

from feeds import START, FeedTest, debezium, stripe, wal2json

HOUR = 3600
PLACEHOLDER = "__debezium_unavailable_value"
POSITIONS = {
    "postgresql": lambda n: {"lsn": n},
    "mysql": lambda n: {"file": "bin.000001", "pos": n, "row": 0, "server_id": 1},
    "sqlserver": lambda n: {"commit_lsn": f"0000002a:{n:08x}:0001"},
    "oracle": lambda n: {"scn": str(n)},
}


def logged(op, v, second, position, connector="mysql", id=1):
    return debezium(op, None if op == "t" else {"id": id, "v": v}, second, connector=connector,
                    **POSITIONS[connector](position))


class GuardTest(FeedTest):
    def setUp(self):
        super().setUp()
        self.create("id integer, v text")

    def assert_refused(self, pattern, *arguments, **options):
        before = self.sql("TABLE h"), self.sql("TABLE hevo.loads")
        with self.assertRaisesRegex(psycopg2.Error, f"(?s){pattern}"):
            self.load(*arguments, **options)
        self.assertEqual((self.sql("TABLE h"), self.sql("TABLE hevo.loads")), before)

    def versions(self):
        return self.sql(f"""SELECT v, extract(epoch FROM __hevo__valid_from)::integer - {START} FROM h
                            ORDER BY id, __hevo__valid_from""")


class OneObject(GuardTest):
    def of(self, table, id=1):
        schema, name = table.split(".")
        return {**wal2json("I", {"id": id, "v": table}, id, name), "schema": schema}

    def test_several_tables_need_an_object(self):
        for settings in "", ", evolve => false":
            self.create("id integer, v text", settings)
            messages = self.of("shop.a"), self.of("shop.b", 2)
            self.assert_refused('both "shop.a" and "shop.b".*object => \'shop.a\'', "wal2json", *messages)
            self.assertEqual(self.load("wal2json", *messages, object="shop.a").skipped, 1)
            self.assertEqual(self.load("wal2json", *messages, object="a, b").versions_added, 1)

    def test_another_table_than_before_must_be_named_once(self):
        self.load("wal2json", self.of("shop.a"))
        self.assert_refused('"shop.b".*fed from "shop.a".*object => \'shop.b\'', "wal2json", self.of("shop.b", 2))
        self.load("wal2json", self.of("shop.b", 2), object="shop.b")
        self.load("wal2json", self.of("shop.b", 3))
        self.assertEqual(self.load("wal2json", self.of("shop.a")).duplicates, 1)
        self.sql("TRUNCATE h")
        self.assertEqual(self.load("wal2json", self.of("shop.c")).versions_added, 1)

    def test_a_table_is_forgotten_with_the_last_load_that_may_have_brought_it(self):
        first = self.load("wal2json", self.of("shop.a")).load_id
        second = self.load("wal2json", self.of("shop.a", 2)).load_id
        self.sql("SELECT hevo.unload('h', %s)", first)
        self.assert_refused('fed from "shop.a"', "wal2json", self.of("shop.b", 3))
        self.sql("SELECT hevo.unload('h', %s)", second)
        self.assertEqual(self.load("wal2json", self.of("shop.b", 3)).versions_added, 1)
        self.assert_refused('fed from "shop.b"', "wal2json", self.of("shop.a", 4))

    def test_a_table_counts_only_once_a_row_of_it_is_loaded(self):
        self.assertEqual(self.load("wal2json", wal2json("I", {"other": 1}, table="a")).rejected, 1)
        self.sql("SELECT hevo.versions(NULL::h, query => %s, format => 'wal2json')",
                 """SELECT '{"action": "T", "table": "b", "timestamp": "2025-01-01 00:00+00"}'""")
        self.assertEqual(self.load("wal2json", self.of("shop.c")).versions_added, 1)

    def test_a_bare_name_is_of_one_schema(self):
        messages = self.of("old.a"), self.of("shop.a", 2)
        for object in "a", "A", "b, a":
            self.assert_refused('"old.a" and "shop.a"', "wal2json", *messages, object=object)
        self.load("wal2json", messages[0], object="a")
        self.assert_refused('"shop.a".*"old.a"', "wal2json", messages[1], object="a")
        for object in "*.a", "old.a, shop.a":
            self.assertEqual(self.load("wal2json", *messages, object=object).skipped, 0)

    def test_a_history_of_partitions_takes_no_other_table_unasked(self):
        self.load("wal2json", self.of("shop.a_1"), self.of("shop.a_2", 2), object="a_*")
        self.assert_refused(r'"shop.b".*"a_\*"', "wal2json", self.of("shop.b"))


class Stripe(GuardTest):
    def snapshot(self, *pages):
        self.sql("DROP TABLE IF EXISTS pages; CREATE TABLE pages (payload jsonb)")
        for number, (kind, more) in enumerate(pages):
            page = {"object": "list", "data": [{"object": kind, "id": number}] if kind else [], **more}
            self.sql("INSERT INTO pages VALUES (%s)", json.dumps(page))
        return self.value("""SELECT staged FROM hevo.load_snapshot('h', 'pages', clock_timestamp(), format => 'stripe',
                                                                   object => 'customer')""")

    def test_a_snapshot_needs_its_last_page(self):
        more, last = {"has_more": True}, {"has_more": False}
        for settings in "", ", evolve => false":
            self.create("id integer, object text", settings)
            for pages in ([("customer", more)] * 2, [("customer", more), ("invoice", last)],
                          [("customer", {"next_page_url": "/v2/next"})]):
                with self.assertRaisesRegex(psycopg2.Error, "lacks its last page"):
                    self.snapshot(*pages)
            self.assertEqual(self.snapshot(("customer", last), ("customer", more)), 2)
            self.assertEqual(self.snapshot(("customer", more), (None, last)), 2)

    def test_live_and_test_mode_do_not_mix(self):
        live = {**stripe("customer.created", {"object": "customer", "id": 1}), "livemode": True}
        self.assert_refused("live and test", "stripe", live, {"object": "customer", "id": 2, "livemode": False})
        skipped = {"object": "invoice", "id": 2, "livemode": False}
        self.assertEqual(self.load("stripe", live, skipped, object="customer").versions_added, 1)


class LogAndClock(GuardTest):
    def test_changes_outrank_a_snapshot_row_in_any_order(self):
        for connector in POSITIONS:
            messages = [logged("r", "read", 9 * HOUR, 500, connector), logged("u", "early", 0, 600, connector),
                        logged("u", PLACEHOLDER, 3 * HOUR, 700, connector)]
            for order in itertools.permutations(messages):
                with self.subTest(connector, order=order):
                    self.sql("TRUNCATE h")
                    loads = {message["source"]["ts_ms"]: self.load("debezium", message).load_id for message in order}
                    self.assertEqual(self.versions(), [("early", 9 * HOUR)])
                    self.sql("SELECT hevo.unload('h', %s)", loads[(START + 9 * HOUR) * 1000])
                    self.assertEqual(self.versions(), [("early", 0)])

    def test_a_change_that_a_snapshot_row_has_moved_is_a_repeat_and_can_be_unloaded(self):
        change = logged("u", "changed", 0, 600, "postgresql")
        first = self.load("debezium", change).load_id
        before = self.value("SELECT clock_timestamp()")
        self.load("debezium", logged("r", "read", 9 * HOUR, 500, "postgresql"))
        self.assertEqual(self.sql("SELECT __hevo__valid_from::time::text FROM hevo.as_known(NULL::h, %s)", before),
                         [("00:00:00",)])
        again = self.load("debezium", change)
        self.assertEqual(again.duplicates, 1)
        for load in again.load_id, first:
            self.sql("SELECT hevo.unload('h', %s)", load)
        self.assertEqual(self.versions(), [("read", 9 * HOUR)])

    def test_beyond_the_skew_the_hint_works_in_either_order(self):
        first, second = logged("u", "first", 5 * HOUR, 500), logged("d", "first", 0, 900)
        self.assert_refused(r"\(id\)=\(1\).*skew of at least '18000 seconds'", "debezium", first, second)
        load = self.load("debezium", second).load_id
        self.assert_refused(f"unload load {load}, set a skew", "debezium", first)
        self.sql("SELECT hevo.unload('h', %s), hevo.alter_history('h', skew => '18000 seconds')", load)
        self.load("debezium", second)
        self.load("debezium", first)
        self.assertEqual((self.versions(), self.active("v")), ([("first", 5 * HOUR)], []))

    def test_a_log_that_begins_again_needs_a_seal(self):
        for connector, op in ("mysql", "u"), ("mysql", "r"), ("postgresql", "r"):
            with self.subTest(connector, op=op):
                self.create("id integer, v text")
                self.load("debezium", logged("r", "a", 0, 800, connector), logged("u", "b", HOUR, 900, connector))
                self.assert_refused("hevo.seal", "debezium", logged(op, "c", 9 * HOUR, 4, connector))
                self.sql("SELECT hevo.seal('h', '2025-01-01 08:00')")
                self.load("debezium", logged(op, "c", 9 * HOUR, 4, connector))
                self.assertEqual(self.versions(), [("a", 0), ("b", HOUR), ("c", 9 * HOUR)])

    def test_a_truncate_that_would_have_to_move(self):
        for connector, op, second in ("mysql", "c", 12), ("mysql", "c", 9 * HOUR), ("postgresql", "r", 9 * HOUR):
            for row_is_first in True, False:
                with self.subTest(connector, second=second, row_is_first=row_is_first):
                    self.create("id integer, v text")
                    row, truncate = logged(op, "a", second, 500, connector), logged("t", None, 10, 900, connector)
                    load = self.load("debezium", row if row_is_first else truncate).load_id
                    self.assert_refused("give the truncate the time", "debezium", truncate if row_is_first else row)
                    self.sql("SELECT hevo.unload('h', %s)", load)
                    self.load("debezium", row, logged("t", None, second, 900, connector))
                    self.assertEqual((self.versions(), self.active("v")), ([("a", second)], []))

    def test_oracle_is_timed_by_its_commits(self):
        self.load("debezium", *(debezium("u", {"id": id, "v": "a"}, 5, connector="oracle", scn="9", commit_ts_ms=commit)
                                for id, commit in enumerate([(START + 70) * 1000, None, 0])))
        self.assertEqual(self.versions(), [("a", 70), ("a", 5), ("a", 5)])


class ChangedKeys(GuardTest):
    OLD = [logged("c", "one", 0, 10, "postgresql", 1), logged("c", "two", 0, 11, "postgresql", 2)]
    DELETES = [logged("d", None, 9, 20 + id, "postgresql", id) for id in (1, 2)]
    INSERTS = [logged("c", PLACEHOLDER, 9, 20 + id, "postgresql", 10 + id) for id in (1, 2)]

    def test_the_delete_may_be_anywhere_in_the_batch_or_in_an_earlier_one(self):
        for batches in ([self.INSERTS + self.DELETES + self.OLD], [self.DELETES, self.INSERTS, self.OLD],
                        [self.OLD + self.DELETES[:1], self.INSERTS + self.DELETES[1:]]):
            self.sql("TRUNCATE h")
            for batch in batches + [self.INSERTS, self.DELETES]:
                self.assertEqual(self.load("debezium", *batch).rejected, 0)
                self.assert_sound("h")
            self.assertEqual(self.active("id || v"), ["11one", "12two"])

    def test_an_insert_before_its_delete_is_a_bad_row_until_then(self):
        self.assertEqual(self.load("debezium", *self.OLD, *self.INSERTS).rejected, 2)
        self.assertIn("former key", self.reasons())
        self.load("debezium", *self.DELETES)
        self.load("debezium", *self.INSERTS)
        self.assertEqual(self.active("id || v"), ["11one", "12two"])

    def test_two_deletes_at_its_position_leave_it_a_bad_row(self):
        self.load("debezium", *self.OLD, self.DELETES[0], logged("d", None, 9, 21, "postgresql", 2))
        self.assertEqual(self.load("debezium", self.INSERTS[0]).rejected, 1)

    def test_a_history_with_no_key_has_no_former_one(self):
        self.sql("DROP TABLE h; SELECT hevo.create_history('h', 'shape', id_strategy => 'none')")
        self.assertEqual(self.load("debezium", *self.OLD, self.INSERTS[0]).rejected, 1)

    def test_it_can_be_sent_again_once_the_former_key_is_erased(self):
        self.load("debezium", *self.OLD, self.DELETES[0], self.INSERTS[0])
        self.sql("""SELECT hevo.erase('h', '{"id": 1}')""")
        self.assertEqual(self.load("debezium", self.INSERTS[0]).duplicates, 1)

    def test_a_preview_is_right_or_refused(self):
        self.create("id integer, v text, n integer")
        self.load("debezium", *self.OLD, debezium("d", {"id": 1}, 9, lsn=21), self.INSERTS[0])
        as_known = "SELECT v FROM hevo.as_known(NULL::h, %s) WHERE id = 11"
        before = self.value("SELECT clock_timestamp()")
        self.load("debezium", debezium("u", {"id": 1, "v": "one", "n": 5}, 3, lsn=15))
        self.assertEqual(self.sql(as_known, before), [("one",)])
        self.load("debezium", debezium("u", {"id": 1, "v": "late"}, 4, lsn=16))
        with self.assertRaisesRegex(psycopg2.errors.FeatureNotSupported, "former key"):
            self.sql(as_known, before)
