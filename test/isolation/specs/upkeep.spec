# erase, prune, seal and alter_history against a load. Each group begins with a serial run.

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

    CALL load(ARRAY[1, 2], 'a', 1);
    CALL load(ARRAY[1], 'c', 5);
    CREATE PROCEDURE erase() LANGUAGE sql AS
        $$ CALL attempt('SELECT hevo.erase(''plans'', jsonb_build_object(''id'', 1))') $$;
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step load1 { CALL load(ARRAY[1, 2], 'b', 3); }
step erase1 { CALL erase(); }
step seal1 { CALL attempt('SELECT hevo.seal(''plans'', ''2024-01-04'')'); }
step untrack1 { CALL attempt('SELECT hevo.alter_history(''plans'', untracked => ARRAY[''plan''])'); }
step commit1 { COMMIT; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step load2 { CALL load(ARRAY[1, 2], 'b', 3); }
step load_newer2 { CALL load(ARRAY[2], 'b', 3); }
step load_sealed2
{
    DO $$
    BEGIN
        CALL load(ARRAY[1, 2], 'b', 3);
    EXCEPTION WHEN datetime_field_overflow THEN
        RAISE 'older than the seal';
    END $$;
}
step erase2 { CALL erase(); }
step prune2 { CALL attempt('SELECT hevo.prune(''plans'', ''2024-01-04'')'); }
step end2 { COMMIT; }
step outcome { TABLE outcome; }

# A load that waited does not bring an erased record back.
permutation erase1 load2 outcome
permutation begin1 erase1 rc load2 commit1 end2 outcome
permutation begin1 erase1 rr load2 commit1 end2 outcome
permutation begin1 erase1 ser load2 commit1 end2 outcome

# Upkeep that waited does not miss the load's rows.
permutation load1 erase2 outcome
permutation begin1 load1 rc erase2 commit1 end2 outcome
permutation begin1 load1 rr erase2 commit1 end2 erase2 outcome
permutation begin1 load1 ser erase2 commit1 end2 erase2 outcome

permutation load1 prune2 outcome
permutation begin1 load1 rc prune2 commit1 end2 outcome
permutation begin1 load1 rr prune2 commit1 end2 prune2 outcome

# A load that waited goes by the new settings.
permutation seal1 load_sealed2 outcome
permutation begin1 seal1 rc load_sealed2 commit1 end2 outcome
permutation begin1 seal1 rr load_sealed2 commit1 end2 outcome

permutation untrack1 load_newer2 outcome
permutation begin1 untrack1 rc load_newer2 commit1 end2 outcome
permutation begin1 untrack1 rr load_newer2 commit1 end2 outcome

# A reader does not wait.
permutation begin1 erase1 outcome commit1
