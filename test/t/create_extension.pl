# CREATE EXTENSION takes over nothing that an ordinary role has prepared for it (compare CVE-2022-24128).
use strict;
use warnings FATAL => 'all';

use HevoTest;
use Test::More;

my $node = start_node('create_extension');
$node->safe_psql('postgres', 'DROP EXTENSION hevo_history; DROP SCHEMA hevo');
$node->safe_psql('postgres', 'CREATE ROLE ordinary; GRANT CREATE ON DATABASE postgres TO ordinary');

sub error_after
{
	my ($preparation) = @_;
	return ($node->psql('postgres', "BEGIN; $preparation; RESET ROLE; CREATE EXTENSION hevo_history; ROLLBACK"))[2];
}

my $open_schema = 'CREATE SCHEMA hevo; GRANT ALL ON SCHEMA hevo TO ordinary; SET ROLE ordinary';
like(error_after('SET ROLE ordinary; CREATE SCHEMA hevo'), qr/schema "hevo" exists/, 'a schema of theirs is refused');
like(error_after('SET ROLE ordinary; CREATE SCHEMA hevo_internal'), qr/already exists/, 'so is the private one');
like(error_after("$open_schema; CREATE TABLE hevo.loads ()"), qr/is not a view/, 'and a table in the way');
like(error_after("$open_schema; CREATE VIEW hevo.loads AS SELECT"), qr/is not a member of extension/, 'or a view');
like(error_after("$open_schema; CREATE FUNCTION hevo.id(integer) RETURNS text RETURN 'theirs'"),
	qr/schema "hevo" exists/, 'and a function that would be called in place of ours');
is(error_after('CREATE SCHEMA hevo'), '', 'an empty schema, as a dump makes it, will do');

like(($node->psql('postgres', 'SET ROLE ordinary; CREATE EXTENSION hevo_history'))[2],
	qr/must be superuser/i, 'the extension is not trusted');

$node->safe_psql(
	'postgres', q{
	ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO ordinary;
	ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO ordinary;
	CREATE EXTENSION hevo_history;
	CREATE TABLE shape (id integer PRIMARY KEY);
	SELECT hevo.create_history('plans', 'shape');});
is( $node->safe_psql(
		'postgres', q{
		SELECT relname FROM pg_class WHERE relacl::text ~ 'ordinary'
		UNION ALL SELECT nspname FROM pg_namespace WHERE nspacl::text ~ 'ordinary' ORDER BY 1}),
	"plans\nshape",
	'default privileges open neither its schemas nor its tables');

done_testing();
