"""After every step of a random mix of loads, a history is what the model makes of all its events."""
import json
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import psycopg2

from harness import DatabaseTest
from model import MILLISECOND, UNCHANGED, Event, Model, Version, millisecond_of

# PostgreSQL counts from here, so the times are of both signs.
ORIGIN = datetime(2000, 1, 1, tzinfo=timezone.utc)
TRACKED, UNTRACKED, EXCLUDED = ["a", "b", "added"], ["seen"], ["secret"]
TYPES = {"id": "integer", "a": "text", "b": "numeric", "added": "text", "seen": "integer", "secret": "integer",
         "__hevo_op_type": "text", "__hevo__source_modified_at": "timestamptz", "__hevo__sequence": "bigint",
         "__hevo__ingested_at": "timestamptz", "__hevo__unchanged": "text[]"}
UNKNOWN_TO_PREVIEW = ("__hevo__load_id", "__hevo__loaded_at", "__hevo__ingested_at")


def spelled(time):
    return None if time is None else (ORIGIN + timedelta(microseconds=time)).isoformat()


def microseconds(text):
    time = datetime.fromisoformat(text)
    return (time.replace(tzinfo=time.tzinfo or timezone.utc) - ORIGIN) // timedelta(microseconds=1)


def without(row, columns):
    return {column: value for column, value in row.items() if column not in columns}


def staged_row(event):
    values = event.values or {}
    return {"id": event.key, **{column: None if value == UNCHANGED else value for column, value in values.items()},
            "__hevo_op_type": "U" if event.values else "D", "__hevo__source_modified_at": spelled(event.time),
            "__hevo__sequence": event.sequence, "__hevo__ingested_at": spelled(event.ingested_at),
            "__hevo__unchanged": [column for column, value in values.items() if value == UNCHANGED] or None}


