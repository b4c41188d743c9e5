-- A derived history through refreshes, DDL, erasures and prunes, and in the hands of other roles.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();
GRANT CREATE ON SCHEMA public TO other;

CREATE TYPE tier AS ENUM ('free', 'pro');
CREATE TYPE shape AS (id integer, tier tier, seats integer);
SELECT hevo.create_history('accounts', 'shape', '{id}');
CREATE PROCEDURE account(day integer, id integer, tier text, seats bigint) LANGUAGE sql AS $$
    SELECT hevo.load('accounts', at => date '2024-12-31' + day,
                     query => format('SELECT %s id, %L tier, %s seats', id, tier, seats)) $$;
CALL account(1, 1, 'free', 1);
CALL account(3, 1, 'pro', 2);
CALL account(2, 2, 'pro', 5);
CREATE VIEW paying AS SELECT id, tier::text FROM accounts WHERE tier = 'pro';
SELECT hevo.derive('seats', 'SELECT id, seats FROM accounts', '{id}'),
       hevo.derive('total', 'SELECT 1 AS one, sum(seats) AS seats FROM seats', '{one}'),
       hevo.derive('payers', 'TABLE paying', '{id}');
CREATE VIEW stale AS SELECT string_agg(history::text, ' ' ORDER BY history::text) FROM hevo.status WHERE stale;
CREATE FUNCTION totals() RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(seats::text, ' ' ORDER BY __hevo__valid_from) FROM total $$;

SELECT is((TABLE stale), NULL, 'nothing is stale at first');
SELECT is((SELECT query FROM hevo.histories WHERE history = 'payers'::regclass), 'TABLE paying');
SELECT results_eq($$SELECT load_id, versions_added FROM hevo.refresh('total')$$, 'VALUES (NULL::bigint, 0::bigint)',
                  'a refresh with nothing to do is no load');
CALL account(5, 2, 'pro', 7);
SELECT is((TABLE stale), 'payers seats total', 'a load makes all that is derived from it stale');
SELECT results_eq($$SELECT versions_added, versions_changed, versions_removed FROM hevo.refresh('total')$$,
                  'VALUES (1::bigint, 1::bigint, 0::bigint)', 'a refresh writes the difference');
SELECT is(totals(), '1 6 7 9', 'after it has refreshed its inputs');
SELECT is((TABLE stale), 'payers', 'and no others');
SELECT is((SELECT count(*) FROM hevo.refresh()), 3::bigint, 'with no name it takes all');
SELECT is((SELECT count(*) FROM hevo.loads WHERE history = 'total'::regclass AND kind = 'refresh'), 2::bigint);

SELECT throws_ok('SELECT * FROM hevo.' || call, '42809', 'cannot do this with derived history public.seats', call)
FROM unnest(ARRAY[$$load('seats', query => 'SELECT 1 id, 1 seats', at => now())$$, $$unload('seats', 1)$$,
                  $$load_snapshot('seats', query => 'SELECT 1 id, 1 seats', at => now())$$, $$prune('seats', now())$$,
                  $$erase('seats', '{"id": 1}')$$, $$alter_history('seats', partial => true)$$, $$events('seats')$$,
                  $$touched('seats', now())$$, $$as_known(NULL::seats, now())$$]) call;
CREATE TABLE live (id integer PRIMARY KEY, seats integer);
SELECT throws_ok(format('SELECT hevo.%s(''seats'', ''live'')', call), '42809', NULL, call)
FROM unnest('{track, attach}'::text[]) call;
SELECT throws_ok('DELETE FROM seats', '42809', NULL, 'nor is it edited by hand');
SELECT throws_ok($$SELECT hevo.refresh('accounts')$$, '42809', 'history public.accounts is not derived');
TRUNCATE total;
SELECT hevo.refresh('total');
SELECT is(totals(), '1 6 7 9', 'a refresh fills it again after TRUNCATE');

