-- How ids tell records apart.
\set ECHO none
\i sql/include/setup.sql

CREATE FUNCTION digest(text) RETURNS text RETURN encode(sha256(convert_to($1, 'UTF8')), 'hex');

-- An id does not depend on the connection's settings, nor on the type that the key was staged as.
CREATE TABLE keyed (at timestamptz, amount numeric, raw bytea, ratio float8, lasts interval,
                    PRIMARY KEY (at, amount, raw, ratio, lasts));
SELECT hevo.create_history('by_fields', 'keyed');
BEGIN;
SET LOCAL timezone = 'Asia/Tokyo';
SET LOCAL datestyle = 'German';
SET LOCAL intervalstyle = 'iso_8601';
SET LOCAL bytea_output = 'escape';
SET LOCAL extra_float_digits = -10;
SELECT :counts FROM hevo.load('by_fields', at => '2024-01-01', query =>
    $$SELECT '2024-01-31' at, '1.50' amount, '\x41' raw, '0.123456789' ratio, 'P1D' lasts$$);
SELECT __hevo_id = digest('22:2024-01-31 00:00:00+00,3:1.5,4:\x41,11:0.123456789,5:1 day,') AS as_specified,
       __hevo_id = hevo.id(at, amount, raw, ratio, lasts) AS as_in_sql FROM by_fields;
COMMIT;
SELECT hevo.id('a', 'bc') <> hevo.id('ab', 'c') AS keeps_fields_apart, hevo.id('') <> hevo.id(NULL::text) AS and_null;

-- With no key, a row's values are its identity. A new column that is NULL does not change it.
CREATE TABLE clicks (page text, n integer);
SELECT hevo.create_history('by_payload', 'clicks', id_strategy => 'payload');
INSERT INTO clicks VALUES ('home', 1), ('home', 1), ('home', 2);
SELECT :counts FROM hevo.load('by_payload', 'clicks', at => '2024-01-01');
SELECT :counts FROM hevo.load('by_payload', at => '2024-01-02',
                              query => $$SELECT 'home' page, 1 n, NULL::text extra, 'D' __hevo_op_type$$);
SELECT page, n, __hevo_id = digest('1:n,1:' || n || ',4:page,4:home,') AS as_specified, :span
FROM by_payload ORDER BY 2;

-- A row of a file is followed by its place.
CREATE TABLE sheet (v text, __hevo__file_name text, __hevo__row_number integer, :time date);
INSERT INTO sheet VALUES ('old', 'Sales', 2, '2024-01-01'), ('new', 'Sales', 2, '2024-01-02'),
                         ('other', 'Costs', 2, '2024-01-03'), ('lost', 'Costs', NULL, '2024-01-01');
SELECT hevo.create_history('by_file', 'sheet', source => 'amazon s3');
SELECT :counts FROM hevo.load('by_file', 'sheet', on_error => 'reject');
TABLE last_rejects;
SELECT __hevo_id, v, :span FROM by_file ORDER BY 1, 3;
SELECT hevo.create_history('by_row', 'sheet', source => 'Google Sheets');
SELECT :counts FROM hevo.load('by_row', 'sheet', on_error => 'reject');
SELECT __hevo_id, v, :span FROM by_row ORDER BY 1, 3;

-- MongoDB's ids keep their types apart.
CREATE TABLE documents (_id jsonb);
INSERT INTO documents VALUES ('24'), ('"24"'), ('3000000000'), ('{"$oid": "65b9f0c2a1d4e5f601234567"}');
SELECT hevo.create_history('by_mongodb', 'documents', source => 'MongoDB');
SELECT :counts FROM hevo.load('by_mongodb', 'documents', at => '2024-01-01');
SELECT _id, hashed FROM by_mongodb
LEFT JOIN unnest('{Integer-24,String-24,Long-3000000000,ObjectId65b9f0c2a1d4e5f601234567}'::text[]) hashed
    ON __hevo_id = digest(hashed) ORDER BY 2;

-- Rows split from one record share its id.
CREATE TABLE lines (line integer PRIMARY KEY, __hevo_id text);
INSERT INTO lines VALUES (1, 'order'), (2, 'order'), (3, NULL);
SELECT hevo.create_history('by_parent', 'lines', id_strategy => 'given');
SELECT :counts FROM hevo.load('by_parent', 'lines', at => '2024-01-01', on_error => 'reject');
TABLE last_rejects;
SELECT line, __hevo_id FROM by_parent ORDER BY 1;

-- With neither key nor id, every row is appended.
SELECT hevo.create_history('log', 'clicks', id_strategy => 'none');
SELECT :counts FROM hevo.load('log', 'clicks', at => '2024-01-01');
SELECT :counts FROM hevo.load('log', 'clicks', at => '2024-01-01');
SELECT count(*) FROM log WHERE __hevo__is_active;
SELECT hevo.load_snapshot('log', 'clicks', at => '2024-01-02');
SELECT hevo.create_history('nameless', 'clicks', source => 'Stripe');
