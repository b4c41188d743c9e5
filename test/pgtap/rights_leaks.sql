-- A role learns nothing of rows that it may not read, whatever else it may do.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE TABLE staged (id integer, plan text, seats integer, __hevo__source_modified_at timestamptz);
INSERT INTO staged VALUES (1, 'secret', 1, '2024-01-01'), (1, 'secret', 1, '2024-01-02'), (NULL, 'secret', 1, NULL);
SELECT hevo.create_history('plans', 'staged', '{id}', partial => true);
SELECT hevo.load('plans', 'staged', on_error => 'reject', label => 'secret');
SELECT hevo.load_snapshot('plans', at => '2024-01-03', query => $$SELECT 1 id, 'secret' plan, 2 seats$$);
SELECT hevo.erase('plans', '{"id": 9}');

-- The statement's SQLSTATE, or all that its error says if that gives the secret away.
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE statement;
    RETURN '00000';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN coalesce(substring(concat_ws(' ', SQLERRM, detail, hint) FROM '.*secret.*'), SQLSTATE);
END $$;

-- So cheap that the planner would run it before a view's own conditions, if it were allowed to.
CREATE FUNCTION tell(anyelement) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS $$BEGIN RAISE '%', $1; END$$;
CREATE VIEW views AS
    SELECT oid::regclass AS name FROM pg_class
    WHERE relnamespace::regnamespace::text IN ('hevo', 'hevo_internal') AND relkind = 'v' AND relname <> 'sources';
CREATE TABLE calls_by_oid (call) AS
    SELECT format(call, 'plans'::regclass::oid)
    FROM unnest(ARRAY[$$hevo.load(%s::oid, query => 'SELECT 1 id', at => now())$$,
                      $$hevo.load_snapshot(%s::oid, query => 'SELECT 1 id', at => now())$$, 'hevo.unload(%s::oid, 1)',
                      'hevo.changes(%s::oid)', $$hevo.diff(%s::oid, '-infinity', now())$$,
                      'hevo.verify(%s::oid)']) call;
GRANT SELECT ON views, calls_by_oid TO PUBLIC;

SELECT is(outcome('SELECT FROM hevo.rejects v WHERE tell(v.reason)'), 'P0001', 'a condition sees the owner''s rows');
SET LOCAL ROLE other;
SELECT is(outcome(format('SELECT FROM %s v WHERE tell(v.%I)', name, attname)), '00000',
          format('but none of a stranger''s in %s.%s', name, attname))
FROM views JOIN pg_attribute ON attrelid = name AND attname IN ('history', 'label', 'row', 'key', 'digest');
SELECT is(outcome('SELECT ' || call), '42501', 'a stranger cannot call ' || split_part(call, '(', 1))
FROM (TABLE calls_by_oid
      UNION ALL VALUES ($$hevo.versions(NULL::plans, query => 'SELECT 1 id', at => now())$$),
                       ($$hevo_internal.closing_load('plans', ROW(1, '', 1, '', now(), now(), false, true, '', now(), 1,
                                                                  now(), 1, now())::plans)$$)) calls;
RESET ROLE;

GRANT INSERT, UPDATE, DELETE, SELECT (id) ON plans TO other;
SET LOCAL ROLE other;
SELECT is(outcome('SELECT ' || call), '42501', 'nor can a reader of one column call ' || split_part(call, '(', 1))
FROM calls_by_oid;
SELECT is_empty('TABLE ' || name, 'who sees nothing in ' || name) FROM views;
RESET ROLE;

CREATE SCHEMA closed;
ALTER TABLE plans SET SCHEMA closed;
GRANT SELECT ON closed.plans TO other;
SET LOCAL ROLE other;
SELECT is(outcome('SELECT ' || call), '42501', 'an OID opens no closed schema to ' || split_part(call, '(', 1))
FROM calls_by_oid;
SELECT is_empty('TABLE ' || name, 'nor does ' || name) FROM views;
RESET ROLE;
ALTER TABLE closed.plans SET SCHEMA public;

