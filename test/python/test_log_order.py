"""Sources whose times are out of the order of their log, and keys that change places, through the server."""
import json
import random

from harness import DatabaseTest

VERSIONS = """SELECT id, state, __hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted, __hevo__source_modified_at
              FROM """


def mysql(op, row, second, position, server=1):
    source = {"connector": "mysql", "db": "shop", "table": "t", "ts_ms": (1735689600 + second) * 1000,
              "file": "bin.000001", "pos": position, "row": 0, "server_id": 0 if op == "r" else server}
    return {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else row, "source": source}


def postgres(op, key, state, second, lsn):
    message = mysql(op, {"id": key, "state": state}, second, 0)
    message["source"] = {"connector": "postgresql", "table": "t", "ts_ms": message["source"]["ts_ms"], "lsn": lsn}
    return message


class LogOrder(DatabaseTest):
    def create(self, history, skew=None, columns="id integer, state text"):
        self.sql(f"CREATE TABLE IF NOT EXISTS shape ({columns})")
        self.sql("SELECT hevo.create_history(%s, 'shape', '{id}', skew => %s)", history, skew)

    def load(self, history, messages):
        self.sql("DROP TABLE IF EXISTS inbox")
        self.sql("CREATE TABLE inbox AS SELECT jsonb_array_elements(%s)", json.dumps(messages))
        return self.step("SELECT * FROM hevo.load(%s, 'inbox', format => 'debezium')", history)[0]

    def active(self, history):
        return self.sql(f"SELECT id, state FROM {history} WHERE __hevo__is_active ORDER BY id")

    def test_any_batching_with_failovers_snapshot_rows_and_truncates(self):
        def scenario(chance):
            messages, latest, read_at = [], 3000, 0
            # Only a truncate must be later than all before it. A snapshot row is read up to three hours late.
            for position in range(1, 41):
                op = chance.choice("uuuuuuccdddrt")
                row = None if op == "t" else {"id": chance.randrange(3), "state": chance.choice("abc")}
                second = 600 * position + chance.randrange(4000)
                if op == "r":
                    second = read_at = max(read_at, second + chance.choice([0, 10000]))
                if op == "t" and max(latest, read_at) > 600 * position + 4000:
                    op, row = "d", {"id": 0}
                second = max(second, latest, read_at) if op == "t" else second
                latest = max(latest, second if op != "r" else 0)
                messages.append(mysql(op, row, second, position, 1 + position // 30))
            for history in "whole", "parts":
                self.create(history)
            self.load("whole", messages)
            chance.shuffle(messages)
            extra = self.load("parts", [mysql("u", {"id": 1, "state": "z"}, 3000, 0)]).load_id
            states = []
            for start in range(0, 40, 5):
                last = self.load("parts", messages[start:start + 5]).load_id
                states.append((self.value("SELECT clock_timestamp()"), sorted(self.sql(VERSIONS + "parts"))))
            self.sql("SELECT hevo.unload('parts', %s)", last)
            self.assertEqual(sorted(self.sql(VERSIONS + "parts")), states[-2][1])
            states.append((self.value("SELECT clock_timestamp()"), states[-2][1]))
            self.load("parts", messages[-5:])
            self.sql("SELECT hevo.unload('parts', %s)", extra)
            for moment, state in states:
                self.assertEqual(sorted(self.sql(VERSIONS + "hevo.as_known(NULL::parts, %s)", moment)), state)
            self.assert_same_rows(VERSIONS + "whole", VERSIONS + "parts")
            again = self.load("parts", messages)
            self.assertEqual((again.duplicates, again.versions_added, again.versions_changed), (40, 0, 0))
            self.assert_sound("parts")

        self.for_each_seed(15, scenario)

    def test_a_truncate_moves_the_events_of_a_record_that_it_does_not_meet(self):
        self.create("history")
        self.load("history", [mysql("c", {"id": 1, "state": "a"}, 0, 200), mysql("d", {"id": 1}, 5, 300)])
        self.load("history", [mysql("t", None, 10, 100)])
        self.assertEqual(self.sql("SELECT __hevo__valid_from::time::text, __hevo__valid_to::time::text FROM history"),
                         [("00:00:10", "00:00:10")])

    def test_the_setting_overrides_the_connectors_and_an_event_keeps_its_own(self):
        first = mysql("u", {"id": 1, "state": "first"}, 9, 100)
        second = mysql("u", {"id": 1, "state": "second"}, 0, 200)
        self.create("none", skew="0")
        self.load("none", [first, second])
        self.assertEqual(self.active("none"), [(1, "first")])

        self.create("narrowed")
        self.load("narrowed", [second])
        self.sql("SELECT hevo.alter_history('narrowed', skew => '0')")
        self.assertTrue(self.reports("moved 1 event", lambda: self.load("narrowed", [first])))
        self.assertEqual(self.active("narrowed"), [(1, "second")])

    def test_events_in_order_store_only_their_versions(self):
        self.create("history")
        self.load("history", [mysql("r", {"id": 1, "state": "read"}, 0, 1), mysql("u", {"id": 1, "state": "a"}, 1, 2)])
        self.load("history", [mysql("u", {"id": 1, "state": "b"}, 2, 3)])
        memos = self.value("SELECT hevo_internal.memo_table(s) FROM hevo_internal.settings s")
        self.assertEqual(self.sql(f"TABLE {memos}"), [])

    def test_a_key_with_more_events_than_wait_in_memory_at_once(self):
        self.create("history", skew="1 second")
        self.sql("""CREATE TABLE staged AS
                    SELECT 1 AS id, n::text AS state, n AS __hevo__sequence,
                           timestamptz '2025-01-01' + (n + 3 * (mod(n, 4) = 0)::integer) * interval '1 ms'
                               AS __hevo__source_modified_at
                    FROM generate_series(0, 99999) n;
                    SELECT hevo.load('history', 'staged')""")
        self.assertEqual(self.sql("SELECT count(*), bool_and(mod(state::integer, 4) = 3) FROM history"),
                         [(25000, True)])
        self.assert_sound("history")

    def test_keys_that_shift_after_the_source_has_dropped_a_column(self):
        self.create("history", columns="id integer, state text, dropped integer")
        inserts = [postgres("c", key, state, 0, key) for key, state in ((1, "a"), (2, "b"))]
        for insert in inserts:
            insert["after"]["dropped"] = 7
        # Both rows of key 2 have the same state, so only the dropped column could tell them apart.
        moves = [(1, 2, "b"), (2, 3, "b")]
        self.load("history", inserts + [postgres(op, key, state, 5, 10 + step)
                                        for step, (old, new, state) in enumerate(moves)
                                        for op, key in (("d", old), ("c", new))])
        self.assertEqual(self.sql("SELECT id, dropped FROM history WHERE __hevo__is_active ORDER BY id"),
                         [(2, None), (3, None)])

    def test_keys_that_shift_or_swap_in_any_order(self):
        inserts = [postgres("c", key, state, 0, key) for key, state in ((1, "a"), (2, "b"), (3, "c"))]
        for moves, expected in [([(1, 2, "a"), (2, 3, "b"), (3, 4, "c")], [(2, "a"), (3, "b"), (4, "c")]),
                                ([(1, 2, "a"), (2, 1, "b")], [(1, "b"), (2, "a"), (3, "c")]),
                                ([(1, 2, "a"), (2, 9, "a")], [(2, "b"), (3, "c"), (9, "a")])]:
            messages = inserts + [postgres(op, key, state, 5, 10 + step) for step, (old, new, state) in enumerate(moves)
                                  for op, key in (("d", old), ("c", new))]
            for seed in range(4):
                with self.subTest(moves=moves, seed=seed):
                    self.sql("DROP TABLE IF EXISTS history")
                    self.create("history", columns="id integer")
                    for message in random.Random(seed).sample(messages, len(messages)):
                        self.load("history", [message])
                    self.assertEqual(self.active("history"), expected)
