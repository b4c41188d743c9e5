# hevo.sync follows the source's migrations, also when it is far behind, or stops with the statement to run.
use strict;
use warnings FATAL => 'all';

use FollowTest;
use Test::More;

my $source = start_source();
my $follower = start_follower();

sub new_shop
{
	my $shop = FollowTest->new(
		$source, $follower, tables => q{
		CREATE TABLE item (id int PRIMARY KEY, a int, b varchar(3), c numeric(4, 1));
		INSERT INTO item VALUES (1, 0, 'b0', 0), (2, 0, 'b0', 0)});
	$shop->sync;
	return $shop;
}

sub set { return "UPDATE item SET $_[0] WHERE id = 1"; }
sub alter { return "ALTER TABLE item $_[0]"; }

{
	my $shop = new_shop();
	$shop->sync(
		set('a = 1'), alter('RENAME a TO passing'),
		set('passing = 2'), alter('RENAME passing TO units'),
		alter('ADD d int, ALTER b TYPE varchar(9), ALTER c TYPE numeric(8, 1)'), alter('RENAME id TO code'),
		alter('RENAME code TO id'), set(q{units = 3, b = 'longer', c = 12345.6, d = 1}));
	is($shop->past('item', 'units', 1), '0 1 2 3', 'a column is followed through two renames');
	$shop->is_level('item', 'id, units, b, c, d', 'columns are added and widened');

	$shop->sync(set('d = 2'), alter('RENAME d TO x'), alter('RENAME units TO d'), alter('RENAME x TO units'),
		set('d = 4'));
	is($shop->past('item', q{d || '/' || units}, 1), '- - - 3/1 3/2 4/2', 'two columns trade names');
	$shop->sync(set(q{b = 'last'}), alter('DROP b'), set('d = 5'));
	is($shop->past('item', 'b', 1), 'b0 b0 b0 longer longer longer last -', 'a dropped column keeps its past');
	is($shop->copies('item'), 2, 'only the trade took a copy');

	$shop->sync(alter('ADD brief int'), set('brief = 7'), alter('DROP brief'), set('d = 6'));
	like($shop->past('item', 'brief', 1), qr/- 7 -$/, 'a column that came and went is kept');
	$shop->sync(alter('ADD shelf int DEFAULT 5'), alter('ALTER shelf DROP DEFAULT'));
	$shop->is_level('item', 'id, shelf', 'a default is copied');
	$shop->sync(alter('ADD lot float8 DEFAULT random()'), alter('ALTER d TYPE bigint USING d + 5000000000'));
	$shop->is_level('item', 'id, lot, d', 'so is a rewritten table');
	$shop->sync(alter('DROP lot'), alter('ADD lot float8'), set('lot = 1'));
	$shop->is_level('item', 'id, lot', 'a column that is dropped and added starts empty');

	$shop->sync(alter('ADD next text'), 'UPDATE item SET next = shelf || $$th$$', alter('DROP shelf'),
		alter('RENAME next TO shelf'), set('d = 7'));
	$shop->is_level('item', 'id, shelf, d', 'a column replaces another');
	like($shop->past('item', q{concat(shelf, '/', next)}, 2), qr{ 5/ 5/5th 5th/}, 'and both keep their past');

	$shop->here('ALTER TABLE item RENAME d TO mine');
	$shop->sync(set('d = 8'), alter('RENAME TO article'), 'UPDATE article SET d = 9 WHERE id = 1');
	like($shop->past('item', 'mine', 1), qr/7 8 9$/, 'names that differ between the two sides are kept');
	my $error = $shop->failure('CREATE TABLE item (code int PRIMARY KEY)');
	like($error, qr/55000.*public\.item has another key/, 'a table with another key cannot take over a history');
	$shop->here($error =~ /(ALTER TABLE.*?;)/);
	$shop->sync('DROP TABLE item, article');
	is($shop->here('SELECT count(*) FROM item_former WHERE __hevo__is_active'), 0, 'a dropped table has no records');
	$shop->here('DROP TABLE item_former');
	$shop->sync('CREATE TABLE item (id int PRIMARY KEY)', 'INSERT INTO item VALUES (5)');
	$shop->sync('INSERT INTO item VALUES (6)', 'DROP TABLE item', 'CREATE TABLE item (id int PRIMARY KEY)',
		'INSERT INTO item VALUES (7)');
	is($shop->here('SELECT id, __hevo__is_active FROM item ORDER BY id'), "5|f\n6|f\n7|t",
		'a table that is made again goes on in its history');
}

