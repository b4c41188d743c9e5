"""Which messages a history takes, and which of their fields, in which columns."""
import json

from feeds import START, FeedTest, debezium, stripe, wal2json

LONG = "survey_answer_" + "x" * 60
TABLES = ["sale", "sale_low", "sale_high", "Sale_Odd", "wholesale", "a,b"]

# Messages of each format that give these fields to a record.
CARRIERS = {
    "json": lambda row: [row],
    "stripe": lambda row: [stripe("t.updated", {"object": "t", **row}, previous_attributes=row),
                           {"object": "list", "data": [{"object": "t", **row}]}],
    "debezium": lambda row: [{**debezium("u", row, query=str(row)), "before": row}, debezium("c", row, types={}),
                             debezium("c", {**row, "address": json.dumps(row["address"])})],
    "wal2json": lambda row: [wal2json("I", {**row, "address": json.dumps(row["address"])}), {"change": [
        {"kind": "update", "table": "t", "columnnames": list(row), "columnvalues": list(row.values()),
         "oldkeys": {"keynames": list(row), "keyvalues": list(row.values())}}]}],
}


class Objects(FeedTest):
    def test_patterns(self):
        for object, expected in [("sale", [0]), ("shop.sale_*", [1, 2]), ("SALE_*", [1, 2, 3]), ("*sale", [0, 4]),
                                 ("sale_low, shop.sale_high", [1, 2]), ("*", [0, 1, 2, 3, 4, 5]), ("s*l*_*h", [2]),
                                 ("*.sale", [0]), ("a,b", [5]), ("sale*sale", []), ("other.*", []), ("sh*", [])]:
            with self.subTest(object):
                self.create("id integer")
                result = self.load("wal2json", *(wal2json("I", {"id": id}, table=table) for id, table in
                                                 enumerate(TABLES)), object=object)
                self.assertEqual((self.active("id"), result.rejected), (expected, 0))
                self.assertEqual(any("shop.sale_low" in notice for notice in self.notices("NOTICE")), not expected)

    def test_a_truncate_of_one_of_several_is_a_bad_row(self):
        for format, insert, truncate in (("wal2json", wal2json("I", {"id": 1}), wal2json("T", {}, 1)),
                                         ("debezium", debezium("c", {"id": 1}), debezium("t", None, 1))):
            for object, is_bad in ("t*", True), ("t,u", True), ("t", False), (None, False):
                with self.subTest(format, object=object):
                    self.create("id integer")
                    self.assertEqual(self.load(format, insert, truncate, object=object).rejected, is_bad)
                    self.assertEqual(self.active("id"), [1] if is_bad else [])

    def test_an_attached_history_is_quiet_about_the_messages_of_others(self):
        self.create("id integer")
        self.sql("""CREATE TABLE inbox (m text);
                    SELECT hevo.attach('h', 'inbox', format => 'wal2json', object => 'sale')""")
        self.cursor.connection.notices.clear()
        self.sql("INSERT INTO inbox VALUES (%s)", json.dumps(wal2json("I", {"id": 1})))
        self.assertEqual(self.notices("NOTICE"), [])

    def test_messages_with_no_row_to_read_say_so(self):
        mongodb = {"op": "c", "after": '{"id": 1}', "source": {"connector": "mongodb", "db": "d", "collection": "t"}}
        thin = {"object": "v2.core.event", "id": "evt_1", "related_object": {"type": "t", "id": "1"}}
        for format, message, reason in [("debezium", mongodb, "MongoDB"), ("stripe", thin, "thin event"),
                                        ("debezium", {**mongodb, "op": "d", "after": None}, "MongoDB")]:
            for object in None, "t":
                with self.subTest(reason, object=object):
                    self.create("id text")
                    self.load(format, message, object=object)
                    self.assertIn(reason, self.reasons())
                    self.assertEqual(self.load(format, message, object="other").skipped, 1)

    def test_a_stripe_kind_with_no_id_is_loaded_when_named(self):
        self.sql("CREATE TYPE shape AS (customer text); SELECT hevo.create_history('h', 'shape', '{customer}')")
        event = stripe("cash_balance.funds_available", {"object": "cash_balance", "customer": "cus_1"})
        settings = stripe("balance_settings.updated", {"object": "balance_settings"})
        self.assertEqual(self.load("stripe", event, settings).skipped, 2)
        self.assertEqual(self.load("stripe", event, settings, object="cash_balance").versions_added, 1)

    def test_a_stripe_v2_list(self):
        self.create("id text")
        self.load("stripe", {"data": [{"object": "v2.core.account", "id": id} for id in "ab"], "next_page_url": None})
        self.assertEqual(self.active("id"), ["a", "b"])


