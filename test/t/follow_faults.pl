# hevo.sync loses nothing to kills, crashes and lost slots, and reports a source that is down or stalls.
use strict;
use warnings FATAL => 'all';

use FollowTest;
use HevoTest;
use IPC::Run;
use Test::More;
use Time::HiRes qw(sleep time);

my $source = start_source('synchronous_commit = off');
# A commit here stays in memory for long, unless the sync flushes it.
my $follower = start_follower("synchronous_commit = off\nwal_writer_delay = 10s");
srand($ENV{SEED} // 1);

sub signal_sync
{
	my ($shop, $function) = @_;
	return $shop->here("SELECT $function(pid) FROM pg_stat_activity WHERE query ~ '^CALL' AND state = 'active'");
}

sub crash
{
	my ($node) = @_;
	$node->stop('immediate');
	$node->start;
	return;
}

{
	my $shop = FollowTest->new(
		$source, $follower, tables => q{
		CREATE TABLE branch AS SELECT id, 0 AS balance FROM generate_series(1, 2) id;
		CREATE TABLE account AS SELECT id, 0 AS balance FROM generate_series(1, 3000) id;
		CREATE TABLE payment (id serial PRIMARY KEY, balance int);
		ALTER TABLE branch ADD PRIMARY KEY (id);
		ALTER TABLE account ADD PRIMARY KEY (id)});
	my $script = $source->basedir . '/payment.sql';
	PostgreSQL::Test::Utils::append_to_file(
		$script, q{
		\set id random(1, 3000)
		BEGIN;
		INSERT INTO payment (balance) VALUES (:id);
		UPDATE account SET balance = balance + :id WHERE id = :id;
		UPDATE branch SET balance = balance + :id WHERE id = :id % 2 + 1;
		COMMIT;});
	my $start_writers = sub {
		IPC::Run::start([ 'pgbench', '-n', '-c3', '-R500', '-T180', '-f', $script, $source->connstr($shop->{from}) ],
			'&>', \my $output);
	};
	my $start_sync = sub {
		IPC::Run::start([ 'psql', '-X', '-c', "CALL hevo.sync('shop', '3 minutes', $_[0])",
			$follower->connstr($shop->{to}) ],
			'&>', \my $output);
	};
	my $writers = $start_writers->();

	# The first copy is held in its second table, and cut off there.
	$shop->here(
		q{
		CREATE TYPE shape AS (id int, balance int);
		SELECT hevo.create_history(name, 'shape', '{id}') FROM unnest('{branch, account}'::text[]) name;
		ALTER TABLE account ADD CHECK (id <> 2500 OR pg_advisory_xact_lock_shared(1) IS NOT NULL)});
	my $gate = $follower->background_psql($shop->{to});
	$gate->query_safe('SELECT pg_advisory_lock(1)');
	my $sync = $start_sync->('false');
	wait_for_gate($follower);
	is($shop->here('SELECT history, rows_read > 0 FROM hevo.progress'), 'account|t', 'hevo.progress shows a copy');
	like($shop->attempt("CALL hevo.$_('shop')"), qr/55006.*running already/, "$_ is refused meanwhile")
	  for qw(sync unfollow);
	signal_sync($shop, 'pg_terminate_backend');
	$sync->finish;
	$gate->quit;
	is($shop->here(q{SELECT string_agg(state, ' ' ORDER BY history) FROM hevo.follows}), 'following copying copying',
		'a copy that is cut off keeps the tables that it has finished');
	$shop->sync;
	is($shop->copies('branch'), 1, 'and resumes with the others');

	for my $fault (qw(kill follower recopy source kill follower))
	{
		$sync = $start_sync->($fault eq 'recopy' ? 'true' : 'false');
		$shop->wait_for(q{count(*) = 1 FROM pg_stat_activity WHERE query ~ '^CALL' AND state = 'active'}) or die;
		sleep rand 0.5;
		if ($fault eq 'follower') { crash($follower); }
		elsif ($fault eq 'source') { crash($source); $writers->finish; $writers = $start_writers->(); }
		else { signal_sync($shop, 'pg_terminate_backend'); }
		$sync->finish;
	}
	$writers->kill_kill;
	$source->poll_query_until('postgres', q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name !~ 'hevo'
	                                        AND backend_type = 'client backend' AND pid <> pg_backend_pid()});
	$shop->sync;
	$shop->is_level($_, 'id, balance', "after kills and crashes, $_ is exact") for qw(branch account payment);
	is($shop->here(q{SELECT count(*) FILTER (WHERE label ~ 'gap'), sum(duplicates) FROM hevo.loads}),
		'0|0', 'with no gap, and no change twice');
	is( $shop->here(
			q{
			SELECT count(*), count(*) FILTER (WHERE (SELECT sum(balance) FROM account h
				WHERE hevo.valid_at(h, at)) = ALL (
			    VALUES ((SELECT sum(balance) FROM branch h WHERE hevo.valid_at(h, at))),
			           ((SELECT sum(balance) FROM payment h WHERE hevo.valid_at(h, at)))))
			FROM (SELECT __hevo__valid_from FROM payment
				WHERE __hevo__valid_from >= (SELECT min(__hevo__valid_from) FROM account)
			      ORDER BY random() LIMIT 100) sample (at)}),
		'100|100', 'and the tables agree at every instant');
	$shop->here(q{CALL hevo.unfollow('shop')});
	is($shop->slots . $shop->here('SELECT count(*) FROM hevo.follows; SELECT count(*) FROM hevo.histories'),
		"00\n3", 'unfollow drops the slot, and leaves the histories');
}

