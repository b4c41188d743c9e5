-- On a database that a release has filled: tries what dependents.sql made, and then what has been added since.
CREATE TABLE app.from_dbt (id integer, dbt_valid_from timestamp, dbt_valid_to timestamp);
SELECT app.adopt('app.from_dbt');
CALL app.nightly(app.declare('app.declared'));

DO $$
BEGIN
    ASSERT (SELECT count(*) FROM app.results WHERE versions_added = 1) = 2, 'a procedure did not load';
    ASSERT EXISTS (SELECT FROM app.log WHERE label = 'nightly' AND key = '{id}'), 'a view of the log is empty';
    ASSERT (SELECT count(*) FROM app.january WHERE valid_at AND valid_during) = 4, 'a view of an instant is wrong';
    ASSERT EXISTS (SELECT FROM app.steps WHERE change = 'delete'), 'a view of the changes is wrong';
    ASSERT EXISTS (TABLE app.calls), 'a trigger did not fire';
    ASSERT ARRAY(SELECT proname::text FROM pg_proc WHERE pronamespace = 'hevo'::regnamespace
                 AND NOT has_function_privilege('auditor', oid, 'EXECUTE') ORDER BY 1)
           = '{create_history, erase, load_snapshot}', 'a revoked right came back';
    ASSERT has_function_privilege('auditor', 'hevo.alter_history'::regproc, 'EXECUTE WITH GRANT OPTION')
           AND has_function_privilege('keeper', 'hevo.create_history'::regproc, 'EXECUTE'), 'a grant was lost';
END $$;
DROP TABLE app.declared, app.from_dbt;

SET ROLE keeper;
SELECT hevo.alter_history('adopted', skew => '1 day');
SELECT staged FROM hevo.load('adopted', query => $$
    SELECT 7 id, * FROM (VALUES ('first', 1, '2024-03-02'), ('second', 2, '2024-03-01'))
                        event (plan, __hevo__sequence, __hevo__source_modified_at)$$);
SELECT pg_temp.expect('adopted', '7', 'second 03-02', 'the order of the log');
SELECT staged FROM hevo.load('adopted', format => 'debezium', query => $$
    SELECT json_build_object('op', op, 'after', json_build_object('id', 8, 'plan', plan),
                             'source', json_build_object('table', 'shape', 'lsn', lsn, 'ts_ms', time))
    FROM (VALUES ('r', 'read', 1, 1709596800000), ('u', 'changed', 2, 1709251200000)) message (op, plan, lsn, time)$$);
SELECT pg_temp.expect('adopted', '8', 'changed 03-05', 'a change that outranks a snapshot row');
SELECT deleted FROM hevo.load_snapshot('copies', query => 'SELECT 3 id', at => '2024-01-05', scope => '{"id": [2, 3]}');
SELECT pg_temp.expect('copies', '1', 'free 01-01, late 01-02, free 01-10', 'a record outside the scope');
SELECT pg_temp.expect('copies', '2', 'late 01-02..01-05', 'a record inside it');
RESET ROLE;

-- The triggers on this table are the release's.
ALTER TABLE stock RENAME plan TO tier;
SELECT pg_sleep(0.001);
UPDATE stock SET tier = 'renamed';
CREATE TABLE app.kept (id integer, dbt_valid_from timestamp, dbt_valid_to timestamp);
SELECT hevo.adopt('app.kept', '{id}', 'dbt', keep_columns => true);
SELECT hevo.load('app.kept', query => 'SELECT 1 id', at => '2024-01-01');
DO $$
BEGIN
    ASSERT ARRAY(SELECT plan FROM tracked WHERE __hevo__is_active) = '{renamed}', 'a rename was not followed';
    ASSERT EXISTS (SELECT FROM app.kept WHERE dbt_valid_from IS NOT NULL), 'a column was not kept';
END $$;
DROP TABLE app.kept;

DO $$
BEGIN
    ASSERT (SELECT records FROM hevo.series('adopted', '2024-03-05', '2024-03-06', '1 day'))
           = (SELECT count(*) FROM adopted a WHERE hevo.period(a) @> timestamptz '2024-03-05' HAVING count(*) > 0),
           'a series and the periods differ';
END $$;

-- The source is this same database. What a sync stores differs from run to run, so all of it is dropped again.
CREATE EXTENSION postgres_fdw;
CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'HOST', port :'PORT', dbname :'DBNAME');
CREATE USER MAPPING FOR keeper SERVER itself OPTIONS (user :'USER', password_required 'false');
GRANT USAGE ON FOREIGN SERVER itself TO keeper;
CREATE SCHEMA followed AUTHORIZATION keeper;
CREATE TABLE app.stock (id integer PRIMARY KEY);
CREATE PUBLICATION stock FOR TABLE app.stock;
SET ROLE keeper;
SELECT hevo.follow('stock', 'itself', 'stock', 'followed');
CALL hevo.sync('stock');
RESET ROLE;
INSERT INTO app.stock VALUES (1);
SET ROLE keeper;
CALL hevo.sync('stock');
DO $$
BEGIN
    ASSERT (SELECT id FROM followed.app_stock) = 1 AND (SELECT state FROM hevo.follows) = 'following', 'a sync failed';
END $$;
CALL hevo.unfollow('stock');
RESET ROLE;
DROP PUBLICATION stock;
DROP TABLE app.stock;
DROP SCHEMA followed CASCADE;
DROP EXTENSION postgres_fdw CASCADE;

CREATE SCHEMA whole AUTHORIZATION keeper;
CREATE SCHEMA whole_past AUTHORIZATION keeper;
SET ROLE keeper;
SELECT hevo.track_schema('whole', 'whole_past');
CREATE TABLE whole.items (id integer PRIMARY KEY, code text);
INSERT INTO whole.items VALUES (1, '7');
ALTER TABLE whole.items ALTER code TYPE integer USING code::integer;
DO $$
BEGIN
    ASSERT (SELECT code FROM whole_past.items WHERE __hevo__is_active) = 7, 'a later table is not tracked';
END $$;
BEGIN;
DELETE FROM whole.items;
SELECT hevo.revert(pg_current_xact_id()::text), hevo.flush(), pg_sleep(0.002);
SELECT hevo.travel_to(clock_timestamp());
DO $$
BEGIN
    ASSERT (SELECT code FROM whole.items) = 7, 'a revert or a travel failed';
END $$;
COMMIT;
RESET ROLE;
DROP SCHEMA whole, whole_past CASCADE;

SELECT hevo.derive('plan_counts', 'SELECT 1 AS one, count(*) AS records FROM accounts', '{one}');
DO $$
BEGIN
    ASSERT (SELECT records FROM plan_counts WHERE __hevo__is_active)
           = (SELECT count(*) FROM accounts WHERE __hevo__is_active), 'a derived history is wrong';
    ASSERT (SELECT versions_changed FROM hevo.refresh('plan_counts', rebuild => true)) = 0, 'a rebuild differs';
END $$;
DROP TABLE plan_counts;

SELECT hevo.alter_history('tracked', audit => true);
SET hevo.actor = 'clerk';
DELETE FROM stock;
DO $$
BEGIN
    ASSERT (SELECT actor FROM hevo.events('tracked') WHERE op = 'D') = 'clerk', 'a delete has no actor';
    ASSERT EXISTS (SELECT FROM hevo.loads l, hevo.as_known(NULL::accounts, l.committed_at)
                   WHERE l.label = 'mistake' AND plan = 'wrong'), 'an earlier state is lost';
END $$;
RESET hevo.actor;
-- These differ from one database to the next.
SELECT hevo.erase('tracked', '{"id": 1}');
