# A long run of inserts hands its index entries to a parallel worker. A fault in either process undoes the whole load.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use Test::More;

my $node = start_node('index_worker');
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION amcheck;
	CREATE VIEW batch AS SELECT id, 'pro' AS plan, id AS seats FROM generate_series(1, 60000) id;
	SELECT hevo.create_history('plans', 'batch', '{id}');
	CREATE UNIQUE INDEX ON plans (seats);});
my $before = stored_state($node);
my $load = q{SELECT FROM hevo.load('plans', 'batch', '2024-01-01')};
my $worker = q{FROM pg_stat_activity WHERE backend_type = 'parallel worker'};
my ($loader, $rival);

# The worker waits to learn whether a rival's row, which has the same number of seats, will commit.
sub hold_worker
{
	$rival->query_safe(
		q{BEGIN;
		  SET LOCAL hevo.allow_edits = on;
		  INSERT INTO plans (id, seats, __hevo__valid_from, __hevo__valid_to, __hevo__is_active, __hevo__marked_deleted)
		  VALUES (0, 30000, now(), now(), false, true)});
	start_statement($loader, $load);
	$node->poll_query_until('postgres', "SELECT wait_event = 'transactionid' $worker") or die 'no worker waits';
	return;
}

sub connect_sessions
{
	($loader, $rival) = map { $node->background_psql('postgres', on_error_stop => 0) } 1, 2;
	return;
}

connect_sessions();
hold_worker();
$node->stop('immediate');
$_->{run}->kill_kill for $loader, $rival;
$node->start;
is(stored_state($node), $before, 'a crash leaves every table as it was');

connect_sessions();
for my $case ([ 'canceling the load', 'pg_cancel_backend(leader_pid)', '57014' ],
	[ 'ending the worker', 'pg_terminate_backend(pid)', '57P01' ])
{
	my ($fault, $call, $state) = @$case;
	hold_worker();
	$node->safe_psql('postgres', "SELECT $call $worker");
	is(finish_statement($loader), $state, "$fault stops it");
	$rival->query_safe('ROLLBACK');
	is(stored_state($node), $before, "$fault leaves every table as it was");
	is($node->safe_psql('postgres', "SELECT count(*) $worker"), 0, "$fault leaves no worker");
}

hold_worker();
$rival->query_safe('COMMIT');
is(finish_statement($loader), '23505', 'a unique violation that the worker meets fails the load');
$node->safe_psql('postgres', 'SET hevo.allow_edits = on; DELETE FROM plans WHERE id = 0');

hold_worker();
$rival->query_safe('ROLLBACK');
is(finish_statement($loader), '00000', 'the same session then loads the batch');
$node->stop('immediate');
$_->{run}->kill_kill for $loader, $rival;
$node->start;
is( $node->safe_psql(
		'postgres', q{
		SELECT (SELECT count(*) FROM plans), count(bt_index_check(indexrelid, heapallindexed => true))
		FROM pg_index WHERE indrelid = 'plans'::regclass}),
	'60000|2',
	'and after a crash both indexes have an entry for every row');

done_testing();
