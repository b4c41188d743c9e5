-- Columns that come, go and change their names.
\set ECHO none
\i sql/include/setup.sql

CREATE TABLE shape (id integer PRIMARY KEY, name text, city text);
SELECT hevo.create_history('h', 'shape');
SELECT :counts FROM hevo.load('h', query => $$SELECT 1 id, 'Ann' AS name, 'Pune' city$$, at => '2024-01-01');
SELECT :counts FROM hevo.load('h', query => $$SELECT 1 id, 'Ann' AS name, 'Pune' city$$, at => '2024-01-05');

-- A preview adds no column.
\set wider '$$SELECT 1 id, ''Ann'' AS name, ''Pune'' city, 1.5::numeric(3, 1) "Score", NULL::positive AS rank$$'
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
SELECT id, :span FROM hevo.versions(NULL::h, query => :wider, at => '2024-01-03') ORDER BY 2;
SELECT count(*) FROM data_columns('h');

-- A load does. The event of the 5th lacked them, so it now begins a version.
SELECT columns_added, columns_missing FROM hevo.load('h', query => :wider, at => '2024-01-03');
SELECT * FROM data_columns('h');
SELECT "Score", :span FROM h ORDER BY valid_from;
ALTER TABLE h DROP "Score", DROP rank;

-- A missing column is NULL.
SELECT columns_added, columns_missing FROM hevo.load('h', query => $$SELECT 2 id, 'Bo' AS name$$, at => '2024-01-01');
SELECT name, city FROM h WHERE id = 2;

-- But it blanks no value, unless it is optional.
\set renamed '$$SELECT 1 id, ''Ann'' full_name, true vip$$'
SELECT load_id FROM hevo.load('h', query => :renamed, at => '2024-01-07');
SELECT hevo.alter_history('h', optional => '{name,city}');

-- One of each may be a rename. The hint's steps mend it.
SELECT load_id FROM hevo.load('h', query => :renamed, at => '2024-01-07') \gset
SELECT :counts FROM hevo.unload('h', :load_id);
ALTER TABLE h DROP full_name;
ALTER TABLE h RENAME name TO full_name;
SELECT columns_added, columns_missing FROM hevo.load('h', query => :renamed, at => '2024-01-07');
SELECT DISTINCT full_name FROM h WHERE id = 1;

-- Under partial, earlier events left a new column unchanged.
SELECT hevo.create_history('sparse', 'shape', partial => true);
SELECT :counts FROM hevo.load('sparse', query => $$SELECT 1 id, 'Bea' AS name, NULL city$$, at => '2024-01-02');
SELECT :counts FROM hevo.load('sparse', query => $$SELECT 1 id, 'Ann' AS name, NULL city, 7 age$$, at => '2024-01-01');
SELECT name, age, :span FROM sparse ORDER BY valid_from;

-- With evolve => false a new column is an error, whatever on_error says, until it is added or excluded.
SELECT hevo.create_history('fixed', 'shape', evolve => false);
\set unknown '$$SELECT 1 id, ''Ann'' AS name, ''Pune'' city, 7 age, ''x'' secret$$'
SELECT hevo.load('fixed', query => :unknown, at => '2024-01-01', on_error => 'reject');
ALTER TABLE fixed ADD age integer;
SELECT hevo.alter_history('fixed', exclude => '{secret}');
SELECT :counts FROM hevo.load('fixed', query => :unknown, at => '2024-01-01');

-- A type that no longer fits. What the history remembers is widened with it.
SELECT :counts FROM hevo.load('fixed', query => :unknown, at => '2024-01-03');
\set fractional '$$SELECT 1 id, ''Ann'' AS name, ''Pune'' city, 7.5 age$$'
SELECT hevo.load('fixed', query => :fractional, at => '2024-01-02');
ALTER TABLE public.fixed ALTER COLUMN age TYPE numeric;
SELECT :counts FROM hevo.load('fixed', query => :fractional, at => '2024-01-02');
SELECT age, :span FROM fixed ORDER BY valid_from;
