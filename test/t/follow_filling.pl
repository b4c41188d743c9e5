# Values that only a copy can tell are dated from the first change that showed them. Histories cover what they know.
use strict;
use warnings FATAL => 'all';

use FollowTest;
use Test::More;

my $source = start_source();
my $follower = start_follower();

# The values of all records once the change that set `stock` to this had happened.
sub values_at
{
	my ($shop, $column, $stock) = @_;
	return $shop->here(
		"SELECT string_agg(coalesce(($column)::text, '-'), ' ' ORDER BY id) FROM item h
		 WHERE hevo.valid_at(h, (SELECT min(__hevo__valid_from) FROM item WHERE stock = $stock))");
}

sub stock { return "UPDATE item SET stock = $_[0] WHERE id = " . ($_[1] // 1); }

{
	my $shop = FollowTest->new($source, $follower,
		tables => 'CREATE TABLE item (id int PRIMARY KEY, stock int); INSERT INTO item SELECT generate_series(1, 4), 0');
	$shop->sync;
	$shop->sync(
		stock(1), 'ALTER TABLE item ADD shelf int DEFAULT 5', stock(2),
		q{ALTER TABLE item ADD tags text[] DEFAULT '{a,"b c"}'}, stock(3),
		'UPDATE item SET shelf = 6 WHERE id = 2', 'DELETE FROM item WHERE id = 3');
	is(values_at($shop, 'shelf', 1), '- - - -', 'a default is not there before its column');
	is(values_at($shop, 'shelf', 2), '5 5 5 5', 'but from the first change, also in rows that later change or go');
	is(values_at($shop, 'tags[2]', 2) . ', ' . values_at($shop, 'tags[2]', 3),
		'- - - -, b c b c b c b c', 'each column has its own first change');
	is($shop->past('item', 'shelf', 4), '- 5 5', 'and the copy adds no version');

	$shop->sync(stock(4), 'ALTER TABLE item ALTER shelf TYPE int USING shelf * 10', stock(5), stock(6));
	is(values_at($shop, 'shelf', 4) . ', ' . values_at($shop, 'shelf', 5), '5 6 5, 50 60 50',
		'the same goes for values that USING makes');
	$shop->sync('ALTER TABLE item ADD serial_number int GENERATED ALWAYS AS IDENTITY', stock(7));
	is(values_at($shop, 'serial_number > 0', 7), 'true true true', 'and for a default that is not constant');
	$shop->sync(q{ALTER TABLE item ALTER tags DROP DEFAULT, ALTER tags TYPE int USING id}, stock(8));
	is(values_at($shop, q{concat(tags_former, '/', tags)}, 8), '/1 /2 /4', 'and for a column that begins anew');
	$shop->is_level('item', 'id, stock, shelf, serial_number, tags', 'the history is level and sound');
	is($shop->here(q{SELECT count(*) FROM hevo.status, unnest(covers)}), 1, 'and covers all that time');
}

SKIP:
{
	skip 'row filters came with PostgreSQL 15', 2 if $source->pg_version < 15;
	my $shop = FollowTest->new(
		$source, $follower,
		publish => 'TABLE item WHERE (id < 10)',
		tables => q{
		CREATE TABLE item (id int PRIMARY KEY, stock int, note text);
		ALTER TABLE item ALTER note SET STORAGE EXTERNAL;
		INSERT INTO item SELECT i, 0, repeat('x', 1000 * i) FROM generate_series(11, 12) i});
	$shop->sync;
	$shop->sync('UPDATE item SET id = 1 WHERE id = 11', stock(1), 'UPDATE item SET id = 2 WHERE id = 12', stock(2, 2));
	is($shop->past('item', 'length(note)', 1), '11000 11000', 'a row that enters a filter has its large value at once');
	is(values_at($shop, 'length(note)', 1) . ', ' . $shop->past('item', 'length(note)', 2),
		'11000, 12000 12000', 'each from its own entry');
}

{
	my $shop = FollowTest->new(
		$source, $follower,
		publish => 'TABLE item, other',
		tables => q{
		CREATE TABLE item (id int PRIMARY KEY, stock int) PARTITION BY LIST (id);
		CREATE TABLE one PARTITION OF item FOR VALUES IN (1);
		CREATE TABLE two PARTITION OF item FOR VALUES IN (2);
		CREATE TABLE other (id int PRIMARY KEY);
		INSERT INTO item VALUES (1, 0), (2, 0)});
	my %instants;
	my $note = sub { $instants{ $_[0] } = $shop->there(q{DO 'BEGIN END'}, 'SELECT clock_timestamp()', q{DO 'BEGIN END'}) };
	my $history = sub { my ($name) = @_; join ' ', grep { $shop->covers($name, $instants{$_}) } sort keys %instants };
	$note->('a');
	$shop->sync;
	$note->('b');
	is($history->('item'), '', 'a history covers nothing before its copy, or after its last sync');
	$shop->sync('VACUUM FULL item');
	is($history->('item'), 'b', 'but what lies between, also across a copy that changed nothing');
	$note->('c');
	$shop->sync('TRUNCATE two');
	is($history->('item') . ', ' . $history->('other'), 'b, b c', 'not the time in which rows went unseen');
	$note->('d');
	$shop->sync(
		'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()');
	$note->('e');
	$shop->sync;
	$shop->sync('ALTER PUBLICATION everything DROP TABLE other');
	$note->('f');
	$shop->sync;
	$shop->here(q{CALL hevo.unfollow('shop')});
	$note->('g');
	is($history->('item') . ', ' . $history->('other'), 'b e f, b c e', 'nor a gap, nor what comes after its end');
}

{
	my $shop = FollowTest->new($source, $follower, tables => 'CREATE TABLE item (id int PRIMARY KEY)');
	$shop->sync;
	my $reader = $follower->background_psql($shop->{to});
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	my $instant = $shop->there('INSERT INTO item VALUES (1)', 'SELECT clock_timestamp()');
	$shop->sync('INSERT INTO item VALUES (2)');
	ok($shop->covers('item', $instant), 'a sync covers the time before it');
	is($reader->query_safe("SELECT covers @> '$instant'::timestamptz FROM hevo.status"),
		'f', 'but not for a snapshot that does not see it');
	$reader->quit;
}

done_testing();
