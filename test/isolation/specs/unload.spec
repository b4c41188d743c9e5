# hevo.unload against a load, and against itself. Each group begins with a serial run.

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
    CALL load(ARRAY[1], 'b', 3);
    CREATE TABLE mistake AS SELECT max(load_id) AS load_id FROM hevo.loads;
    CREATE PROCEDURE unload() LANGUAGE sql AS $$ CALL attempt('SELECT hevo.unload(''plans'', load_id) FROM mistake') $$;
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step unload1 { CALL unload(); }
step load1 { CALL load(ARRAY[1], 'b', 5); }
step commit1 { COMMIT; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step unload2 { CALL unload(); }
step load2 { CALL load(ARRAY[1], 'b', 5); }
step end2 { COMMIT; }
step outcome { TABLE outcome; }

# The new event changes nothing while the mistake stands, and begins a version once it is gone.
permutation unload1 load2 outcome
permutation begin1 unload1 rc load2 commit1 end2 outcome
permutation begin1 unload1 rr load2 commit1 end2 load2 outcome
permutation begin1 unload1 ser load2 commit1 end2 load2 outcome

permutation load1 unload2 outcome
permutation begin1 load1 rc unload2 commit1 end2 outcome
permutation begin1 load1 rr unload2 commit1 end2 unload2 outcome
permutation begin1 load1 ser unload2 commit1 end2 unload2 outcome

permutation unload1 unload2 outcome
permutation begin1 unload1 rc unload2 commit1 end2 outcome
permutation begin1 unload1 rr unload2 commit1 end2 outcome
