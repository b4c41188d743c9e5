"""A history that is fed from a real replication slot ends up with the rows of its source."""
import unittest

from psycopg2 import errors

from harness import DatabaseTest

TOASTED = "repeat('{k}{v}', 1500)"
STATEMENTS = [
    f"INSERT INTO item (id, v, note) VALUES ({{k}}, {{v}}, {TOASTED}) ON CONFLICT DO NOTHING",
    f"UPDATE item SET note = {TOASTED} WHERE id = {{k}}",
    "UPDATE item SET note = NULL WHERE id = {k}",
    "UPDATE item SET v = {v} WHERE id >= {k}",
    "UPDATE item SET id = {j} WHERE id = {k} AND NOT EXISTS (SELECT FROM item WHERE id = {j})",
    "UPDATE item SET id = {j}, v = {v} WHERE id = {k} AND NOT EXISTS (SELECT FROM item WHERE id = {j})",
    "DELETE FROM item WHERE id = {k}",
]
VERSIONS = "SELECT id, v, note, __hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted FROM "


class Wal2Json(DatabaseTest):
    def start_afresh(self):
        super().start_afresh()
        self.drop_slot()
        self.sql("SELECT set_config(name, 'wal2json', false) FROM pg_settings WHERE name = 'output_plugin_libraries'")
        try:
            self.sql("SELECT pg_create_logical_replication_slot('feed', 'wal2json', temporary => true)")
        except errors.UndefinedFile:
            raise unittest.SkipTest("wal2json is not installed")
        # Only what has been flushed is decoded.
        self.sql("SET synchronous_commit = on; SET timezone = 'Asia/Kolkata'")

    def drop_slot(self):
        self.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = 'feed'")

    def tearDown(self):
        self.drop_slot()

    def stage(self):
        self.sql("""CREATE TABLE messages AS
                    SELECT version, number, data AS payload
                    FROM generate_series(1, 2) version,
                         pg_logical_slot_peek_changes('feed', NULL, NULL, 'format-version', version::text,
                                                      'include-timestamp', 'on', 'include-lsn', 'on')
                             WITH ORDINALITY AS changes (lsn, xid, data, number)""")

    def load(self, history, rows):
        self.step("SELECT hevo.load(%s, query => %s, format => 'wal2json', object => 'item')",
                  history, f"SELECT payload FROM messages WHERE {rows}")

    def assert_is_current(self, history):
        columns = self.value("""SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
                                WHERE attrelid = 'item'::regclass AND attnum > 0""")
        self.assert_same_rows(f"SELECT {columns} FROM {history} WHERE __hevo__is_active", "TABLE item")
        self.assert_sound(history)

    def test_values_come_through_whole(self):
        self.sql(r"""
            CREATE TYPE mood AS ENUM ('calm');
            CREATE TABLE item (id bigint PRIMARY KEY, price numeric, ratio float8, share real, ok boolean, raw bytea,
                               raws bytea[], seen_at timestamptz, local timestamp, born date, opens timetz,
                               lasts interval, tags text[], grid integer[], doc jsonb, letter json, code character(3),
                               bits bit(3), cash money, span int4range, mood mood, "Odd Name" text);
            CREATE TABLE only_key (id bigint PRIMARY KEY);
            INSERT INTO item VALUES
                (9223372036854775807, 12345678901234567890.123456789012345678900, 0.1::float8 + 0.2, 0.1, true,
                 '\x00ff', '{"\\x01"}',
                 '2024-03-10 01:02:03.456789+00', '2024-03-10 01:02:03', '0044-03-15 BC', '09:30+02',
                 '1 mon -2 days 00:00:00.000001', '{a,"b c",NULL,""}', '{{1,2},{3,4}}', '{"n": 2.50}',
                 '{"z":  "\u0000"}', 'a', '101', 1234.5, '[1,5)', 'calm', E'é "q"\n\\'),
                (9223372036854775806, -0.0, 1e300, 1e-40, false, '', '{}', 'infinity', '-infinity', 'infinity',
                 '24:00+00', '0', '{}', '[0:0]={1}', 'null', '"text"', '', '000', -1, 'empty', NULL, '');
            INSERT INTO item (id) VALUES (-9223372036854775808)""")
        self.stage()
        for version in 1, 2:
            for like in "item", "only_key":
                with self.subTest(version=version, like=like):
                    history = self.value("SELECT hevo.create_history(%s, %s)", f"{like}_{version}", like)
                    self.load(history, f"version = {version}")
                    self.assert_is_current(history)

    def test_values_printed_in_any_style(self):
        self.sql("""CREATE TABLE item (id integer PRIMARY KEY, lag interval, lags interval[], born date,
                                       seen_at timestamptz);
                    INSERT INTO item SELECT id, lag, ARRAY[lag], '2025-03-25', '2025-03-25 05:06:07.5+00'
                    FROM unnest('{-1 days -02:03:04, -1 days +02:03:04, 1 day -02:03:04, -1 years -2 mons, -00:00:01.5,
                                  -1 mons +3 days 04:05:06, -1 mons -3 days -04:05:06, 0}'::interval[])
                         WITH ORDINALITY AS lags (lag, id);
                    SET timezone = 'Europe/Berlin'""")
        for number, styles in enumerate([("postgres", "ISO"), ("sql_standard", "SQL, DMY"), ("iso_8601", "German"),
                                         ("postgres_verbose", "Postgres, MDY")]):
            with self.subTest(styles):
                self.sql("DROP TABLE IF EXISTS messages; SET intervalstyle = %s; SET datestyle = %s", *styles)
                self.stage()
                self.sql("RESET intervalstyle; SET datestyle = 'ISO, MDY'")
                history = self.value("SELECT hevo.create_history(%s, 'item')", f"history_{number}")
                self.load(history, "version = 2")
                self.assert_is_current(history)

    def test_only_what_can_be_toasted_outlives_an_update_that_omits_it(self):
        self.sql("""CREATE TABLE item (id integer PRIMARY KEY, n integer, note text, v integer);
                    ALTER TABLE item ALTER note SET STORAGE EXTERNAL;
                    SELECT hevo.create_history('history', 'item');
                    INSERT INTO item VALUES (1, 5, repeat('x', 5000), 1)""")
        self.sql("SELECT pg_sleep(0.002); ALTER TABLE item DROP n; UPDATE item SET v = 2")
        self.stage()
        self.load("history", """version = 2 AND payload::jsonb ->> 'action' = 'I'""")
        self.load("history", """version = 2 AND payload::jsonb ->> 'action' = 'U'""")
        self.assertEqual(self.sql("SELECT n, length(note) FROM history WHERE __hevo__is_active"), [(None, 5000)])
        self.assertEqual(self.value("SELECT columns_missing FROM hevo.loads ORDER BY load_id DESC"), ["n"])

    def test_random_changes_in_any_order(self):
        def run(rng):
            self.step(f"""CREATE TABLE item (id integer PRIMARY KEY, v integer, note text);
                          ALTER TABLE item ALTER note SET STORAGE EXTERNAL,
                                           REPLICA IDENTITY {rng.choice(['DEFAULT', 'DEFAULT', 'FULL'])}""")
            statements = STATEMENTS[:1] * 2 + STATEMENTS
            # Format 1 does not show truncates.
            versions = rng.choice([[1, 2], [2]])
            for _ in range(15):
                self.step("; ".join(
                    rng.choice(statements).format(k=rng.randint(1, 4), j=rng.randint(1, 4), v=rng.randint(1, 3))
                    if 1 in versions or rng.random() < 0.95 else "TRUNCATE item" for _ in range(rng.choice([1, 3, 6]))))
            self.stage()
            for version in versions:
                self.step(f"""SELECT hevo.create_history('in_order_{version}', 'item');
                              SELECT hevo.create_history('shuffled_{version}', 'item')""")
                self.load(f"in_order_{version}", f"version = {version}")
                self.assert_is_current(f"in_order_{version}")
                count = rng.choice([2, 5, 13])
                for batch in rng.sample(range(count), count) + [0]:
                    self.load(f"shuffled_{version}", f"version = {version} AND mod(number, {count}) = {batch}")
                self.assert_same_rows(VERSIONS + f"shuffled_{version}", VERSIONS + f"in_order_{versions[0]}")

        self.for_each_seed(10, run)
