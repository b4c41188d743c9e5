"""What orders the events of one instant: each connector's positions, and the types of Stripe's events."""
from feeds import FeedTest, debezium, stripe, wal2json


def binlog(file, pos, row, connector="mysql"):
    return {"connector": connector, "file": f"bin.{file:06}", "pos": pos, "row": row, "server_id": 7}


def sql_server(commit, change, serial):
    return {"connector": "sqlserver", "commit_lsn": commit, "change_lsn": change, "event_serial_no": serial}


def oracle(commit, scn, rs_id=None, ssn=None, **more):
    return {"connector": "oracle", "commit_scn": commit and str(commit), "scn": str(scn), "rs_id": rs_id, "ssn": ssn,
            **more}


# Each list rises.
POSITIONS = {
    "postgresql": [{"connector": "postgresql", "lsn": 9}, {"connector": "postgresql", "sequence": '[null,"10"]'}],
    "mysql": [binlog(9, 900, 0), binlog(10, 4, 4095), binlog(10, 4, 4096), binlog(10, 4, 70000), binlog(10, 5, 0),
              binlog(10, 2**32, 9), binlog(10, 2**32 + 1, 0), binlog(11, 4, 0), binlog(999999, 900, 0),
              binlog(1000000, 4, 0)],
    "mariadb": [binlog(1, 4, 1, "mariadb"), binlog(1, 5, 0, "mariadb")],
    "sqlserver": [sql_server("0000002a:00000100:0009", None, None),
                  sql_server("0000002a:00000100:0009", "0000002a:000000ff:0002", 1),
                  sql_server("0000002a:00000100:0009", "0000002a:000000ff:0002", 2),
                  sql_server("0000002a:00000100:0009", "0000002a:00000100:0001", 1),
                  sql_server("0000002a:00000100:000A", "00000029:00000001:0001", 1),
                  sql_server("0000002a:ffffffff:0001", "00000029:00000001:0001", 1),
                  sql_server("80000000:00000009:0001", "00000029:00000001:0001", 1),
                  sql_server("80000001:00000001:0001", "00000029:00000001:0001", 1)],
    "oracle": [oracle(None, 99), oracle(100, 98, " 0x00002a.00000100.0010 ", 0),
               oracle(100, 98, "0x00002a.00000100.0010", 1), oracle(100, 98, "0x00002a.00000100.0010", 256),
               oracle(100, 98, "00002a.00000101.0001", 0), oracle(100, 99, "000001.00000001.0001", 0),
               oracle(101, 7), oracle(None, 102, lcr_position="00ff"), oracle(None, 102, lcr_position="0100"),
               oracle(2**63, 9), oracle(2**63 + 1, 8)],
}

# The types of the events of one object, in the order in which they can happen.
LIVES = {
    "payment_intent": "created amount_capturable_updated succeeded",
    "payment_intent ": "processing payment_failed canceled",
    "setup_intent": "created requires_action setup_failed succeeded",
    "checkout.session": "completed async_payment_succeeded",
    "charge": "pending succeeded captured refunded",
    "invoice": "created finalized marked_uncollectible paid",
    "invoice ": "updated voided",
    "payout": "updated paid failed",
    "issuing_authorization": "request created updated",
    "identity.verification_session": "processing requires_input verified redacted",
    "subscription_schedule": "updated completed released",
    "treasury.outbound_payment": "tracking_details_updated posted returned",
}


