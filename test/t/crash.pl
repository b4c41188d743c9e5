# A crash keeps every committed load, with what it remembers, and nothing of one that was running.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use Test::More;

my $node = start_node('crash', "maintenance_work_mem = 1MB\nmax_prepared_transactions = 2");
create_sample($node, 20000);
my $before = stored_state($node);

for my $phase ('reading', 'writing')
{
	my $gate = close_gate($node, $phase);
	my $loader = $node->background_psql('postgres', on_error_stop => 0);
	start_statement($loader, q{SELECT FROM hevo.load('plans', 'batch')});
	wait_for_gate($node);
	# So that recovery replays the unfinished load's writes.
	$node->safe_psql('postgres', 'SELECT pg_switch_wal()');
	$node->stop('immediate');
	$_->{run}->kill_kill for $loader, $gate;

	$node->start;
	is(stored_state($node), $before, "a crash while $phase leaves every table as it was");
}

$node->safe_psql('postgres', q{SELECT FROM hevo.load('plans', 'batch')});
my $loaded = stored_state($node);
$node->stop('immediate');
$node->start;
is(stored_state($node), $loaded, 'a committed load survives a crash');
is(versions_of($node, 'plans'), versions_of($node, 'expected'), 'and sending the batch again gave the right rows');

$node->safe_psql('postgres', 'CREATE EXTENSION amcheck');
is( $node->safe_psql(
		'postgres', q{
		SELECT count(bt_index_check(indexrelid, heapallindexed => true)) FROM pg_index
		WHERE indrelid::regclass::text ~ '^(plans|hevo_internal.memory_)'}),
	3,
	'the indexes of the history and the memo tables match their rows');

# A load of one key locks it in another way than a load of several.
sub load_keys
{
	my ($keys, $day) = @_;
	return "SELECT FROM hevo.load('plans', at => '$day', query => 'SELECT unnest(ARRAY[$keys]) id');";
}
$node->safe_psql('postgres', 'BEGIN;' . load_keys($_, '2025-01-01') . "PREPARE TRANSACTION '$_'") for '-1', '-2, -3';
$node->stop('immediate');
$node->start;
for my $case ([ -1, 'waits' ], [ -2, 'waits' ], [ -5, 'goes on' ])
{
	my ($key, $expected) = @$case;
	my (undef, undef, $error) = $node->psql('postgres', q{SET lock_timeout = '200ms';} . load_keys($key, '2025-01-02'));
	is($error =~ /lock timeout/ ? 'waits' : $error || 'goes on', $expected, "beside prepared loads, key $key $expected");
}

done_testing();
