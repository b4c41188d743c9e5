-- Run with psql from this directory, or by scripts/demo.
\set ON_ERROR_STOP on
\set ECHO all
CREATE EXTENSION IF NOT EXISTS hevo_history;
SET timezone = 'UTC';

-- The changes are out of order, one comes twice, and a delete comes before its insert.
CREATE TABLE staged (id text, plan text, status text, __hevo_op_type text, __hevo__source_modified_at timestamptz);
\copy staged FROM 'subscriptions.csv' (FORMAT csv, HEADER)
TABLE staged;

SELECT hevo.create_history('subscriptions', 'staged', key => '{id}');
SELECT staged, duplicates, versions_added, deleted FROM hevo.load('subscriptions', 'staged');

-- Every version of every subscription.
SELECT id, plan, status, __hevo__valid_from, __hevo__valid_to, __hevo__is_active
FROM subscriptions ORDER BY id, __hevo__valid_from;

-- What was true on 1 February?
SELECT id, plan, status FROM subscriptions s WHERE hevo.valid_at(s, '2024-02-01') ORDER BY id;

-- A query has a history too. It is written as if the table had no past.
SELECT hevo.derive('plans', key => '{plan}', query => $$
    SELECT plan, count(*) AS paying FROM subscriptions WHERE status = 'active' GROUP BY plan $$);

-- A change comes late: sub_002 moved to pro on 1 February. A refresh mends the past.
INSERT INTO staged VALUES ('sub_002', 'pro', 'active', 'U', '2024-02-01');
SELECT duplicates, versions_added FROM hevo.load('subscriptions', 'staged');
SELECT versions_added, versions_changed FROM hevo.refresh('plans');
SELECT plan, paying, __hevo__valid_from, __hevo__valid_to FROM plans ORDER BY plan, __hevo__valid_from;

-- An application's own tables can be tracked, and its queries then run on the database as it was.
CREATE SCHEMA shop;
CREATE TABLE shop.prices (plan text PRIMARY KEY, monthly integer);
CREATE VIEW shop.price_list AS SELECT plan, monthly, 12 * monthly AS yearly FROM shop.prices;
INSERT INTO shop.prices VALUES ('basic', 10), ('pro', 25);
SELECT * FROM hevo.track_schema('shop', histories => 'shop_past');

SELECT clock_timestamp() AS earlier, pg_sleep(0.01) FROM pg_sleep(0.01) \gset
UPDATE shop.prices SET monthly = 30 WHERE plan = 'pro';
DELETE FROM shop.prices WHERE plan = 'basic';
TABLE shop.price_list;

BEGIN;
SELECT hevo.travel_to(:'earlier');
TABLE shop.price_list ORDER BY plan;
COMMIT;
