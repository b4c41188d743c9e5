# Many writers of the same keys lose no event while the private tables are rebuilt again and again.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('rebuilds');
$node->safe_psql(
	'postgres', q{
	SELECT setseed(0.25);
	-- A batch of up to 16 keys locks them, and a larger one claims them. Two values make most events depend on others.
	CREATE TABLE events AS
	    SELECT batch, id, 'A' AS plan, random()::integer AS seats,
	           timestamptz '2024-01-01' + batch * interval '1 minute' AS __hevo__source_modified_at
	    FROM generate_series(1, 2000) batch, generate_series(1, 60) id
	    WHERE random() < CASE batch % 2 WHEN 0 THEN 0.05 ELSE 0.4 END;
	CREATE INDEX ON events (batch);
	CREATE TABLE done (batch integer);
	SELECT hevo.create_history(name, 'events', '{id}', exclude => '{batch}')
	FROM unnest('{seats, serial}'::text[]) name;});

my %scripts = (
	'load@40' => q{
		\set n random(1, 2000)
		BEGIN;
		SELECT hevo.load('seats', query => 'SELECT * FROM events WHERE batch = ' || :n);
		INSERT INTO done VALUES (:n);
		COMMIT;},
	# It keeps dead claims from being vacuumed, so that rows stay and are locked.
	'report@1' => q{
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT pg_sleep(0.1);
		COMMIT;});

# A rebuild that meets another in a deadlock is the one to fail, and is simply tried again.
my ($statements, $output) = (q{SET deadlock_timeout = '20ms';} . "\n", '');
$statements .= q{
	REINDEX TABLE CONCURRENTLY hevo_internal.key_claims;
	REINDEX TABLE CONCURRENTLY hevo_internal.loads;
	VACUUM hevo_internal.key_claims;
	REINDEX TABLE CONCURRENTLY hevo_internal.key_claims;
	VACUUM FULL hevo_internal.key_claims;
	\echo rebuilt
} x 10000;
my $script = $node->basedir . '/rebuilds.sql';
append_to_file($script, $statements);
my $rebuilder =
  IPC::Run::start([ 'psql', '-Xq', '-d', $node->connstr('postgres'), '-f', $script ], '>', \$output, '2>', \my $errors);

$node->pgbench(
	'--no-vacuum --client=6 --transactions=150 --max-tries=100 --random-seed=7',
	0,
	[qr{processed: 900/900}],
	[qr/\A(pgbench: setting random seed.*\n)?\z/],
	'writers beside rebuilds', \%scripts);
$rebuilder->pump_nb;
$rebuilder->kill_kill;
like($output, qr/rebuilt/, 'the tables were rebuilt meanwhile');

$node->safe_psql('postgres',
	q{SELECT hevo.load('serial', query => 'SELECT * FROM events WHERE batch IN (TABLE done)')});
is(versions_of($node, 'seats'), versions_of($node, 'serial'), 'one load of the same events gives the same rows');
is($node->safe_psql('postgres', q{SELECT hevo.verify('seats')}), '', 'the history is sound');

done_testing();
