# A large transaction on a tracked table relies on its row locks. It must still meet every other writer of its records.

setup
{
    CREATE TABLE live (id integer PRIMARY KEY, plan text);
    CREATE TABLE second_live (LIKE live INCLUDING ALL);
    INSERT INTO live SELECT generate_series(0, 10001), 'a';
    DO $$ BEGIN PERFORM hevo.track(hevo.create_history('plans', 'live'), 'live'); END $$;

    CREATE VIEW outcome AS
        SELECT string_agg(id || plan, ' ' ORDER BY id, __hevo__valid_from) AS versions,
               NOT EXISTS (SELECT FROM hevo.verify('plans')) AS sound
        FROM plans WHERE id < 2;
}

teardown { DROP SCHEMA public CASCADE; CREATE SCHEMA public; }

session large
step begin1 { BEGIN; }
step update_many { UPDATE live SET plan = 'b' WHERE id > 0; }
step flush1 { DO $$ BEGIN PERFORM hevo.flush(); END $$; }
step commit1 { COMMIT; }

session other
setup { SET client_min_messages = error; }
step track_second { DO $$ BEGIN PERFORM hevo.track('plans', 'second_live'); END $$; }
step begin2 { BEGIN; }
step update_same { UPDATE live SET plan = 'c' WHERE id = 1; }
step update_other { UPDATE live SET plan = 'c' WHERE id = 0; }
step insert_second { INSERT INTO second_live VALUES (1, 'c'); }
step load_same
{
    SELECT versions_added FROM hevo.load('plans', query => $$
        SELECT 1 AS id, 'c' AS plan, timestamptz '2100-01-01' AS __hevo__source_modified_at $$);
}
step flush2 { DO $$ BEGIN PERFORM hevo.flush(); END $$; }
step commit2 { COMMIT; }
step outcome { TABLE outcome; }

# The table's other writers wait only for its rows.
permutation begin1 update_many flush1 update_other update_same commit1 outcome
permutation begin2 update_other flush2 update_many commit2 outcome

# A load waits for it, and it waits for a load.
permutation begin1 update_many flush1 load_same commit1 outcome
permutation begin2 load_same update_many commit2 outcome

# Another table's writers share no row locks with it.
permutation track_second begin1 update_many flush1 insert_second commit1 outcome
