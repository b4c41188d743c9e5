# Writers of a tracked table that has no unique index. No row lock orders them, so the commit must.

setup
{
    CREATE TABLE live (id integer, plan text);
    CREATE TABLE other (id integer PRIMARY KEY, plan text);
    INSERT INTO live VALUES (1, 'a');
    DO $$ BEGIN
        PERFORM hevo.track(hevo.create_history('plans', 'live', ARRAY['id']), 'live');
        PERFORM hevo.track(hevo.create_history('others', 'other', audit => true), 'other');
    END $$;

    CREATE VIEW outcome AS
        SELECT string_agg(id || plan, ' ' ORDER BY id) AS active,
               (SELECT string_agg(id || plan, ' ' ORDER BY id) FROM live) AS live,
               (SELECT min(at) FROM hevo.events('others')) IN (SELECT at FROM hevo.events('plans')) AS one_time
        FROM plans WHERE __hevo__is_active;
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session first
step begin1 { BEGIN; }
step insert1 { INSERT INTO live VALUES (2, 'b'); }
step delete1 { DELETE FROM live WHERE plan = 'a'; }
step flush1 { DO $$ BEGIN PERFORM hevo.flush(); END $$; }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session second
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; INSERT INTO other VALUES (1); }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO other VALUES (1); }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO other VALUES (1); }
step insert2 { INSERT INTO live VALUES (2, 'c'); }
step replace2 { INSERT INTO live VALUES (1, 'c'); }
step commit2 { COMMIT; }
step outcome { TABLE outcome; }

# Of two that insert one key, the second to commit fails.
permutation begin1 insert1 rc insert2 commit1 commit2 outcome
permutation begin1 insert1 rr insert2 commit1 commit2 outcome
permutation begin1 insert1 ser insert2 commit1 commit2 outcome
permutation begin1 insert1 flush1 rc insert2 commit2 commit1 outcome
permutation begin1 insert1 flush1 rc insert2 commit2 rollback1 outcome

# A key is free once the delete of its row commits. The commit that waits for that has one time all the same.
permutation begin1 delete1 rc replace2 commit2 commit1 outcome
permutation begin1 delete1 flush1 rc replace2 commit2 commit1 outcome