class FeedOrder(FeedTest):
    def assert_last_wins(self, format, first, second, expected):
        for batches in [[first, second]], [[second, first]], [[second], [first], [second, first]]:
            self.sql("TRUNCATE h")
            for batch in batches:
                self.assertEqual(self.load(format, *batch).rejected, 0)
            self.assertEqual(self.active("v"), [expected])

    def test_positions(self):
        self.create("id integer, v text")
        for connector, positions in POSITIONS.items():
            for lower, higher in zip(positions, positions[1:]):
                with self.subTest(connector, lower=lower, higher=higher):
                    self.assert_last_wins("debezium", debezium("u", {"id": 1, "v": "old"}, **lower),
                                          debezium("u", {"id": 1, "v": "new"}, **higher), "new")

    def test_sequences_never_fall(self):
        for connector, positions in POSITIONS.items():
            with self.subTest(connector):
                self.create("id integer")
                self.load("debezium", *(debezium("u", {"id": id}, **source) for id, source in enumerate(positions)))
                sequences = self.active("__hevo__sequence")
                self.assertEqual((len(sequences), sequences), (len(positions), sorted(sequences)))

    def test_a_binary_log_keeps_its_numbers(self):
        self.create("id integer")
        self.load("debezium", debezium("u", {"id": 1}, **binlog(3, 154, 2)))
        self.assertEqual(self.active("__hevo__sequence"), [(3 << 44) + (154 << 12) + 2])

    def test_a_broken_position_is_a_bad_row(self):
        self.create("id integer")
        broken = [sql_server("2a", None, None), sql_server("2a:x:1", None, None), oracle("-1", 1), oracle(2**64, 1)]
        self.load("debezium", *(debezium("u", {"id": 1}, **source) for source in broken))
        self.assertEqual(self.reasons().count("is no position"), len(broken))

    def test_other_connectors_go_by_time_with_one_warning(self):
        self.create("id integer, v text")
        self.load("debezium", debezium("u", {"id": 1, "v": "new"}, 2, connector="db2", commit_lsn="1"),
                  debezium("u", {"id": 1, "v": "old"}, 1, connector="db2", commit_lsn="2"))
        self.assertEqual((self.active("v"), len(self.notices("WARNING"))), (["new"], 1))

    def test_the_zero_of_postgresql_is_no_time(self):
        for format, message in (("debezium", debezium("c", {"id": 1}, ts_ms=946684800000)),
                                ("wal2json", {**wal2json("I", {"id": 1}), "timestamp": "2000-01-01 05:30:00+05:30"})):
            with self.subTest(format):
                self.create("id integer")
                self.load(format, message, at=None)
                self.assertIn("no time", self.reasons())
                self.load(format, message, at="2025-02-03")
                self.assertEqual(self.active("__hevo__valid_from::date::text"), ["2025-02-03"])

    def test_stripe_types(self):
        self.create("id text, v text")
        for kind, life in LIVES.items():
            for earlier, later in zip(life.split(), life.split()[1:]):
                # Where nothing else decides, values do, so try them both ways round.
                for old, new in "ab", "ba":
                    with self.subTest(kind=kind, earlier=earlier, later=later):
                        self.assert_last_wins("stripe", *(
                            stripe(f"{kind.strip()}.{type}", {"object": kind.strip(), "id": "x", "v": v})
                            for type, v in [(earlier, old), (later, new)]), new)

    def test_stripe_update_of_an_object_in_its_final_state(self):
        self.create("id text, v text")
        charge = {"object": "charge", "id": "x", "status": "succeeded"}
        for old, new in "ab", "ba":
            self.assert_last_wins("stripe", stripe("charge.succeeded", {**charge, "v": old}),
                                  stripe("charge.updated", {**charge, "v": new}, previous_attributes={"v": old}), new)

    def test_stripe_update_after_a_step_that_keeps_the_status(self):
        self.create("id text, v text")
        for type, field, before, after in [("charge.captured", "captured", False, True),
                                           ("charge.refunded", "amount_refunded", 0, 5),
                                           ("transfer.reversed", "reversed", False, True)]:
            kind = type.split(".")[0]
            object = {"object": kind, "id": "x", "status": "succeeded", field: after}
            for old, new in "ab", "ba":
                with self.subTest(type, old=old):
                    step = stripe(type, {**object, "v": old}, previous_attributes={field: before})
                    later = stripe(f"{kind}.updated", {**object, "v": new}, previous_attributes={"v": old})
                    earlier = stripe(f"{kind}.updated", {**object, field: before, "v": new},
                                     previous_attributes={"v": "c"})
                    self.assert_last_wins("stripe", step, later, new)
                    self.assert_last_wins("stripe", earlier, step, old)

    def test_keys_that_shift_take_their_large_values_along(self):
        self.create("id integer, v text, large text")
        changes = [("c", 1, "a", "x"), ("c", 2, "b", "y"), ("d", 1, "a", None), ("c", 2, "a", None),
                   ("d", 2, "b", None), ("c", 3, "b", None)]
        self.load("debezium", *(
            debezium(op, {"id": id, "v": v, "large": large or "__debezium_unavailable_value"}, 0 if large else 5,
                     **oracle(100, 90 + number // 2)) for number, (op, id, v, large) in enumerate(changes)))
        self.assertEqual(self.active("concat(id, v, large)"), ["2ax", "3by"])
