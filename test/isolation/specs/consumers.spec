# Two consumers of one staging table load each row once, and lose none that arrives meanwhile.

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

    CREATE TABLE staged (id integer, plan text, __hevo__source_modified_at date);
    INSERT INTO staged VALUES (1, 'a', '2024-01-01'), (1, 'c', '2024-01-05');
    CREATE TABLE messages AS SELECT to_jsonb(staged) AS payload FROM staged;

    CREATE PROCEDURE consume(staged regclass, kind text) LANGUAGE plpgsql AS $$
    BEGIN
        CALL attempt(format('SELECT hevo.load(''plans'', %L, format => %L, consume => true)', staged, kind));
    END $$;

    CREATE VIEW outcome AS
        SELECT string_agg(plan, ' ' ORDER BY __hevo__valid_from) AS versions,
               (SELECT sum(staged) FROM hevo.loads) AS loaded, (SELECT count(*) FROM staged) AS rows_left,
               (SELECT count(*) FROM messages) AS messages_left
        FROM plans;
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step rows1 { CALL consume('staged', 'rows'); }
step messages1 { CALL consume('messages', 'json'); }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step rows2 { CALL consume('staged', 'rows'); }
step messages2 { CALL consume('messages', 'json'); }
step end2 { COMMIT; }
step outcome { TABLE outcome; }

session producer
step row_arrives { INSERT INTO staged VALUES (1, 'b', '2024-01-03'); }
step message_arrives
{
    INSERT INTO messages VALUES (jsonb_build_object('id', 1, 'plan', 'b', '__hevo__source_modified_at', '2024-01-03'));
}

permutation rows1 row_arrives rows2 outcome
permutation begin1 rows1 row_arrives rc rows2 commit1 end2 outcome
permutation begin1 rows1 row_arrives rr rows2 commit1 end2 rows2 outcome
permutation begin1 rows1 row_arrives ser rows2 commit1 end2 rows2 outcome
permutation begin1 rows1 row_arrives rc rows2 rollback1 end2 outcome

# A row that arrives after both have begun stays for the next.
permutation begin1 rows1 rc rows2 row_arrives commit1 end2 outcome

permutation messages1 message_arrives messages2 outcome
permutation begin1 messages1 message_arrives rc messages2 commit1 end2 outcome
permutation begin1 messages1 message_arrives rr messages2 commit1 end2 messages2 outcome
permutation begin1 messages1 message_arrives rc messages2 rollback1 end2 outcome