class Fields(FeedTest):
    def test_stripe_values(self):
        expanded = {"object": "customer", "id": "cus_9"}
        for type, value, expected in [("text", expanded, "cus_9"), ("varchar(9)[]", [expanded, "b"], "{cus_9,b}"),
                                      ("jsonb", expanded, '{"id": "cus_9", "object": "customer"}'),
                                      ("text", {"id": "mine"}, '{"id": "mine"}'), ("date", START - 1, "2024-12-31")]:
            with self.subTest(type=type, value=value):
                self.create(f"id text, v {type}")
                self.load("stripe", {"object": "t", "id": "a", "v": value})
                self.assertEqual(self.active("v::text"), [expected])

    def test_an_inferred_type_changes_no_later_value(self):
        for first, later, fits in [(1, "00501", False), (1, "1e3", False), (1, " 1", False), (1, "", False),
                                   (1, "-0", False), (1, True, False), (1, "1.50", True), (True, "yes", False),
                                   (True, 1, False), (True, "false", True), ("a", 1.5, True)]:
            with self.subTest(first=first, later=later):
                messages = {"id": 1, "v": first}, {"id": 2, "v": later}
                self.create("id integer")
                self.load("json", *messages)
                together = self.active("v::text")
                self.create("id integer")
                self.assertEqual([self.load("json", message).rejected for message in messages], [0, not fits])
                self.sql("ALTER TABLE h ALTER v TYPE text")
                self.load("json", messages[1])
                self.assertEqual(self.active("v"), together)

    def test_an_object_does_not_become_inferred_text(self):
        self.create("id integer")
        self.assertEqual([self.load("json", {"id": 1, "v": v}).rejected for v in ("a", {"k": 1})], [0, 1])

    def test_a_field_that_is_sometimes_expanded_adds_a_text_column(self):
        values = ["cus_9", {"object": "customer", "id": "cus_9"}]
        for order in values, values[::-1]:
            self.create("id integer")
            self.load("stripe", *({"object": "t", "id": id, "v": v} for id, v in enumerate(order)))
            self.assertEqual(self.active("v"), ["cus_9", "cus_9"])

    def test_a_declared_type_converts(self):
        self.create("id integer, v numeric")
        self.load("json", {"id": 1, "v": "00501"})
        self.assertEqual(self.active("v"), [501])

    def test_a_long_name_in_every_setting(self):
        row = {"id": 1, "v": 1}
        for setting, type, values, shown, expected in [
                (f"exclude => '{{{LONG}}}'", "text", ["hush"], "to_jsonb(h)::text ~ 'hush'", False),
                (f"untracked => '{{{LONG}}}'", "text", ["a", "b"], "extract(day FROM __hevo__valid_from)", 1),
                (f"time_column => '{LONG}'", "date", ["2024-05-06"], "extract(day FROM __hevo__valid_from)", 6),
                (f"op_column => '{LONG}'", "text", ["read"], "__hevo_op_type", "R"),
                (f"sequence_column => '{LONG}'", "integer", [7], "__hevo__sequence", 7)]:
            for way in "declared", "declared by its cut name", "before it comes", "after it came":
                with self.subTest(setting, way=way):
                    if way.startswith("declared"):
                        self.create(f"id integer, {LONG} {type}",
                                    ", " + (setting if way == "declared" else setting.replace(LONG, LONG[:63])))
                    else:
                        self.create("id integer")
                        if way == "after it came":
                            self.load("json", {"id": 2, LONG: "2020-01-01" if type != "integer" else 0})
                        self.sql(f"SELECT hevo.alter_history('h', {setting})")
                    for day, value in enumerate(values, 1):
                        self.load("json", {**row, LONG: value}, at=f"2025-01-{day:02}")
                    self.assertEqual(self.active(shown)[0], expected)

    def test_a_long_key(self):
        self.sql(f"CREATE TYPE shape AS ({LONG} integer); SELECT hevo.create_history('h', 'shape', '{{{LONG}}}')")
        self.assertEqual(self.load("json", {LONG: 1}).versions_added, 1)
        self.assertEqual(self.load("json", {LONG + "a": 2, LONG + "b": 3}).rejected, 1)

    def everything_stored(self):
        memos = self.value("SELECT hevo_internal.memo_table(s) FROM hevo_internal.settings s")
        return str([self.sql(f"SELECT r::text FROM {table} r") for table in ("h", "hevo.rejects", memos)])

    def test_what_is_excluded_is_stored_nowhere(self):
        address = {"Line1": "hush", "city": "Pune", "former": [{"line1": "hush", "city": "Goa"}]}
        for format, carriers in CARRIERS.items():
            for count in 1, "not a number":
                for number, message in enumerate(carriers({"id": 1, "n": count, "pin": "hush", "address": address})):
                    with self.subTest(format, count=count, number=number):
                        self.create("id integer, n integer, pin text, address jsonb",
                                    ", exclude => '{pin,address.line1,address.former.line1}'")
                        cut_short = json.dumps(message)[:-1]
                        self.assertEqual(self.load(format, message, cut_short).rejected, 1 + (count != 1))
                        self.assertNotIn("hush", self.everything_stored())
                        self.assertIn("Goa", self.everything_stored())

    def test_a_nested_field_is_excluded_from_rows_too(self):
        for type in "jsonb", "json", "text", "varchar(50)", "char(50)":
            with self.subTest(type):
                self.create(f"id integer, address {type}", ", exclude => '{address.line1}'")
                self.sql("""SELECT hevo.load('h', at => '2025-01-01', on_error => 'reject', query => $$
                            SELECT unnest('{1,x}'::text[]) id, '{"line1": "hush", "city": "Pune"}' address$$)""")
                self.assertEqual(self.active("address::text"), ['{"city": "Pune"}'])
                self.assertNotIn("hush", self.everything_stored())
