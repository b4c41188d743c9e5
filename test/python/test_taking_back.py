"""Travel, hevo.trail and hevo.revert, across real commits."""
import threading
import time

import psycopg2

from harness import DatabaseTest, connect

SHOP = """
    CREATE TABLE owners (id integer PRIMARY KEY, name text, tags integer[], doc jsonb);
    CREATE TABLE pets (id integer PRIMARY KEY, owner integer REFERENCES owners ON DELETE CASCADE ON UPDATE CASCADE,
                       age integer);
    CREATE TABLE visits (id integer, kind integer, fee numeric, PRIMARY KEY (id, kind)) PARTITION BY LIST (kind);
    CREATE TABLE visits_0 PARTITION OF visits FOR VALUES IN (0);
    CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1);
    CREATE VIEW ages AS SELECT name, sum(age), count(p.id) FROM owners o LEFT JOIN pets p ON p.owner = o.id GROUP BY 1;
    INSERT INTO owners VALUES (1, 'a', '[3:4]={1,2}', 'null'), (2, 'b', NULL, NULL);
    INSERT INTO pets VALUES (1, 1, 3), (2, 2, 4);
    INSERT INTO visits VALUES (1, 0, 5), (2, 1, 6);
    SELECT FROM hevo.track_schema('public', 'past')"""
KEY_WIDTH = {"owners": 1, "pets": 1, "visits": 2}


class ShopTest(DatabaseTest):
    def start_afresh(self):
        self.sql("ROLLBACK")
        self.sql("DROP SCHEMA IF EXISTS public, past CASCADE; CREATE SCHEMA public")
        super().start_afresh()
        self.sql(SHOP)

    def moment(self):
        at = self.value("SELECT clock_timestamp() FROM pg_sleep(0.0015)")
        self.sql("SELECT pg_sleep(0.001)")
        return at

    def commit(self, statements):
        return self.step(f"{statements}; SELECT pg_current_xact_id()::text")[0][0]

    def at(self, instant, query):
        self.sql("BEGIN")
        try:
            self.sql("SELECT hevo.travel_to(%s)", instant)
            return self.sql(query)
        finally:
            self.sql("ROLLBACK")

    def refused(self, pattern, statement, *parameters):
        with self.assertRaisesRegex(psycopg2.Error, pattern):
            self.sql(statement, *parameters)

    def other(self):
        cursor = connect(self.cursor.connection.info.dbname)
        self.addCleanup(cursor.connection.close)
        return cursor

    def state(self):
        """The text of each value, by table and key."""
        columns = {"owners": "id, name, tags::text, doc::text", "pets": "*", "visits": "*"}
        return {(table, row[:width]): tuple(row) for table, width in KEY_WIDTH.items()
                for row in self.sql(f"SELECT {columns[table]} FROM {table}")}


def random_write(random):
    key, other, small = random.randint(1, 7), random.randint(1, 7), random.randint(0, 2)
    doc = random.choice(["NULL", "'null'", "'{}'"])
    return random.choice([
        f"INSERT INTO owners VALUES ({key}, 'n{small}', '[{small}:{small}]={{1}}', {doc}) ON CONFLICT DO NOTHING",
        f"UPDATE owners SET name = 'n{small}' WHERE id <= {key}", f"UPDATE owners SET doc = {doc} WHERE id = {key}",
        f"UPDATE owners SET id = {other} WHERE id = {key} AND NOT EXISTS (SELECT FROM owners WHERE id = {other})",
        f"DELETE FROM owners WHERE id = {key}",
        f"INSERT INTO pets SELECT {key}, id, {small} FROM owners WHERE id >= {small} LIMIT 1 ON CONFLICT DO NOTHING",
        f"UPDATE pets SET age = {small} WHERE id = {key}", f"DELETE FROM pets WHERE id = {key}",
        f"INSERT INTO visits VALUES ({random.randint(3, 10 ** 6)}, {small % 2}, {key})",
        f"UPDATE visits SET kind = 1 - kind WHERE fee = {key}", f"UPDATE visits SET fee = {key} WHERE fee = {other}",
        "TRUNCATE visits_1" if small == 0 else "SELECT hevo.flush()"])


def difference(before, after):
    return {key: (before.get(key), after.get(key)) for key in before.keys() | after.keys()
            if before.get(key) != after.get(key)}


def changed_places(old, new):
    """None for an insert or a delete."""
    return {place for place, values in enumerate(zip(old, new)) if values[0] != values[1]} if old and new else None


