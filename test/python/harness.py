"""A scratch database for each class of tests, on the server that the PG* variables name."""
import os
import random
import unittest
from collections import deque

import psycopg2
import psycopg2.extras


def connect(database=None):
    connection = psycopg2.connect("", dbname=database, options="-c synchronous_commit=off -c jit=off")
    connection.autocommit = True
    return connection.cursor(cursor_factory=psycopg2.extras.NamedTupleCursor)


def seeds(count):
    """The first few seeds, or those of HEVO_SEEDS=FIRST-LAST."""
    first, _, last = os.environ.get("HEVO_SEEDS", f"1-{count}").partition("-")
    return range(int(first), int(last or first) + 1)


class DatabaseTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        name = "test_" + cls.__name__.lower()
        server = connect()
        cls.addClassCleanup(server.connection.close)
        server.execute(f"CREATE DATABASE {name}")
        cls.addClassCleanup(server.execute, f"DROP DATABASE {name} WITH (FORCE)")
        cls.cursor = connect(name)
        cls.addClassCleanup(cls.cursor.connection.close)
        cls.cursor.execute("CREATE EXTENSION hevo_history")

    def setUp(self):
        self.start_afresh()

    def start_afresh(self):
        self.sql("ROLLBACK")
        self.sql("RESET ALL; DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        self.statements = []

    def sql(self, statement, *parameters):
        self.cursor.execute(statement, parameters or None)
        return self.cursor.fetchall() if self.cursor.description else None

    def step(self, statement, *parameters):
        """Like sql(), for a statement that it takes to reproduce a failure."""
        self.statements.append(self.cursor.mogrify(statement, parameters or None).decode() + ";")
        return self.sql(statement, *parameters)

    def value(self, statement, *parameters):
        return self.sql(statement, *parameters)[0][0]

    def reports(self, wanted, work):
        """Runs the work, and returns whether the server sent this text in a message of any level."""
        self.sql("SET client_min_messages = debug1")
        messages = self.cursor.connection.notices = deque()  # a list would keep only the last 50
        work()
        self.sql("RESET client_min_messages")
        return any(wanted in message for message in messages)

    def for_each_seed(self, count, scenario):
        for seed in seeds(count):
            with self.subTest(seed=seed):
                self.start_afresh()
                try:
                    scenario(random.Random(seed))
                except (AssertionError, psycopg2.Error) as error:
                    raise AssertionError("\n".join(["after these statements:", *self.statements])) from error

    def assert_same_rows(self, left, right):
        """Compares the text of the rows of two queries, in any order."""
        left, right = (f"SELECT r::text FROM ({query}) r" for query in (left, right))
        self.assertEqual(self.sql(f"""(SELECT 'only left', * FROM ({left} EXCEPT ALL {right}) d LIMIT 3) UNION ALL
                                      (SELECT 'only right', * FROM ({right} EXCEPT ALL {left}) d LIMIT 3)"""), [])

    def assert_sound(self, history):
        self.assertEqual(self.sql("SELECT * FROM hevo.verify(%s) LIMIT 3", history), [])
