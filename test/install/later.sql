-- Loads into the database of fill.sql. Each result is right only if something remembered there has survived.
SET ROLE keeper;

CREATE FUNCTION pg_temp.expect(history regclass, id text, expected text, what text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    actual text;
BEGIN
    EXECUTE format($query$
        SELECT string_agg(plan || to_char(__hevo__valid_from, ' MM-DD') ||
                          CASE WHEN __hevo__marked_deleted THEN to_char(__hevo__valid_to, '..MM-DD') ELSE '' END,
                          ', ' ORDER BY __hevo__valid_from)
        FROM %s WHERE id::text = $1$query$, history) INTO actual USING id;
    ASSERT actual IS NOT DISTINCT FROM expected, format('lost %s: %s has %L, not %L', what, id, actual, expected);
END $$;

INSERT INTO staged (id, plan, seats, __hevo__source_modified_at)
SELECT unnest('{quiet, early, partial, erased}'::text[]), 'late', 1, '2024-01-02';
SELECT pg_temp.expect('accounts', 'quiet', 'free 01-01, late 01-02, free 01-03', 'an event that changed nothing');
SELECT pg_temp.expect('accounts', 'early', 'late 01-02..01-05', 'a delete that came before its insert');
SELECT pg_temp.expect('accounts', 'partial', 'free 01-01, late 01-02, late 01-04', 'a partial event');
SELECT pg_temp.expect('accounts', 'erased', NULL, 'an erasure');

SELECT versions_changed FROM hevo.unload('accounts', (SELECT load_id FROM hevo.loads WHERE label = 'mistake'));
SELECT pg_temp.expect('accounts', 'tied', 'free 01-01', 'an event that another hid in its millisecond');

SELECT rejected FROM hevo.load('accounts', query => $$SELECT 'old' id, 'late' plan$$, at => '2023-01-01',
                               on_error => 'reject');
SELECT pg_temp.expect('accounts', 'old', NULL, 'a seal');

SELECT staged FROM hevo.load('copies', query => $$SELECT generate_series(1, 2) id, 'late' plan$$, at => '2024-01-02');
SELECT pg_temp.expect('copies', '1', 'free 01-01, late 01-02, free 01-10', 'a snapshot''s unchanged row');
SELECT pg_temp.expect('copies', '2', 'late 01-02..01-10', 'a snapshot''s missing key');

INSERT INTO webhooks VALUES ('{"object": "event", "type": "customer.updated", "created": 1704067200, "data": {
    "object": {"object": "customer", "id": "cus_1", "plan": "team"}, "previous_attributes": {"plan": "free"}}}');
SELECT pg_temp.expect('customers', 'cus_1', 'pro 01-01', 'what a Stripe update replaced');

INSERT INTO inbox_rest VALUES (1, 'free', '2024-01-01');
UPDATE inbox SET plan = 'pro', __hevo__source_modified_at = '2024-01-02';
SELECT pg_temp.expect('received', '1', 'free 01-01, pro 01-02', 'a later partition or an update of an attached table');

SELECT staged FROM hevo.load('replicated', query => $$SELECT 'a' id, 'late' plan$$, at => '2024-01-02');
SELECT pg_temp.expect('replicated', 'a', 'late 01-02..01-05', 'a truncate');

SELECT staged FROM hevo.load('adopted', query => $$SELECT 1 id, 'late' plan$$, at => '2024-01-02');
SELECT pg_temp.expect('adopted', '1', 'free 01-01, late 01-02..01-05', 'an adopted delete');

UPDATE stock SET plan = 'team';
DO $$
BEGIN
    ASSERT ARRAY(SELECT plan FROM tracked ORDER BY __hevo__valid_from) = '{free, pro, team}', 'lost a tracking trigger';
    ASSERT (SELECT duplicates FROM hevo.load('keyless', query => 'SELECT 1 id, ''pro'' tier', at => '2024-01-01')) = 1,
        'lost a column''s first name';
    ASSERT (SELECT source ~ 'secret' AND source !~ 'wrong' FROM hevo.loads WHERE label = 'mistake'), 'kept a constant';
    ASSERT NOT EXISTS (SELECT FROM hevo.histories h, hevo.verify(h.history)), 'a history is unsound';
    ASSERT (SELECT count(*) = count(DISTINCT load_id) FROM hevo.loads), 'a load id was given out twice';
END $$;

SELECT to_regclass('scoped') IS NOT NULL AS filled_since_0_2 \gset
\if :filled_since_0_2
SELECT staged FROM hevo.load('scoped', at => '2024-01-02', query => $$SELECT 'a' id, 'late' plan UNION VALUES ('b', 'x')$$);
SELECT pg_temp.expect('scoped', 'a', 'late 01-02..01-05', 'a scope'), pg_temp.expect('scoped', 'b', 'x 01-02', 'its bounds');

SELECT staged FROM hevo.load('skewed', at => '2024-01-02', query => $$SELECT 'a' id, 'late' plan, 1 __hevo__sequence$$);
SELECT pg_temp.expect('skewed', 'a', 'last 01-02', 'an event''s skew');

SELECT staged FROM hevo.load('kept', query => $$SELECT 1 id, 'pro' plan$$, at => '2024-01-02');
INSERT INTO migrated VALUES (7, 'free');
DO $$
BEGIN
    ASSERT ARRAY(SELECT plan FROM kept WHERE dbt_valid_to IS NULL) = '{pro}', 'lost keep_columns';
    ASSERT ARRAY(SELECT id FROM before_migration) = '{7}', 'lost a tracked column''s rename';
END $$;
\endif

SELECT to_regnamespace('shop') IS NOT NULL AS filled_since_0_3 \gset
\if :filled_since_0_3
CREATE TABLE shop.refunds (id integer PRIMARY KEY, secret text);
CREATE TABLE shop.late_sales PARTITION OF shop.sales DEFAULT;
INSERT INTO shop.refunds VALUES (1, 's');
INSERT INTO shop.sales VALUES (100, 'pro', 's');
DO $$
BEGIN
    ASSERT (SELECT NOT to_jsonb(r) ? 'secret' FROM refunds r), 'lost a tracked schema or its exclusions';
    PERFORM hevo.refresh('plans');
    ASSERT ARRAY(SELECT plan || sales FROM plans ORDER BY plan, __hevo__valid_from) = '{free2, free1, pro1, pro2}',
        'lost a derived history''s query, or what had changed since its refresh';
    PERFORM hevo.revert(transaction_id) FROM hevo.trail() WHERE history = 'sales'::regclass AND change = 'update';
    ASSERT (SELECT plan FROM shop.sales WHERE id = 2) = 'free', 'lost the trail';
END $$;
BEGIN;
SELECT hevo.travel_to(min(__hevo__valid_from)) FROM sales;
DO $$
BEGIN
    ASSERT ARRAY(SELECT plan || sales FROM shop.plans) = '{free2}', 'lost a history''s coverage';
END $$;
COMMIT;
DROP TABLE shop.refunds, refunds, shop.late_sales;
\endif
