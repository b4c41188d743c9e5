"""hevo.adopt takes whatever dbt and Fivetran write, and under keep_columns their columns stay true."""
import psycopg2
from harness import DatabaseTest

COLUMNS = {"dbt": "dbt_valid_from timestamp, dbt_valid_to timestamp, dbt_is_deleted text",
           "fivetran": "_fivetran_start timestamptz, _fivetran_end timestamptz, _fivetran_active boolean",
           "hevo": "__hevo__valid_from timestamp, __hevo__valid_to timestamp, __hevo__marked_deleted boolean"}
JAN, MID, FEB, MAR, END = "2025-01-01", "2025-01-15", "2025-02-01", "2025-03-01", "9999-12-31 23:59:59.999"

# What a tool wrote for one record, a letter for each row; and the letter in force in January, mid-January, February,
# March and now.
SHAPES = {
    "an open end in some years": ("dbt", [(JAN, "2040-01-01", None)], "aaaaa"),
    "a start after the open end": ("dbt", [(JAN, "2150-01-01", None), ("2150-01-01", "2140-01-01", None)], "aaaaa"),
    "an open end at infinity": ("dbt", [(JAN, FEB, None), (FEB, "infinity", None)], "aabbb"),
    "a change dated in the future": ("dbt", [(JAN, "2100-01-01", None), ("2100-01-01", None, None)], "aaaaa"),
    "a return with the same time": ("dbt", [(JAN, FEB, None), (JAN, None, None)], "aabbb"),
    "a return with a time from before the delete": ("dbt", [(JAN, FEB, None), (MID, None, None)], "aabbb"),
    "a return with an older time": ("dbt", [(MID, FEB, None), (JAN, None, None)], "-abbb"),
    "two returns": ("dbt", [(JAN, FEB, None), (JAN, MAR, None), (JAN, None, None)], "aabcc"),
    "a return, deleted again": ("dbt", [(JAN, FEB, None), (JAN, MAR, None)], "aab--"),
    "versions of no length": ("dbt", [(JAN, FEB, None), (FEB, FEB, None), (FEB, FEB, None), (FEB, None, None)],
                              "aaddd"),
    "versions within a millisecond": ("dbt", [(JAN, JAN + " 00:00:00.0004", None),
                                              (JAN + " 00:00:00.0004", None, None)], "bbbbb"),
    "a time that falls": ("dbt", [(JAN, FEB, None), (FEB, MID, None), (MID, None, None)], "aaccc"),
    "no updated_at": ("dbt", [(None, FEB, None), (None, None, None)], "aabbb"),
    "a tombstone": ("dbt", [(JAN, FEB, "False"), (FEB, None, "True")], "aa---"),
    "a tombstone for each run": ("dbt", [(JAN, FEB, "False"), (FEB, None, "True"), (MAR, None, "True")], "aa---"),
    "a return after a tombstone": ("dbt", [(JAN, MID, "False"), (MID, MAR, "True"), (MAR, None, "False")], "a--cc"),
    "the same with its old time": ("dbt", [(JAN, FEB, "False"), (FEB, JAN, "True"), (JAN, None, "False")], "aaccc"),
    "a delete and an insert at one time": ("fivetran", [(JAN, FEB, False), (FEB, END, True)], "aabbb"),
    "a gap of one second": ("fivetran", [(JAN, FEB, False), (FEB + " 00:00:01", END, True)], "aa-bb"),
    "an insert from before the delete": ("fivetran", [(JAN, FEB, False), (MID, END, True)], "aabbb"),
    "an end before the start": ("fivetran", [(JAN, "2024-12-31 23:59:59.999", False), (JAN, END, True)], "bbbbb"),
    "a row that was soft-deleted": ("fivetran", [("0001-01-01", "0001-01-01", False)], "-----"),
    "inactive with no end": ("fivetran", [(JAN, END, False), (FEB, None, False)], "aa---"),
    "active with an end": ("fivetran", [(JAN, FEB, True)], "aaaaa"),
    "an end a second early": ("hevo", [(JAN, "2025-01-14 23:59:59.5", False), (MID + " 00:00:00.5", None, False)],
                              "aabbb"),
    "a return from before its delete": ("hevo", [(JAN, FEB, True), (MID, None, False)], "aabbb"),
}
CLASHES = [("dbt", [(JAN, None, None), (FEB, None, None)]), ("fivetran", [(JAN, END, True), (FEB, END, True)]),
           ("hevo", [(JAN, MAR, False), (FEB, None, False)]), ("dbt", [("infinity", None, None)])]