{
	my $shop = new_shop();
	$shop->sync(set('a = 1'), alter('ALTER a TYPE text'), set(q{a = 'many'}));
	is($shop->past('item', 'a', 1), '0 1 many', 'a new type takes the old values');

	$shop->sync(alter('ADD n text'), q{UPDATE item SET n = '1'});
	$shop->sync(alter('ADD other int'), set(q{n = 'one'}), set(q{n = '2'}), alter('ALTER n TYPE int USING n::int'),
		set('n = 3'));
	like($shop->past('item', q{concat(n_former, '/', n)}, 1), qr{ 1/ one/ 2/ /3$},
		'or they are set aside, also for a value that was not yet loaded');
	$shop->sync(q{BEGIN; UPDATE item SET b = 'b1'; ALTER TABLE item ALTER b TYPE int USING 1; COMMIT}, set('b = 3'));
	like($shop->past('item', q{concat(b_former, '/', b)}, 2), qr{ b0/ b1/ /1$}, 'or one that the migration wrote');
	$shop->is_level('item', 'id, a, b, n', 'and the new columns are level');

	my $error = $shop->failure(set('b = 4'), alter('DROP CONSTRAINT item_pkey, ADD PRIMARY KEY (id, b)'),
		'INSERT INTO item (id, b) VALUES (1, 5)');
	like($error, qr/55000.*has another key than \(id, b\)/, 'a new key stops the sync');
	$shop->here($error =~ /(ALTER TABLE.*?;)/);
	$shop->sync;
	like($shop->past('item_former', 'b', 1), qr/3 4$/, 'the former history has all up to then');
	$shop->is_level('item', 'id, a, b', 'and a new one begins');
}

{
	my $shop = new_shop();
	my $session = $shop->keep_syncing;
	$shop->there(
		set('a = 1'), alter('RENAME a TO units'), set('units = 2'), alter('DROP b, ADD d int DEFAULT 4'),
		set('units = 3'), 'CREATE TABLE later (id int PRIMARY KEY)', 'INSERT INTO later VALUES (1)');
	ok($shop->wait_for(q{count(*) = 2 FROM hevo.follows WHERE state = 'following'}),
		'a running sync finds a new table');
	$shop->is_level('item', 'id, units, d', 'and follows migrations');
	is($shop->past('item', 'units', 1), '0 1 2 3', 'with every change');
	$shop->here(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query ~ '^CALL'});
	$session->quit;
}

{
	my $shop = new_shop();
	$shop->sync(alter('DROP b, DROP c, ADD now int'));
	$shop->sync(set('a = 10, now = 20'), alter('DROP a'), alter('RENAME now TO a'), alter('ADD now int'));
	$shop->is_level('item', 'id, a, now', 'columns that shift into the same layout are copied');

	$shop->here('CREATE VIEW units AS SELECT a FROM item');
	my $error = $shop->failure(alter('ALTER a TYPE bigint'));
	like($error, qr/DROP VIEW public\.units/s, 'a view in the way is named');
	like($shop->here('SELECT state, reason FROM hevo.follows'), qr/^stopped\|./, 'which hevo.follows shows');
	is($shop->failure, $error, 'each time');
	$shop->here('DROP VIEW units');
	like($shop->sync(alter('ADD __hevo__is_active int')), qr/WARNING.*left out/, 'a reserved name is reported');
}

