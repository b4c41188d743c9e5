# pg_dump and restore keep all that a history remembers. A history that comes back without it refuses loads.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('dump');
@ENV{ 'PGHOST', 'PGPORT' } = ($node->host, $node->port);
my $directory = PostgreSQL::Test::Utils::tempdir;
my $release = q{SELECT default_version AS release FROM pg_available_extensions WHERE name = 'hevo_history' \gset};
$node->safe_psql('postgres', "$release\n" . slurp_file('test/install/fill.sql'));
$node->safe_psql('postgres', 'ALTER DATABASE postgres OWNER TO keeper');
my $original = stored_state($node);
my $triggers = q{SELECT tgname, tgrelid::regclass::text, tgenabled FROM pg_trigger ORDER BY 1, 2};

sub dump_to
{
	my ($name, @options) = @_;
	system_or_bail('pg_dump', '--no-sync', '--file', "$directory/$name", @options, 'postgres');
	return "$directory/$name";
}

sub new_database
{
	$node->safe_psql('postgres', 'DROP DATABASE IF EXISTS restored; CREATE DATABASE restored');
	return;
}

sub run_script { return $node->safe_psql('restored', "\\i $_[0]"); }
sub restore { return system_or_bail('pg_restore', '--exit-on-error', '--dbname=restored', @_); }
sub error_of { return ($node->psql('restored', $_[0]))[2]; }

sub check_restored
{
	my ($how) = @_;
	is(stored_state($node, 'restored'), $original, "$how: every table has its rows");
	is($node->safe_psql('restored', $triggers), $node->safe_psql('postgres', $triggers), "$how: and its triggers");
	is(error_of(slurp_file('test/install/later.sql')), '', "$how: later loads find all that was remembered");
	return;
}

new_database();
run_script(dump_to('plain.sql'));
check_restored('plain');

new_database();
my $archive = dump_to('archive', '--format=directory', '--jobs=3');
restore('--jobs=3', $archive);
check_restored('parallel');

# pg_restore tries to drop each partition's primary key on its own, which is an error for any partitioned table.
my (undef, $complaints) = run_command([ 'pg_restore', '--clean', '--if-exists', '--dbname=restored', $archive ]);
unlike($complaints, qr/ERROR: ++(?!cannot drop inherited constraint)/, 'the event triggers let --clean through');
check_restored('over an existing database');

new_database();
restore('--schema-only', $archive);
restore('--data-only', '--disable-triggers', $archive);
check_restored('data only, with --disable-triggers');

new_database();
restore('--schema-only', $archive);
command_fails_like([ 'pg_restore', '--data-only', '--dbname=restored', $archive ],
	qr/--disable-triggers/, 'data only: without it, the triggers of attach and track would load the rows again');

command_fails_like([ 'pg_dump', '--role=keeper', '--file', "$directory/refused.sql", 'postgres' ],
	qr/permission denied|lack SELECT privilege/, 'the owner of the database cannot read the private tables');
$node->safe_psql('postgres', 'GRANT pg_read_all_data TO keeper');
new_database();
run_script(dump_to('owner.sql', '--role=keeper'));
check_restored('dumped by an owner with pg_read_all_data');

my $load = q{SELECT duplicates FROM hevo.load('copies', query => 'SELECT 1 id', at => '2024-01-02')};
new_database();
run_script(dump_to('forgetful.sql', '--exclude-table=hevo_internal.memory_*'));
like(error_of($load), qr/history public.copies has lost its memo table/, 'a history without its memory says so');

new_database();
$node->safe_psql('restored', 'CREATE EXTENSION hevo_history');
run_script(dump_to('alone.sql', '--table=copies*'));
like(error_of($load), qr/not a history that this database knows.*hevo.adopt/s, 'so does one that was dumped alone');
is(error_of(qq{SELECT hevo.adopt('copies', '{id}'), hevo.alter_history('copies', optional => '{plan}'); $load}),
	'', 'which can be adopted');

my $problems = q{SELECT string_agg(DISTINCT regexp_replace(detail, '[0-9].*', ''), '; ') FROM hevo.verify('%s')};
$node->safe_psql('postgres', q{SELECT hevo.load('accounts', query => $$SELECT 'quiet' id, 'D' __hevo_op_type$$, at => now())});
new_database();
run_script(dump_to('no_memos.sql', '--exclude-table-data=hevo_internal.memory_*'));
is($node->safe_psql('restored', sprintf($problems, 'accounts')), 'Its delete at ', 'verify misses the memo of a delete');

new_database();
$node->safe_psql('restored', q{CREATE EXTENSION hevo_history; CREATE TABLE stock (id integer PRIMARY KEY, plan text);
                               SELECT hevo.create_history('tracked', 'stock')});
run_script(dump_to('rows.sql', '--data-only', '--table=tracked'));
is($node->safe_psql('restored', sprintf($problems, 'tracked')), 'It comes from load ', 'and the loads of bare rows');

new_database();
restore('--schema-only', $archive);
is( $node->safe_psql(
		'restored', q{
		INSERT INTO webhooks VALUES ('{"object": "event", "type": "customer.created", "created": 1704067200,
		                               "data": {"object": {"object": "customer", "id": "cus_9"}}}');
		SELECT id FROM customers}),
	'cus_9',
	'schema only: an attached table is loaded');
is($node->safe_psql('restored', 'INSERT INTO stock VALUES (2); SELECT id FROM tracked'), 2, 'a tracked one is recorded');

$node->safe_psql('postgres', 'CREATE DATABASE small');
$node->safe_psql('small', q{CREATE EXTENSION hevo_history; CREATE TABLE few (id integer PRIMARY KEY);
                            SELECT hevo.load(hevo.create_history('second', 'few'), 'few')});
system_or_bail('pg_dump', '--no-sync', '--file', "$directory/small.sql", 'small');
new_database();
restore($archive);
$node->psql('restored', "\\i $directory/small.sql", on_error_stop => 0);
is( $node->safe_psql(
		'restored', q{
		SELECT load_id > (SELECT max(load_id) FROM hevo.loads WHERE history = 'copies'::regclass)
		FROM hevo.load('copies', 'stock', now())}),
	't',
	'a second dump in one database does not rewind the load ids of a history');

new_database();
run_script(dump_to('most.sql', '--exclude-table=keyless', '--exclude-table=adopted'));
is($node->safe_psql('restored', q{SELECT string_agg(history::text, ' ' ORDER BY history::text) FROM hevo.histories}),
	'accounts before_migration copies customers kept plans received replicated sales scoped skewed tracked',
	'leaving histories out of a dump does not harm the others');

like(error_of('DROP EXTENSION hevo_history'), qr/other objects depend on it/, 'DROP EXTENSION is refused');
is( $node->safe_psql('restored', 'DROP EXTENSION hevo_history CASCADE; TRUNCATE stock; SELECT count(*) FROM tracked'),
	2, 'and with CASCADE it leaves the versions as plain tables');

done_testing();
