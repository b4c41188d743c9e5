"""Loads a CSV file of changes into a new history and prints it, for scripts/demo. It commits nothing."""
import argparse
import io
import sys
from collections.abc import Sequence

import psycopg2
from psycopg2.extensions import cursor as Cursor
from psycopg2.sql import SQL, Identifier, Literal

from change_file import BadFile, ChangeFile, folded, read_change_file
from date_spellings import SPELLINGS, possible_spellings, respelled

# The first of each is the extension's own name, which wins over the others.
TIME_NAMES = ["__hevo__source_modified_at", "updated_at", "modified_at", "changed_at", "last_modified", "event_time",
              "timestamp", "time", "ts"]
OP_NAMES = ["__hevo_op_type", "op", "op_type", "operation", "change_type"]
MOST_PROBLEMS = 10


def note(message: str) -> None:
    print(message, file=sys.stderr)


def column_named(file: ChangeFile, wanted: str) -> str:
    found = [wanted] if wanted in file.names else [name for name in file.names if folded(name) == folded(wanted)]
    if len(found) != 1 or not found[0]:
        raise BadFile(f'no one column is named "{wanted}". The columns are: {", ".join(file.names)}')
    return found[0]


def key_columns(file: ChangeFile, key: str) -> list[str]:
    is_one_name = folded(key) in map(folded, file.names)
    return [column_named(file, part) for part in ([key] if is_one_name else key.split(","))]


def control_column(file: ChangeFile, option: str, given: str | None, usual: list[str]) -> str | None:
    if given is not None:
        return column_named(file, given) if given else None
    found = ([name for name in file.names if folded(name) == folded(usual[0])] or
             [name for name in file.names if folded(name) in map(folded, usual)])
    if len(found) > 1:
        raise BadFile(f'{" and ".join(found)} could each be the {option} column. Choose one with --{option} COLUMN')
    return found[0] if found else None


def stage(cursor: Cursor, file: ChangeFile) -> None:
    """The view `staged` has the file's values without the spaces around them, and NULL for an empty one."""
    raw = [Identifier(f"column_{place}") for place in range(len(file.names))]
    comma = SQL(", ")
    cursor.execute(SQL("CREATE TABLE raw (place serial, {})").format(comma.join(name + SQL(" text") for name in raw)))
    copy = SQL("COPY raw ({}) FROM STDIN (FORMAT csv, DELIMITER {})").format(comma.join(raw), Literal(file.separator))
    cursor.copy_expert(copy, io.StringIO("\n".join(row.text for row in file.rows)))
    values = [SQL(r"nullif(btrim({}, E' \t\u00A0'), '') AS {}").format(column, Identifier(name))
              for column, name in zip(raw, file.names) if name]
    cursor.execute(SQL("CREATE VIEW staged AS SELECT {} FROM raw ORDER BY raw.place").format(comma.join(values)))


def times_in(file: ChangeFile, time: str) -> list[str]:
    place = file.names.index(time)
    return [row.fields[place] for row in file.rows]


def respell_dates(cursor: Cursor, file: ChangeFile, time: str, spelling: str) -> None:
    times = []
    for row, value in zip(file.rows, times_in(file, time)):
        try:
            times.append(respelled(value, spelling))
        except ValueError:
            raise BadFile(f'line {row.line} has "{value}", which is no {spelling} date such as {SPELLINGS[spelling]}.'
                          + advice_on_dates(file, time)) from None
    column = Identifier(f"column_{file.names.index(time)}")
    cursor.execute(SQL("UPDATE raw SET {} = given.time FROM unnest(%s) WITH ORDINALITY given (time, place) "
                       "WHERE raw.place = given.place").format(column), [times])


def advice_on_dates(file: ChangeFile, time: str) -> str:
    options = [f"--dates {name} (31 January is {SPELLINGS[name]})" for name in possible_spellings(times_in(file, time))]
    return f'\nSay how "{time}" spells its dates: {" or ".join(options)}' if options else ""


