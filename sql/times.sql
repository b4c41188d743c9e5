-- Each way to write an event's time, read alike on every connection.
\set ECHO none
\i sql/include/setup.sql

CREATE TABLE shape (id integer PRIMARY KEY);
SELECT hevo.create_history('h', 'shape');
CREATE FUNCTION read_as(expression text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT to_char(__hevo__source_modified_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US BC')
            FROM hevo.versions(NULL::h, query => format('SELECT 1 id, %s __hevo__source_modified_at', expression)));
EXCEPTION WHEN data_exception THEN
    RETURN regexp_replace(SQLERRM, '^.*?": ', 'bad row: ');
END $$;
SET timezone = 'America/New_York';
SET datestyle = 'SQL, DMY';

SELECT expression, read_as(expression) FROM unnest(ARRAY[
    $$timestamptz '2024-01-31 12:00+05:30'$$, $$timestamp '2024-01-31 12:00'$$, $$date '2024-01-31'$$,
    '1706702400123', '1706702400123.456', '1706702400123::float8', '0', '-86400000', '100000000001',
    $$'"2024-01-31T12:00:00Z"'::jsonb$$, $$'2024-01-31'::character(20)$$]) expression;

SELECT text, read_as(quote_literal(text)) FROM unnest(ARRAY[
    '2024-01-31', ' 2024-01-31 12:00 ', '2024-01-31T12:00:00Z', '2024-01-31T12:00:00.123456-0800', '20240131T120000Z',
    '2024-01-31 12:00:00.999999999', '2024-01-31 12:00 Europe/Istanbul', '2024-01-31 12:00 EST', '2024/01/31',
    'Wed, 31 Jan 2024 12:00:00 GMT', 'January 31, 2024 1:00 PM', '31/01/2024', '01/31/2024', '31.01.2024', '05/05/2024',
    '1706702400123', '2024-01-31 1:00PM+02', '2024-01-31 12:00 Etc/GMT+2', '31-Jan-2024', '0044-03-15 BC',
    '9999-12-31 23:59:58.999']) text;

-- What could mean two things is refused, as is what no version could begin at.
SELECT text, read_as(quote_literal(text)) FROM unnest(ARRAY[
    '01/02/2024', '24-01-31', '2024-01-31 12:00 GMT+2', '2024-01-31 12:00 IST', '2024-01-31 12:00:00CST', 'now',
    'Yesterday', '1', '1706702400', '100000000000', '20240131', '20240131120000', '1706702400123456', 'infinity',
    '-infinity', '9999-12-31 23:59:59', '2024-02-30', '12:00', 'soon', '2024-01-31 12:00 UT+05:30',
    '2024-01-31 12:00 EST-2', '2024-01-31 UTC5', '45376.33', '45376']) text;

-- Under time_type timestamp, the table holds UTC.
SELECT hevo.create_history('plain', 'shape', time_type => 'timestamp');
SELECT :counts FROM hevo.load('plain', query => $$SELECT 1 id, '1706702400000' __hevo__ingested_at$$,
                              at => '2024-01-31 07:00');
SET datestyle = 'ISO';
SELECT __hevo__valid_from, __hevo__valid_to, :time, __hevo__ingested_at FROM plain;

-- Neither the connection's zone names nor a date without seconds may give another time than was meant.
CREATE TABLE stamps (id integer PRIMARY KEY, __hevo__source_modified_at text);
INSERT INTO stamps VALUES (1, '2024-01-01 12:00 EST'), (2, '202401311200'), (3, '199497600000');
SET timezone_abbreviations = 'Australia';
SELECT :counts FROM hevo.load(hevo.create_history('stamped', 'stamps'), 'stamps', on_error => 'reject');
SELECT id, __hevo__valid_from, current_setting('timezone_abbreviations') FROM stamped ORDER BY id;
TABLE last_rejects;
