"""What the tests of the feeds share: messages about a table t, and a history h that is made anew for each case."""
import json

from harness import DatabaseTest

START = 1735689600  # 2025-01-01


def debezium(op, row, /, second=0, types=None, **source):
    """`types` gives the message a schema, for the fields besides id."""
    event = {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else row,
             "source": {"db": "shop", "table": "t", "ts_ms": (START + second) * 1000, **source}}
    if types is None:
        return event
    fields = [{"field": name, **type} for name, type in {"id": {"type": "int32"}, **types}.items()]
    return {"schema": {"fields": [{"field": part, "fields": fields} for part in ("before", "after")]}, "payload": event}


def wal2json(action, row, second=0, table="t"):
    return {"action": action, "schema": "shop", "table": table, "timestamp": f"2025-01-01 00:00:{second:02}+00",
            "columns": [{"name": name, "value": value} for name, value in row.items()]}


def stripe(type, record, second=0, **data):
    return {"object": "event", "type": type, "created": START + second, "data": {"object": record, **data}}


class FeedTest(DatabaseTest):
    def create(self, columns, settings=""):
        self.sql(f"""DROP TABLE IF EXISTS h; DROP TYPE IF EXISTS shape; CREATE TYPE shape AS ({columns});
                     SET timezone = 'UTC'; SELECT hevo.create_history('h', 'shape', '{{id}}' {settings})""")

    def load(self, format, *messages, object=None, at="2025-01-01"):
        texts = [message if isinstance(message, str) else json.dumps(message) for message in messages]
        self.cursor.connection.notices.clear()
        return self.sql("""SELECT * FROM hevo.load('h', query => %s, format => %s, object => %s, at => %s,
                                                   on_error => 'reject')""",
                        self.cursor.mogrify("SELECT unnest(%s)", [texts]).decode(), format, object, at)[0]

    def active(self, expression):
        return [value for value, in self.sql(f"SELECT {expression} FROM h WHERE __hevo__is_active ORDER BY id")]

    def reasons(self):
        return " ".join(reason for reason, in self.sql("SELECT reason FROM hevo.rejects"))

    def notices(self, level):
        return [notice for notice in self.cursor.connection.notices if notice.startswith(level)]
