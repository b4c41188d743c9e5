# Many connections at all three isolation levels, on few keys, give the history that one connection gives.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('many_writers');
$node->safe_psql(
	'postgres', q{
	SELECT setseed(0.5);
	-- Each event has a time of its own, so that no tie depends on arrival. Some are deletes, and some partial.
	CREATE TABLE events AS
	    SELECT (random() * 300)::integer AS batch, (random() * 40)::integer AS id,
	           chr(65 + (random() * 2)::integer) AS plan, random()::integer AS seats,
	           random() < 0.1 AS __hevo__marked_deleted,
	           CASE WHEN random() < 0.3 THEN '{plan}'::text[] END AS __hevo__unchanged,
	           timestamptz '2024-01-01' + n * interval '1 minute' AS __hevo__source_modified_at
	    FROM generate_series(1, 1500) n;
	CREATE FUNCTION changes(n integer) RETURNS text RETURN 'SELECT * FROM events WHERE batch = ' || n;
	CREATE FUNCTION copy(n integer) RETURNS text
	RETURN 'SELECT id, ''A'' plan, 0 seats FROM generate_series(0, 40) id WHERE id % 7 <> ' || n % 7;
	CREATE TABLE live (id integer PRIMARY KEY, plan text, seats integer);
	SELECT hevo.create_history(name, 'events', '{id}', exclude => '{batch}')
	FROM unnest('{plans, serial}'::text[]) name;
	SELECT hevo.track(hevo.create_history('audit', 'live'), 'live');});

my $begin = q{
	\set level random(1, 3)
	\if :level = 1
	BEGIN ISOLATION LEVEL READ COMMITTED;
	\elif :level = 2
	BEGIN ISOLATION LEVEL REPEATABLE READ;
	\else
	BEGIN ISOLATION LEVEL SERIALIZABLE;
	\endif
	\set n random(0, 300)
};
my %scripts = (
	'changes@20' => q{SELECT hevo.load('plans', query => changes(:n), label => :n::text)},
	'snapshot@1' => q{
		SELECT hevo.load_snapshot('plans', at => timestamptz '2024-01-01 00:00:30' + :n * interval '5 minutes',
		    query => copy(:n), label => :n::text, max_deleted => 1)},
	'upsert@6' => q{
		INSERT INTO live VALUES (:n % 5, 'A', :n) ON CONFLICT (id) DO UPDATE SET seats = excluded.seats},
	'delete@3' => q{DELETE FROM live WHERE id = :n % 5});

# pgbench retries serialization failures and deadlocks, and gives up on any other error.
$node->pgbench(
	'--no-vacuum --client=6 --transactions=100 --max-tries=1000 --random-seed=5',
	0,
	[ qr{processed: 600/600}, qr/transactions retried: [1-9]/ ],
	[qr/\A(pgbench: setting random seed.*\n)?\z/],
	'concurrent writers',
	{ map { $_ => "$begin $scripts{$_};\nCOMMIT;\n" } keys %scripts });
unlike(slurp_file($node->logfile), qr/deadlock detected/, 'transactions of one load each do not deadlock');

$node->safe_psql(
	'postgres', q{
	SELECT hevo.load('serial', query => changes(label::integer))
	FROM hevo.loads WHERE history = 'plans'::regclass AND kind = 'changes';
	SELECT hevo.load_snapshot('serial', query => copy(label::integer), at => snapshot_at, max_deleted => 1)
	FROM hevo.loads WHERE history = 'plans'::regclass AND kind = 'snapshot';});
is(versions_of($node, 'plans'), versions_of($node, 'serial'), 'the same loads, one after another, give the same rows');
is( $node->safe_psql('postgres', 'SELECT id, seats FROM audit WHERE __hevo__is_active ORDER BY id'),
	$node->safe_psql('postgres', 'SELECT id, seats FROM live ORDER BY id'),
	'the active versions equal the tracked table');
is($node->safe_psql('postgres', 'SELECT hevo.verify(history) FROM hevo.histories'), '', 'every history is sound');

done_testing();