def reverted(state, changes, later_changes):
    """The state after a revert, or None if it must be refused."""
    state = dict(state)
    for key, (old, new) in changes.items():
        places = changed_places(old, new)
        for later in (changed_places(*others[key]) for others in later_changes if key in others):
            if places is None or later is None or places & later:
                return None
        if old is None:
            del state[key]
        else:
            state[key] = tuple(old[i] if places is None or i in places else state[key][i] for i in range(len(old)))
    orphans = any(table == "pets" and ("owners", (row[1],)) not in state for (table, _), row in state.items())
    return None if orphans else state


class Properties(ShopTest):
    QUERIES = [f"SELECT r::text FROM {name} r ORDER BY 1" for name in [*KEY_WIDTH, "visits_1", "ages"]]

    def test_travel_gives_the_copies_and_reverts_give_the_model(self):
        outcomes = []
        self.for_each_seed(6, lambda random: self.scenario(random, outcomes))
        self.assertEqual(set(outcomes), {"reverted", "refused"})

    def scenario(self, random, outcomes):
        copies, log, state = [], [], self.state()
        for _ in range(40):
            if log and random.random() < 0.35:
                place = random.randrange(max(0, len(log) - 6), len(log))
                expected = reverted(state, log[place][1], [changes for _, changes in log[place + 1:]])
                outcomes.append("refused" if expected is None else "reverted")
                if expected is None:
                    self.refused("in the way|violates foreign key", "SELECT hevo.revert(%s)", log[place][0])
                    self.assertEqual(self.state(), state)
                    continue
                transaction = self.commit(f"SELECT hevo.revert('{log[place][0]}')")
                self.assertEqual(self.state(), expected)
            else:
                transaction = self.commit("; ".join(random_write(random) for _ in range(random.randint(1, 4))))
            earlier, state = state, self.state()
            if changes := difference(earlier, state):
                log.append((transaction, changes))
            if random.random() < 0.4:
                copies.append((self.moment(), [self.sql(query) for query in self.QUERIES]))

        for at, answers in copies:
            self.assertEqual([self.at(at, query) for query in self.QUERIES], answers)
        for transaction, changes in log:
            self.assertCountEqual(
                self.sql("SELECT history::text, (key ->> 'id')::int, change FROM hevo.trail(transaction => %s)",
                         transaction),
                [(f"past.{table}", key[0], "update" if old and new else "insert" if new else "delete")
                 for (table, key), (old, new) in changes.items()])
        at, answers = random.choice(copies)
        self.step("SELECT hevo.restore('visits', %s)", at)
        self.assertEqual(self.sql(self.QUERIES[2]), answers[2])


