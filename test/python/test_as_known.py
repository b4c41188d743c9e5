"""Every earlier state of a history can be read again, or is refused."""
import json
from collections import Counter

import psycopg2

from harness import DatabaseTest

PROMISED = "id, zone, plan, __hevo_id, __hevo__valid_from, __hevo__valid_to, __hevo__is_active, __hevo__marked_deleted"
COLUMNS = "id integer, zone text, plan text"


def instant(milliseconds):
    return f"2024-01-01 00:00:00.{milliseconds:03}+00"


class Story:
    """Few keys, values and instants, so that loads and unloads meet in every way."""

    def __init__(self, test, rng):
        self.test, self.rng = test, rng
        self.loads, self.states = [], []
        self.serials = iter(range(100))
        test.step(f"CREATE TABLE live ({COLUMNS}, PRIMARY KEY (id))")
        test.step("""SELECT hevo.create_history('history', 'live', partial => %s, long_key => %s, partitions => %s,
                                                skew => %s, time_type => %s)""",
                  rng.random() < 0.2, rng.random() < 0.2, rng.choice([None, None, 2]),
                  rng.choice([None, "3 milliseconds"]), rng.choice(["timestamptz", "timestamp"]))
        if rng.random() < 0.3:
            test.step("ALTER TABLE history ADD surrogate serial")

    def row(self, key):
        return {"id": key, "zone": self.rng.choice(["eu", "eu", "us"]), "plan": self.rng.choice(["a", "a", "b", None])}

    def send(self, call, rows, *arguments, columns=COLUMNS):
        query = f"SELECT * FROM json_to_recordset('{json.dumps(rows)}') r({columns})"
        try:
            self.loads.append(self.test.step(f"SELECT load_id FROM hevo.{call}", query, *arguments)[0][0])
        except (psycopg2.errors.UniqueViolation, psycopg2.errors.ExclusionViolation):
            self.test.statements.pop()  # it meets another snapshot of its instant

    def position(self, milliseconds, lead):
        """In a log that is ahead of the clock by no more than the skew, and not at all for a truncate."""
        return 100 * (milliseconds + lead) + next(self.serials)

    def load_changes(self):
        rng = self.rng
        rows = [{**self.row(rng.randrange(3)), "__hevo_op_type": rng.choice("UUUD"),
                 "__hevo__source_modified_at": instant(at), "__hevo__sequence": self.position(at, rng.randrange(4))}
                for at in rng.choices(range(12), k=rng.choice([1, 2, 5]))]
        self.send("load('history', query => %s)", rows, columns=f"""{COLUMNS}, __hevo_op_type text,
                  __hevo__source_modified_at timestamptz, __hevo__sequence bigint""")

    def load_truncate(self):
        at = self.rng.randrange(12)
        message = {"action": "T", "table": "live", "timestamp": instant(at), "lsn": f"0/{self.position(at, 0):X}"}
        self.send("load('history', query => %s, format => 'wal2json')", [{"payload": message}], columns="payload json")

    def load_snapshot(self):
        rng = self.rng
        zone = rng.choice([None, "eu", "us"])
        rows = [row for row in map(self.row, range(3)) if rng.random() < 0.8 and zone in (None, row["zone"])]
        self.send("load_snapshot('history', query => %s, at => %s, scope => %s, allow_empty => true)", rows,
                  instant(rng.randrange(0, 12, 3)), zone and json.dumps({"zone": zone}))

    def unload(self):
        if self.loads:
            self.test.step("SELECT hevo.unload('history', %s, force => true)", self.rng.choice(self.loads))

    def write_tracked(self):
        if not self.test.value("SELECT fed_by FROM hevo.status"):
            self.test.step("SELECT hevo.track('history', 'live')")
            return
        row = self.row(self.rng.randrange(3))
        self.test.step(self.rng.choice([
            "DELETE FROM live WHERE id = {id}",
            "INSERT INTO live VALUES ({id}, '{zone}', '{plan}') ON CONFLICT (id) DO UPDATE SET plan = '{plan}'"
        ]).format(**row))

    def versions(self, relation, *parameters):
        return Counter(self.test.sql(f"SELECT {PROMISED} FROM {relation}", *parameters))

    def note_state(self):
        # A tracked change can be stamped a millisecond ahead of the clock.
        self.test.sql("SELECT pg_sleep(0.002) FROM hevo.status WHERE fed_by <> '{}'")
        self.states.append((self.test.value("SELECT clock_timestamp()"), self.versions("history")))
        self.test.statements.append(f"-- state {len(self.states) - 1}")

    def check(self):
        test, now = self.test, self.states[-1][1]
        for number, (moment, state) in enumerate(self.states):
            test.assertEqual(self.versions("hevo.as_known(NULL::history, %s)", moment), state, f"state {number}")
            touched = {key["id"] for key, in test.sql("SELECT * FROM hevo.touched('history', %s)", moment)}
            test.assertLessEqual({version.id for version in (state - now) + (now - state)}, touched, f"state {number}")
        test.assertEqual(touched, set())