-- DDL beneath it
CREATE OR REPLACE VIEW paying AS SELECT id, tier::text FROM accounts WHERE id = 1;
SELECT is((TABLE stale), 'payers', 'replacing a view makes it stale');
SELECT hevo.refresh();
ALTER TYPE tier RENAME VALUE 'pro' TO 'paid';
SELECT hevo.refresh();
SELECT results_eq('SELECT tier FROM payers ORDER BY __hevo__valid_from', $$VALUES ('free'), ('paid')$$,
                  'as does a new name for a value');
CREATE FUNCTION price(bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN $1 * 10;
SELECT hevo.derive('priced', 'SELECT id, price(seats) FROM accounts', '{id}');
CREATE OR REPLACE FUNCTION price(bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN $1 * 20;
SELECT hevo.refresh('priced');
SELECT hevo.travel_to('2025-01-02');
SELECT results_eq('SELECT price FROM priced ORDER BY id', 'VALUES (20::bigint), (100)',
                  'and a new body for a function, as travel shows');
SELECT hevo.travel_to(NULL);
DROP TABLE priced;
CREATE TYPE span AS (low integer, high integer);
SELECT hevo.derive('spans', 'SELECT id, to_json(ROW(0, seats)::span)::text AS span FROM accounts', '{id}');
ALTER TYPE span RENAME ATTRIBUTE high TO top;
SELECT hevo.refresh('spans');
SELECT results_eq('SELECT span FROM spans WHERE id = 2 AND __hevo__is_active', $$VALUES ('{"low":0,"top":7}')$$,
                  'and a change to a composite type');
DROP TABLE spans;
SELECT throws_ok('DROP VIEW paying', '2BP01', NULL, 'what it needs cannot be dropped');
SELECT throws_ok('ALTER TABLE accounts DROP seats', '2BP01');
DROP VIEW paying CASCADE;
SELECT is((TABLE stale), 'payers', 'CASCADE leaves the table, stale');
SELECT throws_ok($$SELECT hevo.refresh('payers')$$, '55000', 'derived history public.payers has lost its query');
SELECT is((SELECT count(*) FROM hevo.refresh()), 2::bigint, 'and the others are still refreshed');
DROP TABLE payers;

ALTER TABLE accounts RENAME seats TO chairs;
ALTER TABLE accounts ALTER chairs TYPE bigint;
ALTER TABLE accounts RENAME chairs TO seats;
ALTER TABLE seats RENAME seats TO places;
CALL account(6, 1, 'paid', 5000000000);
SELECT hevo.refresh('total');
SELECT is(totals(), '1 6 7 9 5000000007', 'renames and wider types reach down a chain');
ALTER TABLE seats RENAME places TO seats;

-- A new query
SELECT hevo.derive('sized', 'SELECT id, seats > 1 AS large FROM accounts', '{id}');
ALTER TABLE sized ADD surrogate integer GENERATED ALWAYS AS IDENTITY;
CREATE TABLE before AS SELECT surrogate FROM sized WHERE id = 2;
CALL account(1, 2, 'paid', 5);
SELECT hevo.refresh('sized');
SELECT results_eq('SELECT surrogate FROM sized WHERE id = 2', 'TABLE before',
                  'a version keeps its row as its start moves');
GRANT SELECT ON sized TO reader;
CREATE VIEW report AS SELECT id FROM sized;
SELECT throws_ok($$SELECT hevo.derive('sized', 'SELECT id FROM accounts', '{id}')$$, '42P07');
SELECT hevo.derive('sized', 'SELECT tier, id, seats::text AS large FROM accounts WHERE id = 2', '{tier, id}',
                   replace => true);
SELECT results_eq('SELECT large FROM sized ORDER BY 1', $$VALUES ('5'), ('7')$$,
                  'replace changes columns, types and key');
SELECT hevo.derive('sized', 'SELECT id FROM accounts WHERE id = 2', '{id}', replace => true);
SELECT results_eq('TABLE report', 'VALUES (2)', 'and keeps dependents');
SELECT ok(has_table_privilege('reader', 'sized', 'SELECT'), 'and grants');
SELECT throws_ok($$SELECT hevo.derive('seats', 'SELECT one AS id, seats FROM total', '{id}', replace => true)$$,
                 '42P19', 'history public.seats cannot be derived from itself');
DROP TABLE sized CASCADE;

-- A tracked table
SELECT hevo.track(hevo.create_history('live_history', 'live'), 'live');
SELECT hevo.derive('sizes', 'SELECT id, to_json(l)::text AS whole, seats FROM live l GROUP BY id', '{id}');
INSERT INTO live VALUES (1, 4);
SELECT hevo.refresh('sizes');
SELECT results_eq('SELECT whole FROM sizes', $$VALUES ('{"id":1,"seats":4}')$$, 'a refresh flushes first');
SELECT throws_ok('DROP TABLE live_history', '2BP01', NULL, 'the history of a tracked input is needed too');
ALTER TABLE live ALTER seats TYPE bigint;
UPDATE live SET seats = 5000000000;
SELECT hevo.refresh('sizes');
SELECT results_eq('SELECT seats FROM sizes ORDER BY 1', 'VALUES (4::bigint), (5000000000)',
                  'it is widened with the table');
ALTER TABLE live ADD note text;
SELECT hevo.refresh('sizes');
SELECT results_eq('SELECT whole FROM sizes WHERE seats = 4', $$VALUES ('{"id":1,"seats":4,"note":null}')$$,
                  'a whole row gains a column with its table');
ALTER TABLE live RENAME note TO remark;
SELECT ok((SELECT stale FROM hevo.status WHERE history = 'sizes'::regclass), 'and takes its new names');
SELECT hevo.derive('sizes', 'SELECT id FROM live', '{id}', replace => true);
ALTER TABLE live DROP remark;
SELECT ok((SELECT NOT stale FROM hevo.status WHERE history = 'sizes'::regclass), 'which no other query needs');
DROP TABLE sizes;

-- Other roles
CREATE VIEW present AS SELECT id, seats FROM accounts;
GRANT SELECT ON present TO other;
SET LOCAL ROLE other;
SELECT throws_ok($$SELECT hevo.derive('theirs', 'TABLE present', '{id}')$$, '42501', NULL, 'a view grants no past');
SELECT throws_ok($$SELECT hevo.refresh('total')$$, '42501', NULL, 'only the owner refreshes');
SELECT is_empty('SELECT hevo.refresh()');
RESET ROLE;
GRANT SELECT ON accounts TO other;
SET LOCAL ROLE other;
SELECT hevo.derive('theirs', 'TABLE present', '{id}');
CREATE TABLE seen (role name, path text);
CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO seen VALUES (current_user, current_setting('search_path'));
    EXECUTE coalesce(nullif(current_setting('test.also', true), ''), 'SELECT');
    RETURN NULL;
END $$;
CREATE TRIGGER watch AFTER INSERT OR DELETE ON theirs FOR EACH ROW EXECUTE FUNCTION watch();
RESET ROLE;
CALL account(7, 3, 'free', 1);
SET LOCAL test.also = 'CREATE TEMP TABLE escape ()';
SELECT throws_like($$SELECT hevo.refresh('theirs')$$, '%security-restricted operation', 'a refresh is restricted');
SET LOCAL test.also = '';
SELECT hevo.refresh('theirs');
SELECT results_eq('TABLE seen', $$VALUES ('other'::name, 'public, pg_temp')$$, 'and runs as the owner');
ALTER TABLE accounts ENABLE ROW LEVEL SECURITY;
SELECT throws_like($$SELECT hevo.refresh('theirs')$$, '%row-level security applies to table public.accounts');
ALTER TABLE accounts DISABLE ROW LEVEL SECURITY;

SELECT hevo.derive('few', 'SELECT 1 AS one FROM accounts WHERE seats = 77', '{one}');
GRANT SELECT ON few TO other;
SET LOCAL ROLE other;
SELECT hevo.derive('on_top', 'SELECT one FROM few', '{one}');
RESET ROLE;
CALL account(8, 5, 'free', 77);
CALL account(8, 6, 'free', 77);
SET LOCAL ROLE other;
SELECT throws_ok($$SELECT hevo.refresh('on_top')$$, '23505', 'derived history public.few could not be refreshed',
                 'only its owner is shown the values on which a refresh fails');
RESET ROLE;
DROP TABLE on_top, few;
SELECT hevo.erase('accounts', '{"id": 5}'), hevo.erase('accounts', '{"id": 6}');

-- Erasing and pruning
ANALYZE seats, hevo_internal.notes;
SET LOCAL test.also = 'SET search_path = public, hevo; SET lock_timeout = 70000';
SELECT hevo.erase('accounts', '{"id": 1}');
SELECT is(current_schemas(false) || current_setting('lock_timeout')::name, '{public, 0}',
          'what another role''s trigger sets does not stay in the session');
SELECT is_empty($$SELECT FROM pg_stats WHERE (schemaname, tablename, attname) = ('hevo_internal', 'notes', 'cells')$$,
                'no value is sampled from the notes');
SELECT is(totals(), '5 7 8', 'an erasure reaches down a chain');
SELECT results_eq('SELECT DISTINCT id FROM theirs ORDER BY 1', 'VALUES (2), (3)',
                  'and into the histories of other roles');
SELECT is_empty($$SELECT FROM pg_stats WHERE tablename = 'seats' AND attname = 'seats'
                  AND coalesce(most_common_vals::text, histogram_bounds::text) IS NOT NULL$$, 'and their statistics');
SET LOCAL test.also = 'DO $$ BEGIN RAISE query_canceled; END $$';
SELECT lives_ok($$SELECT hevo.erase('accounts', '{"id": 3}')$$, 'no derived history blocks it');
SELECT is_empty('TABLE theirs', 'one that fails is emptied');
SELECT is((TABLE stale), 'theirs', 'and left stale');
SET LOCAL test.also = '';
SELECT hevo.refresh();
SELECT is((SELECT count(*) FROM theirs), 2::bigint, 'until its next refresh');
ALTER TABLE theirs DROP CONSTRAINT theirs_pkey;
SELECT lives_ok($$SELECT hevo.erase('accounts', '{"id": 4}')$$, 'nor does one that its owner has broken');
SELECT is_empty('TABLE theirs');
DROP TABLE theirs;

SELECT hevo.derive('latest', 'SELECT id, seats FROM accounts', '{id}', '{"accounts": "tstzrange(NULL, NULL)"}');
SELECT hevo.prune('accounts', '2025-01-06');
SELECT results_eq('SELECT seats, __hevo__valid_from::date FROM total', $$VALUES (7::numeric, date '2025-01-05')$$,
                  'a prune reaches down a chain');
SELECT throws_like($$SELECT hevo.as_of(NULL::total, '2025-01-02')$$, 'cannot read history public.total as of%');
SELECT results_eq($$SELECT seats FROM hevo.as_of(NULL::latest, '2000-01-01')$$, 'VALUES (7::bigint)',
                  'but not where the input states its periods');
TRUNCATE accounts;
SELECT hevo.refresh();
SELECT is_empty('TABLE latest', 'TRUNCATE of an input is a change like any other');
CALL account(1, 9, 'free', 4);
SELECT hevo.refresh();
SELECT results_eq($$SELECT seats FROM hevo.as_of(NULL::total, '2025-01-02')$$, 'VALUES (4::numeric)',
                  'after which the pruned time can come back');

SELECT * FROM finish();
ROLLBACK;
