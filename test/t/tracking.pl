# Tracking through what only a server of its own can show: crashes, two-phase commit and restores.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('tracking', 'max_prepared_transactions = 2', allows_streaming => 'logical');
@ENV{ 'PGHOST', 'PGPORT' } = ($node->host, $node->port);
my $directory = PostgreSQL::Test::Utils::tempdir;

sub run { return $node->safe_psql($_[1] // 'postgres', $_[0]); }

# The versions of a history, oldest first, with a star at those that are active.
sub versions
{
	my ($history, $database) = @_;
	return run(
		qq{SELECT string_agg(id || plan || CASE WHEN __hevo__is_active THEN '*' ELSE '' END, ' '
		                     ORDER BY id, __hevo__valid_from) FROM $history}, $database);
}

run(q{CREATE TABLE live (id integer PRIMARY KEY, plan text, secret text);
      CREATE TABLE parted (id integer PRIMARY KEY, plan text) PARTITION BY LIST (id);
      CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
      CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2);
      INSERT INTO live VALUES (1, 'a'); INSERT INTO parted VALUES (1, 'a'), (2, 'a');
      SELECT hevo.track(hevo.create_history('history', 'live', audit => true), 'live'),
             hevo.track(hevo.create_history('later_history', 'parted'), 'parted');
      SELECT hevo.alter_history('history', exclude => '{secret}');
      ALTER TABLE history DROP secret});

for my $last ('', 'SELECT hevo.flush();')
{
	my $writer = $node->background_psql('postgres');
	$writer->query_safe("BEGIN; UPDATE live SET plan = 'lost'; $last SELECT pg_switch_wal()");
	$node->stop('immediate');
	$writer->{run}->kill_kill;
	$node->start;
	is(versions('history'), '1a*', 'a crash before the commit leaves no trace' . ($last && ', also after a flush'));
}

my $id = run(q{BEGIN; UPDATE live SET plan = 'b'; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'kept'});
run(q{BEGIN; INSERT INTO live VALUES (2, 'lost'); PREPARE TRANSACTION 'undone'});
my $prepared_by = run('SELECT clock_timestamp()');
$node->stop('immediate');
$node->start;
is(versions('history'), '1a*', 'a prepared transaction does not show yet');
run(q{COMMIT PREPARED 'kept'; ROLLBACK PREPARED 'undone'});
is(versions('history'), '1a 1b*', 'it is recorded if it commits, even after a crash');
is(run(qq{SELECT transaction, at < '$prepared_by' FROM hevo.events('history') WHERE op = 'U'}),
	"$id|t", 'as of when it was prepared');

run(q{CREATE SCHEMA app; CREATE TABLE app.old (id integer PRIMARY KEY, v text); INSERT INTO app.old VALUES (1, 'x');
      SELECT hevo.track_schema('app', 'past')});
run(q{BEGIN; ALTER TABLE app.old ALTER v TYPE integer USING 7, ADD w integer DEFAULT 8;
      CREATE TABLE app.new (id integer PRIMARY KEY); INSERT INTO app.new VALUES (9); PREPARE TRANSACTION 'migration'});
run(q{COMMIT PREPARED 'migration'});
is(run('SELECT v, w, n.id FROM past.old o, past.new n WHERE o.__hevo__is_active'),
	'7|8|9', 'the histories follow a migration that is prepared');
run('DROP SCHEMA app, past CASCADE');

sub restore_into
{
	my ($database, @restores) = @_;
	run("CREATE DATABASE $database");
	system_or_bail('pg_restore', '--exit-on-error', "--dbname=$database", @$_, "$directory/archive") for @restores;
	return;
}

run('ALTER TABLE live RENAME plan TO tier');
system_or_bail('pg_dump', '--no-sync', '--format=custom', '--file', "$directory/archive", 'postgres');
my $events = q{SELECT at, op FROM hevo.events('history') UNION ALL SELECT at, op FROM hevo.events('later_history');
               SELECT covers FROM hevo.status ORDER BY history::text};

restore_into('whole', []);
restore_into('halves', ['--schema-only'], [ '--data-only', '--disable-triggers' ]);
for my $database ('whole', 'halves')
{
	is(run($events, $database), run($events), "$database: a restore records nothing");
	run(q{SET session_replication_role = replica; UPDATE live SET tier = 'c'; TRUNCATE parted_2}, $database);
	is(versions('history', $database) . ', ' . versions('later_history', $database),
		'1a 1b 1c*, 1a* 2a', "$database: and later writes are recorded, as a replica too");
}
run(q{DELETE FROM live; SELECT pg_sleep(0.002)}, 'whole');
system_or_bail('pg_restore', '--dbname=whole', '--data-only', '--disable-triggers', '--table=live',
	"$directory/archive");
is(versions('history', 'whole'), '1a 1b 1c 1b*', 'a restore of only the table is recorded');

restore_into('bare', [ '--schema-only', '--no-comments' ]);
is( run(q{BEGIN; INSERT INTO live VALUES (1, 'x'); SELECT hevo.flush(); SELECT count(*) FROM history; ROLLBACK;
          INSERT INTO live VALUES (1, 'a', 'hush'); INSERT INTO parted VALUES (2, 'a')}, 'bare'),
	"\n1",
	'schema only: a test that rolls back can see its changes');
is(versions('history', 'bare') . ', ' . versions('later_history', 'bare'), '1a*, 2a*', 'and later writes are recorded');
is(run(q{SELECT to_jsonb(h) ? 'secret', __hevo__actor IS NOT NULL FROM history h}, 'bare'),
	'f|t', 'under the last settings');

restore_into('fixtures', ['--schema-only']);
run(q{ALTER TABLE live DISABLE TRIGGER ALL; INSERT INTO live VALUES (1, 'a'); ALTER TABLE live ENABLE TRIGGER ALL},
	'fixtures');
is(versions('history', 'fixtures'), '1a*', 'schema only: so are fixtures that are loaded with the triggers off');

run('CREATE DATABASE alone');
run('CREATE EXTENSION hevo_history', 'alone');
system_or_bail('pg_dump', '--no-sync', '--table=live', '--file', "$directory/alone.sql", 'postgres');
run("\\i $directory/alone.sql", 'alone');
like(
	($node->psql('alone', 'DELETE FROM live'))[2],
	qr/ERROR: +cannot record the changes to public.live.*Drop the table's triggers/s,
	'a table that is restored without its history refuses writes');

run('CREATE DATABASE publisher');
run(q{CREATE TABLE parted (id integer PRIMARY KEY, plan text); CREATE PUBLICATION plans FOR TABLE parted;
      INSERT INTO parted VALUES (1, 'p'); SELECT pg_create_logical_replication_slot('plans', 'pgoutput')}, 'publisher');
my $publisher = $node->connstr('publisher') =~ s/'/''/gr;
run("CREATE SUBSCRIPTION plans CONNECTION '$publisher' PUBLICATION plans WITH (create_slot = false)", 'bare');
for my $step ([ 'SELECT', '1p 2a' ], [ q{UPDATE parted SET plan = 'q'}, '1q 2a' ], [ 'TRUNCATE parted', '' ])
{
	run($step->[0], 'publisher');
	ok( $node->poll_query_until(
			'bare', qq{SELECT coalesce(string_agg(id || plan, ' ' ORDER BY id), '') = '$step->[1]'
			           FROM later_history WHERE __hevo__is_active}),
		"a subscription is recorded, after $step->[0]");
}
run('DROP SUBSCRIPTION plans', 'bare');

done_testing();
