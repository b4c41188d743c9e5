"""A damaged message is loaded, skipped or rejected. It never meets an internal error, and sinks its batch only
by setting log and clock at odds.

HEVO_MESSAGES sets the number of messages for each format.
"""
import json
import os

import psycopg2

import messages
from harness import DatabaseTest

BATCH = 500
BATCHES = int(os.environ.get("HEVO_MESSAGES", 5000)) // BATCH
UNEXPECTED = "%unexpected error%"
ODD_VALUES = [
    None, True, False, 0, -1, 1.5, 1e308, 5e-324, 2**31, 2**63 - 1, -2**63, 2**64, 10**400, 9223372036825200000,
    253402300799000, 253402300799, -210866803200000, 1709287200, "", " ", "a", "b", "A", "\0", "\ud800", "é" * 40,
    "x" * 3000, "%s%n", '"', "NaN", "infinity", "-infinity", "now", "epoch", "allballs", "4714-11-24 BC", "01/02/03",
    "294276-12-31", "24:00:00", "2024-01-01 Nowhere/City", "1e999999", "-32768", "32767", "FFFFFFFF/FFFFFFFF", "====",
    "{", "{{1},{2}}", "[0:1]={1,2}", "[1,", "null", "__debezium_unavailable_value", [], {}, [[]], [None], [[1], [2, 3]],
    {"": {}}, {"scale": -32768, "value": "AQ=="}, json.loads("[" * 120 + "]" * 120),
    # Names, of fields and of types.
    "ID", "ctid", "tableoid", "__hevo__valid_to", "__hevo_memo_place", "__HEVO_ID", "__hevo__row_number", "record",
    "void", "unknown", "cstring", "regclass", "pg_class", "pg_node_tree", "anyarray", "int2vector", "oidvector", "xml",
    "json", "box[]", "tsquery", "jsonpath", "int4range", "money", "xid", "name", "bit(3)", "character(3)", '"char"',
    "numeric(0)", "setof text", "a.b.c.d", "pg_toast.x", "pg_temp.x", "text; --", "pg_snapshot", "refcursor",
]
ODD_TEXT = ["", '"', "\\", "{", "}", "[", "]", ",", ":", "-", "0", ".", "e9999", "\\u0000", "\\udc00", "\n",
            "[" * 20000]


def places_in(value):
    """Every (container, key) in a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places_in(value[key])]]


class Mutator:
    def __init__(self, samples):
        self.samples = [json.dumps(sample) for sample in samples]
        # A value from elsewhere in the feed gets further than noise does.
        self.own_values = [container[key] for container, key in places_in(samples)]

    def damage_structure(self, rng, message):
        places = places_in(message)
        for container, key in rng.sample(places, rng.choice([1, 1, 1, 2, 3])):
            value = json.loads(json.dumps(rng.choice(rng.choice([ODD_VALUES, ODD_VALUES, self.own_values]))))
            way = rng.random()
            if way < 0.7:
                container[key] = value
            elif isinstance(container, list):
                container.append(container[key] if way < 0.85 else value)
            elif way < 0.85:
                del container[key]
            else:
                container[rng.choice([key.upper(), str(value)])] = container[key]
        return message

    def message(self, rng):
        text = rng.choice(self.samples)
        if rng.random() < 0.8:
            return json.dumps(self.damage_structure(rng, json.loads(text)))
        start = rng.randrange(len(text))
        return text[:start] + rng.choice(ODD_TEXT) + text[start + rng.choice([0, 0, 1, 5, len(text)]):]


class Fuzz(DatabaseTest):
    def load(self, batch, format, as_snapshot=False):
        call = "load_snapshot('history', allow_empty => true" if as_snapshot else "load('history'"
        return self.sql(f"""SELECT * FROM hevo.{call}, query => %s, at => '2024-03-01 10:00+00', on_error => 'reject',
                                          format => %s, object => %s)""",
                        self.cursor.mogrify("SELECT unnest(%s)", [batch]).decode(), format,
                        {"json": None, "stripe": "item"}.get(format, "public.item"))[0]

    def load_around_refusals(self, batch, format, as_snapshot):
        """A damaged time or position can set log and clock at odds, which no one row is to blame for."""
        try:
            return [self.load(batch, format, as_snapshot)]
        except psycopg2.DataError as error:
            self.assertIn("later in the log", error.diag.message_detail or "", error)
        halves = (batch[:len(batch) // 2], batch[len(batch) // 2:]) if len(batch) > 1 else ()
        return [result for half in halves for result in self.load_around_refusals(half, format, as_snapshot)]

    def unexpected_rejects(self):
        return self.sql("SELECT reason, row FROM hevo.rejects WHERE reason LIKE %s LIMIT 1", UNEXPECTED)

    def fuzz(self, format, samples):
        mutator = Mutator(samples)

        def run(rng):
            # Half the histories have typed columns to convert to, and the others get theirs from the messages.
            self.sql(f"CREATE TABLE shape ({rng.choice([messages.SHAPE, 'id text PRIMARY KEY'])})")
            self.sql("SELECT hevo.create_history('history', 'shape', partial => %s, long_key => %s, exclude => %s)",
                     rng.random() < 0.2, rng.random() < 0.2, rng.choice(["{}", "{doc.k.m}"]))
            if rng.random() < 0.5:
                self.assertEqual(self.load(mutator.samples, format).rejected, 0)
            batch = [mutator.message(rng) for _ in range(BATCH)]
            results = self.load_around_refusals(batch, format, as_snapshot=rng.random() < 0.15)
            staged, rejected, skipped = map(sum, zip(*((r.staged, r.rejected, r.skipped) for r in results)))
            self.assertGreaterEqual(staged, BATCH * (0.9 if format == "debezium" else 1))
            self.assertEqual(rejected, self.value("SELECT count(*) FROM hevo.rejects"))
            self.assertEqual(self.unexpected_rejects(), [])
            self.assert_sound("history")
            accepted.append(staged - rejected - skipped)

        accepted = []
        self.for_each_seed(BATCHES, run)
        self.assertTrue(0.1 < sum(accepted) / (BATCH * len(accepted)) < 0.9, "the damage is too heavy or too light")

    def test_an_internal_error_would_show(self):
        self.sql("""CREATE FUNCTION fail() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE internal_error; END';
                    CREATE DOMAIN broken AS text CHECK (VALUE IS NULL OR fail());
                    CREATE TABLE shape (id text PRIMARY KEY, name broken);
                    SELECT hevo.create_history('history', 'shape')""")
        self.load(['{"id": "a", "name": "b"}'], "json")
        self.assertEqual(len(self.unexpected_rejects()), 1)

    def test_stripe(self):
        self.fuzz("stripe", messages.stripe())

    def test_debezium(self):
        self.fuzz("debezium", messages.debezium())

    def test_wal2json(self):
        self.fuzz("wal2json", messages.wal2json())

    def test_json(self):
        self.fuzz("json", messages.flat())
