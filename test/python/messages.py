"""A well-formed message of each kind that each feed sends, about a table of this shape."""
import base64
import struct

SHAPE = """id text PRIMARY KEY, name varchar(12), amount numeric(8, 2), count integer, ratio real, active boolean,
           raw bytea, born date, seen_at timestamptz, opens time, lasts interval, tags text[], scores integer[],
           doc jsonb, token uuid, flags bit(10), area polygon, until timestamp"""
UUID = "0b9f6c5e-41d7-4a53-9c0e-7f3a2d1b8e64"
TRIANGLE = base64.b64encode(struct.pack("<BIII8d", 1, 3, 1, 4, 0, 0, 1, 0, 0, 1, 0, 0)).decode()
PLAIN = {"id": "a", "name": "bolt", "amount": 19.9, "count": 3, "ratio": 0.5, "active": True, "raw": "\\x00ff",
         "born": "2024-02-29", "seen_at": "2024-03-01T10:00:00.5+05:30", "opens": "09:30", "lasts": "1 day",
         "tags": ["x", None], "scores": [1, 2], "doc": {"k": [1, {"m": None}]}, "token": UUID, "novel": 1}


def flat():
    return [{**PLAIN, "__hevo_op_type": "U", "__hevo__source_modified_at": 1709287200000, "__hevo__sequence": "0/1F",
             "__hevo__ingested_at": "2024-03-02", "__hevo__unchanged": ["name"]},
            {"id": "a", "__hevo__marked_deleted": True, "__hevo__source_modified_at": "1 March 2024 10:00"},
            PLAIN]


def stripe():
    item = {**PLAIN, "object": "item", "seen_at": 1709287200}

    def event(type, **data):
        return {"id": "evt_1", "object": "event", "type": type, "created": 1709287200, "data": {"object": item, **data}}

    return [event("item.created"), event("item.deleted"), item, {"object": "list", "data": [item, {**item, "id": "b"}]},
            event("item.succeeded"), {"data": [{**item, "name": {"object": "owner", "id": "o_1"}}]},
            event("item.updated", previous_attributes={"count": 2, "doc": {"k": []}, "name": None, "former": "x"})]


def debezium():
    typed = [("id", "string", None, "a"), ("name", "string", None, "__debezium_unavailable_value"),
             ("amount", "bytes", "org.apache.kafka.connect.data.Decimal", "B8Y="), ("count", "int32", None, 3),
             ("raw", "bytes", None, "AP8="), ("born", "int32", "io.debezium.time.Date", 19782),
             ("seen_at", "int64", "io.debezium.time.MicroTimestamp", 1709287200000001),
             ("opens", "int64", "io.debezium.time.NanoTime", 34200000000000),
             ("lasts", "int64", "io.debezium.time.MicroDuration", 86400000000), ("scores", "array", None, [1, 2]),
             ("doc", "string", "io.debezium.data.Json", '{"k": 1}'), ("token", "string", "io.debezium.data.Uuid", UUID),
             ("flags", "bytes", "io.debezium.data.Bits", "AwI="),
             ("area", "struct", "io.debezium.data.geometry.Geometry", {"wkb": TRIANGLE, "srid": None}),
             ("until", "struct", "io.debezium.time.StructuredZonedTimestamp",
              {"year": -9, "month": 3, "day": 4, "hour": 5, "minute": 6, "second": 7, "nanos": 8, "offsetSeconds": 60}),
             ("novel", "struct", "io.debezium.data.VariableScaleDecimal", {"scale": 1, "value": "/w=="})]
    row = {field: value for field, _, _, value in typed}
    fields = [{"field": field, "type": type, "name": name, "parameters": {"scale": "2", "length": "10"}}
              for field, type, name, _ in typed]
    bare = {**PLAIN, "raw": "AP8=", "born": 19782}
    postgres = {"schema": "public", "table": "item", "ts_ms": 1709287200000, "sequence": '["7","9"]'}
    mysql = {"db": "public", "table": "item", "ts_ms": 0, "file": "bin.000003", "pos": 154, "row": 1}
    sql_server = {"connector": "sqlserver", "schema": "public", "table": "item", "ts_ms": 1709287200000,
                  "commit_lsn": "0000002a:00000100:0009", "change_lsn": "0000002a:00000100:0002", "event_serial_no": 1}
    oracle = {"connector": "oracle", "schema": "public", "table": "item", "ts_ms": 1709287200000, "scn": "7",
              "commit_scn": "9", "rs_id": "0x00002a.00000100.0010", "ssn": 0}
    return [{"schema": {"fields": [{"field": "after", "fields": fields}]},
             "payload": {"op": "c", "after": row, "source": postgres}},
            {"op": "u", "before": {"id": "b"}, "after": {**bare, "name": row["name"]}, "source": postgres},
            {"op": "r", "after": bare, "source": mysql, "ts_ms": 1709287200001},
            {"op": "d", "before": {"id": "b"}, "source": {**postgres, "lsn": 9}},
            {"op": "u", "after": {"id": "c", "born": "+20251-03-04Z", "amount": "NAN"}, "source": sql_server},
            {"op": "u", "after": {"id": "d", "lasts": "P1DT2.123456789S", "flags": "AwI="}, "source": oracle},
            {"op": "t", "source": postgres}]


def wal2json():
    row = {**PLAIN, "raw": "00ff", "tags": "{x,NULL}", "scores": "{1,2}", "doc": '{"k": 1}'}
    types = ["text", "character varying(12)", "numeric(8,2)", "integer", "real", "boolean", "bytea", "date",
             "timestamp with time zone", "time without time zone", "interval", "text[]", "integer[]", "jsonb", "uuid",
             "bigint"]
    columns = [{"name": name, "type": type, "value": value} for (name, value), type in zip(row.items(), types)]
    table = {"schema": "public", "table": "item"}
    change = {**table, "timestamp": "2024-03-01 10:00:00.000001+00", "lsn": "0/1F"}
    old = {"keynames": ["id"], "keytypes": ["text"], "keyvalues": ["b"]}
    new = {"columnnames": list(row), "columntypes": types, "columnvalues": list(row.values())}
    return [{"nextlsn": "0/2F", "timestamp": change["timestamp"], "change": [
                {"kind": "insert", **table, **new}, {"kind": "update", **table, **new, "oldkeys": old},
                {"kind": "delete", **table, "oldkeys": old}]},
            {"action": "I", **change, "columns": columns},
            {"action": "U", **change, "columns": columns[::3], "identity": [{**columns[0], "value": "b"}]},
            {"action": "D", **change, "identity": columns[:1]},
            {"action": "T", **change}]
