"""Runs the examples of README.md and docs/*.md, and compares the results that they show.

Each page gets a fresh database, in UTC, with the extension unless the page creates it. Its blocks run in order, as a
superuser, each on a connection of its own and in one empty directory.

    ```sql             is run by psql.
    ```python          is run as a program.
    ```sh              is run if its first line is #!/bin/sh. Any other is a command for the reader.
    ```csv FILE        is saved as FILE, for the blocks that follow. So is a block of any other language.
    ```text            right after a block that runs, is how its output ends: as a rule, its last statement's result,
                       as psql prints it. A block must succeed, unless that text has a line that begins with ERROR:.

A comment on a block's first line tells both the reader and this test that it needs more:

    -- Not run by the tests: needs pg_cron.    The block is left out. Any reason will do, such as a second server.
    -- Needs wal2json.                         Without that server module, the rest of the page is skipped.
"""
import os
import re
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DATABASE = "manual"
FENCE = re.compile(r"^( *)```(\w*) ?([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PSQL = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-v", "SHOW_CONTEXT=never"]
RUNNERS = {"sql": PSQL, "python": [sys.executable, "-"], "sh": ["sh", "-e"]}

# What a page can leave behind outside its database, as the statements that remove it, in a workable order.
SHARED_OBJECTS = """
    SELECT format('SELECT pg_drop_replication_slot(%L)', slot_name) FROM pg_replication_slots;
    SELECT format('DROP DATABASE %I', datname) FROM pg_database;
    SELECT format('DROP ROLE %I', rolname) FROM pg_roles;
"""


@dataclass
class Block:
    line: int
    language: str
    file_name: str
    code: str
    shown: str = ""

    @property
    def runs(self):
        return (self.language in RUNNERS and not self.file_name
                and (self.language != "sh" or self.code.startswith("#!/bin/sh\n"))
                and not re.match(r"(--|#) Not run\b", self.code))

    @property
    def needed_module(self):
        needs = re.match(r"-- Needs (\w+)\.", self.code)
        return needs and needs[1]


def blocks_of(text):
    blocks = []
    end = 0
    for fence in FENCE.finditer(text):
        indent, language, file_name, code = fence.groups()
        code = re.sub(f"(?m)^{indent}", "", code)
        if language == "text" and blocks and not text[end:fence.start()].strip():
            blocks[-1].shown = code
        else:
            blocks.append(Block(text.count("\n", 0, fence.start()) + 1, language, file_name, code))
        end = fence.end()
    return blocks


def lines_of(output):
    """Leaves out blank lines, trailing spaces and psql's row counts."""
    return [line.rstrip() for line in output.splitlines() if not re.fullmatch(r"\s*|\(\d+ rows?\)", line)]


def query(statements, database="postgres"):
    return subprocess.run([*PSQL, "-At", "-d", database], input=statements, stdout=subprocess.PIPE, encoding="utf-8",
                          check=True).stdout.splitlines()


def has_module(name):
    directory, = query("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'")
    return any(Path(directory).glob(f"{name}.*"))


def run(block, directory):
    return subprocess.run(RUNNERS[block.language], input=block.code, cwd=directory, encoding="utf-8", timeout=300,
                          env={**os.environ, "PGDATABASE": DATABASE, "PGTZ": "UTC", "PGCLIENTENCODING": "UTF8"},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose_of(page))]


class InFreshDatabase(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        before = query(SHARED_OBJECTS)
        self.addCleanup(lambda: query("".join(f"{drop};" for drop in query(SHARED_OBJECTS) if drop not in before)))
        query(f"CREATE DATABASE {DATABASE}")


class Examples(InFreshDatabase):
    def check_page(self, page):
        blocks = blocks_of(page.read_text(encoding="utf-8"))
        if not any(block.runs and "CREATE EXTENSION hevo_history" in block.code for block in blocks):
            query("CREATE EXTENSION hevo_history", DATABASE)
        with tempfile.TemporaryDirectory() as directory:
            for block in blocks:
                if block.needed_module and not has_module(block.needed_module):
                    self.skipTest(f"this PostgreSQL lacks {block.needed_module}")
                if block.file_name:
                    Path(directory, block.file_name).write_text(block.code, encoding="utf-8")
                elif block.runs:
                    self.check_block(block, directory, f"{page.relative_to(ROOT)}:{block.line}")

    def check_block(self, block, directory, place):
        result = run(block, directory)
        shown = lines_of(block.shown)
        should_fail = any(line.startswith("ERROR:") for line in shown)
        self.assertEqual(result.returncode != 0, should_fail, f"{place} printed:\n{result.stdout}")
        if shown:
            self.assertEqual("\n".join(shown), "\n".join(lines_of(result.stdout)[-len(shown):]), place)


for each_page in PAGES:
    setattr(Examples, f"test_{each_page.stem.lower()}", lambda self, page=each_page: self.check_page(page))


class Reference(InFreshDatabase):
    def test_has_every_function_and_view_with_its_arguments_and_columns(self):
        sections = dict(re.findall(r"(?ms)^### hevo\.(\w+)\n(.*?)(?=^##|\Z)",
                                   (ROOT / "docs/reference.md").read_text(encoding="utf-8")))
        objects = dict(row.split("|") for row in query("""
            CREATE EXTENSION hevo_history;
            SELECT proname, array_to_string(proargnames, ' ') FROM pg_proc WHERE pronamespace = 'hevo'::regnamespace;
            SELECT relname, string_agg(attname, ' ') FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
            WHERE relnamespace = 'hevo'::regnamespace GROUP BY relname;
            """, DATABASE))
        self.assertEqual(sorted(sections), sorted(objects))
        for name, parts in objects.items():
            with self.subTest(name):
                self.assertEqual(set(parts.split()) - set(re.findall(r"\w+", sections[name])), set())

    def test_has_every_setting(self):
        settings = query("LOAD 'hevo_history'; SELECT name FROM pg_settings WHERE name LIKE 'hevo.%'", DATABASE)
        listed = re.findall(r"(?m)^\| `(hevo\.\w+)` \|", (ROOT / "docs/reference.md").read_text(encoding="utf-8"))
        self.assertEqual(sorted(listed), sorted(settings))


class Links(unittest.TestCase):
    def test_lead_to_files_and_headings(self):
        for page in [*PAGES, ROOT / "CHANGELOG.md"]:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
                with self.subTest(page=page.name, path=path, anchor=anchor):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))

    def test_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"(docs/{page.name})", prose_of(PAGES[0]))