class Scenario:
    """Few keys, values and instants, so that events collide in every way."""

    def __init__(self, test, rng):
        self.test, self.rng = test, rng
        self.keys = range(rng.choice([1, 2, 4]))
        self.span = rng.choice([2, 8, 30])
        self.tie_breaker_share = rng.choice([0.05, 0.5])
        self.unchanged_share = rng.choice([0, 0, 0.3])
        self.columns = ["a", "b", "seen", "secret"]
        self.model = Model(TRACKED, UNTRACKED, partial=rng.random() < 0.25)
        self.sent, self.snapshots, self.loads = [], {}, []
        self.sealed_before = -10**9
        self.untracked_is_promised = True
        test.step("CREATE TABLE shape (id integer PRIMARY KEY, a text, b numeric, seen integer, secret integer)")
        test.step("""SELECT hevo.create_history('history', 'shape', untracked => %s, exclude => %s, partial => %s,
                                                long_key => %s, time_type => %s, partitions => %s)""",
                  UNTRACKED, EXCLUDED, self.model.partial, rng.random() < 0.25,
                  rng.choice(["timestamptz", "timestamp"]), rng.choice([None, None, 3]))
        test.step("SET timezone = %s", rng.choice(["UTC", "America/St_Johns"]))

    def tie_breaker(self, *choices):
        return self.rng.choice(choices) if self.rng.random() < self.tie_breaker_share else None

    def time(self):
        return self.rng.randrange(-self.span, self.span) // 2 * MILLISECOND + (self.tie_breaker(1, 999) or 0)

    def values(self, unchanged_share=0):
        choices = {"a": ["x", "x", "y", None], "b": [1, 1, 1, 1.0, 2, None], "added": [None, None, "z"],
                   "seen": [1, 2, 3, None], "secret": [1, 2]}
        return {column: UNCHANGED if self.rng.random() < unchanged_share else self.rng.choice(choices[column])
                for column in self.columns}

    def event(self):
        rng = self.rng
        if self.sent and rng.random() < 0.2:
            return rng.choice(self.sent)
        self.sent.append(Event(rng.choice(self.keys), self.time(),
                               self.values(self.unchanged_share) if rng.random() < 0.8 else None,
                               self.tie_breaker(1, 2), self.tie_breaker(1, 2)))
        return self.sent[-1]

    def query_of(self, rows, **other_types):
        columns = ", ".join(f"{name} {type}" for name, type in {**TYPES, **other_types}.items()
                            if name != "added" or name in self.columns)
        return f"SELECT * FROM json_to_recordset($j${json.dumps(rows)}$j$) r({columns})"

    def rows(self, relation="history", *parameters):
        rows = (row for row, in self.test.sql(f"SELECT to_jsonb(h) FROM {relation} h", *parameters))
        return {(row["id"], microseconds(row["__hevo__valid_from"])): row for row in rows}

    def load(self, query, format="rows"):
        """Loads by function or by trigger, and checks the preview and the counts against what then changed."""
        test = self.test
        before = self.rows()
        preview = self.rows("hevo.versions(NULL::history, query => %s, on_error => 'reject', format => %s)",
                            query, format)
        if self.rng.random() < 0.8:
            result, = test.step("SELECT * FROM hevo.load('history', query => %s, on_error => 'reject', format => %s)",
                                query, format)
        else:
            test.step(f"""CREATE TABLE inbox AS {query} WITH NO DATA;
                          SELECT hevo.attach('history', 'inbox', 'reject', '{format}');
                          INSERT INTO inbox {query}; DROP TABLE inbox""")
            result, = test.sql("SELECT * FROM hevo.loads ORDER BY load_id DESC LIMIT 1")
        written = self.check_counts(before, result)
        unknown = (*UNKNOWN_TO_PREVIEW, *result.columns_added)
        test.assertEqual({place: without(row, unknown) for place, row in preview.items()},
                         {place: without(row, unknown) for place, row in written.items()})
        return result

    def check_counts(self, before, result):
        after = self.rows()
        blank = dict.fromkeys(result.columns_added)
        written = {place: row for place, row in after.items() if row != {**blank, **before.get(place, {})}}
        self.test.assertEqual(result.versions_added, len(written.keys() - before.keys()))
        self.test.assertEqual(result.versions_changed, len(written.keys() & before.keys()))
        self.test.assertEqual(result.versions_removed, len(before.keys() - after.keys()))
        self.loads.append(result.load_id)
        return written

    def load_changes(self):
        events = [self.event() for _ in range(self.rng.choice([1, 1, 2, 5, 12]))]
        rows = [staged_row(event) for event in events]
        if self.rng.random() < 0.8:
            result = self.load(self.query_of(rows))
        else:
            result = self.load(f"SELECT * FROM json_array_elements($j${json.dumps(rows)}$j$)", "json")
        accepted = [event for event in events if event.time >= self.sealed_before]
        self.test.assertEqual((result.staged, result.rejected, result.duplicates),
                              (len(events), len(events) - len(accepted), self.model.load(result.load_id, accepted)))

    def load_truncate(self):
        # In a feed, exactly the origin is no time.
        event = Event(None, max(self.time(), self.sealed_before) or 1, None, self.tie_breaker(1, 2))
        message = {"action": "T", "table": "shape", "timestamp": spelled(event.time),
                   "lsn": event.sequence and f"0/{event.sequence}"}
        result = self.load(f"SELECT '{json.dumps(message)}'::json", "wal2json")
        self.test.assertEqual(result.duplicates, self.model.load(result.load_id, [event]))

    def send_snapshot(self, at, rows):
        before = self.rows()
        result, = self.test.step("""SELECT * FROM hevo.load_snapshot('history', query => %s, at => %s,
                                                                     on_error => 'reject', allow_empty => true)""",
                                 self.query_of(rows, b="text"), spelled(at))
        return result, self.check_counts(before, result)

    def load_snapshot(self, at=None, row_times={}):
        rng = self.rng
        at = max(self.time(), self.sealed_before) if at is None else at
        if millisecond_of(at) in self.snapshots:
            first, rows = self.snapshots[millisecond_of(at)]
            result, written = self.send_snapshot(at, rows)
            self.model.repeats.add((first, result.load_id))
            self.test.assertEqual(written, {})
            return

        current = {version.key: version.values for version in self.model.versions() if version.valid_from <= at}
        good, bad, rows = {}, {}, []
        for key in self.keys:
            values = rng.choice([self.values(), current.get(key) or self.values()])
            values = {column: values.get(column) for column in self.columns}
            row = {"id": key, **values, "__hevo__source_modified_at": spelled(row_times.get(key))}
            if rng.random() < 0.15:
                junk, rival = {**row, "b": "junk"}, {**row, rng.choice(["b", "seen"]): 7}
                bad[key] = rng.choice([[junk], [row, junk], [row, rival], [row, row, rival]])
                rows += bad[key]
            elif rng.random() < 0.8:
                good[key] = values
                rows += [row] * rng.choice([1, 1, 1, 2])
        rng.shuffle(rows)
        if bad and not good:
            with self.test.assertRaisesRegex(psycopg2.errors.DataException, "every row of the snapshot was rejected"):
                self.send_snapshot(at, rows)
            return
        result, _ = self.send_snapshot(at, rows)
        self.test.assertEqual(result.rejected, sum(map(len, bad.values())))
        self.test.assertEqual(result.duplicates, len(rows) - result.rejected - len(good))
        self.model.load_snapshot(result.load_id, at, good, bad, row_times)
        self.snapshots[millisecond_of(at)] = result.load_id, rows

    def unload(self):
        if not self.loads:
            return
        load = self.loads.pop(self.rng.randrange(len(self.loads)))
        if any(event.load == load and event.time < self.sealed_before for event in self.model.events):
            with self.test.assertRaisesRegex(psycopg2.Error, "before the seal"):
                self.test.step("SELECT hevo.unload('history', %s)", load)
            return
        later = [again for first, again in self.model.repeats if first == load]
        if later:
            with self.test.assertRaisesRegex(psycopg2.errors.DependentObjectsStillExist, f"load {min(later)} also"):
                self.test.step("SELECT hevo.unload('history', %s)", load)
        before = self.rows()
        result, = self.test.step("SELECT * FROM hevo.unload('history', %s, force => %s)", load, bool(later))
        self.check_counts(before, result)
        self.loads.remove(result.load_id)
        self.model.unload(load)
        self.snapshots = {at: sent for at, sent in self.snapshots.items() if sent[0] != load}
        self.untracked_is_promised = False

    def seal(self):
        before = min(self.time(), self.time())
        self.test.step("SELECT hevo.seal('history', %s)", spelled(before))
        self.sealed_before = max(self.sealed_before, millisecond_of(before))

    def add_column(self):
        if "added" not in self.columns:
            self.columns.append("added")
            self.load(self.query_of([]))

    def check(self):
        def promised(version):
            columns = TRACKED + (UNTRACKED if version.valid_to is None and self.untracked_is_promised else [])
            return version._replace(values={column: version.values.get(column) for column in columns})

        stored = [Version(key, valid_from, None if row["__hevo__is_active"] else microseconds(row["__hevo__valid_to"]),
                          row["__hevo__marked_deleted"], row) for (key, valid_from), row in sorted(self.rows().items())]
        self.test.assertEqual([*map(promised, stored)], [*map(promised, self.model.versions())])


