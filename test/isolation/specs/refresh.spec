# hevo.refresh and hevo.derive beside loads, erasures and each other.

setup
{
    CREATE TYPE shape AS (id integer, seats integer);
    CREATE PROCEDURE load(id integer, seats integer) LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM hevo.load('accounts', at => make_date(2024, 1, id),
                          query => format('SELECT %s id, %s seats', id, seats));
    END $$;
    CREATE PROCEDURE derive(name text) LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM hevo.derive(name, 'SELECT 1 AS one, sum(seats) AS seats FROM accounts', ARRAY['one']);
    END $$;
    CREATE FUNCTION totals(history regclass, OUT seats text) LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE format('SELECT string_agg(seats::text, '' '' ORDER BY __hevo__valid_from) FROM %s', history) INTO seats;
    END $$;
    CREATE VIEW outcome AS SELECT history, totals(history), stale FROM hevo.status WHERE stale IS NOT NULL
                           ORDER BY history::text;

    DO $$ BEGIN PERFORM hevo.create_history('accounts', 'shape', ARRAY['id']); END $$;
    CALL load(1, 1);
    CALL derive('total');
    CALL load(2, 10);
}

teardown { SET client_min_messages = warning; DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step load1 { CALL load(3, 100); }
step refresh1 { SELECT versions_added FROM hevo.refresh('total'); }
step derive1 { CALL derive('other'); }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step load2 { CALL load(4, 1000); }
step refresh2 { SELECT versions_added FROM hevo.refresh(); }
step derive2 { CALL derive('other'); }
step erase2 { SELECT hevo.erase('accounts', jsonb_build_object('id', 1)); }
step end2 { COMMIT; }
step outcome { TABLE outcome; }

# A load that is still open is taken next time, though a later one was taken first.
permutation begin1 load1 load2 refresh2 outcome commit1 outcome refresh2 outcome

# An open refresh keeps neither a load nor a reader waiting.
permutation begin1 refresh1 load2 outcome commit1 outcome refresh2 outcome

# What commits after the transaction's snapshot is taken next time.
permutation rr load1 refresh2 end2 outcome refresh2 outcome
permutation ser load1 refresh2 end2 outcome refresh2 outcome

# Refreshes take turns.
permutation begin1 refresh1 load2 rc refresh2 commit1 end2 outcome
permutation begin1 refresh1 rc refresh2 abort1 end2 outcome
permutation begin1 refresh1 load2 rr refresh2 commit1 end2 refresh2 outcome
permutation begin1 refresh1 load2 ser refresh2 commit1 end2 refresh2 outcome

# The first build waits for a load that began before it, and keeps no later one waiting. Neither is missed.
permutation begin1 load1 derive2 commit1 outcome
permutation load2 begin1 derive1 erase2 commit1 outcome
permutation begin1 derive1 load2 commit1 outcome refresh2 outcome
permutation rr load1 derive2 end2 outcome refresh2 outcome

# An erasure waits for a refresh that has read the record.
permutation begin1 refresh1 erase2 commit1 outcome
