# hevo.sync copes with what happens to the source: replication origins, a failover, locks and a host that is silent.
use strict;
use warnings FATAL => 'all';

use FollowTest;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils;
use Test::More;

my $source = start_source();
my $follower = start_follower();

# Transaction ids from a later epoch, which the log leaves out.
$source->stop;
{
	local $ENV{PATH} = $ENV{HEVO_SOURCE_PREFIX} ? "$ENV{HEVO_SOURCE_PREFIX}/bin:$ENV{PATH}" : $ENV{PATH};
	command_ok([ 'pg_resetwal', '--epoch=3', $source->data_dir ], 'the source is old');
}
$source->start;

my $shop = FollowTest->new(
	$source, $follower,
	publish => 'TABLE item' . ($source->pg_version >= 15 ? ' WHERE (id > 0)' : ''),
	tables => q{CREATE TABLE item (id int PRIMARY KEY, stock int); INSERT INTO item VALUES (1, 0);
	            CREATE TABLE unpublished (n int)});
$shop->here(q{CALL hevo.unfollow('shop'); SELECT hevo.follow('shop', 'origin', 'everything', audit => true)});
$shop->sync;

my $restock = 'UPDATE item SET stock = stock + 1';
sub has_every_version
{
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($shop->past('item', 'stock', 1), join(' ', 0 .. $shop->there('SELECT stock FROM item')), $_[0]);
}

my $transaction = $shop->there("$restock RETURNING txid_current()");
$shop->sync;
is($shop->here('SELECT __hevo__transaction, __hevo__transaction::bigint >> 32 FROM item WHERE __hevo__is_active'),
	"$transaction|3", "under audit, a version has the whole id of the source's transaction");

$shop->there(q{SELECT pg_replication_origin_create('tool')});
for my $time ('', q{now() - interval '1 day'}, q{now() + interval '1 day'}, q{'2020-01-01'})
{
	my $replayed = $time ? "BEGIN; SELECT pg_replication_origin_xact_setup('0/1', $time); $restock; COMMIT" : $restock;
	$shop->there($restock);
	$shop->there(q{SELECT pg_replication_origin_session_setup('tool')}, ($replayed) x 3,
		'SELECT pg_replication_origin_session_reset()');
	$shop->sync($restock, $restock);
	has_every_version("transactions of an origin whose time is " . ($time || 'zero') . ' keep their versions');
}
is($shop->here('SELECT max(__hevo__valid_from) < now(), bool_and(source_time < now()) FROM item, hevo.follows'),
	't|t', 'and none is ahead of the clock');

{
	my $migration = $source->background_psql($shop->{from}, on_error_stop => 0);
	$migration->query_until(qr/locked/, "BEGIN; LOCK item;\n\\echo locked\nSELECT pg_sleep(1.5); $restock; COMMIT;\n");
	unlike($shop->attempt(q{SET hevo.source_timeout = '1s'; CALL hevo.sync('shop')}),
		qr/ERROR/, 'a lock in the source is waited for');
	$migration->quit;
}

{
	my $directory = PostgreSQL::Test::Utils::tempdir_short();
	my $silent = IO::Socket::UNIX->new(Local => "$directory/.s.PGSQL." . $source->port, Listen => 5) or die $!;
	my $host = $source->host;
	$shop->here("ALTER SERVER origin OPTIONS (SET host '$directory,$host', connect_timeout '1')");
	$shop->sync($restock);
	has_every_version('connect_timeout applies to each host');
	$shop->here("ALTER SERVER origin OPTIONS (SET host '$host', DROP connect_timeout)");
}

my $fill = 'INSERT INTO unpublished SELECT generate_series(1, 10000)';
$shop->sync(($fill, 'CHECKPOINT') x 3);
is($shop->there('SELECT confirmed_flush_lsn - restart_lsn < 100000 FROM pg_replication_slots'),
	't', 'the source need not keep the log that a sync has loaded');

$shop->sync($restock, 'ALTER PUBLICATION everything RENAME TO resting', $restock,
	'ALTER PUBLICATION resting RENAME TO everything');
has_every_version('a publication that had another name is mended, after the changes from before');

# A copy of the data directory has the slot, as a standby may.
sub fail_over
{
	my ($name, @lost) = @_;
	$source->stop;
	$source->backup_fs_cold($name);
	if (@lost)
	{
		$source->start;
		$shop->sync(@lost);
		$source->stop;
	}
	my $standby = PostgreSQL::Test::Cluster->new($name, install_path => $ENV{HEVO_SOURCE_PREFIX});
	$standby->init_from_backup($source, $name);
	$standby->set_standby_mode;
	$standby->start;
	$standby->promote;
	$shop->here("ALTER SERVER origin OPTIONS (SET port '" . $standby->port . "')");
	$shop->{source} = $source = $standby;
	return $shop->sync($restock, $fill, $fill);
}

is(fail_over('complete'), '', 'a failover that loses no commit goes unremarked');
has_every_version('and leaves no gap');
like(fail_over('lagging', $fill, 'INSERT INTO item VALUES (2, 0)'), qr/WARNING.*gap.*failed over/,
	'one that loses commits is noticed');
$shop->is_level('item', 'id, stock', 'and mended');

done_testing();
