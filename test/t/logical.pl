# A logical subscriber gets the rows that loads insert, change and delete.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use Test::More;

my $publisher = start_node('publisher', '', allows_streaming => 'logical');
my $subscriber = start_node('subscriber');
create_sample($publisher, 2000);
$publisher->safe_psql(
	'postgres', q{
	ALTER TABLE plans ADD seats integer, DROP CONSTRAINT plans_id_check;
	CREATE PUBLICATION versions FOR TABLE plans;
	CREATE PUBLICATION everything FOR ALL TABLES;});

sub subscribe
{
	my ($database, $publication) = @_;
	my $source = $publisher->connstr('postgres') =~ s/'/''/gr;
	$subscriber->safe_psql($database, "CREATE SUBSCRIPTION $publication CONNECTION '$source' PUBLICATION $publication");
	$subscriber->wait_for_subscription_sync($publisher, $publication, $database);
	return;
}

# One database takes the versions into a plain table. The other takes the extension's tables too.
my $columns = $publisher->safe_psql(
	'postgres', q{
	SELECT string_agg(attname || ' ' || atttypid::regtype, ', ') FROM pg_attribute
	WHERE attrelid = 'plans'::regclass AND attnum > 0});
$subscriber->safe_psql('postgres', "CREATE TABLE plans ($columns, PRIMARY KEY (id, __hevo__valid_from))");
subscribe('postgres', 'versions');

$subscriber->safe_psql('postgres', 'CREATE DATABASE whole');
my $schema = $publisher->basedir . '/schema.sql';
$publisher->command_ok([ 'pg_dump', '--schema-only', '--no-publications', '--file', $schema, 'postgres' ],
	'the schema is dumped');
$subscriber->safe_psql('whole', "\\i $schema");
subscribe('whole', 'everything');

sub check_replicated
{
	my ($name, $statement) = @_;
	$publisher->safe_psql('postgres', $statement);
	$publisher->wait_for_catchup($_) for 'versions', 'everything';
	is(versions_of($subscriber, 'plans'), versions_of($publisher, 'plans'), "$name reaches the plain table");
	is(stored_state($subscriber, 'whole'), stored_state($publisher), "$name reaches the whole copy");
	return;
}

check_replicated('a load', q{SELECT FROM hevo.load('plans', 'batch', label => 'mistake')});
is(versions_of($subscriber, 'plans'), versions_of($publisher, 'expected'), 'with the right rows');
my $changes = q{SELECT count(*), sum(hashtext(c::text)) FROM hevo.changes('plans') c};
is($subscriber->safe_psql('whole', $changes), $publisher->safe_psql('postgres', $changes), 'which is a history there');

check_replicated('an unload', q{SELECT hevo.unload(history, load_id) FROM hevo.loads WHERE label = 'mistake'});
check_replicated('a snapshot',
	q{SELECT FROM hevo.load_snapshot('plans', at => '2024-01-03', query => 'SELECT id, plan FROM batch LIMIT 99',
	                                 max_deleted => 1)});
$subscriber->safe_psql('postgres', 'CREATE UNIQUE INDEX ON plans (id) WHERE __hevo__is_active');
check_replicated('a new version, after the old one is closed,',
	q{SELECT FROM hevo.load('plans', at => '2030-01-01', query => $$SELECT DISTINCT id, 'last' AS plan FROM batch$$)});
check_replicated('upkeep', q{SELECT hevo.erase('plans', '{"id": 2}'), hevo.prune('plans', '2024-01-04')});
check_replicated('TRUNCATE', 'TRUNCATE plans');

done_testing();
