# Record 1 has become 2 by a message that left its plan out, so a late event for 1 also changes 2. A load learns of that
# only as it writes, and claims key 2 then. Each group begins with a serial run.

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

    CREATE FUNCTION field(name text, value anyelement) RETURNS jsonb LANGUAGE sql AS
        $$ SELECT jsonb_build_array(jsonb_build_object('name', name, 'value', value)) $$;
    CREATE PROCEDURE change(former integer, id integer, plan text, day integer)
    LANGUAGE plpgsql SET client_min_messages = warning AS $$
    BEGIN
        CALL attempt(format('SELECT hevo.load(''plans'', format => ''wal2json'', query => %L)', format('SELECT %L',
            jsonb_build_object('action', 'U', 'table', 'shape', 'timestamp', make_date(2024, 1, day),
                               'identity', field('id', former),
                               'columns', field('id', id) || CASE WHEN plan IS NULL THEN '[]'
                                                                  ELSE field('plan', plan) END))));
    END $$;

    CALL change(1, 1, 'a', 1);
    CALL change(1, 2, NULL, 5);
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step move_on1 { CALL change(2, 3, NULL, 7); }
step commit1 { COMMIT; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step late2 { CALL change(1, 1, 'b', 3); }
step end2 { COMMIT; }
step outcome { SELECT string_agg(id || plan, ' ' ORDER BY __hevo__valid_from) AS versions FROM plans; }

permutation move_on1 late2 outcome
permutation begin1 move_on1 rc late2 commit1 end2 outcome
permutation begin1 move_on1 rr late2 commit1 end2 late2 outcome

permutation late2 move_on1 outcome
permutation rc late2 move_on1 end2 outcome