# A table, and a condition that holds of each of its rows if the tool's columns are true.
DBT_IS_TRUE = """dbt_valid_from = __hevo__valid_from AND dbt_updated_at = dbt_valid_from
    AND dbt_scd_id = md5(id || '|' || dbt_valid_from::timestamp)
    AND dbt_valid_to IS NOT DISTINCT FROM CASE WHEN __hevo__is_active THEN {}
        WHEN __hevo__marked_deleted THEN __hevo__valid_to ELSE __hevo__valid_to + '1 ms' END"""
DBT = """CREATE TABLE h (id integer, v integer, dbt_scd_id text UNIQUE, dbt_updated_at {0}, dbt_valid_from {0},
                         dbt_valid_to {0});
         INSERT INTO h VALUES (0, 0, md5('0|2025-01-05 00:00:00'), '2025-01-05', '2025-01-05', {1})"""
KEPT = [
    ("dbt", DBT.format("timestamp", "NULL"), DBT_IS_TRUE.format("NULL")),
    ("dbt", DBT.format("timestamptz(3)", "'2099-01-01'"), DBT_IS_TRUE.format("'2099-01-01'")),
    ("dbt", DBT.format("date", "NULL"), DBT_IS_TRUE.format("NULL")),
    ("fivetran", f"""CREATE TABLE h (id integer, v integer, {COLUMNS['fivetran']}, _fivetran_synced timestamptz);
                     INSERT INTO h VALUES (0, 0, '2025-01-05', '{END}', true, now())""",
     f"""_fivetran_start = __hevo__valid_from AND _fivetran_active = __hevo__is_active
         AND _fivetran_synced > now() - interval '1 hour'
         AND _fivetran_end = CASE WHEN __hevo__is_active THEN '{END}' ELSE __hevo__valid_to END"""),
]