def load(cursor: Cursor, file: ChangeFile, key: list[str], time: str, op: str | None, advice: str) -> None:
    # As data, the time would make a version of every row.
    cursor.execute("""SELECT hevo.create_history('history', 'staged', key => %(key)s, time_column => %(time)s,
                          op_column => %(op)s, exclude => array_remove(ARRAY[%(time)s]::text[], NULL))""",
                   {"key": key, "time": stand_in(time, TIME_NAMES), "op": stand_in(op, OP_NAMES)})
    cursor.execute("SELECT hevo.load('history', 'staged', on_error => 'reject')")
    cursor.execute("SELECT row_number, reason FROM hevo.rejects ORDER BY row_number")
    problems = [f"  line {file.rows[number - 1].line}: {reason}" for number, reason in cursor.fetchall()]
    if problems:
        raise BadFile("\n".join([f"{len(problems)} of its {len(file.rows)} rows cannot be loaded. Each needs a key, "
                                 "a time such as 2024-01-31 12:00:00 and, if it has an op, I, U or D.",
                                 *problems[:MOST_PROBLEMS]]) + advice)


def stand_in(column: str | None, usual: list[str]) -> str | None:
    """The extension finds its own columns without being told."""
    return None if column is None or column.lower().replace("__", "_") == usual[0].replace("__", "_") else column


def print_table(names: Sequence[str], rows: Sequence[Sequence[str | None]]) -> None:
    table = [[(value or "").replace("\n", "\\n") for value in row] for row in [names, *rows]]
    widths = [max(map(len, column)) for column in zip(*table)]
    table.insert(1, ["-" * width for width in widths])
    for row in table:
        print(" | ".join(value.ljust(width) for value, width in zip(row, widths)).rstrip())


def print_history(cursor: Cursor, key: list[str]) -> None:
    cursor.execute("TABLE history LIMIT 0")
    data = [column.name for column in cursor.description or [] if not column.name.startswith("__hevo")]
    cursor.execute(SQL("""SELECT {}, __hevo__valid_from::text, __hevo__valid_to::text,
                              CASE WHEN __hevo__is_active THEN 'active' WHEN __hevo__marked_deleted THEN 'deleted' END
                          FROM history ORDER BY {}, history.__hevo__valid_from""").format(
        SQL(", ").join(map(Identifier, data)), SQL(", ").join(Identifier("history", name) for name in key)))
    print_table([*data, "valid from", "valid to", ""], cursor.fetchall())


def show_history(arguments: argparse.Namespace) -> None:
    file = read_change_file(arguments.file, arguments.key)
    key = key_columns(file, arguments.key)
    time = control_column(file, "time", arguments.time, TIME_NAMES)
    op = control_column(file, "op", arguments.op, OP_NAMES)
    if time is None:
        raise BadFile(f'name the column that says when each change happened with --time COLUMN. '
                      f'Line {file.header.line} has: {", ".join(file.names)}')
    note(f'Reading {len(file.rows)} rows under the header on line {file.header.line}, timed by "{time}" '
         "(in UTC, unless a value names its zone).")
    note(f'Column "{op}" tells deletes from other changes.' if op else "No column marks deletes: --op names one.")

    cursor = psycopg2.connect(client_encoding="UTF8").cursor()
    cursor.execute("CREATE EXTENSION IF NOT EXISTS hevo_history")
    stage(cursor, file)
    if arguments.dates:
        respell_dates(cursor, file, time, arguments.dates)
    load(cursor, file, key, time, op, "" if arguments.dates else advice_on_dates(file, time))
    print_history(cursor, key)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo")
    for name in ["file", "key", "--time", "--op"]:
        parser.add_argument(name)
    parser.add_argument("--dates", choices=SPELLINGS)
    arguments = parser.parse_args()
    try:
        show_history(arguments)
    except BadFile as error:
        sys.exit(f"{arguments.file}: {error}")
    except psycopg2.Error as error:
        sys.exit(f"{arguments.file}: {error.diag.message_primary or error}")


if __name__ == "__main__":
    main()
