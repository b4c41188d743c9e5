# TRUNCATE and DROP leave nothing of a load that they waited for, even one that their snapshot cannot see.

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
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step snapshot1 { CALL snapshot(ARRAY[1], 'a', 5); }
step commit1 { COMMIT; }

session second
setup { SET client_min_messages = warning; }
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step truncate2 { CALL attempt('TRUNCATE plans'); }
step drop2 { CALL attempt('DROP TABLE plans CASCADE'); }
step end2 { COMMIT; }
step load2 { CALL load(ARRAY[2], 'b', 3); }
step outcome { TABLE outcome; }
step leftovers { SELECT (SELECT count(*) FROM hevo_internal.loads) + (SELECT count(*) FROM hevo_internal.markers); }

# A snapshot that was left behind would close the later record.
permutation snapshot1 truncate2 load2 outcome
permutation begin1 snapshot1 rc truncate2 commit1 end2 load2 outcome
permutation begin1 snapshot1 rr truncate2 commit1 end2 load2 outcome
permutation begin1 snapshot1 ser truncate2 commit1 end2 load2 outcome

permutation begin1 snapshot1 rc drop2 commit1 end2 leftovers
permutation begin1 snapshot1 rr drop2 commit1 end2 leftovers
