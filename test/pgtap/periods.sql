-- hevo.period, and the predicates on rows that are not a table's.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE staged (id integer, plan text, __hevo_op_type text, __hevo__source_modified_at timestamptz);
INSERT INTO staged VALUES (1, 'free', 'I', '2024-01-01'), (1, 'pro', 'U', '2024-02-01'),
                          (2, 'team', 'I', '2024-01-01'), (2, NULL, 'D', '2024-03-01 00:00:00.0005'),
                          (3, 'blip', 'I', '2024-01-10'), (3, NULL, 'D', '2024-01-10');
SELECT hevo.load(hevo.create_history('plans', 'staged', '{id}'), 'staged'),
       hevo.load(hevo.create_history('naive', 'staged', '{id}', time_type => 'timestamp'), 'staged');
CREATE TABLE expected (plan, period) AS
    VALUES ('free', tstzrange '[2024-01-01, 2024-02-01)'), ('pro', '[2024-02-01,)'),
           ('team', '[2024-01-01, 2024-03-01)'), ('blip', 'empty');
SET LOCAL timezone = 'Asia/Kolkata';

CREATE VIEW shapes (shape) AS
    SELECT format(shape, history) FROM hevo.histories, unnest(ARRAY[
        'SELECT %%s FROM %s h',
        'SELECT %%s FROM (SELECT 1 more, * FROM %s) h',
        'SELECT %%s FROM (SELECT * FROM %s OFFSET 0) h',
        'SELECT %%s FROM (SELECT plan, __hevo__marked_deleted, __hevo__valid_to, __hevo__valid_from FROM %s) h',
        'WITH h AS (TABLE %s) SELECT %%s FROM h',
        'WITH h AS MATERIALIZED (TABLE %s) SELECT %%s FROM h',
        'SELECT %%s FROM (TABLE %1$s UNION ALL SELECT * FROM %1$s WHERE id < 0) h',
        'SELECT %%s FROM generate_series(1, 3) n LEFT JOIN (SELECT *, 1 more FROM %s) h ON id = n',
        'SELECT %%s FROM (%s JOIN generate_series(1, 3) id USING (id)) h',
        'SELECT %%s FROM (SELECT r.plan, r AS h FROM (SELECT 1 more, * FROM %s) r OFFSET 0) nested']) shape;

SELECT bag_eq(format(shape, 'plan, hevo.period(h)'), 'TABLE expected', 'period: ' || shape) FROM shapes;
SELECT bag_eq(format(shape, 'plan') || $$ WHERE hevo.valid_at(h, '2024-01-31 23:59:59.9995+00')$$,
              ARRAY['free', 'team'], 'valid_at: ' || shape) FROM shapes;
SELECT bag_eq(format(shape, 'plan') || $$ WHERE (SELECT hevo.valid_at(h, 'infinity'))$$, ARRAY['pro'],
              'from an inner query: ' || shape) FROM shapes;
SELECT bag_eq(format(shape, 'plan') || $$ WHERE hevo.valid_during(h, '2024-01-05+00', '2024-02-01+00')$$,
              ARRAY['free', 'team'], 'valid_during: ' || shape) FROM shapes;
SELECT is(count(*), 0::bigint, 'a missing row has no period')
FROM generate_series(7, 8) n LEFT JOIN (SELECT *, 1 more FROM plans) h ON id = n
WHERE hevo.period(h) IS NOT NULL OR hevo.valid_at(h, now()) IS NOT NULL;

CREATE INDEX by_period ON naive USING gist (hevo.period(__hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted));
CREATE INDEX by_row ON plans USING gist (hevo.period(plans));
CREATE FUNCTION plan_of(query text, OUT plan text) LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
END $$;
SELECT matches(plan_of(format($$SELECT FROM %s h WHERE hevo.period(h) && '[2024-01-01, 2024-01-02)'$$, history)),
               'by_period|by_row', 'an index of either form serves ' || history) FROM hevo.histories;
SELECT matches(plan_of($$WITH c AS (TABLE plans) SELECT FROM c WHERE id = 1 AND hevo.valid_at(c, now())$$),
               'Index Cond[^\n]*__hevo__valid_from <', 'a predicate on a CTE uses the primary key');

SELECT throws_ok('SELECT hevo.valid_at(s, now()) FROM staged s', '42703', 'the row has no column "__hevo__valid_from"');
SELECT throws_ok('SELECT hevo.period(s) FROM (TABLE staged OFFSET 0) s', '42703');
SELECT throws_ok('SELECT hevo.period(j) FROM (SELECT * FROM plans JOIN naive USING (id)) j', '42702');
SELECT throws_ok($$SELECT hevo.period(r) FROM (SELECT text 'soon' __hevo__valid_from) r$$, '42804');
SELECT throws_ok('SELECT hevo.valid_at(plan, now()) FROM plans', '42809');

GRANT SELECT (plan, __hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted) ON plans TO reader;
GRANT SELECT ON expected TO reader;
SET LOCAL ROLE reader;
SELECT bag_eq('SELECT plan, hevo.period(__hevo__valid_from, __hevo__valid_to, __hevo__marked_deleted) FROM plans',
              'TABLE expected', 'three columns serve a role with column grants');
SELECT throws_ok('SELECT hevo.period(p) FROM plans p', '42501', NULL, 'which may not read the whole row');
SELECT results_eq($$SELECT records
                    FROM hevo.series('plans', '2024-01-05', '2024-01-06', '1 day', group_by => '{plan}')$$,
                  'VALUES (1::bigint), (1)', 'a series needs only the columns that it names');
SELECT throws_ok($$SELECT hevo.series('plans', '2024-01-05', '2024-01-06', '1 day', 'id')$$, '42501', NULL,
                 'and all those');
RESET ROLE;

SELECT is(count(*) - count(period), 1::bigint, 'the total of a ROLLUP over rows has no period')
FROM (SELECT hevo.period(p) FROM plans p GROUP BY ROLLUP (p)) rolled_up;

SELECT * FROM finish();
ROLLBACK;
