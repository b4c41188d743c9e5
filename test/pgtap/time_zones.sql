-- A history's time_zone says what the local times of its time_column mean.
BEGIN;
SET LOCAL client_min_messages = error;
SELECT no_plan();

CREATE DOMAIN day AS date;
CREATE TABLE shape (id integer PRIMARY KEY, day day, local timestamp, instant timestamptz, spelled text);
CREATE FUNCTION declared(name text, time_column text, time_zone text DEFAULT NULL) RETURNS text
RETURN format($$SELECT hevo.create_history(%L, 'shape', time_column => %L, time_zone => %L)$$,
              name, time_column, time_zone);

SET LOCAL timezone = 'Europe/London';
SELECT throws_ok(declared('h', name), '22023', NULL, 'outside UTC, a zone is needed for ' || name)
FROM unnest('{day, local}'::text[]) name;
SELECT lives_ok(declared('by_' || name, name), 'but not for ' || name) FROM unnest('{instant, spelled}'::text[]) name;
SELECT throws_ok($$SELECT hevo.alter_history('by_instant', time_column => 'day')$$, '22023', NULL, 'later too');
SELECT lives_ok(declared('by_day', 'day', 'utc'), 'UTC can be named');
SELECT throws_ok(declared('h', 'day', zone), '22023', NULL, zone || ' is no zone')
FROM unnest('{Mars/Olympus, +02, UTC+2, IST}'::text[]) zone;
SELECT throws_ok(declared('h', NULL, 'UTC'), '22023', NULL, 'a zone needs its column');
SET LOCAL TIME ZONE INTERVAL '05:30' HOUR TO MINUTE;
SELECT lives_ok(declared('fixed', 'day', current_setting('timezone')), 'the connection''s own zone will do');
SET LOCAL timezone = 'Etc/UTC';
SELECT lives_ok(declared('by_local', 'local'), 'UTC by any name needs none');

-- The start of the version that a value would make, and what its column would hold.
CREATE FUNCTION read(name text, zone text, value text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM hevo.alter_history(('by_' || name)::regclass, time_zone => zone);
    EXECUTE format($sql$SELECT __hevo__valid_from || ' / ' || %1$I FROM hevo.versions(NULL::by_%1$s, query => %2$L)$sql$,
                   name, format('SELECT 1 id, %s AS %I', value, name)) INTO result;
    RETURN result;
END $$;

SELECT is(read(name, zone, value), expected, concat_ws(' ', name, zone, value))
FROM (VALUES
    ('day', 'Asia/Kolkata', $$date '2024-01-15'$$, '2024-01-14 18:30:00+00 / 2024-01-15'),
    ('day', 'Asia/Kolkata', $$'2024-01-15'$$, '2024-01-14 18:30:00+00 / 2024-01-15'),
    ('day', 'Asia/Kolkata', $$timestamptz '2024-01-14 18:30+00'$$, '2024-01-14 18:30:00+00 / 2024-01-15'),
    -- Midnight was skipped on the first of these days, and came twice on the second.
    ('day', 'America/Sao_Paulo', $$date '2018-11-04'$$, '2018-11-04 03:00:00+00 / 2018-11-04'),
    ('day', 'America/Havana', $$date '2023-11-05'$$, '2023-11-05 04:00:00+00 / 2023-11-05'),
    ('spelled', 'America/Havana', $$'2023-11-05'$$, '2023-11-05 04:00:00+00 / 2023-11-05'),
    ('local', 'Europe/Berlin', $$timestamp '2024-10-27 01:59:59.999'$$,
     '2024-10-26 23:59:59.999+00 / 2024-10-27 01:59:59.999'),
    ('local', 'Europe/Berlin', $$timestamp '2024-10-27 03:00'$$, '2024-10-27 02:00:00+00 / 2024-10-27 03:00:00'),
    ('local', 'Europe/Berlin', $$'2024-10-27 02:30+02'$$, '2024-10-27 00:30:00+00 / 2024-10-27 02:30:00'),
    ('local', 'Europe/Berlin', $$'2024-10-27 02:30+01'$$, '2024-10-27 01:30:00+00 / 2024-10-27 02:30:00'),
    ('local', 'Europe/Berlin', $$timestamp '1980-04-06 01:59:59.5'$$, '1980-04-06 00:59:59.5+00 / 1980-04-06 01:59:59.5'),
    ('local', 'Europe/Berlin', $$timestamp '2524-07-01 12:00'$$, '2524-07-01 10:00:00+00 / 2524-07-01 12:00:00'),
    ('instant', 'Europe/Berlin', $$'2024-07-01 12:00'$$, '2024-07-01 10:00:00+00 / 2024-07-01 10:00:00+00'),
    ('instant', 'Europe/Berlin', $$'2024-07-01T12:00Z'$$, '2024-07-01 12:00:00+00 / 2024-07-01 12:00:00+00'),
    ('instant', 'Europe/Berlin', '1719835200000', '2024-07-01 12:00:00+00 / 2024-07-01 12:00:00+00'),
    ('instant', '', $$'2024-07-01 12:00'$$, '2024-07-01 12:00:00+00 / 2024-07-01 12:00:00+00')
) cases (name, zone, value, expected);

SELECT throws_like(format('SELECT read(%L, %L, %L)', 'local', 'Europe/Berlin', value), problem, value)
FROM (VALUES ($$timestamp '2024-10-27 02:00'$$, '%occurs twice%'), ($$'2024-10-27 02:59:59.999'$$, '%occurs twice%'),
             ($$timestamp '2024-03-31 02:00'$$, '%never occurs%'), ($$timestamp 'infinity'$$, '%out of range%'),
             ($$timestamp '294276-12-31 23:59'$$, '%out of range%'), ($$timestamp '4714-11-24 BC'$$, '%out of range%'))
     bad (value, problem);

SELECT hevo.alter_history('by_local', time_zone => 'europe/berlin');
SELECT is(time_zone, 'Europe/Berlin', 'the zone is shown') FROM hevo.histories WHERE history = 'by_local'::regclass;
CREATE VIEW mixed (id, local, __hevo__source_modified_at) AS
    VALUES (1, '2024-10-27 02:30', NULL), (2, NULL, timestamp '2024-07-01 12:00');
SELECT is(rejected, 1::bigint, 'such a time is a bad row') FROM hevo.load('by_local', 'mixed', on_error => 'reject');
SELECT is(__hevo__valid_from, '2024-07-01 12:00+00', 'other times stay in UTC') FROM by_local;
SELECT hevo.alter_history('by_local', time_column => '');
SELECT is(time_zone, NULL, 'the zone goes with its column') FROM hevo.histories WHERE history = 'by_local'::regclass;

SELECT * FROM finish();
ROLLBACK;