my $shop = FollowTest->new($source, $follower,
	tables => 'CREATE TABLE item (id int PRIMARY KEY, stock int); INSERT INTO item VALUES (1, 0)');
$shop->sync;
my $slot = $shop->here('SELECT slot FROM hevo.follows');
my $restock = 'UPDATE item SET stock = stock + 1';

sub wait_for_free_slots
{
	$source->poll_query_until('postgres', 'SELECT NOT bool_or(active) FROM pg_replication_slots') or die;
	return;
}

sub leave_log_behind
{
	$source->safe_psql('postgres', 'SELECT txid_current(); SELECT pg_switch_wal(); CHECKPOINT;' x 2);
	return;
}

{
	leave_log_behind();
	my $then = $shop->there('SELECT pg_current_wal_lsn()');
	$shop->sync('CHECKPOINT') for 1 .. 2;
	is($shop->there(qq{SELECT confirmed_flush_lsn > '$then', restart_lsn >= '$then' FROM pg_replication_slots}),
		't|t', 'the slot advances while the tables are idle');

	my %faults = (
		'is gone' => sub { $shop->there("SELECT pg_drop_replication_slot('$slot')") },
		'is ahead' => sub { $shop->there('CHECKPOINT',
			"SELECT pg_replication_slot_advance('$slot', pg_current_wal_lsn())") },
		'is invalid' => sub {
			$shop->there('ALTER SYSTEM SET max_slot_wal_keep_size = 0', 'SELECT pg_reload_conf()');
			leave_log_behind() until $shop->there('SELECT wal_status FROM pg_replication_slots') eq 'lost';
			$shop->there('ALTER SYSTEM RESET max_slot_wal_keep_size', 'SELECT pg_reload_conf()');
		},
		'was replaced' =>
		  sub { $shop->there('DROP PUBLICATION everything', 'CREATE PUBLICATION everything FOR ALL TABLES') });
	for my $fault (sort keys %faults)
	{
		wait_for_free_slots();
		$shop->there($restock);
		$faults{$fault}->();
		like($shop->sync, qr/WARNING.*gap: .*$fault/, "a warning tells that the slot or its source $fault");
		is($shop->here("SELECT count(*) FROM hevo.loads WHERE label ~ 'gap: .*$fault'"), 1, 'and so does hevo.loads');
	}
	$shop->sync($restock);
	is($shop->past('item', 'stock', 1) . ', ' . $shop->slots, '0 1 2 3 4 5, 1', 'each is mended, and the past is kept');
}

