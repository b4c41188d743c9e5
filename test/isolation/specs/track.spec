# Writers of a tracked table. Whatever their order, the active versions end up equal to the table.

setup
{
    CREATE TABLE live (id integer PRIMARY KEY, plan text);
    DO $$ BEGIN PERFORM hevo.create_history('plans', 'live'); END $$;

    -- A conflict's message may name a memo table, whose name is random.
    CREATE PROCEDURE attempt(statement text) LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE statement;
    EXCEPTION WHEN serialization_failure THEN
        RAISE 'SQLSTATE 40001';
    END $$;

    INSERT INTO live VALUES (1, 'a'), (2, 'a');
    DO $$ BEGIN PERFORM hevo.track('plans', 'live'); END $$;

    CREATE VIEW outcome AS
        SELECT string_agg(id || plan, ' ' ORDER BY id) AS active,
               (SELECT string_agg(id || plan, ' ' ORDER BY id) FROM live) AS live,
               NOT EXISTS (SELECT FROM hevo.verify('plans')) AS sound
        FROM plans WHERE __hevo__is_active;
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step update1 { UPDATE live SET plan = 'b' WHERE id = 1; }
step delete1 { DELETE FROM live WHERE id = 1; }
step move1 { UPDATE live SET id = 3 WHERE id = 1; }
step detach1 { CALL attempt('SELECT hevo.detach(''plans'', ''live'')'); }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step update2 { CALL attempt('UPDATE live SET plan = plan || ''c'' WHERE id = 1'); }
step other2 { CALL attempt('UPDATE live SET plan = ''c'' WHERE id = 2'); }
step insert2 { CALL attempt('INSERT INTO live VALUES (1, ''c'')'); }
step upsert2 { CALL attempt('INSERT INTO live VALUES (3, ''c'') ON CONFLICT (id) DO UPDATE SET plan = ''c'''); }
step truncate2 { CALL attempt('TRUNCATE live'); }
step track2 { CALL attempt('SELECT hevo.track(''plans'', ''live'')'); }
step end2 { COMMIT; }
step outcome { TABLE outcome; }

# One row. The transaction that began first commits last, so its start must not be its stamp.
permutation rc begin1 update1 update2 commit1 end2 outcome
permutation rr begin1 update1 update2 commit1 end2 update2 outcome
permutation ser begin1 update1 update2 commit1 end2 update2 outcome
permutation rr begin1 update1 update2 rollback1 end2 outcome

# Different rows do not wait.
permutation begin1 update1 rc other2 end2 commit1 outcome
permutation begin1 update1 rr other2 commit1 end2 outcome

# A key that one gives up and the other takes.
permutation begin1 delete1 rc insert2 commit1 end2 outcome
permutation begin1 delete1 rr insert2 commit1 end2 insert2 outcome
permutation begin1 move1 rc insert2 commit1 end2 outcome
permutation begin1 move1 rc upsert2 commit1 end2 outcome

# TRUNCATE removes rows that its snapshot does not see.
permutation begin1 move1 rc truncate2 commit1 end2 outcome
permutation begin1 move1 rr truncate2 commit1 end2 truncate2 outcome

# Tracking that begins during a write does not miss it.
permutation detach1 begin1 move1 rc track2 commit1 end2 outcome
permutation detach1 begin1 move1 rr track2 commit1 end2 track2 outcome
