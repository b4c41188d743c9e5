-- What loads do once a column has a new name, in the history or in the source.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE TABLE old (id integer PRIMARY KEY, name text, secret text, at timestamptz);
INSERT INTO old VALUES (1, 'Kim', 'hush', '2024-01-01'), (2, 'Lee', 'hush', '2024-01-01');

SELECT hevo.create_history(name, 'old', time_column => 'at') FROM unnest('{changes, copies}'::text[]) name;
SELECT hevo.load('changes', 'old'), hevo.load_snapshot('copies', 'old', '2024-01-02');
ALTER TABLE changes RENAME name TO title;
ALTER TABLE changes RENAME id TO number;
ALTER TABLE changes RENAME at TO changed_at;
ALTER TABLE copies RENAME name TO title;
SELECT results_eq($$SELECT duplicates, columns_added FROM hevo.load('changes', 'old')$$,
                  $$VALUES (2::bigint, '{}'::text[])$$, 'changes can be sent again under the former names');
SELECT results_eq($$SELECT duplicates, columns_added FROM hevo.load_snapshot('copies', 'old', '2024-01-02')$$,
                  $$VALUES (2::bigint, '{}'::text[])$$, 'and so can a snapshot');
SELECT throws_like($$SELECT hevo.load('changes', query => 'SELECT id + 2 AS id, name, secret, at FROM old')$$,
                   '%"id" of the query has been renamed to "number"%', 'new changes cannot');
SELECT throws_like($$SELECT hevo.load_snapshot('copies', 'old', '2023-01-01')$$,
                   '%"name" of public.old has been renamed to "title"%', 'nor a new snapshot');
SELECT hevo.load_snapshot('copies', at => '2024-01-03', query => 'SELECT id, name AS title, secret, at FROM old');
ALTER TABLE copies ADD name text;
SELECT hevo.load_snapshot('copies', at => '2024-01-04', query => 'SELECT *, ''Dr'' AS title FROM old');
SELECT results_eq('SELECT title, name FROM copies WHERE id = 1 ORDER BY __hevo__valid_from',
                  $$VALUES ('Kim', NULL), ('Dr', 'Kim')$$, 'the former name can go to a new column');

SELECT hevo.create_history('careful', 'old', exclude => '{secret}', time_column => 'at');
SELECT hevo.load('careful', 'old');
SELECT hevo.load('careful', at => '2024-01-02', query => format('SELECT %s AS id, ''D'' AS __hevo_op_type', id))
FROM old;
SELECT throws_like($$SELECT hevo.load('careful', query => 'SELECT id, name, secret AS password, at FROM old')$$,
                   '%may be the excluded "secret"%', 'batches of deletes do not hide an excluded column''s rename');

INSERT INTO old VALUES (3, 'Max', 'hush', 'infinity');
SELECT hevo.create_history(name, 'old', time_column => 'at') FROM unnest('{rough, rough_copies}'::text[]) name;
SELECT hevo.load('rough', 'old', on_error => 'reject'),
       hevo.load_snapshot('rough_copies', 'old', '2024-01-02', on_error => 'reject');
ALTER TABLE rough RENAME secret TO password;
ALTER TABLE rough_copies RENAME secret TO password;
SELECT results_eq($$SELECT duplicates, rejected FROM hevo.load('rough', 'old', on_error => 'reject')$$,
                  'VALUES (2::bigint, 1::bigint)', 'a batch with a bad row can be sent again too');
SELECT lives_ok($$SELECT hevo.load_snapshot('rough_copies', 'old', '2024-01-02', on_error => 'reject')$$,
                'as can such a snapshot');
ALTER TABLE rough DROP password;
SELECT hevo.alter_history('rough_copies', exclude => '{password}');
SELECT is_empty($$SELECT * FROM hevo.rejects r WHERE r::text ~ 'hush'$$,
                'rejects lose an excluded column under its former name');

SELECT * FROM finish();
ROLLBACK;
