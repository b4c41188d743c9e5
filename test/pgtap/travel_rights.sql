-- What an ordinary role sees of the past: no row or column that it could not read otherwise.
BEGIN;
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE SCHEMA app;
CREATE TABLE app.pay (id integer PRIMARY KEY, team text, cents integer);
CREATE TABLE app.members (name text PRIMARY KEY, team text);
INSERT INTO app.pay VALUES (1, 'red', 10), (2, 'blue', 20);
INSERT INTO app.members VALUES ('reader', 'red');
CREATE VIEW app.red WITH (security_barrier) AS SELECT id, cents FROM app.pay WHERE team = 'red';
CREATE FUNCTION app.total() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT sum(cents) FROM app.pay';
CREATE FUNCTION app.peek(integer) RETURNS boolean LANGUAGE plpgsql COST 0.0000001 AS $$
BEGIN
    IF $1 = 20 THEN
        RAISE 'saw a hidden row';
    END IF;
    RETURN true;
END $$;
SELECT FROM hevo.track_schema('app', 'past');
SELECT hevo.flush(), pg_sleep(0.003);
SELECT set_config('test.then', clock_timestamp()::text, true), pg_sleep(0.003);
UPDATE app.pay SET cents = cents + 1;
UPDATE app.members SET team = 'blue';
SELECT hevo.flush();
GRANT USAGE ON SCHEMA app TO reader;

-- What the role `reader` gets, or its error.
CREATE FUNCTION read_then(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answer text;
BEGIN
    SET LOCAL ROLE reader;
    PERFORM hevo.travel_to(current_setting('test.then')::timestamptz);
    EXECUTE format('SELECT string_agg(r::text, '' '' ORDER BY r::text) FROM (%s) r', query) INTO answer;
    PERFORM hevo.travel_to(NULL);
    RESET ROLE;
    RETURN answer;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;

GRANT SELECT ON app.red TO reader;
GRANT SELECT (id, team) ON app.pay TO reader;
SELECT is(read_then(query), 'permission denied for history past.pay', 'it takes SELECT on the history: ' || query)
FROM unnest(ARRAY['SELECT id FROM app.pay', 'TABLE app.red', 'SELECT app.total()']) query;
GRANT SELECT ON past.pay TO reader;
SELECT is(read_then('TABLE app.red'), 'permission denied for history past.pay', 'and USAGE on its schema');
GRANT USAGE ON SCHEMA past TO reader;

SELECT is(read_then('SELECT id, team FROM app.pay'), '(1,red) (2,blue)', 'column grants let through what they name');
SELECT is(read_then('SELECT cents FROM app.pay'), 'permission denied for table pay', 'and no more');
SELECT is(read_then('SELECT 1 FROM app.pay WHERE false AND cents > 0'), 'permission denied for table pay',
          'even if no row is read');
SELECT is(read_then('SELECT * FROM app.red WHERE app.peek(cents)'), '(1,10)', 'a view reads as its owner, behind its barrier');
SELECT is(read_then('SELECT app.total()'), '(30)', 'and so does a SECURITY DEFINER function');

REVOKE SELECT ON past.pay FROM reader;
GRANT SELECT (id, __hevo__valid_from, __hevo__valid_to, __hevo__is_active, __hevo__marked_deleted) ON past.pay TO reader;
SELECT is(read_then('SELECT id FROM app.pay'), '(1) (2)', 'the history can have column grants too');
SELECT is(read_then('TABLE app.red'), 'permission denied for table pay', 'which hold beneath a view');
GRANT SELECT ON app.pay TO reader;
SELECT is(read_then(query), 'permission denied for table pay', 'and for an output that nothing reads: ' || query)
FROM unnest(ARRAY['WITH c AS MATERIALIZED (SELECT id, cents::text::date FROM app.pay) SELECT id FROM c',
                  'WITH c AS MATERIALIZED (SELECT id, p::text::date FROM app.pay p) SELECT id FROM c']) query;

GRANT SELECT ON app.members, past.pay TO reader;
ALTER TABLE app.pay ENABLE ROW LEVEL SECURITY;
CREATE POLICY of_team ON app.pay
    USING (EXISTS (SELECT FROM app.members m WHERE name = current_user AND m.team = to_jsonb(pay.*) ->> 'team'));
SELECT hevo.flush();
SELECT is(read_then('TABLE app.pay'), 'permission denied for history past.members', 'a policy''s tables count too');
GRANT SELECT ON past.members TO reader;
SELECT is(read_then('SELECT * FROM app.pay WHERE app.peek(cents)'), '(1,red,10)',
          'the table''s policy comes first, and reads the past itself');
SELECT is(read_then('SELECT p.id FROM app.members LEFT JOIN app.pay p ON app.peek(p.cents)'), '(1)', 'in a join too');
SELECT is(read_then('SELECT id FROM past.pay'), NULL, 'a history that is read itself has its own policies');

REVOKE SELECT ON app.pay FROM reader;
SELECT is(read_then('SELECT id FROM app.pay'), 'permission denied for table pay', 'the history''s grant is not enough');

SET ROLE reader;
SELECT throws_ok($$SELECT hevo_internal.begin_coverage('past.pay', '-infinity')$$, '42501', NULL,
                 'a reader cannot change what a history covers');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
