# What a sync cannot load stops it just before that transaction, and recopy gets past it.
use strict;
use warnings FATAL => 'all';

use FollowTest;
use Test::More;

my $source = start_source();
my $follower = start_follower();
my $shop = FollowTest->new(
	$source, $follower, tables => q{
	CREATE TABLE item (id int PRIMARY KEY, stock int, note text); INSERT INTO item VALUES (1, 0);
	CREATE TABLE other (id int PRIMARY KEY, stock int); INSERT INTO other VALUES (1, 0)});
$shop->sync;

sub restock { return map { "BEGIN; UPDATE other SET stock = $_; UPDATE item SET stock = $_; COMMIT" } @_; }
sub states { return $shop->here(q{SELECT string_agg(state, ' ' ORDER BY source_table) FROM hevo.follows}); }
sub recopy { return $shop->attempt(($_[0] // '') . q{; CALL hevo.sync('shop', recopy => true)}); }

$shop->here('ALTER TABLE item ADD CHECK (stock NOT IN (4, 7, 9))');
like($shop->failure(restock(1 .. 6)), qr/23514.*recopy => true/s, 'a change that cannot be loaded stops the sync');
is(states(), 'stopped following', 'which hevo.follows shows');
is($shop->past('item', 'stock', 1) . ', ' . $shop->past('other', 'stock', 1),
	'0 1 2 3, 0 1 2 3', 'all tables have the transactions before it');
like(recopy(), qr/^(?!.*ERROR).*WARNING.*public\.item has a gap/s, 'recopy gets past it');
is($shop->past('item', 'stock', 1) . ', ' . $shop->past('other', 'stock', 1),
	'0 1 2 3 6, 0 1 2 3 4 5 6', 'with a gap in that table alone');
is(states() . $shop->here(q{SELECT count(*) FROM hevo.loads WHERE label ~ 'gap'}),
	'following following1', 'which stays in the log');

$shop->there(restock(7, 8));
unlike(recopy(), qr/ERROR/, 'also where no sync has met the change before');
$shop->there(restock(9));
like(recopy() . states(), qr/23514.*stopped mending$/s, 'a row that the table still has stops its copy');
$shop->sync(restock(10));
$shop->is_level('item', 'id, stock', 'until it is gone');

$shop->here('CREATE TABLE shelf (stock int PRIMARY KEY); INSERT INTO shelf VALUES (20), (22);
             ALTER TABLE other ADD FOREIGN KEY (stock) REFERENCES shelf INITIALLY DEFERRED NOT VALID');
like($shop->failure(restock(20, 21, 22)) . states(), qr/23503.*stopped$/s,
	'a deferred constraint stops it too');
$shop->here('DROP TABLE shelf CASCADE');
$shop->sync;
like($shop->past('other', 'stock', 1), qr/20 21 22$/, 'and nothing is lost by that');

$shop->here(q{CREATE FUNCTION tenant() RETURNS trigger LANGUAGE plpgsql
              AS 'BEGIN PERFORM current_setting(''app.tenant''); RETURN NULL; END';
              CREATE CONSTRAINT TRIGGER tenant AFTER INSERT ON other INITIALLY DEFERRED
              FOR EACH ROW EXECUTE FUNCTION tenant()});
like($shop->failure(restock(23, 24, 22)), qr/^(?!.*WARNING).*42704.*recopy => true/s,
	'as does one whose error has the code of a missing publication');
$shop->here('DROP FUNCTION tenant CASCADE');
$shop->sync;
like($shop->past('other', 'stock', 1), qr/22 23 24 22$/, 'with no change given up');

my %past_limit = (
	'maintenance_work_mem = 1024' => q{FOR i IN 1..1200 LOOP UPDATE item SET note = repeat('x', 1000) || i; END LOOP},
	'temp_file_limit = 0' => q{FOR i IN 1..20 LOOP UPDATE item SET note = repeat('x', 1000000 * (20 - i) / 10); END LOOP});
for my $limit (sort keys %past_limit)
{
	$shop->there("DO \$\$ BEGIN $past_limit{$limit}; END \$\$");
	like($shop->attempt("SET $limit; CALL hevo.sync('shop')") . states(), qr/ERROR:  5[34].*stopped/s,
		"a transaction past $limit stops the sync");
	like(recopy("SET $limit"), qr/^(?!.*ERROR).*gap/s, 'and recopy gets past it');
	$shop->is_level('item', 'id, stock, note', 'to the present rows');
}

like($shop->failure(restock(11), 'ALTER TABLE other DROP CONSTRAINT other_pkey', 'INSERT INTO other VALUES (2, 0)'),
	qr/55000.*public\.other has lost its key/, 'a table that loses its key stops the sync');
is(states(), 'following stopped', 'and is shown so');
$shop->sync('ALTER TABLE other ADD PRIMARY KEY (id)', restock(12));
like($shop->past('other', 'stock', 1), qr/22 11 12$/, 'until it has one again');
$shop->is_level('other', 'id, stock', 'with nothing lost');
$shop->sync(
	'ALTER TABLE other DROP CONSTRAINT other_pkey, ALTER id DROP NOT NULL, REPLICA IDENTITY FULL',
	'INSERT INTO other VALUES (NULL, 0)',
	'UPDATE other SET id = 3 WHERE id IS NULL',
	'ALTER TABLE other ADD PRIMARY KEY (id)');
$shop->is_level('other', 'id, stock', 'also if the key was NULL meanwhile');

$shop->here('ALTER TABLE item ADD CONSTRAINT unlucky CHECK (stock <> 13)');
like($shop->failure(restock(13), 'DROP TABLE item'), qr/23514/, 'a change of a table that is gone stops it too');
$shop->here('ALTER TABLE item DROP CONSTRAINT unlucky');
$shop->sync;
like($shop->past('item', 'stock', 1), qr/12 13$/, 'only until it can be loaded');
is(states() . $shop->here('SELECT count(*) FROM item WHERE __hevo__is_active'),
	'unpublished following0', 'and then its records are closed');

done_testing();
