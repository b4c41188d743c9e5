# hevo.sync keeps histories level with tables of every shape, and with every value.
use strict;
use warnings FATAL => 'all';

use FollowTest;
use Test::More;

my $source = start_source('track_commit_timestamp = on');
my $follower = start_follower();
my $large = q{repeat(md5(i::text), 300)};

{
	my $shop = FollowTest->new(
		$source, $follower, tables => qq{
		CREATE TABLE item (id int PRIMARY KEY, stock int, note text);
		CREATE TABLE long_key (id text PRIMARY KEY, stock int);
		ALTER TABLE item ALTER note SET STORAGE EXTERNAL;
		ALTER TABLE long_key ALTER id SET STORAGE EXTERNAL;
		INSERT INTO item SELECT i, 0, $large FROM generate_series(1, 5) i;
		INSERT INTO long_key VALUES (repeat('k', 2300), 0);
		CREATE TABLE seat (id int PRIMARY KEY DEFERRABLE, guest text);
		ALTER TABLE seat REPLICA IDENTITY FULL;
		INSERT INTO seat VALUES (1, 'a'), (2, 'b'), (3, 'c');
		CREATE TABLE by_index (code text NOT NULL UNIQUE, id int);
		CREATE TABLE both_keys (id int PRIMARY KEY, code text NOT NULL UNIQUE);
		ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_code_key;
		ALTER TABLE both_keys REPLICA IDENTITY USING INDEX both_keys_code_key;
		INSERT INTO by_index VALUES ('a', 1), ('b', 2);
		INSERT INTO both_keys VALUES (1, 'a'), (2, 'b');
		CREATE TABLE log (line text);
		CREATE SCHEMA sales;
		CREATE TABLE sales.item (id int PRIMARY KEY)});
	is($shop->here('SELECT follow, state FROM hevo.follows') . $shop->slots, 'shop|declared0', 'follow only declares');
	like($shop->sync, qr/WARNING.*public\.log is left out/, 'a table with no key is left out');
	is( $shop->here(
			q{SELECT source_table, history, state, lag < '1 minute' FROM hevo.follows
				WHERE source_table ~ 'item|log' ORDER BY 1}),
		"public.item|item|following|t\npublic.log||left out|\nsales.item|sales_item|following|t",
		'hevo.follows shows each table');

	$shop->sync(
		'UPDATE item SET stock = 1',
		'UPDATE item SET id = 7 WHERE id = 3',
		'BEGIN; UPDATE item SET id = 8 WHERE id = 4; UPDATE item SET id = 4 WHERE id = 5;
		 UPDATE item SET id = 5 WHERE id = 8; COMMIT',
		'DELETE FROM item WHERE id = 1',
		'UPDATE long_key SET stock = 1',
		'UPDATE seat SET id = id % 3 + 1',
		'UPDATE seat SET id = id + 1',
		q{UPDATE by_index SET code = 'c' WHERE id = 1; UPDATE both_keys SET id = 3 WHERE id = 1},
		'DELETE FROM by_index WHERE id = 2; DELETE FROM both_keys WHERE id = 2');
	$shop->is_level('item', 'id, stock, note', 'unchanged large values are kept, also under a new key');
	$shop->is_level('long_key', 'id, stock', 'so is a large key');
	$shop->is_level('seat', 'id, guest', 'deferrable keys change places');
	$shop->is_level($_, 'id, code', "a replica identity's index is the key of $_") for 'by_index', 'both_keys';
	is($shop->here(q{SELECT count(*) FROM hevo.loads WHERE kind = 'snapshot' AND label !~ 'first copy'}), 0,
		'all with no copy');

	$shop->sync('BEGIN; UPDATE item SET stock = 2; SELECT pg_sleep(0.01); INSERT INTO sales.item VALUES (1); COMMIT');
	is( $shop->here(
			'SELECT DISTINCT __hevo__source_modified_at FROM item WHERE __hevo__is_active
			 UNION SELECT __hevo__source_modified_at FROM sales_item'),
		$shop->there('SELECT pg_xact_commit_timestamp(xmin) FROM sales.item'),
		'a transaction has the time of its commit');

	$shop->here(q{SELECT hevo.alter_history('sales_item', audit => true)});
	$shop->sync('INSERT INTO sales.item VALUES (9)');
	my $inserter = $shop->there('SELECT xmin FROM sales.item WHERE id = 9');
	$shop->sync('DELETE FROM sales.item WHERE id = 9');
	like($shop->here(q{SELECT op, transaction FROM hevo.events('sales_item', '{"id": 9}')}),
		qr/^I\|$inserter\nD\|(?!$inserter\z)\d+$/, "an audit trail has the source's transactions");
	is($shop->here(q{SELECT fed_by FROM hevo.status WHERE history = 'sales_item'::regclass}),
		'{"follow shop"}', 'and the status names the follow');

	$shop->sync('BEGIN; UPDATE item SET stock = 3; TRUNCATE item; INSERT INTO item VALUES (2, 9); COMMIT',
		'UPDATE item SET stock = 10');
	is($shop->past('item', 'stock', 2), '0 1 2 9 10', 'a truncate has its place in its transaction');
	$shop->is_level('item', 'id, stock, note', 'and closes the other records');

	$shop->there('INSERT INTO sales.item VALUES (2), (3)', 'DELETE FROM sales.item WHERE id = 3');
	$shop->here(q{SELECT hevo.seal('sales_item', now())});
	$shop->sync;
	$shop->is_level('sales_item', 'id', 'changes from before a seal are loaded at it', 'sales.item');

	$shop->here('TRUNCATE seat; DROP TABLE by_index; ALTER TABLE item RENAME TO article');
	$shop->sync('UPDATE item SET stock = 11', 'ALTER TABLE log ADD PRIMARY KEY (line)',
		q{INSERT INTO log VALUES ('x')});
	$shop->is_level('seat', 'id, guest', 'a truncated history is filled again');
	$shop->is_level('by_index', 'id, code', 'a dropped one is made again');
	$shop->is_level('article', 'id, stock', 'a renamed one is kept', 'item');
	$shop->is_level('log', 'line', 'a table that gains a key is taken up');

	$shop->here(q{SELECT hevo.unload('article', max(load_id)) FROM hevo.loads WHERE history = 'article'::regclass});
	$shop->sync(
		q{CREATE TABLE tag (name text UNIQUE, code int NOT NULL UNIQUE); ALTER TABLE tag REPLICA IDENTITY FULL},
		q{INSERT INTO tag VALUES ('a', 1), (NULL, 2)});
	$shop->is_level('article', 'id, stock', 'a load that was taken back is mended', 'item');
	$shop->sync(q{UPDATE tag SET name = 'b' WHERE code = 1}, 'UPDATE tag SET code = 3 WHERE code = 2');
	$shop->is_level('tag', 'code, name', 'under REPLICA IDENTITY FULL, unique columns that are not NULL are a key');
}

for my $via_root ('false', 'true')
{
	my $shop = FollowTest->new(
		$source, $follower,
		publish => "TABLE sale WITH (publish_via_partition_root = $via_root)",
		tables => q{
		CREATE TABLE sale (id int PRIMARY KEY, amount int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF sale FOR VALUES FROM (0) TO (10);
		CREATE TABLE high (amount int, id int NOT NULL) PARTITION BY HASH (id);
		CREATE TABLE high_all PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		ALTER TABLE sale ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
		INSERT INTO sale VALUES (1, 0), (2, 0), (11, 0)});
	$shop->sync;
	$shop->sync('UPDATE sale SET amount = 5', 'UPDATE sale SET id = 12 WHERE id = 2', 'UPDATE sale SET amount = 6');
	$shop->is_level('sale', 'id, amount', "via root $via_root: partitions feed one history");
	is($shop->past('sale', 'amount', 11) . ', ' . $shop->copies('sale'), '0 5 6, 1', 'by their changes');
	$shop->sync('TRUNCATE low');
	$shop->is_level('sale', 'id, amount', 'a truncated partition is mended');
	$shop->sync('CREATE TABLE top AS SELECT 21 id, 1 amount; ALTER TABLE top ALTER id SET NOT NULL',
		'ALTER TABLE sale ATTACH PARTITION top DEFAULT');
	$shop->is_level('sale', 'id, amount', 'so is an attached one');
	$shop->sync('UPDATE sale SET amount = 7', 'DROP TABLE high');
	$shop->is_level('sale', 'id, amount', 'and a dropped one');
	is($shop->past('sale', 'amount', 11), '0 5 6 7', 'whose last changes are kept');
	$shop->sync('TRUNCATE sale', 'INSERT INTO sale VALUES (21, 8)', 'UPDATE sale SET amount = 9');
	is($shop->past('sale', 'amount', 21), '1 7 8 9', 'a truncate of the whole is loaded');

	$shop->sync('CREATE UNLOGGED TABLE brief PARTITION OF sale FOR VALUES FROM (30) TO (40)',
		'INSERT INTO sale VALUES (31, 0)');
	$shop->is_level('sale', 'id, amount', 'an unlogged partition is not published', 'sale WHERE id <> 31');
	like(
		$shop->failure('ALTER TABLE top ALTER amount SET NOT NULL', 'CREATE UNIQUE INDEX by_amount ON top (amount)',
			'ALTER TABLE top REPLICA IDENTITY USING INDEX by_amount', 'UPDATE sale SET id = 22 WHERE id = 21'),
		qr/55000.*partition public\.top of table public\.sale has its own replica identity/,
		'one whose changes lack the key stops the sync');
	$shop->sync('ALTER TABLE top REPLICA IDENTITY DEFAULT');
	$shop->is_level('sale', 'id, amount', 'which is mended afterwards', 'sale WHERE id <> 31');
	$shop->sync('ALTER TABLE top REPLICA IDENTITY USING INDEX by_amount', 'UPDATE sale SET id = 23 WHERE id = 22',
		'ALTER TABLE top REPLICA IDENTITY DEFAULT');
	$shop->is_level('sale', 'id, amount', 'also if that was undone before the sync', 'sale WHERE id <> 31');
	next if $via_root eq 'true' || $source->pg_version < 15;
	like($shop->failure('ALTER PUBLICATION everything ADD TABLE top (id)'),
		qr/55000.*public\.top .* its own column list/, 'so does one that publishes fewer columns');
	next if $source->pg_version >= 16;
	like(
		$shop->failure('ALTER PUBLICATION everything DROP TABLE top',
			'CREATE TABLE made (id int NOT NULL, amount int GENERATED ALWAYS AS (id) STORED)',
			'ALTER TABLE sale ATTACH PARTITION made FOR VALUES FROM (40) TO (50)'),
		qr/55000.*public\.made .* its own generated columns/, 'or generates one');
}

{
	my $shop = FollowTest->new(
		$source, $follower,
		publish => 'TABLE item (id, stock, note) WHERE (id < 10)',
		tables => qq{
		CREATE TABLE item (id int PRIMARY KEY, secret text, stock int, note text,
			twice int GENERATED ALWAYS AS (id * 2) STORED);
		ALTER TABLE item ALTER note SET STORAGE EXTERNAL;
		INSERT INTO item SELECT i, 's', 0, $large FROM generate_series(7, 12) i;
		CREATE TABLE other (id int PRIMARY KEY, stock int); INSERT INTO other VALUES (1, 0)});
	$shop->sync;
	$shop->sync('UPDATE item SET id = 20 WHERE id = 7', 'UPDATE item SET id = 1 WHERE id = 11',
		'UPDATE item SET stock = 1');
	$shop->is_level('item', 'id, stock, note', 'rows enter and leave a filter', 'item WHERE id < 10');
	like($shop->attempt('SELECT secret FROM item'), qr/42703/, 'a column list applies');
	$shop->sync('UPDATE item SET stock = 2', 'ALTER PUBLICATION everything SET TABLE item WHERE (id > 8), other',
		'UPDATE item SET stock = 3');
	$shop->is_level('item', 'id, secret, stock, note', 'a new filter and list are mended', 'item WHERE id > 8');
	is($shop->past('item', 'stock', 9), '0 1 2 3', 'and changes under both are loaded');
	$shop->is_level('other', 'id, stock', 'an added table is copied');

	like($shop->sync('UPDATE other SET stock = 1', 'ALTER PUBLICATION everything DROP TABLE other',
		'UPDATE other SET stock = 2'),
		qr/WARNING.*no longer published/, 'a table that is taken out is reported');
	is($shop->here(q{SELECT state FROM hevo.follows WHERE history = 'other'::regclass}), 'unpublished', 'and shown');
	like($shop->sync('UPDATE other SET stock = 3', 'ALTER PUBLICATION everything ADD TABLE other'), qr/WARNING.*gap/,
		'its return leaves a gap');
	$shop->sync('ALTER PUBLICATION everything DROP TABLE other', 'UPDATE other SET stock = 4',
		'ALTER PUBLICATION everything ADD TABLE other');
	is($shop->past('other', 'stock', 1), '0 1 3 4', 'also an absence between two syncs is mended');
}

# The source has another encoding and other formats, and so has the session that syncs.
{
	my $table = q{"o'd ""é""; DROP TABLE x; --"};
	my $columns = q{id, "a""\ é", f, n, at, day, span, bytes, doc, list, price, code, mood, class, chars};
	my $shop = FollowTest->new(
		$source, $follower,
		source_database => 'ENCODING LATIN1',
		tables => qq{
		CREATE TYPE mood AS ENUM ('ok', 'bad');
		CREATE DOMAIN code AS varchar(3);
		CREATE TABLE $table (id int PRIMARY KEY, "a""\\ é" text, f float8, n numeric(6, 2), at timestamptz, day date,
		                     span interval, bytes bytea, doc json, list text[], price money, code code, mood mood,
		                     class regclass, chars char(4))});
	$shop->there(
		map { "ALTER DATABASE $shop->{from} SET $_" } q{timezone = 'Asia/Kolkata'}, q{datestyle = 'SQL, DMY'},
		'intervalstyle = sql_standard', 'extra_float_digits = -5', 'bytea_output = escape');
	$shop->here(qq{ALTER DATABASE $shop->{to} SET datestyle = 'German'; ALTER DATABASE $shop->{to} SET timezone = 'EST';
	               ALTER DATABASE $shop->{to} SET default_transaction_isolation = serializable});
	my $rows = q{(%d, E'é\t\n\\\\N\r\\\\', 0.1::float8 + 0.2, 1.5, '2024-02-03 04:05:06.789012+00', '2024-02-03',
		'-1 day +2 hours',
	              '\x005c09', '{"a":  1}', '{"", NULL, "NULL", " x"}', 1.25, '', 'ok', 'pg_class', ' a'),
	             (%d, '', 'NaN', 'NaN', 'infinity', '0044-03-15 BC', '0', '', 'null', '{}', NULL, NULL, NULL, NULL,
	             	'')};
	$shop->sync("INSERT INTO $table VALUES " . sprintf($rows, 1, 2));
	$shop->there("INSERT INTO $table VALUES " . sprintf($rows, 3, 4));
	is($shop->attempt(q{SET client_encoding = LATIN1; CALL hevo.sync('shop')}), '', 'odd names are followed');
	$shop->is_level($table, $columns, 'copies and changes keep every value');
	is($shop->here(qq{SELECT DISTINCT pg_typeof(mood), pg_typeof(code), pg_typeof(class), pg_typeof(n) FROM $table}),
		'text|character varying|text|numeric', 'a type unknown here is text');
	$shop->sync(q{ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'});
	$shop->is_level($table, $columns, 'a renamed value of an enum is mended');

	$shop->sync(
		q{CREATE DOMAIN temper AS mood; CREATE TYPE day AS (hours int, tempers temper[]);
		  CREATE TABLE diary (id int PRIMARY KEY, days day[], tags text[], page xml);
		  INSERT INTO diary VALUES (1, ARRAY[(8, '{bad}')::day], '{NULL}', 'a <b/>')});
	for my $change (q{mood RENAME VALUE 'bad' TO 'poor'}, 'day DROP ATTRIBUTE hours', 'day ADD ATTRIBUTE rain int')
	{
		$shop->there("ALTER TYPE $change");
		$shop->here(q{SET array_nulls = off; SET xmloption = document; CALL hevo.sync('shop')});
		$shop->is_level('diary', 'id, days, tags, page', "so is ALTER TYPE $change, inside other types");
	}
	$shop->sync(q{ALTER TYPE mood ADD VALUE 'new'}, "UPDATE $table SET mood = 'new'",
		q{ALTER TYPE mood RENAME VALUE 'new' TO 'newer'});
	$shop->is_level($table, 'id, mood', 'and a value that no sync saw under its first name');
}

{
	my $shop = FollowTest->new(
		$source, $follower, tables => q{
		CREATE TABLE item (id int PRIMARY KEY, stock int, seen int, secret text);
		INSERT INTO item VALUES (1, 1, 0, 's'), (2, 1, 0, 's')});
	$shop->here(
		q{
		CREATE TYPE shape AS (id int, stock smallint, seen int, secret text);
		SELECT hevo.create_history('item', 'shape', '{id}', untracked => '{seen}', exclude => '{secret}',
			partial => true,
		                           evolve => false);
		SELECT hevo.load('item', query => 'SELECT 1 id, 0 stock, 0 seen', at => now() + '1 hour')});
	$shop->sync;
	$shop->sync('UPDATE item SET seen = 1', 'ALTER TABLE item RENAME secret TO hidden',
		'UPDATE item SET stock = NULL WHERE id = 2');
	$shop->is_level('item', 'id, stock, seen', 'a history that exists is used, though it is ahead of the clock');
	is($shop->past('item', 'stock', 1), '0 1', 'with its past and its untracked columns');
	like($shop->attempt('SELECT hidden FROM item'), qr/42703/, 'an excluded column stays so under a new name');

	my $error = $shop->failure('UPDATE item SET stock = 2', 'UPDATE item SET stock = 70000 WHERE id = 2');
	like($error, qr/22003.*public\.item.*"stock" has "70000".*key \(id\)=\(2\)/s,
		'a value that does not fit stops the sync');
	$shop->here($error =~ /(ALTER TABLE.*)\.$/m);
	$error = $shop->failure('ALTER TABLE item ADD shelf int', 'UPDATE item SET shelf = 1');
	like($error, qr/42703.*evolve => false/s, 'so does a new column, if the history may not grow');
	$shop->here($error =~ /(ALTER TABLE.*?;)/);
	$shop->sync;
	$shop->is_level('item', 'id, stock, shelf', 'after the statements in the hints, nothing is lost');
}

for my $same_database (0, 1)
{
	my $shop = FollowTest->new($follower, $follower, same_database => $same_database,
		tables => 'CREATE SCHEMA app; CREATE TABLE app.item (id int PRIMARY KEY, stock int);
		           INSERT INTO app.item VALUES (1, 0)');
	$shop->sync;
	$shop->there('UPDATE app.item SET stock = 1');
	$shop->here(q{CALL hevo.sync('shop', duration => '0.2 s')});
	is($shop->past('app_item', 'stock', 1) . ', ' . $shop->here('SELECT count(*) FROM hevo.follows'),
		'0 1, 1', $same_database ? 'the source can be this database' : 'the source can be this server');
}

like(FollowTest->new($follower, $follower, same_database => 1, tables => 'CREATE TABLE item (id int PRIMARY KEY)')
	  ->failure, qr/42P07.*another schema/s, 'a table and its history cannot share a name');

done_testing();
