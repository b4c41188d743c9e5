-- A newcomer's mistakes. Each error says what to do next.
\set ECHO none
\i sql/include/setup.sql

CREATE TABLE changes (account integer, status text, changed_on date);
INSERT INTO changes VALUES (42, 'trialing', '2024-01-01'), (42, 'active', '2024-01-15');

-- Declaring.
SELECT hevo.create_history('changes', 'changes', key => '{account}');
SELECT hevo.create_history('h', 'changes', key => '{acount}');
SELECT hevo.create_history('h', 'changes', key => '{account}', time_column => 'changed_at');
SELECT hevo.create_history('keyless', 'changes');
SELECT hevo.create_history('keyless', 'changes', id_strategy => 'payload');
SELECT hevo.create_history('h', 'changes', key => '{account}');

-- The arguments of a load.
SELECT hevo.load('changes', 'h');
SELECT hevo.load('h', 'h');
SELECT hevo.load('h');
SELECT hevo.load(NULL, 'changes');
SELECT hevo.load('h', 'changes', query => 'TABLE changes');
SELECT hevo.load('h', query => 'DELETE FROM changes');
SELECT hevo.load('h', query => 'TABLE changes', consume => true);
SELECT hevo.load('h', 'changes', on_error => 'skip');
SELECT hevo.load('h', 'changes', format => 'csv');
SELECT hevo.load('h', 'changes', object => 'account');
SELECT hevo.load_snapshot('h', 'changes');
SELECT hevo.versions('h'::regclass, 'changes');
SELECT hevo.versions(NULL::changes, 'h');
SELECT hevo.unload('h', NULL);

-- No time, or the wrong column for it.
SELECT hevo.load('h', 'changes');
SELECT hevo.alter_history('h', time_column => 'status');
SELECT hevo.load('h', 'changes');
SELECT hevo.alter_history('h', time_column => 'changed_on');

-- The wrong table, or the wrong format.
CREATE TABLE webhooks AS SELECT '{"account": 42, "changed_on": "2024-01-01"}'::jsonb AS payload;
SELECT hevo.load('h', 'webhooks');
SELECT hevo.load('h', 'changes', format => 'json');
SELECT hevo.load('h', 'webhooks', format => 'stripe');
SELECT hevo.attach('h', 'webhooks');

-- Changes taken for a snapshot, or for a live table.
SELECT hevo.load_snapshot('h', 'changes', '2024-02-01');
SELECT hevo.track('h', 'changes');
SELECT hevo.track('keyless', 'changes');
SELECT hevo.track('changes', 'h');
SELECT hevo.detach('h', 'changes');

-- None of them left anything behind.
SELECT (SELECT count(*) FROM hevo.loads) AS loads, (SELECT count(*) FROM changes) AS staged;
SELECT :counts FROM hevo.load('h', 'changes');