for my $replacement (alter('RENAME code TO pin'), 'CREATE TABLE copy (LIKE item INCLUDING ALL);
	INSERT INTO copy TABLE item; DROP TABLE item; ALTER TABLE copy RENAME TO item')
{
	my $shop = FollowTest->new($source, $follower,
		tables => 'CREATE TABLE item (id int PRIMARY KEY, a int, secret int); INSERT INTO item VALUES (1, 2, 3)');
	$shop->here(q{CREATE TYPE shape AS (id int, a int, secret int);
	              SELECT hevo.create_history('item', 'shape', '{id}', exclude => '{secret}')});
	$shop->sync;
	$shop->here('ALTER TABLE item RENAME a TO mine');
	$shop->sync(alter('RENAME secret TO code'));
	$shop->sync($replacement, 'DROP PUBLICATION everything; CREATE PUBLICATION everything FOR ALL TABLES');
	is($shop->here(q{SELECT after FROM hevo.changes('item')}), '{"id": 1, "mine": 2}',
		'exclusions and names outlast a new publication or table');
}

{
	my $shop = FollowTest->new($source, $follower,
		tables => 'CREATE TABLE item (id int PRIMARY KEY, a int, secret int); INSERT INTO item VALUES (1, 0, 3)');
	$shop->here(q{CREATE TYPE shape AS (id int, a int, secret int);
	              SELECT hevo.create_history('item', 'shape', '{id}', exclude => '{secret}')});
	$shop->sync;
	my $republish = 'DROP PUBLICATION everything; CREATE PUBLICATION everything FOR ALL TABLES';
	$shop->sync(set('a = 1'), alter('RENAME TO stock'), $republish);
	is($shop->past('item', 'a', 1), '0 1', 'a table that is renamed keeps its history in a new publication');
	$shop->sync('ALTER TABLE stock RENAME TO item');
	$shop->sync(alter('RENAME TO spare'), 'CREATE TABLE item (id int PRIMARY KEY, a int)', $republish);
	$shop->is_level('spare', 'id, a', 'unless another has taken its name');
	like($shop->attempt('SELECT secret FROM spare'), qr/42703/, 'and then it keeps its exclusions');

	like($shop->failure('UPDATE spare SET a = 2', 'ALTER TABLE spare ALTER id TYPE uuid USING md5(id::text)::uuid'),
		qr/42804.*rename public\.spare and sync again/s, 'a key that cannot take its new type stops the sync');
	$shop->here('ALTER TABLE spare RENAME TO spare_former');
	$shop->sync('UPDATE spare SET a = 3');
	$shop->is_level('spare', 'id, a', 'until its history is renamed');
	is($shop->past('spare_former', 'a', 1), '1 2', 'which has the changes up to then');
	like($shop->attempt('SELECT secret FROM spare'), qr/42703/, 'and passes its exclusions on');
}

{
	my $shop = FollowTest->new(
		$source, $follower, tables => q{
		CREATE TABLE item (id int PRIMARY KEY, a int, secret text); INSERT INTO item VALUES (1, 0, 's'), (2, 0, 's')});
	$shop->here(q{CREATE TYPE shape AS (id int, a int, secret text);
	              SELECT hevo.create_history('item', 'shape', '{id}', exclude => '{secret}')});
	$shop->sync;
	$shop->sync('CREATE TABLE twin (LIKE item INCLUDING ALL)', q{INSERT INTO twin VALUES (1, 10, 's')});
	$shop->sync(
		set('a = 1'), 'UPDATE twin SET a = 11',
		'BEGIN; ALTER TABLE item RENAME TO spare; ALTER TABLE twin RENAME TO item; COMMIT',
		'UPDATE spare SET a = 2', set('a = 12'), set('a = 13'));
	is($shop->past('item', 'a', 1), '0 1 12 13', 'a history has the changes of whichever table has its name');
	$shop->is_level($_, 'id, a', "after a swap, $_ is level") for qw(item spare);
	is($shop->past('twin', 'a', 1) . ', ' . $shop->here('SELECT count(*) FROM twin WHERE __hevo__is_active'),
		'10 11, 0', 'the history of the name that is gone is closed');
	like($shop->attempt("SELECT secret FROM $_"), qr/42703/, "an excluded column stays out of $_") for qw(item spare);
	like($shop->attempt('SELECT secret FROM twin'), qr/42703/, 'and leaves the interim history');

	$shop->sync('BEGIN; ALTER TABLE item RENAME TO t; ALTER TABLE spare RENAME TO item; ALTER TABLE t RENAME TO spare;
	             COMMIT', set('a = 3'));
	$shop->is_level($_, 'id, a', "when tables trade names, $_ is level") for qw(item spare);
	$shop->sync(alter('RENAME TO archive'));
	$shop->sync('CREATE TABLE item (id int PRIMARY KEY, a int)', 'INSERT INTO item VALUES (1, 4)');
	is($shop->past('item', 'a', 1), '0 1 12 13 3 4', 'a name can also be taken by a later sync');
	$shop->is_level('archive', 'id, a', 'and its former table gets a history');
}

{
	my $columns = 'id int, a int, seen int, code text, gone text, home jsonb';
	my $row = q{VALUES (1, 0, 0, 'hush', 'hush', '{"street": "hush", "town": "kept"}')};
	my $shop = FollowTest->new($source, $follower,
		tables => "CREATE TABLE item ($columns, PRIMARY KEY (id)); INSERT INTO item $row");
	$shop->here(
		qq{CREATE TYPE shape AS ($columns);
		   SELECT hevo.create_history('item', 'shape', '{id}', untracked => '{seen}', exclude => '{code, home.street}');
		   ALTER TABLE item DROP gone});
	$shop->sync;
	$shop->here('ALTER TABLE item RENAME home TO mine');
	$shop->sync(alter('RENAME code TO pin'));
	$columns =~ s/code/pin/;
	my $active = q{SELECT to_jsonb(h)::text ~ 'hush', home FROM %s h WHERE __hevo__is_active};
	my $remake = "DROP TABLE item; CREATE TABLE item ($columns, PRIMARY KEY (%s)); INSERT INTO item $row";

	$shop->here($shop->failure(sprintf($remake, 'pin')) =~ /(ALTER TABLE.*?;)/);
	like($shop->failure, qr/55000.*key \(pin\) has a column that its former history excludes/,
		'an excluded column does not get in as a key');
	$shop->sync(sprintf($remake, 'id, a'));
	$shop->sync(set('seen = 1'));
	is($shop->here(sprintf($active, 'item')), 'f|{"town": "kept"}', 'a table made with another key keeps exclusions');
	is($shop->past('item', 'seen', 1), '1', 'and untracked columns');

	$shop->sync("CREATE TABLE twin ($columns, PRIMARY KEY (id, seen))");
	$shop->sync('DROP TABLE item; ALTER TABLE twin RENAME TO item', "INSERT INTO item $row");
	is($shop->here(sprintf($active, 'twin')), 'f|{"town": "kept"}', 'as does one that brings its own history');
}

# The history's row differs from the old row that the source sends, and the other row has nothing to tell it by.
{
	my $shop = FollowTest->new(
		$source, $follower, tables => q{
		CREATE TYPE side AS ENUM ('left');
		CREATE TABLE seat (id int PRIMARY KEY DEFERRABLE, guest text, note text, side side, price int);
		ALTER TABLE seat REPLICA IDENTITY FULL;
		INSERT INTO seat VALUES (1, 'a', 'x', 'left', 1), (2, NULL, 'y', 'left', 1)});
	$shop->sync;
	for my $migration ('ALTER TABLE seat DROP note', 'ALTER TABLE seat ADD row int DEFAULT 7',
		'ALTER TABLE seat ALTER price TYPE int USING price * 2', q{ALTER TYPE side RENAME VALUE 'left' TO 'port'})
	{
		$shop->sync($migration, 'UPDATE seat SET id = 3 - id', 'UPDATE seat SET id = 3 - id');
		is($shop->here('SELECT count(*) FROM seat WHERE __hevo__marked_deleted'), 0,
			"keys change places with no record lost after $migration");
	}
	$shop->is_level('seat', 'id, guest, side, price, row', 'and end as in the source');
}

# Each of these leaves the catalog as it was, or nearly so.
my $partitioned = 'CREATE TABLE item (id int PRIMARY KEY, a int) PARTITION BY LIST (id);
                   CREATE TABLE one PARTITION OF item FOR VALUES IN (1)';
my $plain = 'CREATE TABLE item (id int PRIMARY KEY, a int); ALTER TABLE item REPLICA IDENTITY FULL';
for (
	[   'a partition comes and goes', $partitioned, 'ALL TABLES WITH (publish_via_partition_root)',
		'CREATE TABLE two PARTITION OF item FOR VALUES IN (2)', 'INSERT INTO item VALUES (2, 0)', 'DROP TABLE two'
	],
	[   'a table leaves its schema for a while', "$plain; CREATE SCHEMA away", 'TABLES IN SCHEMA public',
		alter('SET SCHEMA away'), 'UPDATE away.item SET a = 1', 'ALTER TABLE away.item SET SCHEMA public'
	],
	[   'a table has no key for a while', $plain, 'ALL TABLES',
		alter('DROP CONSTRAINT item_pkey'), 'INSERT INTO item VALUES (1, 1)', 'DELETE FROM item WHERE a = 1',
		alter('ADD PRIMARY KEY (id)')
	],
	[   'a row is updated while another has its key', $plain =~ s/KEY/KEY INITIALLY DEFERRED/r, 'ALL TABLES',
		'INSERT INTO item VALUES (2, 5)',
		'BEGIN; UPDATE item SET id = 2 WHERE a = 0; UPDATE item SET a = 6 WHERE a = 5;
		 UPDATE item SET id = 1 WHERE a = 6; COMMIT'
	])
{
	my ($name, $tables, $publish, @statements) = @$_;
	next if $publish =~ /SCHEMA/ && $source->pg_version < 15;
	my $shop = FollowTest->new($source, $follower, tables => "$tables; INSERT INTO item VALUES (1, 0)",
		publish => $publish);
	$shop->sync;
	$shop->sync(@statements);
	$shop->is_level('item', 'id, a', $name);
}

{
	my $shop = new_shop();
	my $session = $shop->keep_syncing;
	$shop->here('TRUNCATE item');
	$shop->there(set('a = 1'));
	ok($shop->wait_for('count(*) = 2 FROM item WHERE __hevo__is_active'), 'a running sync mends a truncated history');
	$shop->here(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query ~ '^CALL'});
	$session->quit;
}

# A copy waits for the open transaction, which truncates the table only then.
{
	my $shop = new_shop();
	my $session = $source->background_psql($shop->{from}, on_error_stop => 0);
	$shop->there('TRUNCATE item; INSERT INTO item VALUES (3)');
	$session->query_until(
		qr/started/, q{\echo started
		DO $$ BEGIN LOOP
		    PERFORM txid_current();
		    WHILE NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted) LOOP
		        PERFORM pg_sleep(0.01);
		    END LOOP;
		    TRUNCATE item; INSERT INTO item VALUES (3); COMMIT;
		END LOOP; END $$;
		});
	$source->poll_query_until($shop->{from}, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
	like($shop->failure, qr/55006.*public\.item is still to be copied/, 'a table that is never at rest fails the sync');
	is($shop->here('SELECT state FROM hevo.follows'), 'mending', 'and waits for the next');
	$shop->there(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query ~ '^DO'});
	$session->quit;
	$shop->sync;
	is($shop->here('SELECT state FROM hevo.follows'), 'following', 'which copies it');
}

done_testing();