{
	my $dump = $follower->basedir . '/dump.sql';
	$follower->command_ok([ 'pg_dump', '--file', $dump, $shop->{to} ], 'a follow is dumped');
	$follower->safe_psql('postgres', 'CREATE DATABASE restored TEMPLATE template0');
	$follower->safe_psql('restored', "\\i $dump");
	$follower->backup('files');
	my $clone = PostgreSQL::Test::Cluster->new('clone');
	$clone->init_from_backup($follower, 'files');
	$clone->start;
	$shop->there($restock, $restock);
	for my $copy (bless({ %$shop, to => 'restored' }, 'FollowTest'),
		bless({ %$shop, follower => $clone }, 'FollowTest'))
	{
		like($copy->sync, qr/WARNING.*$slot.*WARNING.*this database is a copy/s, 'a copy of this database knows it');
		is($copy->past('item', 'stock', 1) . ', ' . $shop->slots, '0 1 2 3 4 5 7, 2',
			'and follows by a slot of its own');
		$copy->here(q{CALL hevo.unfollow('shop')});
	}
	$clone->stop('immediate');
	is($shop->sync . $shop->past('item', 'stock', 1), '0 1 2 3 4 5 6 7', 'the original misses nothing');
}

{
	my $hasty = q{SET hevo.source_timeout = '1s';};
	my ($postmaster) = split /\n/, PostgreSQL::Test::Utils::slurp_file($source->data_dir . '/postmaster.pid');
	kill 'STOP', $postmaster;
	my $stalled = $shop->attempt("$hasty CALL hevo.sync('shop')");
	my $canceled = $shop->attempt(q{SET statement_timeout = 100; CALL hevo.sync('shop')});
	kill 'CONT', $postmaster;
	like($stalled, qr/08001.*did not answer/s, 'a login that stalls times out');
	like($canceled, qr/57014/, 'or is canceled');

	my $session = $follower->background_psql($shop->{to}, on_error_stop => 0);
	start_statement($session, "$hasty CALL hevo.sync('shop', '3 minutes')");
	$source->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_replication WHERE state = 'streaming'});
	my $sender = $shop->there('SELECT active_pid FROM pg_replication_slots');
	kill 'STOP', $sender;
	my $state = finish_statement($session);
	kill 'CONT', $sender;
	is($state, '08006', 'so does a stream');
	is($session->query_safe(q{CALL hevo.sync('shop')}), '', 'after which the session can sync again');

	my $writer = $source->background_psql($shop->{from});
	$writer->query_safe("BEGIN; $restock");
	like($shop->attempt("$hasty SET statement_timeout = 1800; CALL hevo.sync('shop', recopy => true)"),
		qr/waiting for a transaction.*57014/s, 'a copy waits for open transactions, and says so');
	$writer->query_safe('COMMIT');
	$writer->quit;
	$session->quit;

	$session = $shop->keep_syncing;
	$source->stop('fast');
	is(finish_statement($session), '08006', 'a running sync lets the source shut down');
	$session->quit;
	like($shop->attempt("CALL hevo.$_('shop')"), qr/08001.*could not connect to server "origin"/,
		"$_ reports that it is down")
	  for qw(sync unfollow);
	$source->start;
	$shop->sync;
	$shop->is_level('item', 'id, stock', 'and nothing was lost');
	$shop->here('DROP SERVER origin CASCADE');
	like($shop->attempt(q{CALL hevo.unfollow('shop')}), qr/^[^\n]*WARNING.*pg_drop_replication_slot\('$slot'\)/s,
		'without its server, unfollow names the slot that stays');
}

done_testing();
