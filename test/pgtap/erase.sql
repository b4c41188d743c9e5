-- hevo.erase leaves no trace of a record, and keeps its older events out.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE staged (email citext, seats text, __hevo__source_modified_at timestamptz);
INSERT INTO staged VALUES ('o''hara+1@x.org', '1', '2024-01-01'), ('o''hara+1@x.org', '1', '2024-01-02'),
                          ('o''hara+1@x.org', 'many', '2024-01-03'), ('o''hara+1@x.org', '2', NULL),
                          ('other@x.org', '1', '2024-01-01'), ('other@x.org', 'many', '2024-01-02');
CREATE TABLE shape (email citext PRIMARY KEY, seats integer);
SELECT hevo.create_history('people', 'shape', partitions => 2);
SELECT hevo.load('people', 'staged', on_error => 'reject', label => 'fix for o''hara+1@x.org');
SELECT hevo.load('people', query => $$SELECT 'o''hara+1@x.org' email, 3 seats$$, at => now() + interval '1 day');

CREATE FUNCTION traces(word text) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*)
    FROM (VALUES ('people'::regclass), ('hevo.loads'), ('hevo.rejects')
          UNION SELECT oid FROM pg_class
          WHERE relnamespace = 'hevo_internal'::regnamespace AND relname ~ '^memory' AND relkind = 'r') place (relation)
    WHERE query_to_xml('TABLE ' || relation::regclass, false, false, '')::text ~ word
$$;

SELECT is(traces('hara'), 4::bigint, 'the record is in the history, its memory, the log and the rejects');
SELECT is(hevo.erase('people', '{"email": "O''HARA+1@x.org"}'), 2::bigint, 'erase counts its versions');
SELECT is(traces('hara'), 0::bigint, 'and leaves none of it');
SELECT is(traces('other@'), 2::bigint, 'while other records stay');
SELECT is(hevo.erase('people', '{"email": "o''hara+1@x.org"}'), 0::bigint, 'erasing again finds nothing');
SELECT is(skipped, 1::bigint, 'its events are skipped, up to the newest')
FROM hevo.load('people', query => $$SELECT 'O''Hara+1@x.org' email, 3 seats$$, at => now() + interval '1 day');
SELECT is(versions_added, 1::bigint, 'but it may come back later')
FROM hevo.load('people', query => $$SELECT 'o''hara+1@x.org' email, 1 seats$$, at => now() + interval '2 days');

SELECT hevo.create_history('copies', 'shape');
CREATE VIEW copy AS SELECT unnest('{gone@x.org, kept@x.org}'::text[]) email, 1 seats;
SELECT hevo.load_snapshot('copies', 'copy', at, label => 'copy') FROM unnest('{2024-01-01, 2024-01-05}'::date[]) at;
SELECT hevo.erase('copies', '{"email": "gone@x.org"}');
SELECT hevo.load_snapshot('copies', 'copy', at) FROM unnest('{2024-01-01, 2024-01-03}'::date[]) at;
SELECT hevo.unload('copies', min(load_id), force => true) FROM hevo.loads WHERE label = 'copy';
SELECT results_eq('SELECT email::text FROM copies', ARRAY['kept@x.org'],
                  'neither an old snapshot nor an unload brings it back');

CREATE TABLE pairs (a integer, b date);
SELECT hevo.create_history('hashed', 'pairs', '{a, b}', long_key => true);
SELECT hevo.erase('hashed', '{"a": 1, "b": "2024-01-01"}');
SELECT results_eq($$SELECT skipped, versions_added FROM hevo.load('hashed', at => '2024-01-01',
                    query => 'SELECT generate_series(1, 2) a, date ''2024-01-01'' b')$$,
                  'VALUES (1::bigint, 1::bigint)', 'a record can be erased before it arrives, under long_key too');

CREATE FUNCTION note_deletion() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO pairs VALUES (OLD.a, OLD.b);
    RETURN NULL;
END $$;
CREATE TRIGGER note_deletion AFTER DELETE ON hashed FOR EACH ROW EXECUTE FUNCTION note_deletion();
SELECT hevo.erase('hashed', '{"a": 2, "b": "2024-01-01"}');
SELECT isnt_empty('TABLE pairs', 'a user''s trigger runs under the caller''s search_path');
SELECT throws_ok($$SELECT hevo.erase('hashed', '{"a": 2}')$$, '22023', NULL, 'half a key erases nothing');
SELECT throws_ok($$SELECT hevo.erase('hashed', NULL)$$, '22023', NULL, 'nor does none');

SELECT * FROM finish();
ROLLBACK;
