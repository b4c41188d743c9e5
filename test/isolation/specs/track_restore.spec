# A parallel restore gives a history a new file while it makes the triggers of the tracked table. That is no migration:
# reading the table again would fail, as the history has no primary key yet, or would record what the restore brings.

setup
{
    CREATE TABLE live (id integer PRIMARY KEY);
    INSERT INTO live VALUES (1);
    SELECT hevo.track(hevo.create_history('h', 'live'), 'live');
}

teardown { DROP TABLE h, live; }

session rows
step empty { BEGIN; TRUNCATE h; }
step commit { COMMIT; }

session definitions
step alter { ALTER TABLE live SET (fillfactor = 90); }
step count { SELECT count(*) FROM h; }

permutation empty alter commit count
