# A snapshot speaks for every key, and may write no row at all. Each group begins with a serial run.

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

    CREATE PROCEDURE snapshot(ids integer[], plan text, day integer) LANGUAGE plpgsql AS $$
    BEGIN
        CALL attempt(format('SELECT hevo.load_snapshot(''plans'', at => %L, query => %L)', make_date(2024, 1, day),
                            format('SELECT unnest(%L::int[]) id, %L plan', ids, plan)));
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
step snapshot1 { CALL snapshot(ARRAY[1], 'a', 5); }
step late1 { CALL load(ARRAY[1, 2], 'b', 3); }
step commit1 { COMMIT; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step snapshot2 { CALL snapshot(ARRAY[1], 'a', 5); }
step older2 { CALL snapshot(ARRAY[1, 2], 'b', 3); }
step rival2 { CALL snapshot(ARRAY[1], 'z', 5); }
step late2 { CALL load(ARRAY[1, 2], 'b', 3); }
step early2 { CALL load(ARRAY[1], 'a', 2); }
step lone2 { CALL load(ARRAY[2], 'b', 3); }
step end2 { COMMIT; }
step outcome { TABLE outcome; }

# A late event waits for a snapshot.
permutation snapshot1 late2 outcome
permutation begin1 snapshot1 rc late2 commit1 end2 outcome
permutation begin1 snapshot1 rr late2 commit1 end2 outcome
permutation begin1 snapshot1 ser late2 commit1 end2 outcome

# So does one from a backend that last found no snapshot.
permutation early2 begin1 snapshot1 lone2 commit1 outcome

# A snapshot waits for a late event.
permutation late1 snapshot2 outcome
permutation begin1 late1 rc snapshot2 commit1 end2 outcome
permutation begin1 late1 rr snapshot2 commit1 end2 snapshot2 outcome
permutation begin1 late1 ser snapshot2 commit1 end2 snapshot2 outcome

# An older snapshot waits for a newer one.
permutation snapshot1 older2 outcome
permutation begin1 snapshot1 rc older2 commit1 end2 outcome
permutation begin1 snapshot1 rr older2 commit1 end2 outcome

# Of two that differ at one instant, the second is refused.
permutation snapshot1 rival2 outcome
permutation begin1 snapshot1 rc rival2 commit1 end2 outcome
permutation begin1 snapshot1 rr rival2 commit1 end2 outcome