class AsKnown(DatabaseTest):
    def load(self, plan, at, history="history"):
        return self.value("SELECT load_id FROM hevo.load(%s, query => %s, at => %s)", history,
                          f"SELECT 1 AS id, '{plan}' AS plan", at)

    def now(self):
        return self.value("SELECT clock_timestamp()")

    def plans(self, moment):
        return [plan for plan, in self.sql("SELECT plan FROM hevo.as_known(NULL::history, %s) ORDER BY 1", moment)]

    def create(self, arguments="key => '{id}'"):
        self.sql("CREATE TABLE live (id integer, plan text)")
        self.sql(f"SELECT hevo.create_history('history', 'live', {arguments})")

    def assert_refused(self, moment, reason):
        with self.assertRaisesRegex(psycopg2.errors.ObjectNotInPrerequisiteState, reason):
            self.plans(moment)

    def test_any_mix_of_loads(self):
        def run(rng):
            story = Story(self, rng)
            weights = {story.load_changes: 6, story.load_snapshot: rng.choice([0, 3, 6]), story.unload: 3,
                       story.load_truncate: rng.choice([0, 1]), story.write_tracked: rng.choice([0, 0, 4])}
            story.note_state()
            for action in rng.choices(list(weights), weights.values(), k=14):
                action()
                story.note_state()
            story.check()
            self.assert_sound("history")

        self.for_each_seed(40, run)

    def test_a_history_with_neither_key_nor_id(self):
        self.create("id_strategy => 'none'")
        first = self.load("a", "2024-01-01")
        then = self.now()
        self.load("b", "2024-01-01")
        self.sql("SELECT hevo.unload('history', %s)", first)
        self.assertEqual((self.plans(then), self.plans(self.now())), (["a"], ["b"]))

    def test_a_seal_refuses_only_the_moments_that_it_has_freed(self):
        self.create()
        self.load("a", "2024-01-01")
        before_late = self.now()
        late = self.load("b", "2024-01-02")
        before_unload = self.now()
        self.sql("SELECT hevo.unload('history', %s)", late)
        before_recent = self.now()
        self.load("c", "2024-03-01")
        self.sql("SELECT hevo.seal('history', '2024-01-02')")
        self.assertEqual(self.plans(before_unload), ["a", "b"])
        self.sql("SELECT hevo.seal('history', '2024-02-01')")
        self.assert_refused(before_late, "seal")
        self.assert_refused(before_unload, "seal")
        self.assertEqual(self.plans(before_recent), ["a"])

    def test_a_seal_between_the_own_time_of_an_event_and_the_time_that_it_moved_to(self):
        def load(plan, sequence, at):
            return self.value("SELECT load_id FROM hevo.load('history', query => %s, at => %s)",
                              f"SELECT 1 id, '{plan}' plan, {sequence} __hevo__sequence", f"2024-01-01 {at}")

        for unloads in False, True:
            self.start_afresh()
            self.create()
            self.sql("SELECT hevo.alter_history('history', skew => '1 hour')")
            load("first", 1, "10:20")
            moved = load("third", 3, "10:00")
            then = self.now()
            self.sql("SELECT hevo.unload('history', %s)", moved) if unloads else load("second", 2, "10:40")
            self.sql("SELECT hevo.seal('history', '2024-01-01 10:10')")
            self.assert_refused(then, "seal")

    def test_a_seal_over_tracked_changes(self):
        for change in "UPDATE live SET plan = 'b'", "DELETE FROM live":
            self.start_afresh()
            self.create()
            self.sql("INSERT INTO live VALUES (1, 'a'); SELECT hevo.track('history', 'live')")
            then = self.now()
            self.sql(f"SELECT pg_sleep(0.002); {change}")
            self.sql("SELECT pg_sleep(0.002); SELECT hevo.seal('history', clock_timestamp())")
            self.assert_refused(then, "seal")

    def test_what_removes_rows_refuses_earlier_moments(self):
        for removal, reason in ("SELECT hevo.prune('history', '2024-03-01')", "pruned"), ("TRUNCATE history", "trunc"):
            self.start_afresh()
            self.create()
            self.load("a", "2024-01-01")
            self.load("b", "2024-02-01")
            then = self.now()
            self.sql(removal)
            self.assert_refused(then, reason)
            self.assertEqual(self.plans(self.now()), [plan for plan, in self.sql("SELECT plan FROM history")])

    def test_an_unload_by_the_first_release_kept_nothing(self):
        self.create()
        before_load = self.now()
        load = self.load("a", "2024-01-01")
        then = self.now()
        self.sql("SELECT hevo.unload('history', %s); UPDATE hevo_internal.loads SET retired_events = NULL", load)
        self.assert_refused(then, "0.1.0")
        self.assertEqual(self.plans(before_load), [])

    def test_an_erased_record_was_never_known(self):
        self.create()
        load = self.load("a", "2024-01-01")
        then = self.now()
        self.sql("""SELECT hevo.unload('history', %s); SELECT hevo.erase('history', '{"id": 1}')""", load)
        self.assertEqual((self.plans(then), self.sql("SELECT * FROM hevo.touched('history', %s)", then)), ([], []))

    def test_an_unloaded_event_does_not_delay_tracking(self):
        self.create()
        self.sql("SELECT hevo.unload('history', %s)", self.load("a", "2100-01-01"))
        self.sql("INSERT INTO live VALUES (1, 'b'); SELECT hevo.track('history', 'live'); UPDATE live SET plan = 'c'")
        self.assertTrue(self.value("SELECT max(__hevo__valid_from) < '2099-01-01' FROM history"))

    def test_trimming_the_log_keeps_what_is_needed(self):
        self.create()
        needed = self.load("a", "2024-01-01")
        self.load("a", "2024-01-01")
        mistake = self.load("wrong", "2024-01-02")
        then = self.now()
        self.assertEqual(self.value("SELECT hevo.trim_log('history', %s)", then), 1)
        self.sql("SELECT hevo.unload('history', %s)", mistake)
        self.assertEqual(self.value("SELECT hevo.trim_log('history', %s)", then), 0)
        self.assertEqual(self.plans(then), ["a", "wrong"])

        last = self.value("""SELECT load_id FROM hevo.load('history', query => $$SELECT 'x' AS id$$, at => now(),
                                                           on_error => 'reject')""")
        self.assertEqual(self.sql("SELECT last_load_id, rejects FROM hevo.status"), [(last, 1)])
        self.assertEqual(self.value("SELECT hevo.trim_log('history', now())"), 3)
        self.assertEqual(self.sql("SELECT load_id FROM hevo.loads ORDER BY 1"), [(needed,), (last,)])
        self.assertEqual(self.value("SELECT rejects FROM hevo.status"), 0)
        self.assert_refused(then, "trimmed")
        self.assert_sound("history")
        self.sql("ALTER TABLE history ALTER plan TYPE char(1)")  # the unloaded value would not have fitted

    def test_touched_leaves_out_an_event_that_changed_nothing(self):
        self.create()
        self.load("a", "2024-01-01")
        then = self.now()
        self.load("a", "2024-01-02")
        self.assertEqual(self.sql("SELECT * FROM hevo.touched('history', %s)", then), [])

    def test_touched_has_a_version_that_left_with_a_later_load(self):
        self.create()
        first = self.load("a", "2024-01-02")
        then = self.now()
        earlier = self.load("a", "2024-01-01")
        self.sql("SELECT hevo.unload('history', %s); SELECT hevo.unload('history', %s)", first, earlier)
        self.sql("SELECT hevo.seal('history', '2024-01-02')")
        self.assertEqual(self.sql("SELECT * FROM hevo.touched('history', %s)", then), [({"id": 1},)])

    def test_touched_since_the_beginning_needs_no_log(self):
        self.create()
        self.sql("TRUNCATE history")
        self.load("a", "2024-01-01")
        self.assertEqual(self.sql("SELECT * FROM hevo.touched('history', '-infinity')"), [({"id": 1},)])

    def test_events_list_a_snapshot_and_a_truncate_after_the_changes_of_their_millisecond(self):
        self.create()
        self.load("a", "2024-01-01 00:00:00.0005")
        self.sql("SELECT hevo.load_snapshot('history', query => $$SELECT 1 id, 'b' plan$$, at => '2024-01-01')")
        self.load("b", "2024-01-02 00:00:00.0005")
        truncate = {"action": "T", "table": "live", "timestamp": "2024-01-02 00:00:00.0007+00", "lsn": "0/9"}
        self.sql("SELECT hevo.load('history', query => %s, format => 'wal2json')",
                 f"SELECT '{json.dumps(truncate)}'::json")
        self.assertEqual(self.sql("SELECT op, to_char(at, 'DD.US'), sequence FROM hevo.events('history')"),
                         [("U", "01.000500", None), ("R", "01.000500", None), ("U", "02.000500", None),
                          ("D", "02.000700", 9)])