class Adopt(DatabaseTest):
    def adopt(self, layout, rows):
        self.start_afresh()
        self.sql(f"SET timezone = 'UTC'; CREATE TABLE h (id integer, v text, {COLUMNS[layout]})")
        for letter, row in reversed(list(zip("abcd", rows))):
            self.sql("INSERT INTO h VALUES (1, %s, %s, %s, %s)", letter, *row)
        self.sql("SELECT hevo.adopt('h', '{id}', %s)", layout)

    def test_shapes(self):
        for shape, (layout, rows, letters) in SHAPES.items():
            with self.subTest(shape):
                self.adopt(layout, rows)
                self.assert_sound("h")
                self.assertEqual(self.value("SELECT count(*) FROM h"), len(rows))
                self.assertEqual(self.value("""
                    SELECT string_agg(coalesce(v, '-'), '' ORDER BY at)
                    FROM unnest(%s::timestamptz[]) at LEFT JOIN h ON hevo.valid_at(h, at)
                    """, [JAN, MID, FEB, MAR, "now"]), letters)
                self.sql("SELECT hevo.load('h', query => $$SELECT 1 id, 'z' v$$, at => '2200-01-01')")
                self.assert_sound("h")

    def test_clashes(self):
        for layout, rows in CLASHES:
            with self.subTest(rows), self.assertRaises(psycopg2.errors.ExclusionViolation):
                self.adopt(layout, rows)

    def test_a_fresh_delete_east_of_utc_is_no_open_end(self):
        self.sql(f"""SET timezone = 'Asia/Tokyo'; CREATE TABLE h (id integer, {COLUMNS['dbt']});
                     INSERT INTO h VALUES (1, '{JAN}', now()), (2, '{JAN}', NULL);
                     SELECT hevo.adopt('h', '{{id}}', 'dbt')""")
        self.assertEqual(self.sql("SELECT id FROM h WHERE __hevo__is_active"), [(2,)])

    def test_kept_columns_stay_true(self):
        for layout, table, is_true in KEPT:
            def scenario(random):
                self.step(f"SET timezone = 'UTC'; {table}")
                self.step("SELECT hevo.adopt('h', '{id}', %s, keep_columns => true)", layout)
                loads = []
                for day in random.sample(range(1, 29), 20):
                    at, kind = f"2025-01-{day:02}", random.choice(["I", "I", "D", "snapshot", "unload"])
                    rows = f"SELECT {random.randrange(2)} id, {random.randrange(3)} v"
                    if kind == "unload" and loads:
                        self.step("SELECT hevo.unload('h', %s)", loads.pop(random.randrange(len(loads))))
                    elif kind == "snapshot":
                        loads += self.step("SELECT load_id FROM hevo.load_snapshot('h', query => %s, at => %s)",
                                           rows, at)
                    elif kind != "unload":
                        loads += self.step("SELECT load_id FROM hevo.load('h', query => %s, at => %s)",
                                           f"{rows}, '{kind}' __hevo_op_type", at)
                    self.assertEqual(self.sql(f"SELECT * FROM h WHERE ({is_true}) IS NOT TRUE"), [])
            self.for_each_seed(2, scenario)

    def test_ends_meet_adopted_starts_to_the_microsecond(self):
        self.sql(f"""CREATE TABLE h (id integer, v text, {COLUMNS['dbt']});
                     INSERT INTO h VALUES (1, 'a', '{JAN} 00:00:00.0004', '{FEB} 00:00:00.0005'),
                                          (1, 'c', '{FEB} 00:00:00.0005', NULL);
                     SELECT hevo.adopt('h', '{{id}}', 'dbt', keep_columns => true)""")
        steps = "SELECT a.v || b.v FROM h a JOIN h b ON a.dbt_valid_to = b.dbt_valid_from ORDER BY 1"
        late = self.value("SELECT load_id FROM hevo.load('h', query => $$SELECT 1 id, 'b' v$$, at => %s)", MID)
        self.assertEqual(self.sql(steps), [("ab",), ("bc",)])
        self.sql("SELECT hevo.unload('h', %s)", late)
        self.assertEqual(self.sql(steps), [("ac",)])

    def test_kept_columns_follow_renames_and_drops(self):
        self.sql(DBT.format("timestamp", "NULL") + """;
            SELECT hevo.adopt('h', '{id}', 'dbt', keep_columns => true);
            ALTER TABLE h RENAME dbt_valid_to TO until; ALTER TABLE h DROP dbt_scd_id, ADD dbt_scd_id integer;
            SELECT hevo.load('h', query => 'SELECT 0 id, 1 v', at => '2025-02-01+00')""")
        self.assertEqual(self.sql("SELECT until::text, dbt_scd_id FROM h ORDER BY v"),
                         [("2025-02-01 00:00:00", None), (None, None)])

    def test_a_record_that_returns_after_a_tombstone_has_one_current_row(self):
        self.sql(f"""CREATE TABLE h (id integer, {COLUMNS['dbt']});
                     INSERT INTO h VALUES (1, '{JAN}', '{FEB}', 'False'), (1, '{FEB}', NULL, 'True');
                     SELECT hevo.adopt('h', '{{id}}', 'dbt', keep_columns => true);
                     SELECT hevo.load('h', query => 'SELECT 1 id', at => '{MAR}+00')""")
        current = "SELECT dbt_valid_from::date::text, dbt_is_deleted FROM h WHERE dbt_valid_to IS NULL"
        self.assertEqual(self.sql(current), [(MAR, "False")])
