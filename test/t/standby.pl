# A streaming standby answers the reading functions, and after promotion loads with all that the primary remembered.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = start_node('primary', '', allows_streaming => 1);
$primary->backup('empty');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'empty', has_streaming => 1);
$standby->start;

create_sample($primary, 2000);
$primary->safe_psql('postgres',
	q{SELECT FROM hevo.load('expected', query => 'SELECT NULL::integer id', at => now(), on_error => 'reject')});
$primary->wait_for_catchup($standby);
is(stored_state($standby), stored_state($primary), 'the standby has every table');

for my $relation (
	q{expected e WHERE hevo.valid_at(e, '2024-01-04')},
	q{expected e WHERE hevo.valid_during(e, '2024-01-02', '2024-01-04')},
	q{hevo.as_of(NULL::expected, '2024-01-04')},
	q{hevo.diff('expected', '2024-01-02', '2024-01-10')},
	q{hevo.series('expected', '2024-01-02', '2024-01-10', '1 day')},
	q{hevo.changes('expected')},
	q{hevo.changes('expected', '{"id": 4}')},
	q{hevo.events('expected')},
	q{hevo.as_known(NULL::expected, (SELECT max(started_at) FROM hevo.loads))},
	q{hevo.touched('expected', '-infinity')},
	'hevo.histories',
	'hevo.loads',
	'hevo.rejects')
{
	my $query = "SELECT count(*), sum(hashtext(r::text)) FROM (SELECT * FROM $relation) r";
	is($standby->safe_psql('postgres', $query),
		$primary->safe_psql('postgres', "$query HAVING count(*) > 0"), $relation);
}
is($standby->safe_psql('postgres', q{SELECT count(*) FROM hevo.verify('expected')}), 0, 'hevo.verify');
is( $standby->safe_psql(
		'postgres', q{SELECT count(*) FROM hevo.versions(NULL::plans, query => 'SELECT 2 id, NULL plan, NULL seats', at => '2024-01-03')}),
	3,
	'hevo.versions, which reads the memo table');

for my $call (q{load('plans', 'batch')}, q{unload('plans', 1)}, q{seal('plans', now())}, q{erase('plans', '{"id": 2}')})
{
	my (undef, undef, $error) = $standby->psql('postgres', "SELECT hevo.$call");
	like($error, qr/in a read-only transaction/, "$call is refused");
}

$primary->stop;
$standby->promote;
$standby->safe_psql('postgres', q{SELECT FROM hevo.load('plans', 'batch')});
is(versions_of($standby, 'plans'), versions_of($standby, 'expected'), 'once promoted, it places late events rightly');

done_testing();