SET LOCAL ROLE other;
SELECT is(outcome($$SELECT hevo.load('plans', 'staged')$$), '42501', 'a load reads no table that its caller may not');
RESET ROLE;

-- Compare CVE-2023-22847.
GRANT SELECT ON staged TO other;
INSERT INTO staged VALUES (2, 'open', 1, '2024-02-01'), (3, 'secret', 1, '2024-02-01');
ALTER TABLE staged ENABLE ROW LEVEL SECURITY;
CREATE POLICY open_only ON staged USING (plan = 'open');
SET LOCAL ROLE other;
SELECT is(staged, 1::bigint, 'a load needs no grant but those on the two tables') FROM hevo.load('plans', 'staged');
SELECT set_eq('SELECT id FROM plans', ARRAY[1, 2], 'and a row that a policy hides does not reach the history');
SELECT is(outcome($$SELECT hevo.load('plans', 'staged', consume => true)$$), '42501', 'consume takes DELETE');
SELECT is(outcome($$SELECT hevo.load('plans', query => 'SELECT 1 id, 1 extra', at => now())$$), '42501',
          'a new column takes ownership');
RESET ROLE;
ALTER TABLE staged DISABLE ROW LEVEL SECURITY;

ALTER TABLE plans ENABLE ROW LEVEL SECURITY;
CREATE POLICY open_only ON plans USING (plan = 'open');
SET LOCAL ROLE other;
SELECT is(outcome('SELECT ' || call), '42501', 'a role under a policy cannot call ' || split_part(call, '(', 1))
FROM (SELECT call FROM calls_by_oid WHERE call ~ 'load'
      UNION ALL SELECT $$hevo.versions(NULL::plans, query => 'SELECT 1 id', at => now())$$) calls;
SELECT results_eq($$SELECT after ->> 'plan' FROM hevo.diff('plans', '-infinity', now())
                    UNION ALL SELECT plan FROM hevo.as_of(NULL::plans, now())$$,
                  ARRAY['open', 'open'], 'and diff and as_of show it what the policy does');
RESET ROLE;
ALTER TABLE plans DISABLE ROW LEVEL SECURITY;

-- Through the trigger a writer loads as the owner, and its partial event takes the secret from the version before.
REVOKE ALL ON plans, staged FROM other;
GRANT INSERT ON staged TO other;
SELECT hevo.attach('plans', 'staged');
ALTER TABLE plans ADD CHECK (seats < 100);
CREATE UNIQUE INDEX ON plans (plan, seats);
SET LOCAL ROLE other;
SELECT is(outcome($$INSERT INTO staged VALUES (1, NULL, 2, '2024-03-01')$$), '00000', 'a writer feeds the history');
SELECT is(outcome($$INSERT INTO staged VALUES (1, NULL, 100, '2024-03-02')$$), '23514',
          'and is not shown the row that breaks a check');
SELECT is(outcome($$INSERT INTO staged VALUES (1, NULL, 1, '2024-03-02')$$), '23505', 'or a unique index');
RESET ROLE;

SET LOCAL ROLE other;
CREATE TEMPORARY TABLE fleeting (id integer);
SELECT is(outcome($$INSERT INTO hevo_internal.own_settings
                        (history, key, id_strategy, column_names, first_names, declared_columns)
                    VALUES ('fleeting', '{}', 'none', '{}', '{}', 0)$$), '44000', 'a temporary table gets no settings');
RESET ROLE;

-- A history's owner who may add triggers to a table gains no right to read it.
CREATE SCHEMA theirs AUTHORIZATION other;
GRANT TRIGGER ON staged TO other;
SET LOCAL ROLE other;
SELECT hevo.create_history('theirs.copied', 'staged', '{id}');
SELECT is(outcome(format($$SELECT hevo.%s('theirs.copied', 'staged')$$, call)), '42501', call || ' takes SELECT')
FROM unnest('{attach, track}'::text[]) call;

SELECT * FROM finish();
ROLLBACK;