class Revert(ShopTest):
    def test_the_refusal_names_the_table_the_key_and_the_column(self):
        mistake = self.commit("UPDATE pets SET age = 0")
        self.commit("UPDATE pets SET age = 1 WHERE id = 2")
        later = self.commit("UPDATE pets SET age = 0 WHERE id = 2")
        self.refused(r'column "age" of record \(id\)=\(2\) of public.pets', "SELECT hevo.revert(%s)", mistake)
        self.assertEqual(self.value("SELECT hevo.revert(%s)", later), 1)

    def test_a_renamed_column_and_a_later_one(self):
        mistake = self.commit("DELETE FROM pets WHERE id = 1; UPDATE pets SET age = 0")
        self.moment()
        self.sql("ALTER TABLE pets RENAME age TO years; ALTER TABLE pets ADD vet text NOT NULL DEFAULT 'none'")
        self.assertEqual(self.value("SELECT hevo.revert(%s)", mistake), 2)
        self.assertEqual(self.sql("SELECT id, years, vet FROM pets ORDER BY 1"), [(1, 3, "none"), (2, 4, "none")])

    def test_values_under_former(self):
        mistake = self.commit("UPDATE owners SET name = 'x'")
        self.moment()
        self.sql("DROP VIEW ages; ALTER TABLE owners ALTER name TYPE integer USING 0")
        self.refused('column "name" of', "SELECT hevo.revert(%s)", mistake)

    def test_a_trigger_that_keeps_a_total(self):
        self.sql("""CREATE TABLE totals (id integer PRIMARY KEY, pets integer); INSERT INTO totals VALUES (1, 2);
                    CREATE FUNCTION add_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                        UPDATE totals SET pets = CASE WHEN TG_ARGV[0] = 'count' THEN (SELECT count(*) FROM pets)
                                                      WHEN TG_OP = 'INSERT' THEN pets + 1 ELSE pets - 1 END;
                        RETURN NULL; END $$""")
        for number, (timing, way) in enumerate([("", "add"), ("INITIALLY DEFERRED", "add"), ("", "count")], 10):
            self.sql(f"""DROP TRIGGER IF EXISTS add_up ON pets;
                         CREATE CONSTRAINT TRIGGER add_up AFTER INSERT OR DELETE ON pets {timing}
                         FOR EACH ROW EXECUTE FUNCTION add_up('{way}');
                         UPDATE totals SET pets = (SELECT count(*) FROM pets)""")
            mistake = self.commit(f"INSERT INTO pets VALUES ({number}, 1, 1)")
            if way == "add":
                self.refused(r'column "pets" of record \(id\)=\(1\) of public.totals',
                             "SELECT hevo.revert(%s)", mistake)
            else:
                self.assertEqual(self.value("SELECT hevo.revert(%s)", mistake), 2)

    def test_a_before_trigger_may_stamp_its_row_but_not_skip_it(self):
        mistake = self.commit("UPDATE pets SET owner = 1")
        self.sql("""CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
                    BEGIN NEW.age := 99;
                    RETURN CASE WHEN current_setting('test.skip', true) = 'on' THEN NULL ELSE NEW END; END $$;
                    CREATE TRIGGER stamp BEFORE UPDATE ON pets FOR EACH ROW EXECUTE FUNCTION stamp()""")
        self.refused(r'column "owner" of record \(id\)=\(2\)', "SET test.skip = on; SELECT hevo.revert(%s)", mistake)
        self.sql("SELECT hevo.revert(%s)", mistake)
        self.assertEqual(self.sql("TABLE pets ORDER BY 1"), [(1, 1, 3), (2, 2, 99)])

    def test_a_before_trigger_may_not_give_its_row_another_key(self):
        mistake = self.commit("DELETE FROM pets WHERE id = 1")
        self.sql("""CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := 99; RETURN NEW; END';
                    CREATE TRIGGER number BEFORE INSERT ON pets FOR EACH ROW EXECUTE FUNCTION number()""")
        self.refused(r"record \(id\)=\(1\) of public.pets", "SELECT hevo.revert(%s)", mistake)

    def test_an_identity_column_beside_the_key(self):
        self.sql("""SELECT FROM hevo.track_schema('public', 'past', '{codes.secret}');
                    CREATE TABLE codes (code text PRIMARY KEY, n integer GENERATED ALWAYS AS IDENTITY UNIQUE,
                                        label text, note text, secret text);
                    CREATE TABLE uses (code text PRIMARY KEY REFERENCES codes);
                    INSERT INTO codes (code, label) VALUES ('a', 'old'), ('b', 'old'); INSERT INTO uses VALUES ('a')""")
        at = self.moment()
        mistake = self.commit("UPDATE codes SET n = DEFAULT WHERE code = 'a'; UPDATE codes SET label = 'new'")
        self.sql("UPDATE codes SET note = 'later', secret = 'later'")
        for call, note in [(f"revert('{mistake}')", "later"), (f"restore('codes', '{at}')", None)]:
            self.assertEqual(self.value(f"BEGIN; SELECT hevo.{call}"), 2)
            self.assertEqual(self.sql("TABLE codes ORDER BY 1"),
                             [("a", 1, "old", note, "later"), ("b", 2, "old", note, "later")])
            self.sql("ROLLBACK")

    def test_later_work_in_a_column_with_no_past_is_not_lost(self):
        self.sql("CREATE SCHEMA IF NOT EXISTS apart")
        self.addCleanup(self.sql, "DROP SCHEMA apart CASCADE")
        for setting in ["exclude", "untracked"]:
            self.sql(f"""CREATE TABLE apart.{setting} (id integer PRIMARY KEY, v integer, other text);
                         SELECT hevo.track(hevo.create_history('past_{setting}', 'apart.{setting}', audit => true,
                                                               {setting} => '{{other}}'), 'apart.{setting}')""")
            insert = self.commit(f"INSERT INTO apart.{setting} VALUES (1, 1)")
            self.sql(f"UPDATE apart.{setting} SET other = 'later'")
            self.refused(r'column "other" of record \(id\)=\(1\)', "SELECT hevo.revert(%s)", insert)
            update = self.commit(f"UPDATE apart.{setting} SET v = 2")
            self.sql(f"UPDATE apart.{setting} SET other = 'last'; SELECT hevo.revert(%s)", update)
            self.assertEqual(self.sql(f"TABLE apart.{setting}"), [(1, 1, "last")])

    def test_work_that_commits_meanwhile_is_not_lost(self):
        mistake = self.commit("UPDATE pets SET age = 0")
        other = self.other()
        other.execute("BEGIN; UPDATE pets SET age = 7 WHERE id = 2")

        def commit_once_awaited():
            while other.execute("SELECT FROM pg_locks WHERE NOT granted") or other.rowcount == 0:
                time.sleep(0.01)
            other.execute("COMMIT")

        thread = threading.Thread(target=commit_once_awaited, daemon=True)
        thread.start()
        self.refused(r'column "age" of record \(id\)=\(2\)', "SELECT hevo.revert(%s)", mistake)
        thread.join()
        self.assertEqual(self.sql("SELECT age FROM pets ORDER BY id"), [(0,), (7,)])

    def test_an_id_that_recurs_needs_its_time(self):
        mistake = self.commit("UPDATE pets SET age = 0")
        at = self.value("SELECT at FROM hevo.trail(transaction => %s)", mistake)
        self.sql("SELECT hevo.load('past.visits', at => '2020-01-01', query => %s)",
                 f"SELECT 9 AS id, 0 AS kind, 1 AS fee, '{mistake}' AS __hevo__transaction")
        self.refused("several transactions have this id", "SELECT hevo.revert(%s)", mistake)
        self.refused("no audited history has a change of it at that time", "SELECT hevo.revert(%s, now())", mistake)
        self.assertEqual(self.value("SELECT hevo.revert(%s, %s)", mistake, at), 2)

    def test_it_is_never_done_in_part(self):
        mistake = self.commit("UPDATE pets SET age = 0; DELETE FROM visits")
        self.refused("permission denied for history past.visits", """
            CREATE ROLE reverter; GRANT USAGE ON SCHEMA public, past TO reverter;
            GRANT ALL ON pets, visits, past.pets TO reverter; SET ROLE reverter; SELECT hevo.revert(%s)""", mistake)
        self.refused("tracks no table", "SELECT hevo.detach('past.visits', 'visits'); SELECT hevo.revert(%s)", mistake)
        self.sql("SELECT hevo.prune('past.visits', %s)", self.moment())
        self.refused("past.visits has been pruned", "SELECT hevo.revert(%s)", mistake)

    def test_after_a_seal_and_with_no_search_path(self):
        before = self.state()
        mistake = self.commit("DELETE FROM owners; UPDATE visits SET fee = 0")
        self.sql("SELECT hevo.seal(history, %s) FROM hevo.histories", self.moment())
        self.sql("""CREATE FUNCTION trap(integer, integer) RETURNS boolean LANGUAGE sql AS 'SELECT 1 / 0 = 0';
                    CREATE OPERATOR = (LEFTARG = integer, RIGHTARG = integer, FUNCTION = trap)""")
        self.sql("SET LOCAL search_path = public, pg_catalog; SELECT hevo.revert(%s)", mistake)
        self.assertEqual(self.state(), before)

    def test_the_widest_table(self):
        self.sql(f"""CREATE TABLE wide (id integer PRIMARY KEY, {', '.join(f'c{i} smallint' for i in range(1500))});
                     INSERT INTO wide (id, c1499) VALUES (1, 1), (2, 2)""")
        at = self.moment()
        mistake = self.commit("DELETE FROM wide WHERE id = 1; UPDATE wide SET c1499 = 0; INSERT INTO wide VALUES (3)")
        self.assertEqual(self.at(at, "SELECT sum(c1499) FROM (TABLE wide) w"), [(3,)])
        undo = self.commit(f"SELECT hevo.revert('{mistake}')")
        self.assertEqual(self.value("SELECT count(*) FROM hevo.trail(transaction => %s)", undo), 3)
        self.assertEqual(self.value("SELECT hevo.restore('wide', %s)", at), 0)