class AgainstTheModel(DatabaseTest):
    def test_any_mix_of_loads(self):
        def run(rng):
            scenario = Scenario(self, rng)
            weights = {scenario.load_changes: 10, scenario.add_column: 1, scenario.load_snapshot: rng.choice([0, 2, 6]),
                       scenario.load_truncate: rng.choice([0, 1]), scenario.unload: rng.choice([0, 3]),
                       scenario.seal: rng.choice([0, 0, 1])}
            for action in rng.choices(list(weights), weights.values(), k=25):
                action()
                scenario.check()
            self.assert_sound("history")
            self.assertEqual(self.sql("SELECT * FROM history WHERE __hevo_id IS DISTINCT FROM hevo.id(id)"), [])

        self.for_each_seed(60, run)

    def test_row_times_of_snapshots_that_come_in_order(self):
        def run(rng):
            scenario = Scenario(self, rng)
            for now in range(0, 60 * MILLISECOND, 6 * MILLISECOND):
                if rng.random() < 0.5:
                    event = replace(scenario.event(), time=now - rng.randrange(MILLISECOND, 5 * MILLISECOND))
                    scenario.model.load(scenario.load(scenario.query_of([staged_row(event)])).load_id, [event])
                scenario.load_snapshot(now, {key: now + rng.randrange(-16, 3) * 500 for key in scenario.keys})
                scenario.check()
            self.assert_sound("history")

        self.for_each_seed(15, run)
