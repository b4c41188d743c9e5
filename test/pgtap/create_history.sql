-- hevo.create_history: the table it makes, and the mistakes it explains.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE DOMAIN code AS varchar(5) CHECK (VALUE <> '');
CREATE TABLE shape (id integer PRIMARY KEY, "Plan" text COLLATE "C" NOT NULL DEFAULT 'free', code code, secret text,
                    op text, lsn pg_lsn, updated timestamptz, __hevo_op_type text, __hevo_note text);
CREATE TABLE keyless (a text, b json, name citext);

SELECT is(hevo.create_history('plans', 'shape', exclude => '{SECRET}', op_column => 'op', sequence_column => 'lsn',
                              time_column => 'updated', untracked => '{plan}')::text, 'plans', 'returns the table');
SELECT is(ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = 'plans'::regclass AND attnum > 0
                ORDER BY attnum),
          '{id, Plan, code, updated, __hevo_note, __hevo_id, __hevo__valid_from, __hevo__valid_to, __hevo__is_active,
            __hevo__marked_deleted, __hevo_op_type, __hevo__source_modified_at, __hevo__sequence, __hevo__ingested_at,
            __hevo__load_id, __hevo__loaded_at}', 'the data columns, then the metadata');
SELECT col_is_pk('plans', ARRAY['id', '__hevo__valid_from'], 'the key defaults to the primary key');
SELECT col_type_is('plans', 'code', 'code', 'a domain is kept');
SELECT col_is_null('plans', 'Plan', 'NOT NULL is not copied');
SELECT col_hasnt_default('plans', 'Plan', 'nor is a default');
SELECT results_eq('SELECT key, untracked, exclude, id_strategy, long_key, partitions FROM hevo.histories',
                  $$VALUES ('{id}'::text[], '{Plan}'::text[], '{secret}'::text[], 'fields', false, NULL::integer)$$,
                  'names are stored as the table spells them');
SELECT is(reloptions, '{fillfactor=85}', 'pages keep room for closing') FROM pg_class WHERE oid = 'plans'::regclass;

CREATE SCHEMA "Other";
SELECT is(hevo.create_history('"Other"."Old ""Plans"""', 'shape')::text, '"Other"."Old ""Plans"""', 'a quoted name');
SELECT is(hevo.create_history('FOLDED', 'shape')::text, 'folded', 'an unquoted name is folded');
SET LOCAL search_path = "Other", public;
SELECT hevo.create_history('here', 'shape');
RESET search_path;
SELECT has_table('Other', 'here', 'the caller''s search_path picks the schema');

SELECT hevo.create_history('naive', 'shape', time_type => 'timestamp');
SELECT col_type_is('naive', '__hevo__valid_to', 'timestamp without time zone', 'time_type');
SELECT hevo.create_history(repeat('é', 31), 'shape', partitions => 12);
SELECT is(partitions, 12, 'partitions of a long name') FROM hevo.histories WHERE history = repeat('é', 31)::regclass;
SELECT hevo.create_history('copied', 'plans');
SELECT col_is_pk('copied', ARRAY['id', '__hevo__valid_from'], 'a history can be like another');

SELECT hevo.create_history('by_id', 'keyless', id_strategy => 'payload');
SELECT col_is_pk('by_id', ARRAY['__hevo_id', '__hevo__valid_from'], 'with no key, the id is the key');
SELECT hevo.create_history('appended', 'keyless', id_strategy => 'none');
SELECT hasnt_pk('appended', 'neither key nor id');
SELECT hasnt_column('appended', '__hevo_id', 'and no column for one');

CREATE TABLE wide (a varchar(2000), b varchar(2000));
SELECT hevo.create_history('wide_key', 'wide', '{a, b}');
SELECT col_is_pk('wide_key', ARRAY['__hevo_id', '__hevo__valid_from'], 'wide columns set long_key');
DO $$BEGIN EXECUTE format('CREATE TABLE many (%s)', (SELECT string_agg('c' || n || ' integer', ', ')
                                                     FROM generate_series(1, 31) n)); END$$;
SELECT hevo.create_history('key_' || size, 'many', ARRAY(SELECT 'c' || n FROM generate_series(1, size) n))
FROM generate_series(30, 31) size;
SELECT results_eq('SELECT long_key FROM hevo.histories WHERE cardinality(key) > 2 ORDER BY cardinality(key)',
                  'VALUES (false), (true)', 'so do more columns than an index takes');

SELECT throws_ok('SELECT hevo.create_history(' || arguments || ')', code, NULL, mistake)
FROM (VALUES ($$'shape', 'plans'$$, '42P07', 'swapped arguments'),
             ($$NULL, 'shape'$$, '22004', 'no name'),
             ($$'h', NULL$$, '22004', 'no table'),
             ($$'two words', 'shape'$$, '42602', 'not a name'),
             ($$'nowhere.h', 'shape'$$, '3F000', 'no such schema'),
             ($$'pg_temp.h', 'shape'$$, '0A000', 'temporary'),
             ($$'h', 'shape_pkey'$$, '42809', 'an index'),
             ($$'h', 'shape', '{idd}'$$, '42703', 'a misspelled key'),
             ($$'h', 'shape', '{id, ID}'$$, '42701', 'a key column twice'),
             ($$'h', 'shape', '{__hevo_op_type}'$$, '42939', 'a control column as key'),
             ($$'h', 'shape', exclude => '{secrit}'$$, '42703', 'a misspelled exclusion'),
             ($$'h', 'shape', '{id}', exclude => '{id.secret}'$$, '22023', 'an exclusion within the key'),
             ($$'h', 'shape', untracked => '{id}'$$, '22023', 'an untracked key'),
             ($$'h', 'shape', op_column => 'op', time_column => 'op'$$, '22023', 'one column, two jobs'),
             ($$'h', 'shape', source => 'Strype'$$, '22023', 'an unknown source'),
             ($$'h', 'shape', id_strategy => 'md5'$$, '22023', 'an unknown strategy'),
             ($$'h', 'shape', source => 'Stripe', id_strategy => 'payload'$$, '22023', 'source against strategy'),
             ($$'h', 'shape', time_type => 'date'$$, '22023', 'a date as time'),
             ($$'h', 'shape', partitions => 0$$, '22023', 'no partitions'),
             ($$'h', 'keyless', source => 'Stripe'$$, '22023', 'fields with no key'),
             ($$'h', 'keyless', long_key => true$$, '22023', 'long_key with no key'),
             ($$'h', 'keyless', '{name}', long_key => true$$, '0A000', 'long_key on citext'),
             ($$'h', 'keyless', '{b}'$$, '42704', 'a key that cannot be sorted'),
             ($$'h', 'keyless', id_strategy => 'none', partitions => 2$$, '22023', 'nothing to partition by')
     ) mistakes (arguments, code, mistake);

SET LOCAL quote_all_identifiers = on;
CREATE TABLE quoting (id integer PRIMARY KEY);
SELECT is(columns_added, '{more}', 'quote_all_identifiers changes nothing')
FROM hevo.load(hevo.create_history('quoted', 'quoting'), query => 'SELECT 1 id, 2 more', at => now());
RESET quote_all_identifiers;

SELECT * FROM finish();
ROLLBACK;
