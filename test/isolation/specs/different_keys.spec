# Who waits for a load: not a small batch of other keys, a reader or VACUUM. A large batch takes the whole history.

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

    CREATE FUNCTION many_ids(count integer) RETURNS integer[] RETURN ARRAY(SELECT generate_series(101, 100 + count));
    CALL load(ARRAY[1, 2], 'a', 1);
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step ser1 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step small1 { CALL load(ARRAY[1, 3], 'b', 3); }
step largest_small1 { CALL load(many_ids(10000), 'b', 3); }
step large1 { CALL load(many_ids(10001), 'b', 3); }
step commit1 { COMMIT; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step small2 { CALL load(ARRAY[2, 4], 'c', 5); }
step forward2 { CALL load(ARRAY[5, 1, 6], 'c', 5); }
step end2 { COMMIT; }
step read2
{
    SELECT (SELECT count(*) FROM hevo.changes('plans')) AS changes,
           (SELECT count(*) FROM hevo.versions(NULL::plans, query => 'SELECT 1 id, 0 plan', at => now())) AS preview;
}
step vacuum2 { VACUUM plans; }
step outcome { TABLE outcome; }

session third
step backward3 { CALL load(ARRAY[6, 1, 5], 'd', 7); }

permutation small1 small2 outcome
permutation begin1 small1 rc small2 end2 commit1 outcome
permutation begin1 small1 rr small2 commit1 end2 outcome
permutation rr small1 small2 end2 outcome
permutation begin1 small1 ser small2 end2 commit1 outcome
permutation ser1 small1 ser small2 commit1 end2 outcome

permutation begin1 largest_small1 small2 commit1 outcome
permutation begin1 large1 small2 commit1 outcome
permutation begin1 large1 read2 vacuum2 commit1

# Batches that list their keys in opposite orders do not deadlock.
permutation small1 forward2 backward3 outcome
permutation begin1 small1 forward2 backward3(forward2) commit1 outcome
