# A busy load answers a cancel. Each load here would compute for many minutes, in functions that do not themselves look
# for interrupts, so the bound can be generous.
use strict;
use warnings FATAL => 'all';

use HevoTest;
use Test::More;

my $node = start_node('cancel');
$node->safe_psql(
	'postgres', q{
	CREATE FUNCTION slow(id integer) RETURNS boolean RETURN md5(lpad(id::text, 5000000)) <> '';
	CREATE DOMAIN slow_integer AS integer CHECK (slow(VALUE));
	CREATE TABLE staged AS SELECT id, id::text AS seats FROM generate_series(1, 50000) id;
	CREATE TABLE slow_shape (id integer PRIMARY KEY, seats slow_integer);
	SELECT hevo.create_history('slow_to_read', 'slow_shape'), hevo.create_history('slow_to_add', 'staged', '{id}');
	SELECT FROM hevo.load(hevo.create_history('slow_to_close', 'staged', '{id}'), 'staged', '2024-01-01');
	ALTER TABLE slow_to_add ADD CHECK (slow(id));
	ALTER TABLE slow_to_close ADD CHECK (slow(id)) NOT VALID;});

my $loader = $node->background_psql('postgres', on_error_stop => 0, timeout => 30);
$loader->set_query_timer_restart;
for my $case (
	[ 'reading', q{load('slow_to_read', 'staged', now())} ],
	[ 'reading', q{load('slow_to_read', 'staged', now(), on_error => 'reject')} ],
	[ 'writing', q{load('slow_to_add', 'staged', now())} ],
	[ 'writing', q{load_snapshot('slow_to_close', at => now(), query => 'TABLE staged LIMIT 1', max_deleted => 1)} ])
{
	my ($phase, $call) = @$case;
	start_statement($loader, "SELECT FROM hevo.$call");
	$node->poll_query_until('postgres', "SELECT pg_cancel_backend(pid) FROM hevo.progress WHERE phase = '$phase'")
	  or die "$call never began $phase";
	is(finish_statement($loader), '57014', "$call stops while $phase");
}

$loader->quit;
done_testing();
