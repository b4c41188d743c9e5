# Loads that add columns, and DDL against a load. Each group begins with a serial run.

setup
{
    CREATE TABLE shape (id integer PRIMARY KEY, plan text);
    DO $$ BEGIN PERFORM hevo.create_history('plans', 'shape', optional => ARRAY['*']); END $$;

    -- A conflict's message may name a memo table, whose name is random.
    CREATE PROCEDURE attempt(statement text) LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE statement;
    EXCEPTION WHEN serialization_failure THEN
        RAISE 'SQLSTATE 40001';
    END $$;

    CREATE PROCEDURE load(columns text, day integer) LANGUAGE plpgsql SET client_min_messages = error AS $$
    BEGIN
        CALL attempt(format('SELECT hevo.load(''plans'', at => %L, query => %L)', make_date(2024, 1, day),
                            'SELECT ' || columns));
    END $$;

    CREATE FUNCTION outcome() RETURNS SETOF jsonb LANGUAGE sql AS
        $$ SELECT jsonb_strip_nulls(after) FROM hevo.changes('plans') $$;

    CALL load('1 id, ''a'' plan', 1);
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step plain1 { CALL load('1 id, ''a'' plan', 5); }
step add1 { CALL load('1 id, 1 seats', 3); }
step widen1 { ALTER TABLE plans ALTER id TYPE bigint, ADD seats numeric; }
step drop1 { DROP TABLE plans CASCADE; }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step add_same2 { CALL load('2 id, 2 seats', 4); }
step add_other2 { CALL load('2 id, ''eu'' region', 4); }
step load_dropped2
{
    DO $$
    BEGIN
        CALL load('2 id', 4);
    EXCEPTION WHEN undefined_table OR wrong_object_type THEN
        RAISE 'the history is gone';
    END $$;
}
step end2 { COMMIT; }
step outcome { SELECT outcome(); }

session third
step add3 { CALL load('1 id, 1 seats', 3); }

# The one that waits finds the column there.
permutation add1 add_same2 outcome
permutation begin1 add1 rc add_same2 commit1 end2 outcome
permutation begin1 add1 rr add_same2 commit1 end2 outcome
permutation begin1 add1 ser add_same2 commit1 end2 outcome

permutation add1 add_other2 outcome
permutation begin1 add1 rc add_other2 commit1 end2 outcome
permutation begin1 add1 rr add_other2 commit1 end2 add_other2 outcome

permutation add_same2 outcome
permutation begin1 add1 rc add_same2 rollback1 end2 outcome

# Both have seen that the column is missing, and wait for the table. Neither may keep a lock that the other needs.
permutation plain1 add_same2 add3 outcome
permutation begin1 plain1 add_same2 add3(add_same2) commit1 outcome

permutation widen1 add_same2 outcome
permutation begin1 widen1 rc add_same2 commit1 end2 outcome

permutation begin1 drop1 load_dropped2 commit1
