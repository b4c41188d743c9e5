# A derived history shows its first build in hevo.progress, and survives a crash and a dump while it is stale.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('derive');
$node->safe_psql(
	'postgres', q{
	CREATE TABLE orders (dropped integer, id integer PRIMARY KEY, shop text, cents integer);
	ALTER TABLE orders DROP dropped;
	INSERT INTO orders SELECT id, 'shop ' || id % 3, id FROM generate_series(1, 5000) id;
	SELECT hevo.track(hevo.create_history('order_history', 'orders'), 'orders');
	CREATE VIEW sales AS SELECT shop, sum(cents) AS cents FROM orders GROUP BY 1;
	CREATE FUNCTION gate(id bigint) RETURNS boolean LANGUAGE plpgsql IMMUTABLE PARALLEL UNSAFE AS $$
	    BEGIN RETURN id < 4000 OR pg_advisory_xact_lock_shared(hashtext('reading')) IS NOT NULL; END $$;});

my $gate = close_gate($node, 'reading');
my $builder = $node->background_psql('postgres');
start_statement($builder, q{SELECT hevo.derive('gated', 'SELECT id FROM orders WHERE gate(id)', '{id}')});
wait_for_gate($node);
is($node->safe_psql('postgres', 'SELECT phase FROM hevo.progress'), 'reading', 'the first build is shown');
$gate->quit;
is(finish_statement($builder), '00000', 'and ends');
$builder->quit;

$node->safe_psql(
	'postgres', q{
	SELECT hevo.derive('sales_history', 'TABLE sales', '{shop}');
	SELECT hevo.derive('latest', 'SELECT id, cents FROM orders', '{id}', '{"orders": "tstzrange(NULL, NULL)"}');
	ALTER TABLE orders RENAME cents TO amount;
	SELECT hevo.refresh();
	UPDATE orders SET shop = 'shop 9', amount = 0 WHERE id < 10;
	SELECT hevo.refresh('gated');});

sub check
{
	my ($database, $when) = @_;
	is( $node->safe_psql($database, 'SELECT history FROM hevo.status WHERE stale ORDER BY history::text'),
		"latest\nsales_history", "$when, the same histories are stale");
	$node->safe_psql($database, 'DELETE FROM orders WHERE id = 20; SELECT hevo.refresh()');
	is( $node->safe_psql($database, 'SELECT shop, cents FROM sales_history WHERE __hevo__is_active ORDER BY 1'),
		$node->safe_psql($database, 'TABLE sales ORDER BY 1'),
		'a refresh takes the changes from before and after');
	is( $node->safe_psql(
			$database, 'SELECT sum(versions_added + versions_changed + versions_removed) FROM hevo.refresh(NULL, true)'),
		0,
		'and a rebuild finds nothing to write');
	return;
}

my $dump = $node->basedir . '/dump';
$node->run_log([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ]) or die 'pg_dump failed';
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'restored', $dump ], 'a dump is restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--clean', '--if-exists', '-d', 'restored', $dump ],
	'also over itself');
check('restored', 'after a restore');

$node->safe_psql('postgres', 'CREATE DATABASE bare');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--schema-only', '-d', 'bare', $dump ], 'as is its schema alone');
is($node->psql('bare', 'ALTER TABLE orders ALTER id TYPE bigint'), 0, 'where a migration of an input still runs');

$node->stop('immediate');
$node->start;
check('postgres', 'after a crash');

$node->safe_psql('postgres', 'UPDATE orders SET amount = 1 WHERE id = 1; DROP TABLE gated, sales_history, latest');
is( $node->safe_psql(
		'postgres', q{SELECT (SELECT count(*) FROM hevo_internal.derivations) + (SELECT count(*) FROM hevo_internal.notes)
		                     + (SELECT count(*) FROM hevo_internal.derived_inputs)}),
	0,
	'DROP leaves nothing behind');

done_testing();