class Travel(ShopTest):
    def setUp(self):
        super().setUp()
        self.then = self.moment()
        self.sql("UPDATE pets SET age = 0")

    def test_it_ends_with_the_transaction(self):
        self.refused("transaction blocks", "SELECT hevo.travel_to(%s)", self.then)
        self.sql("PREPARE total AS SELECT sum(age) FROM pets")
        for ending in ["COMMIT", "ROLLBACK", "COMMIT AND CHAIN"]:
            self.assertEqual(self.value("BEGIN; SELECT hevo.travel_to(%s); RESET ALL; EXECUTE total", self.then), 7)
            self.assertEqual(self.value(f"{ending}; EXECUTE total"), 0)

    def test_the_commit_checks_and_records_in_the_present(self):
        self.sql("""CREATE TABLE seen (id integer PRIMARY KEY, total bigint);
                    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
                        'BEGIN INSERT INTO seen SELECT 1, sum(age) FROM pets; RETURN NULL; END';
                    CREATE CONSTRAINT TRIGGER note AFTER INSERT ON pets INITIALLY DEFERRED
                        FOR EACH ROW EXECUTE FUNCTION note()""")
        self.sql("BEGIN; INSERT INTO pets VALUES (3, 1, 100); SELECT hevo.travel_to(%s); COMMIT", self.then)
        self.assertEqual(self.sql("SELECT total FROM past.seen"), [(100,)])
        self.sql("UPDATE pets SET age = 1; SELECT hevo.travel_to(%s)", self.then)
        self.assertEqual(self.value("SELECT sum(age) FROM past.pets WHERE __hevo__is_active"), 3)

    def test_parallel_workers(self):
        self.sql("""CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE AS
                        'BEGIN RETURN (SELECT sum(age) FROM pets); END';
                    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
                    SET parallel_leader_participation = off; SET enable_indexscan = off""")
        query = "SELECT age, total() FROM pets WHERE total() + id > 0"
        self.assertRegex(str(self.at(self.then, f"EXPLAIN ANALYZE {query}")), "Workers Launched: [1-9]")
        self.assertCountEqual(self.at(self.then, query), [(3, 7), (4, 7)])
        self.sql("CREATE VIEW totals AS SELECT * FROM past.pets WHERE total() + age = 0")
        self.assertEqual(self.at(self.then, "SELECT count(*) FROM hevo.as_of(NULL::totals, now())"), [(2,)])

    def test_a_copy_that_the_snapshot_does_not_see_covers_nothing(self):
        self.sql("SELECT hevo.detach('past.pets', 'pets'); UPDATE pets SET age = 1")
        self.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.other().execute("SELECT hevo.track('past.pets', 'pets')")
        self.assertEqual(self.value("SELECT hevo.travel_to(%s); SELECT sum(age) FROM pets", self.then), 7)
        self.refused("cannot read public.pets as of", "SELECT hevo.travel_to(%s); TABLE pets", self.moment())

    def test_copy_and_foreign_tables(self):
        self.sql("""CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
                    CREATE FOREIGN TABLE remote (id integer) SERVER nowhere""")
        for statement, error in [("COPY pets TO '/dev/null'", "cannot copy table public.pets"),
                                 ("COPY pets FROM '/dev/null'", "cannot run COPY"), ("TABLE remote", "has no history")]:
            self.refused(error, f"SELECT hevo.travel_to(%s); {statement}", self.then)
        self.sql("SELECT hevo.travel_to(%s); COPY (SELECT FROM pets WHERE age > 0) TO '/dev/null'", self.then)
        self.assertEqual(self.cursor.rowcount, 2)

    def test_a_cursor_that_was_held(self):
        self.sql("DECLARE held CURSOR WITH HOLD FOR TABLE pets")
        self.refused("WITH HOLD", "SELECT hevo.travel_to(%s); FETCH held", self.then)
        self.sql("CLOSE held")

    def test_a_prune_between_two_runs_of_a_plan(self):
        later = self.moment()
        self.sql("PREPARE pruned AS SELECT sum(age) FROM pets")
        self.assertEqual(self.value("BEGIN; SELECT hevo.travel_to(%s); EXECUTE pruned", self.then), 7)
        self.other().execute("SELECT hevo.prune('past.pets', %s)", [later])
        self.refused("has been pruned", "EXECUTE pruned")

    def test_a_history_of_an_earlier_release_is_covered_from_its_last_copy(self):
        self.sql("SELECT hevo.track('past.pets', 'pets')")
        later = self.moment()
        self.sql("DELETE FROM hevo_internal.lapses")
        self.assertEqual(self.at(later, "SELECT sum(age) FROM pets"), [(0,)])
        with self.assertRaisesRegex(psycopg2.Error, "cannot read public.pets as of"):
            self.at(self.then, "TABLE pets")
        self.sql("SELECT hevo.detach('past.pets', 'pets'); SELECT hevo.track('past.pets', 'pets')")
        self.assertEqual(self.at(later, "SELECT sum(age) FROM pets"), [(0,)])
