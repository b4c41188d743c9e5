# No batch takes a lock for each key, so none exhausts the lock table, which here holds a few thousand.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use Test::More;

my $node = start_node('lock_table', "max_locks_per_transaction = 10\nmax_connections = 10");
my (undef, undef, $error) = $node->psql('postgres', 'SELECT pg_advisory_xact_lock(generate_series(1, 10000))');
like($error, qr/out of shared memory/, 'a lock for each key of a small batch would not fit');

$node->safe_psql(
	'postgres', q{
	CREATE TABLE live (id integer PRIMARY KEY);
	SELECT hevo.create_history('loaded', 'live'), hevo.track(hevo.create_history('tracked', 'live'), 'live');});

sub load_of { return "hevo.load('loaded', query => $_[0], at => now())"; }

for my $case (
	[ 'a large batch', 100000, 'SELECT FROM ' . load_of(q{'SELECT generate_series(1, 100000) id'}) ],
	[ 'the largest small batch', 10000, 'SELECT FROM ' . load_of(q{'SELECT generate_series(1, 10000) id'}) ],
	[ 'many one-row loads', 2000, 'SELECT FROM generate_series(1, 2000) n, ' . load_of(q{'SELECT ' || n || ' id'}) ],
	[ 'a large statement on a tracked table', 100000,
		'INSERT INTO live SELECT generate_series(1, 100000) \; SELECT hevo.flush()' ])
{
	my ($name, $keys, $statement) = @$case;
	is( $node->safe_psql(
			'postgres', qq{
			BEGIN;
			$statement \\g /dev/null
			SELECT (SELECT count(*) FROM loaded) + (SELECT count(*) FROM tracked),
			       (SELECT count(*) < 50 FROM pg_locks WHERE pid = pg_backend_pid());
			ROLLBACK;}),
		"$keys|t",
		"$name holds a few locks");
}

done_testing();
