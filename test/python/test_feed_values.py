"""Each value that Debezium can send is stored as the source had it, or is a bad row."""
import base64
import struct

from feeds import START, FeedTest, debezium

BAD = "a bad row"
PLACEHOLDER = b"__debezium_unavailable_value"


def b64(data):
    return base64.b64encode(data).decode()


def unscaled(number):
    return b64(number.to_bytes(number.bit_length() // 8 + 1, "big", signed=True))


def plain(type):
    return {"type": type}


def named(name, type, **parameters):
    return {"type": type, "name": f"io.debezium.{name}", "parameters": parameters}


def array(items):
    return {"type": "array", "items": items}


def counted(name):
    return named(f"time.{name}", "int64")


def spelled(name):
    return named(f"time.{name}", "string")


def structured(name):
    return named(f"time.Structured{name}", "struct")


def shape(kind, points, order="<", **extensions):
    counts = {1: [], 2: [len(points)], 3: [1, len(points)]}[kind]
    binary = struct.pack(f"{order}BI{len(counts)}I{2 * len(points)}d", order == "<", kind, *counts, *sum(points, ()))
    return {"wkb": b64(binary), "srid": None, "extensions": extensions}


DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
VARIABLE = named("data.VariableScaleDecimal", "struct")
BITS = named("data.Bits", "bytes", length="10")
GEOMETRY = named("data.geometry.Geometry", "struct")
JSON = named("data.Json", "string")
DAY = {"year": 2025, "month": 3, "day": 4}
CLOCK = {"hour": 5, "minute": 6, "second": 7, "nanos": 123456789}

# The field's schema or None, the column's type or None to have it added, the value, and what the column then prints.
VALUES = [
    (counted("Timestamp"), None, 9223372036825200, "infinity"),
    (counted("Timestamp"), None, -9223372036832400, "-infinity"),
    (counted("Timestamp"), "timestamptz", 9223372036825200000, "infinity"),
    (counted("Timestamp"), None, 9223372036825300, "294247-01-10 04:00:25.3"),
    (counted("Timestamp"), None, 2**62, BAD),
    (counted("MicroTimestamp"), None, -9223372036832400000, "-infinity"),
    (counted("MicroTimestamp"), None, 9223372036825200, "2262-04-11 23:47:16.8252"),
    (counted("MicroTimestamp"), "timestamptz", -62167219200000000, "0001-01-01 00:00:00+00 BC"),
    (counted("NanoTimestamp"), None, 2**63 - 1, "infinity"),
    (counted("NanoTimestamp"), None, -2**63, "-infinity"),
    (counted("NanoTimestamp"), None, START * 10**9 + 999999900, "2025-01-01 00:00:00.999999"),
    (counted("NanoTimestamp"), None, -100, "1969-12-31 23:59:59.999999"),
    (counted("Date"), None, -2147472692, "infinity"),
    (None, "date", -2147472691, "-infinity"),
    (counted("Date"), None, 2145042905, "5874897-12-31"),
    (counted("Date"), None, 2145042906, BAD),
    (counted("Date"), None, -719529, "0002-12-31 BC"),
    (counted("NanoTime"), None, 86399999999900, "23:59:59.999999"),
    (counted("MicroTime"), None, 86400000000, "24:00:00"),
    (counted("MicroTime"), "interval", -3020399000000, "-838:59:59"),
    (counted("MicroTime"), "time", -1, BAD),
    (counted("NanoDuration"), "interval", 2000000000, "00:00:02"),
    (counted("NanoDuration"), None, -1500, "-00:00:00.000001"),
    (counted("NanoDuration"), "bigint", 1500, "1500"),
    (counted("PicoDuration"), "interval", 2000, BAD),
    (named("time.Year", "int32"), None, 2025, "2025"),
    (None, "interval", 2000000, BAD),

    (spelled("ZonedTimestamp"), None, "+20251-03-04T05:06:07Z", "20251-03-04 05:06:07+00"),
    (spelled("ZonedTimestamp"), None, "-0009-03-04T05:06:07Z", "0010-03-04 05:06:07+00 BC"),
    (None, "timestamptz", "0000-02-29T05:06:07.5Z", "0001-02-29 05:06:07.5+00 BC"),
    (spelled("ZonedTimestamp"), None, "2025-03-04T05:06:07.1234569-08:00", "2025-03-04 13:06:07.123456+00"),
    (spelled("ZonedTimestamp"), None, "-infinity", "-infinity"),
    (spelled("ZonedTimestamp"), None, "+292278994-08-16T23:00:00Z", "infinity"),
    (spelled("ZonedTimestamp"), "text", "+20251-03-04T05:06:07Z", "+20251-03-04T05:06:07Z"),
    (spelled("IsoTimestamp"), None, "+294247-01-10T04:00:25.2Z", "infinity"),
    (spelled("IsoTimestamp"), None, "-290308-12-21T19:59:27.6Z", "-infinity"),
    (spelled("IsoDate"), None, "-5877611-06-21Z", "infinity"),
    (spelled("IsoDate"), None, "-0043-03-15Z", "0044-03-15 BC"),
    (spelled("IsoDate"), None, "+5874897-12-31Z", "5874897-12-31"),
    (spelled("IsoTime"), None, "05:06:07.1234569Z", "05:06:07.123456"),
    (spelled("ZonedTime"), None, "24:00:00Z", "24:00:00+00"),
    (spelled("Interval"), None, "P-1Y-2M3DT-4H-5M-6.123456789S", "-1 years -2 mons +3 days -04:05:06.123456"),
    (array(spelled("ZonedTimestamp")), None, ["-0009-03-04T05:06:07Z", None], '{"0010-03-04 05:06:07+00 BC",NULL}'),

    (structured("Date"), None, {**DAY, "year": 0}, "0001-03-04 BC"),
    (structured("Date"), None, {"year": 0, "month": 0, "day": 0}, BAD),
    (structured("Date"), None, {"year": None, "specialValue": "NEGATIVE_INFINITY"}, "-infinity"),
    (structured("Time"), None, CLOCK, "05:06:07.123456"),
    (structured("ZonedTime"), None, {**CLOCK, "offsetSeconds": -19800}, "05:06:07.123456-05:30"),
    (structured("Timestamp"), None, {**DAY, **CLOCK}, "2025-03-04 05:06:07.123456"),
    (structured("Timestamp"), "date", {**DAY, **CLOCK}, BAD),
    (structured("ZonedTimestamp"), None, {**DAY, **CLOCK, "offsetSeconds": 3600}, "2025-03-04 04:06:07.123456+00"),
    (None, "timestamp", {**DAY, **CLOCK, "offsetSeconds": 3600}, "2025-03-04 04:06:07.123456"),
    (None, "timestamptz", {"specialValue": "POSITIVE_INFINITY"}, "infinity"),
    (structured("Duration"), None, {"years": 1, "months": 2, "days": -3, "hours": 4, "minutes": 5, "seconds": 6,
                                    "nanos": 7999}, "1 year 2 mons -3 days +04:05:06.000007"),

    (plain("string"), "numeric", "NAN", "NaN"),
    (plain("string"), "numeric", "NEGATIVE_INFINITY", "-Infinity"),
    (None, "float8", "POSITIVE_INFINITY", "Infinity"),
    (plain("string"), None, "NAN", "NAN"),
    (plain("double"), None, "-Infinity", "-Infinity"),
    (array(DECIMAL), None, [unscaled(-150), None], "{-1.50,NULL}"),
    (array(plain("int32")), None, list(PLACEHOLDER[:-1]) + [0], str(list(PLACEHOLDER[:-1]) + [0])
     .replace(" ", "").replace("[", "{").replace("]", "}")),

    (BITS, None, b64(b"\x03"), "0000000011"),
    (BITS, "bit(10)", b64(b"\x03\x02"), "1000000011"),
    (BITS, "bit(10)", "", "0000000000"),
    (BITS, "bit(4)", b64(b"\x03\x02"), BAD),
    (BITS, "varbit(10)", b64(b"\x05"), "101"),
    (BITS, "bytea", b64(b"\x03\x02"), "\\x0302"),
    (named("data.Bits", "bytes", length="2147483647"), None, b64(b"\x05"), "101"),
    (None, "bit(10)", b64(b"\x03\x02"), "1000000011"),
    (plain("boolean"), "bit(1)", True, "1"),

    (named("data.geometry.Point", "struct"), "point", {"x": 1.5, "y": -2, "wkb": "", "srid": None}, "(1.5,-2)"),
    (GEOMETRY, "point", shape(1, [(0.1, 2)], ">"), "(0.1,2)"),
    (named("data.geometry.Line", "struct"), "line", {"a": 1, "b": -1, "c": 0.5}, "{1,-1,0.5}"),
    (None, "circle", {"center": {"x": 1, "y": 2}, "radius": 3}, "<(1,2),3>"),
    (GEOMETRY, "lseg", shape(2, [(0, 1), (2, 3)]), "[(0,1),(2,3)]"),
    (GEOMETRY, "path", shape(2, [(0, 1), (2, 3)], closed="true"), "((0,1),(2,3))"),
    (GEOMETRY, "path", shape(2, [(0, 1), (2, 3)], closed="false"), "[(0,1),(2,3)]"),
    (GEOMETRY, "polygon", shape(3, [(0, 0), (1, 0), (0, 1), (0, 0)]), "((0,0),(1,0),(0,1))"),
    (GEOMETRY, "box", shape(3, [(3, 4), (3, 2), (1, 2), (1, 4), (3, 4)], type="box"), "(3,4),(1,2)"),
    (GEOMETRY, "polygon", shape(2, [(0, 1), (2, 3)]), BAD),
    (GEOMETRY, "path", {"wkb": b64(struct.pack("<BII", 1, 2, 2**32 - 1))}, BAD),

    (JSON, "hstore", '{"a": "x\\"y\\\\", "b": null}', '"a"=>"x\\"y\\\\", "b"=>NULL'),
    (plain("map"), "hstore", {"a": "NULL"}, '"a"=>"NULL"'),
    (None, "hstore", "{}", ""),
    (plain("map"), None, {"a": "1"}, '{"a": "1"}'),
    (array(JSON), "hstore[]", ['{"a": "1"}'], '{"\\"a\\"=>\\"1\\""}'),
    (array(JSON), None, ["[1]", "2"], "{[1],2}"),
]

# The field's schema, a value, and what stands for it when it is unchanged.
PLACEHOLDERS = [
    (plain("string"), "x", PLACEHOLDER.decode()),
    (plain("string"), "00ff", PLACEHOLDER.hex()),
    (plain("bytes"), "AP8=", b64(PLACEHOLDER)),
    (JSON, "{}", '{"__debezium_unavailable_value":"__debezium_unavailable_value"}'),
    (plain("map"), {"a": "1"}, {PLACEHOLDER.decode(): PLACEHOLDER.decode()}),
    (GEOMETRY, shape(1, [(1, 2)]), {"wkb": b64(PLACEHOLDER), "srid": None}),
    (array(plain("string")), ["x"], [PLACEHOLDER.decode()]),
    (array(plain("bytes")), ["AP8="], [b64(PLACEHOLDER)]),
    (array(named("data.Uuid", "string")), [], ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
    (array(plain("int64")), [1], list(PLACEHOLDER)),
    (array(counted("Date")), [1], list(PLACEHOLDER)),
    (array(plain("double")), [1.5], [float(byte) for byte in PLACEHOLDER]),
    (array(DECIMAL), [unscaled(150)], [unscaled(100 * byte) for byte in PLACEHOLDER]),
    (array(VARIABLE), [{"scale": 1, "value": "AQ=="}], [{"scale": 0, "value": unscaled(byte)} for byte in PLACEHOLDER]),
    (array(plain("string")), ["1.50"], [f"{byte}.00" for byte in PLACEHOLDER]),
]


class FeedValues(FeedTest):
    def test_values(self):
        self.sql("CREATE EXTENSION hstore")
        for schema, type, value, expected in VALUES:
            with self.subTest(schema=schema, type=type, value=value):
                self.create(f"id integer, v {type}" if type else "id integer")
                self.load("debezium", debezium("c", {"id": 1, "v": value}, types=schema and {"v": schema}))
                self.assertEqual(self.active("v::text") or [BAD], [expected], self.reasons())
                self.assertNotIn("unexpected", self.reasons())

    def test_placeholders(self):
        for schema, value, placeholder in PLACEHOLDERS:
            with self.subTest(schema=schema, value=value):
                self.create("id integer")
                self.load("debezium", debezium("c", {"id": 1, "n": 1, "v": value}, 0, {"v": schema}),
                          debezium("u", {"id": 1, "n": 2, "v": placeholder}, 1, {"v": schema}))
                self.assertEqual(self.sql("SELECT count(v) AS kept, count(DISTINCT v::text) FROM h"), [(2, 1)])
