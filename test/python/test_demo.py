"""scripts/demo reads a file as people save it, or says what is wrong with it."""
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CLEAN = """id,plan,op,updated_at
a,pro,U,2024-02-01
b,free,D,2024-03-01
a,free,I,2024-01-01
b,free,I,2024-01-15
"""
HISTORY = [["a", "free", "2024-01-01 00:00:00+00", "2024-01-31 23:59:59.999+00", ""],
           ["a", "pro", "2024-02-01 00:00:00+00", "9999-12-31 23:59:59+00", "active"],
           ["b", "free", "2024-01-15 00:00:00+00", "2024-03-01 00:00:00+00", "deleted"]]


def run(content, *arguments):
    """Runs the part of the demo that follows the start of its server."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        Path(file.name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return subprocess.run(["/usr/bin/python3", "-B", "-X", "utf8", ROOT / "scripts/lib/show_history.py", file.name,
                               *(arguments or ["id"])], capture_output=True, encoding="utf-8")


def with_header(header):
    return header + CLEAN[CLEAN.index("\n"):]


class Demo(unittest.TestCase):
    def history(self, content, *arguments):
        result = run(content, *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [[value.strip() for value in line.split("|")] for line in result.stdout.splitlines()[2:]]

    def test_ways_of_saving_give_the_same_history(self):
        for name, content in {
            "clean": CLEAN,
            "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
            "tabs": CLEAN.replace(",", "\t"),
            "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
            "spaces": CLEAN.replace(",", " , "),
            "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
            "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
            "empty column": CLEAN.replace("\n", ",\n"),
            "title": "Changes, by plan\nid,,,\n\n" + CLEAN,
            "letter case": with_header("ID,Plan,OP,Updated At"),
            "own names": with_header("id,plan,__HEVO_OP_TYPE,__hevo__source_modified_at"),
            "older name": with_header("id,plan,op,__hevo_source_modified_at"),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.history(content), HISTORY)

    def test_the_refusal_of_other_dates_shows_the_option_that_reads_them(self):
        for spelling, dates in [("day-first", "01/02/2024 1/3/24 01-01-2024 15/01/2024"),
                                ("month-first", "02/01/2024 3/1/24 01-01-2024 01/15/2024"),
                                ("dotted", "01.02.2024 1.3.24 2024-01-01 15.01.2024"),
                                ("serial", "45323 45352.0 45292 45306")]:
            with self.subTest(spelling):
                content = re.sub(r"2024-\d\d-\d\d", "{}", CLEAN).format(*dates.split())
                self.assertEqual(re.findall(r"--dates (\S+)", run(content).stderr), [spelling])
                self.assertEqual(self.history(content, "id", "--dates", spelling), HISTORY)

    def test_other_dates_keep_their_time_of_day(self):
        for spelling, time, expected in [("month-first", "2/1/2024 4:45 PM", "16:45:00"),
                                         ("dotted", '"01.02.2024, 17:45:00+01"', "16:45:00"),
                                         ("serial", "45323.697917", "16:45:00"),
                                         ("serial", '"45323,6979224537"', "16:45:00.5")]:
            with self.subTest(time):
                rows = self.history(f"id,plan,updated_at\na,pro,{time}\n", "id", "--dates", spelling)
                self.assertEqual(rows[0][2], f"2024-02-01 {expected}+00")

    def test_dates_that_could_be_either_or_are_not_as_stated(self):
        self.assertEqual(re.findall(r"--dates (\S+)", run("id,updated_at\na,01/02/2024\n").stderr),
                         ["day-first", "month-first"])
        result = run("id,updated_at\na,01/02/2024\na,01/31/2024\n", "id", "--dates", "day-first")
        self.assertRegex(result.stderr, r'line 3 has "01/31/2024".*\n.*--dates month-first')
        self.assertEqual(result.returncode, 1)

    def test_any_names_work(self):
        content = with_header('''"No., 100%s","{Größe}""; --",it's,select''')
        self.assertEqual(self.history(content, "No., 100%s", "--op", "it's", "--time", "select"), HISTORY)

    def test_a_key_may_have_several_columns(self):
        self.assertEqual([row[-1] for row in self.history(CLEAN, "id,plan")], ["active", "active", "deleted"])

    def test_quoted_values_come_through_whole(self):
        content = CLEAN.replace("pro", '"5"" disk, \\N\n\nnew"')
        self.assertEqual(self.history(content)[1][1], '5" disk, \\N\\n\\nnew')

    def test_a_bad_file_is_refused_with_the_cause(self):
        for cause, content in {
            "is empty": "\n",
            "no rows under the header": "id,updated_at\n",
            "not text in UTF-8": CLEAN.encode("utf-16"),
            "line 2 has a NUL byte": CLEAN.replace("pro", "p\0"),
            "no columns": CLEAN.replace(",", " "),
            'names the key "id". Line 1 has: code, plan': with_header("code,plan,op,updated_at"),
            "with --time COLUMN": with_header("id,plan,op,due"),
            "ts and updated_at could each be": with_header("id,ts,op,updated_at"),
            'two columns "id"': with_header("id,ID,op,updated_at"),
            "column 2 has values but no name": with_header("id,,op,updated_at"),
            "63 bytes": with_header(f"id,{'é' * 32},op,updated_at"),
            "line 2 has 5": CLEAN.replace("pro", "1,5"),
            "line 6 has 2": CLEAN + "Total,4\n",
            "line 2 has a stray": CLEAN.replace("pro", '5" or 8"'),
            "line 3 has a stray or unclosed": CLEAN.replace(",D", ',"D'),
            'line 7: column "updated_at" has "01/02/2024"': "Title\n" + CLEAN + "a,team,U,01/02/2024\n",
            'line 3: column "op" has "X"': CLEAN.replace(",D", ",X"),
            'line 6: its key column "id"': CLEAN + ",team,U,2024-05-01\n",
        }.items():
            with self.subTest(cause):
                result = run(content)
                self.assertIn(cause, result.stderr)
                self.assertEqual((result.returncode, result.stdout), (1, ""))
