# A coordinator and two shards give the history that one server gives.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use Test::More;

my $coordinator = start_node('coordinator');
my @shards = map { start_node($_) } qw(east west);

# Tables "expected" and "one_server" on the coordinator get every batch too.
my $columns = 'id integer, plan text, seats integer';
my $control = '__hevo_op_type text, __hevo__source_modified_at timestamptz';
$coordinator->safe_psql(
	'postgres', qq{
	CREATE EXTENSION postgres_fdw;
	CREATE TABLE one_server ($columns, $control);
	SELECT hevo.attach(hevo.create_history('expected', 'one_server', '{id}'), 'one_server');
	CREATE TABLE events AS
	    SELECT n % 3000 AS id, 'plan ' || n % 7 AS plan, n % 2 AS seats, CASE n % 11 WHEN 0 THEN 'D' END AS op,
	           timestamptz '2024-01-01' + n * interval '1 min' AS at, abs(hashint4(n)) % 3 AS batch
	    FROM generate_series(1, 18000) n ORDER BY hashint4(-n);});
for my $shard (@shards)
{
	my ($name, $host, $port) = ($shard->name, $shard->host, $shard->port);
	$shard->safe_psql(
		'postgres', qq{
		CREATE TABLE staged ($columns, $control);
		CREATE TABLE full_copy ($columns);
		CREATE TABLE all_text (id text);
		SELECT hevo.attach(hevo.create_history('plans', 'staged', '{id}'), 'staged');});
	$coordinator->safe_psql(
		'postgres', qq{
		CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name;});
}

sub error_of
{
	my (undef, undef, $error) = $coordinator->psql('postgres', $_[0]);
	return $error;
}

sub insert_batch
{
	my ($table, $batch) = @_;
	return "INSERT INTO $table SELECT id, plan, seats, op, at FROM events WHERE batch = $batch";
}

sub is_as_on_one_server
{
	return is(versions_of($coordinator, 'plans'), versions_of($coordinator, 'expected'), $_[0]);
}

like(
	error_of(q{SELECT hevo.link_shards('{plans, all_text}', '{id}', '{east, west}')}),
	qr/the key has other types in public.all_text/,
	'tables that would be split differently are refused');
like(
	error_of(q{SELECT hevo.link_shards('{plan}', '{id}', '{east, west}')}),
	qr/server "east" has no table public.plan/,
	'a table that the shards lack is named');
$coordinator->safe_psql('postgres', q{SELECT hevo.link_shards('{plans, staged, full_copy}', '{id}', '{east, west}')});

$coordinator->safe_psql('postgres', insert_batch($_, 0)) for qw(staged one_server);
is_as_on_one_server('a batch');
cmp_ok($_->safe_psql('postgres', 'SELECT count(DISTINCT id) FROM plans'), '>', 1000, $_->name . ' has its share')
  for @shards;

my $plan = $coordinator->safe_psql('postgres',
	q{EXPLAIN (VERBOSE, COSTS OFF) SELECT * FROM plans p WHERE id = 7 AND hevo.valid_at(p, '2024-01-05')});
is(scalar(() = $plan =~ /Foreign Scan/g), 1, 'a key asks one shard');
like($plan, qr/Remote SQL: (?=.*\(id = 7\))(?=.*__hevo__valid_from <=)(?=.*__hevo__valid_to >)/, 'the shard filters');
unlike($plan, qr/Filter:/, 'the coordinator does not');

# The west stops inside its load, once it has written some of the batch.
$shards[1]->safe_psql(
	'postgres', q{
	CREATE SEQUENCE written;
	ALTER TABLE plans ADD CONSTRAINT gate
	    CHECK (nextval('public.written') <> 2000 OR pg_advisory_xact_lock_shared(hashtext('writing')) IS NOT NULL) NOT VALID;});
my $gate = close_gate($shards[1], 'writing');
my $sender = $coordinator->background_psql('postgres', on_error_stop => 0);
start_statement($sender, insert_batch('staged', 1));
wait_for_gate($shards[1]);
$shards[1]->stop('immediate');
isnt(finish_statement($sender), '00000', 'the batch fails when a shard stops');
$_->quit for $sender, $gate;
$shards[1]->start;
$shards[1]->safe_psql('postgres', 'ALTER TABLE plans DROP CONSTRAINT gate');
$coordinator->safe_psql('postgres', insert_batch($_, 1)) for qw(staged one_server);
is_as_on_one_server('sending it again mends that');

# Shards commit one after the other, so a failure between them leaves a batch on some.
$coordinator->safe_psql('postgres',
	insert_batch('staged', 2) . q{ AND satisfies_hash_partition('staged'::regclass, 2, 0, id)});
$coordinator->safe_psql('postgres', insert_batch($_, 2)) for qw(staged one_server);
is_as_on_one_server('and a batch that only one shard had committed');

my $copy = q{SELECT n AS id, 'copied' AS plan, 1 AS seats FROM generate_series(2500, 3500) n};
$coordinator->safe_psql('postgres',
	qq{INSERT INTO full_copy $copy;
	   SELECT hevo.load_snapshot('expected', at => '2024-01-07', query => \$\$$copy\$\$, max_deleted => 1)});
$_->safe_psql('postgres', q{SELECT hevo.load_snapshot('plans', 'full_copy', '2024-01-07', allow_empty => true)})
  for @shards;
is_as_on_one_server('a snapshot that each shard loads its part of');
is($coordinator->safe_psql('postgres', q{SELECT count(*) FROM hevo.as_of(NULL::plans, '2024-01-07')}),
	1001, 'as_of reads all shards');

done_testing();
