-- Who changed what, and who may know; rows that keep their surrogate keys; and the status of a history.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE FUNCTION told(history regclass, record jsonb DEFAULT NULL) RETURNS text
RETURN (SELECT string_agg(concat_ws(':', op, data ->> 'plan', actor, transaction), ' ' ORDER BY ordinality)
        FROM hevo.events(history, record) WITH ORDINALITY);

CREATE TABLE staged (id integer, plan text, seen integer, __hevo_op_type text, __hevo__source_modified_at timestamptz,
                     __hevo__actor text, __hevo__transaction text);
SELECT hevo.create_history('plans', 'staged', '{id}', untracked => '{seen}', audit => true);
INSERT INTO staged VALUES
    (1, 'a', 1, 'I', '2024-01-01', 'clerk', 't1'), (1, 'a', 2, 'U', '2024-01-03', 'robot', 't2'),
    (1, 'b', 3, 'U', '2024-01-04', 'clerk', 't3'), (1, 'c', 4, 'U', '2024-01-04 00:00:00.0005', 'robot', 't4'),
    (1, NULL, 5, 'D', '2024-01-05', 'manager', 't5'), (2, NULL, 6, 'D', '2024-01-02', 'manager', NULL);
SELECT is(versions_added, 2::bigint, 'another actor makes no version') FROM hevo.load('plans', 'staged');
SELECT is(told('plans', '{"id": 1}'), 'I:a:clerk:t1 U:a:robot:t2 U:b:clerk:t3 U:c:robot:t4 D:manager:t5',
          'every event is listed: one that changed nothing, one that was overtaken, and a delete');
SELECT is(told('plans'), 'I:a:clerk:t1 D:manager U:a:robot:t2 U:b:clerk:t3 U:c:robot:t4 D:manager:t5',
          'those of all records come by time');
SELECT results_eq($$SELECT key, at, data FROM hevo.events('plans', since => '2024-01-03', until => '2024-01-04 00:00:00.0005')$$,
    $$VALUES ('{"id": 1}'::jsonb, timestamptz '2024-01-03', '{"id": 1, "plan": "a"}'::jsonb),
             ('{"id": 1}', '2024-01-04', '{"id": 1, "plan": "b"}')$$, 'the window is half-open, to the microsecond');

SELECT FROM hevo.load('plans', query => $$SELECT 1 id, 'x' plan, 'auditor' __hevo__actor$$, at => '2024-01-02');
SELECT is(string_agg(plan || ':' || __hevo__actor, ' ' ORDER BY __hevo__valid_from), 'a:clerk x:auditor a:robot c:robot',
          'a version has the actor of the event that began it, also after a late one') FROM plans;

SELECT FROM hevo.load('plans', query => $$SELECT 3 id, 'a' plan, 'clerk' __hevo__actor$$, at => '2024-02-01');
SELECT FROM hevo.load_snapshot('plans', query => $$SELECT 3 id, 'a' plan$$, at => '2024-02-03');
SELECT FROM hevo.load_snapshot('plans', query => $$SELECT 4 id, 'a' plan$$, at => '2024-02-04');
SELECT FROM hevo.load('plans', query => $$SELECT 3 id, 'b' plan, 'robot' __hevo__actor$$, at => '2024-02-02');
SELECT is(told('plans', '{"id": 3}'), 'U:a:clerk U:b:robot R:a D', 'nobody is named for what a snapshot did');
SELECT hevo.seal('plans', '2024-01-10');
SELECT is(told('plans', '{"id": 1}'), 'I:a:clerk:t1 U:x:auditor U:a:robot:t2 U:b:clerk:t3 U:c:robot:t4 D:manager:t5',
          'a seal keeps who deleted, and who was overtaken');
SELECT hevo.erase('plans', '{"id": 3}');
SELECT is(told('plans', '{"id": 3}'), NULL, 'an erased record has no events');

SELECT hevo.create_history('fed', 'staged', '{id}', long_key => true, audit => true);
SELECT FROM hevo.load('fed', format => 'debezium', query => $$SELECT '{"op": "c", "after": {"id": 1, "plan": "a"},
    "source": {"connector": "postgresql", "ts_ms": 1704067200000, "txId": 771}}'$$);
SELECT FROM hevo.load('fed', format => 'wal2json', query => $$SELECT '{"action": "D", "xid": 772, "table": "t",
    "timestamp": "2024-01-02 00:00:00+00", "identity": [{"name": "id", "value": 1}]}'$$);
SELECT FROM hevo.load('fed', format => 'json', at => '2024-01-03',
                      query => $$SELECT '{"id": 1, "plan": "b", "__hevo__actor": "clerk", "__hevo__transaction": 773}'$$);
SELECT is(told('fed', '{"id": 1}'), 'I:a:771 D:772 U:b:clerk:773', 'feeds give the source''s transaction');

SELECT hevo.create_history('plain', 'staged', '{id}');
SELECT FROM hevo.load('plain', 'staged');
SELECT is(count(*), 3::bigint, 'without audit, those names are data columns') FROM plain;

CREATE TABLE live (id integer PRIMARY KEY, plan text);
SELECT hevo.track(hevo.create_history('tracked', 'live'), 'live');
INSERT INTO live VALUES (1, 'a');
SELECT hevo.flush();
SELECT hevo.alter_history('tracked', audit => true);
UPDATE live SET plan = 'b';
SELECT hevo.flush();
SET LOCAL hevo.actor = 'manager';
DELETE FROM live;
SELECT hevo.flush();
SELECT is(told('tracked'), format('I:a U:b:%1$s:%2$s D:manager:%2$s', session_user, pg_current_xact_id()),
          'a tracked change has hevo.actor, or else the session''s user');
