# A worker spills the versions while a snapshot's rows are read. A fault in either process leaves no file behind.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('spilling_worker', "maintenance_work_mem = 1MB\nmin_parallel_table_scan_size = 0");
$node->safe_psql(
	'postgres', q{
	CREATE TABLE staged AS SELECT id, repeat('n', 100) AS note FROM generate_series(1, 20000) id;
	SELECT hevo.load(hevo.create_history('plans', 'staged', '{id}'), 'staged', '2024-01-01');
	CREATE VIEW gated AS
	    SELECT * FROM staged WHERE id <= 10 AND pg_advisory_xact_lock_shared(hashtext('reading')) IS NOT NULL;});
my $before = stored_state($node);
my $load = q{SELECT FROM hevo.load_snapshot('plans', 'gated', '2024-01-02', max_deleted => 1)};
my $loader = $node->background_psql('postgres', on_error_stop => 0);
my $pid = $loader->query_safe('SELECT pg_backend_pid()');

sub temporary_files
{
	my @files = glob($node->data_dir . '/base/pgsql_tmp/*');
	return scalar @files;
}

# The worker reads every version while the load waits for its first row.
sub outlast_worker
{
	start_statement($loader, $load);
	wait_for_gate($node);
	$node->poll_query_until('postgres', q{SELECT count(*) > 0 FROM pg_ls_dir('base/pgsql_tmp', true, false)})
	  and $node->poll_query_until('postgres',
		q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'parallel worker'})
	  or die 'no worker spilled the versions';
	return;
}

my $gate = close_gate($node, 'reading');
outlast_worker();
$node->safe_psql('postgres', "SELECT pg_cancel_backend($pid)");
is(finish_statement($loader), '57014', 'the load is canceled');
is(temporary_files(), 0, 'which removes the files of its worker');

$loader->query_safe(q{SET temp_file_limit = '64kB'});
start_statement($loader, $load);
is(finish_statement($loader), '53400', 'a worker that runs out of temporary space fails the load');
is(temporary_files(), 0, 'and leaves no file');
$loader->query_safe('RESET temp_file_limit');

outlast_worker();
unlink((glob($node->data_dir . '/base/pgsql_tmp/*.fileset/*'))[0]) or die 'no file to remove';
$gate->quit;
is(finish_statement($loader), '58P01', 'a file that has gone is not taken for an empty one');
is(stored_state($node), $before, 'every table is as it was');

$gate = close_gate($node, 'reading');
outlast_worker();
$gate->quit;
is(finish_statement($loader), '00000', 'the same session then loads the snapshot');
is($node->safe_psql('postgres', 'SELECT count(*), max(id) FROM plans WHERE __hevo__is_active'),
	'10|10', 'which closes the records that it lacks');
is(temporary_files(), 0, 'and leaves no file');
unlike(slurp_file($node->logfile), qr/WARNING: .*(leak|not closed|still)/, 'the server reports no leak');

$loader->quit;
done_testing();
