# Two loads of one key take turns. Each group begins with a serial run, whose outcome the others must reach.
# Above READ COMMITTED the second load fails, and is sent again.

setup
{
    CREATE TABLE shape (id integer PRIMARY KEY, plan text);
    DO $$ BEGIN PERFORM hevo.create_history('plans', 'shape'); END $$;

    -- A conflict's message may name a memo table, whose name is random.
    CREATE PROCEDURE attempt(statement text) LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE statement;
    EXCEPTION WHEN serialization_failure THEN
        RAISE 'SQLSTATE 40001';
    END $$;

    -- A null plan is a delete.
    CREATE PROCEDURE load(ids integer[], plan text, day integer) LANGUAGE plpgsql AS $$
    BEGIN
        CALL attempt(format('SELECT hevo.load(''plans'', at => %L, query => %L)', make_date(2024, 1, day),
                            format('SELECT unnest(%L::int[]) id, %L plan, %s __hevo__marked_deleted',
                                   ids, plan, (plan IS NULL)::text)));
    END $$;

    CREATE VIEW outcome AS
        SELECT string_agg(id || plan || to_char(__hevo__valid_from, ' FMDD..') ||
                          CASE WHEN __hevo__is_active THEN '' ELSE to_char(__hevo__valid_to, 'FMDD') END,
                          ', ' ORDER BY id, __hevo__valid_from) AS versions,
               NOT EXISTS (SELECT FROM hevo.verify('plans')) AS sound
        FROM plans WHERE id < 10;

    CALL load(ARRAY[1], 'a', 1);
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step change1 { CALL load(ARRAY[1], 'c', 5); }
step insert1 { CALL load(ARRAY[2], 'c', 5); }
step echo1 { CALL load(ARRAY[1], 'a', 5); }
step delete1 { CALL load(ARRAY[2], NULL, 5); }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step change2 { CALL load(ARRAY[1], 'b', 3); }
step insert2 { CALL load(ARRAY[2], 'b', 3); }
step repeat2 { CALL load(ARRAY[2], 'c', 5); }
step end2 { COMMIT; }
step outcome { TABLE outcome; }

# Both close the same version.
permutation change1 change2 outcome
permutation begin1 change1 rc change2 commit1 end2 outcome
permutation begin1 change1 rr change2 commit1 end2 change2 outcome
permutation begin1 change1 ser change2 commit1 end2 change2 outcome

# A new key has no row to lock, and its two versions differ in the primary key.
permutation insert1 insert2 outcome
permutation begin1 insert1 rc insert2 commit1 end2 outcome
permutation begin1 insert1 rr insert2 commit1 end2 insert2 outcome
permutation begin1 insert1 ser insert2 commit1 end2 insert2 outcome
permutation rr insert1 insert2 end2 insert2 outcome

# An event that changes nothing writes only to the memo table.
permutation echo1 change2 outcome
permutation begin1 echo1 rc change2 commit1 end2 outcome
permutation begin1 echo1 rr change2 commit1 end2 change2 outcome
permutation begin1 echo1 ser change2 commit1 end2 change2 outcome

# So does a delete that comes before its insert.
permutation delete1 insert2 outcome
permutation begin1 delete1 rc insert2 commit1 end2 outcome
permutation begin1 delete1 rr insert2 commit1 end2 insert2 outcome

# The same event twice is a repeat, not a unique violation.
permutation insert1 repeat2 outcome
permutation begin1 insert1 rc repeat2 commit1 end2 outcome
permutation begin1 insert1 rr repeat2 commit1 end2 repeat2 outcome

# A load that is rolled back is no conflict.
permutation change2 outcome
permutation begin1 change1 ser change2 rollback1 end2 outcome