SELECT throws_ok(statement, '0A000', NULL, statement) FROM unnest(ARRAY[
    $$SELECT hevo.alter_history('tracked', audit => false)$$, 'ALTER TABLE tracked DROP __hevo__actor',
    'ALTER TABLE tracked RENAME __hevo__actor TO who', 'ALTER TABLE tracked ALTER __hevo__transaction TYPE varchar']) statement;
SELECT throws_ok($$SELECT hevo.alter_history('tracked', exclude => '{__hevo__actor}')$$, '22023');

GRANT SELECT (id) ON plans TO reader;
GRANT SELECT ON tracked, fed TO reader;
ALTER TABLE fed ENABLE ROW LEVEL SECURITY;
SET ROLE reader;
SELECT throws_ok(format(call, history), '42501', NULL, format(call, history))
FROM unnest('{plans, fed}'::text[]) history,
     unnest(ARRAY[$$SELECT hevo.events('%s')$$, $$SELECT hevo.touched('%s', now())$$,
                  'SELECT hevo.as_known(NULL::%s, now())', $$SELECT hevo.trim_log('%s', now())$$]) call;
SELECT is(count(*), 2::bigint, 'SELECT is enough for the past') FROM hevo.as_known(NULL::tracked, 'infinity');
SELECT results_eq($$SELECT history::text, last_load_id IS NULL, bytes > 0, fed_by FROM hevo.status ORDER BY 1$$,
    $$VALUES ('fed', true, true, '{}'::text[]), ('tracked', false, true, '{track live}')$$,
    'the status shows only what the role may read');
RESET ROLE;

CREATE TABLE inbox (payload jsonb);
SELECT hevo.attach('fed', 'inbox', format => 'wal2json', object => 'wanted');
INSERT INTO inbox VALUES ('{"action": "T", "table": "other"}');
SELECT is(count(*), 3::bigint, 'a trigger whose batch was all skipped logs nothing') FROM hevo.loads
WHERE history = 'fed'::regclass;

SELECT hevo.create_history('dimension', 'live');
ALTER TABLE dimension ADD surrogate integer GENERATED ALWAYS AS IDENTITY UNIQUE, ADD note text;
SELECT hevo.alter_history('dimension', local_columns => '{surrogate, note}');
SELECT throws_ok($$SELECT hevo.alter_history('dimension', local_columns => '{note}')$$, '22023');
SELECT throws_ok($$SELECT hevo.alter_history('dimension', local_columns => '{surrogate, id}')$$, '22023');
CREATE FUNCTION sent(plan text, at timestamptz) RETURNS bigint
RETURN (SELECT load_id FROM hevo.load('dimension', query => format('SELECT 1 id, %L plan', plan), at => at));
SELECT sent('free', '2024-01-01'), sent('pro', '2024-03-01');
UPDATE dimension SET note = 'kept';
CREATE TABLE fact (surrogate integer REFERENCES dimension (surrogate) ON DELETE CASCADE);
INSERT INTO fact SELECT surrogate FROM dimension;
CREATE VIEW starts AS SELECT string_agg(concat_ws(' ', plan, note, to_char(__hevo__valid_from, 'MM-DD')), ', ' ORDER BY plan) listed
                      FROM fact JOIN dimension USING (surrogate);
SELECT clock_timestamp() AS before_late \gset
SELECT sent('pro', '2024-02-20') AS late \gset
SELECT is(listed, 'free kept 01-01, pro kept 02-20', 'a version that begins earlier keeps its row') FROM starts;
SELECT is(__hevo__valid_from, '2024-03-01', 'as it does in an earlier state')
FROM hevo.as_known(NULL::dimension, :'before_late') JOIN fact USING (surrogate) WHERE plan = 'pro';
SELECT FROM hevo.unload('dimension', :late);
SELECT is(listed, 'free kept 01-01, pro kept 03-01', 'and so does one that begins later') FROM starts;
SELECT FROM sent('trial', '2024-01-01 00:00:00.0005');
SELECT is(listed, 'pro kept 03-01, trial kept 01-01', 'a row whose values are gone takes those of its millisecond')
FROM starts;
SELECT sent('trial', '2024-01-05'), sent('other', '2024-01-01 00:00:00.0007');
SELECT is(listed, 'pro kept 03-01, trial kept 01-05', 'but otherwise makes way for them') FROM starts;
SELECT is_empty($$SELECT hevo.verify('dimension')$$);

CREATE TYPE reading AS (id integer, level integer);
SELECT FROM hevo.load(hevo.create_history('levels', 'reading', '{id}'), at => '2024-01-01', on_error => 'reject',
                      query => $$SELECT id, 1 AS level FROM unnest('{1, NULL, NULL}'::integer[]) id$$);
SELECT results_eq($$SELECT s.rejects::integer, memory_bytes > 0, last_load_id = load_id,
                           last_load_at - started_at = elapsed
                    FROM hevo.status s JOIN hevo.loads USING (history) WHERE history = 'levels'::regclass$$,
                  'VALUES (2, true, true, true)', 'the status has the rejects, the memory''s size and the last load');

SELECT * FROM finish();
ROLLBACK;
