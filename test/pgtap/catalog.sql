-- Rules that every object of the extension keeps.
BEGIN;
SET LOCAL timezone = 'UTC';
SET LOCAL client_min_messages = warning;
SELECT no_plan();

CREATE VIEW functions AS
    SELECT p.*, l.lanname FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE p.pronamespace::regnamespace::text IN ('hevo', 'hevo_internal');

SELECT is_empty($$SELECT proname FROM functions WHERE pronamespace = 'hevo'::regnamespace
                  AND obj_description(oid, 'pg_proc') IS NULL$$, 'every public function has a comment');
SELECT is_empty($$SELECT relname FROM pg_class WHERE relnamespace = 'hevo'::regnamespace AND relkind = 'v'
                  AND obj_description(oid, 'pg_class') IS NULL$$, 'so has every public view');
SELECT isnt(obj_description('hevo.load_result'::regtype, 'pg_type'), NULL, 'and the public type');
SELECT bag_eq($$SELECT proname::text FROM functions WHERE (prosecdef OR lanname = 'plpgsql')
                AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE$$, ARRAY['as_of'],
              'PL/pgSQL pins its search_path, unless it qualifies every name');
SELECT bag_eq('SELECT proname::text FROM functions WHERE prosecdef',
              ARRAY['create_memo_table', 'create_memo_index', 'mirror_alteration', 'mirror_drops',
                    'mirror_renamed_enum', 'copy_settings', 'revive_histories', 'outdate_derived_histories',
                    'index_audited_memos'],
              'few functions run with raised rights');
SELECT is_empty($$SELECT proname FROM functions WHERE provolatile = 'v' AND proparallel <> 'u'$$,
                'no volatile function runs in parallel');
SELECT set_eq($$SELECT proname || ' ' || provolatile::text || proparallel::text FROM functions
                WHERE pronamespace = 'hevo'::regnamespace AND provolatile <> 'v'$$,
              ARRAY['valid_at is', 'valid_during is', 'period is', 'id ss', 'as_of sr', 'series su',
                    'diff su', 'changes su', 'verify su', 'as_known su', 'touched su', 'events su', 'trail su'],
              'only the functions that write nothing are stable or immutable');
SELECT is_empty($$SELECT relname FROM pg_class WHERE relnamespace = 'hevo_internal'::regnamespace AND relkind = 'r'
                  AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')$$, 'the tables are private');
SELECT is_empty($$SELECT evtname FROM pg_event_trigger WHERE evtname ~ '^hevo' AND evtenabled <> 'A'$$,
                'the event triggers fire on replicas too');
SELECT is_empty('TABLE hevo.progress', 'no load is running');

SELECT * FROM finish();
ROLLBACK;
