-- hevo.adopt takes over the tables of Hevo, Fivetran and dbt.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE FUNCTION spans(history regclass) RETURNS SETOF text LANGUAGE plpgsql SET timezone = 'UTC' AS $$
BEGIN
    RETURN QUERY EXECUTE format($query$
        SELECT concat_ws(' ', id, plan, to_char(__hevo__valid_from, 'DD'),
                         CASE WHEN NOT __hevo__is_active THEN to_char(__hevo__valid_to, 'DD HH24:MI:SS.MS') END,
                         CASE WHEN __hevo__marked_deleted THEN 'deleted' END)
        FROM %s ORDER BY id, __hevo__valid_from$query$, history);
END $$;
SET LOCAL timezone = 'America/New_York';

CREATE TABLE from_hevo (id integer, plan text, __hevo_id varchar(64), __hevo__valid_from timestamp,
                        __hevo__valid_to timestamp, __hevo__is_active boolean, __hevo__marked_deleted boolean,
                        __hevo__ingested_at bigint, __hevo__loaded_at bigint, __hevo_source_modified_at bigint);
INSERT INTO from_hevo VALUES
    (1, 'free', 'x', '2024-01-01', '2024-01-02 23:59:59', false, NULL, 1704067200123, 1704067200456, 1),
    (1, 'pro', 'x', '2024-01-03', '9999-12-31 23:59:59', true, false, NULL, NULL, NULL),
    (2, 'free', 'y', '2024-01-01', '2024-01-04', false, true, NULL, NULL, NULL);
SELECT hevo.adopt('from_hevo', '{id}', 'hevo');
SELECT results_eq($$SELECT spans('from_hevo')$$,
                  ARRAY['1 free 01 02 23:59:59.999', '1 pro 03', '2 free 01 04 00:00:00.000 deleted'],
                  'hevo: an end that was a second early is mended');
SELECT is(min(__hevo__ingested_at), '2024-01-01 00:00:00.123', 'epoch milliseconds become times') FROM from_hevo;
SELECT hevo.load('from_hevo', query => $$SELECT 2 id, 'late' plan$$, at => '2024-01-02+00');
SELECT results_eq($$SELECT * FROM spans('from_hevo') OFFSET 2$$,
                  ARRAY['2 free 01 01 23:59:59.999', '2 late 02 04 00:00:00.000 deleted'],
                  'a late event keeps an adopted delete');

CREATE TABLE from_fivetran (id integer, plan text, _fivetran_start timestamptz, _fivetran_end timestamptz,
                            _fivetran_active boolean, _fivetran_synced timestamptz NOT NULL DEFAULT now(),
                            PRIMARY KEY (id, _fivetran_start));
INSERT INTO from_fivetran VALUES (1, 'free', '2024-01-01+00', '2024-01-02 23:59:59.999+00', false),
                                 (1, 'pro', '2024-01-03+00', '2024-01-05+00', false),
                                 (1, 'back', '2024-01-07+00', '9999-12-31 23:59:59.999+00', true);
SELECT hevo.adopt('from_fivetran', '{id}', 'Fivetran', keep_columns => false);
SELECT hevo.load('from_fivetran', query => $$SELECT 1 id, 'new' plan, now() _fivetran_synced$$, at => '2024-01-09+00');
SELECT results_eq($$SELECT spans('from_fivetran')$$,
                  ARRAY['1 free 01 02 23:59:59.999', '1 pro 03 05 00:00:00.000 deleted', '1 back 07 08 23:59:59.999',
                        '1 new 09'], 'fivetran: a gap is a delete');
SELECT is(num_nulls(_fivetran_start, _fivetran_synced), 2, 'its columns are NULL in new versions')
FROM from_fivetran WHERE __hevo__is_active;

CREATE TABLE from_dbt (id integer, plan text, dbt_scd_id text PRIMARY KEY, dbt_valid_from timestamp,
                       dbt_valid_to timestamp, dbt_is_deleted text, number serial);
INSERT INTO from_dbt VALUES (1, 'free', 'a', '2024-01-01', '2024-01-03 00:00:00.0005', 'False'),
                            (1, 'pro', 'b', '2024-01-03 00:00:00.0005', '2099-01-01', 'False'),
                            (2, 'free', 'c', '2024-01-01', '2024-01-04', 'False'),
                            (2, 'free', 'd', '2024-01-04', NULL, 'True');
SELECT hevo.adopt('from_dbt', '{id}', 'dbt');
SELECT results_eq($$SELECT spans('from_dbt')$$,
                  ARRAY['1 free 01 02 23:59:59.999', '1 pro 03', '2 free 01 03 23:59:59.999',
                        '2 free 04 04 00:00:00.000 deleted'], 'dbt: a far date is current, and a deleted row is kept');
SELECT is(versions_added, 0::bigint, 'its columns never cause a version')
FROM hevo.load('from_dbt', query => $$SELECT 1 id, 'pro' plan, 'z' dbt_scd_id$$, at => '2024-01-09');

SELECT is_empty('SELECT hevo.verify(history) FROM hevo.histories', 'all three are sound');
SELECT is(count(*), 3::bigint, 'each adoption is in the log') FROM hevo.loads WHERE kind = 'adopt';
CREATE TABLE copied AS TABLE from_fivetran;
SELECT hevo.adopt('copied', '{id}');
SELECT results_eq($$SELECT spans('copied')$$, $$SELECT spans('from_fivetran')$$,
                  'a copy of a history is adopted as it is');

CREATE TABLE tangled (id integer, part integer, dbt_valid_from timestamp, dbt_valid_to timestamp);
INSERT INTO tangled VALUES (7, NULL, '2024-01-01', NULL), (7, 1, '2024-01-03', NULL);
CREATE FUNCTION detail_of(statement text, OUT detail text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
EXCEPTION WHEN exclusion_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
END $$;
SELECT alike(detail_of($$SELECT hevo.adopt('tangled', '{id}', 'dbt')$$), '%{"id": 7} from 2024-01-01%',
             'an overlap is named');
SELECT throws_ok('SELECT hevo.adopt(' || arguments || ')', code, NULL, mistake)
FROM (VALUES ($$'tangled', '{id, part}', 'dbt'$$, '23502', 'a null in the key'),
             ($$'tangled', NULL, 'dbt'$$, '22023', 'no key'),
             ($$'tangled', '{idd}', 'dbt'$$, '42703', 'a misspelled key'),
             ($$'tangled', '{id}', 'fivetran'$$, '42703', 'the wrong layout'),
             ($$'tangled', '{id}', 'airbyte'$$, '22023', 'an unknown layout'),
             ($$'hevo.loads', '{id}', 'dbt'$$, '42809', 'a view'),
             ($$'from_dbt', '{id}', 'dbt'$$, '42710', 'a history')) mistakes (arguments, code, mistake);

SELECT * FROM finish();
ROLLBACK;
