# An ordinary role follows under the rules of postgres_fdw, and mistakes get a clear error.
use strict;
use warnings FATAL => 'all';

use FollowTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $source = start_source();
my $follower = start_follower();
my $password = 'pw-for-this-test';
my $shop = FollowTest->new(
	$source, $follower, tables => qq{
	CREATE TABLE item (id int PRIMARY KEY, stock int);
	INSERT INTO item VALUES (1, 0);
	CREATE ROLE asked LOGIN REPLICATION PASSWORD '$password';
	CREATE ROLE trusted LOGIN REPLICATION});
my $rules = $source->data_dir . '/pg_hba.conf';
unlink $rules;
append_to_file($rules, "local all asked scram-sha-256\nlocal all all trust\n");
$source->restart;
$shop->here(
	q{
	CREATE ROLE keeper; CREATE ROLE reader;
	CREATE SCHEMA kept AUTHORIZATION keeper;
	CREATE FOREIGN DATA WRAPPER other; CREATE SERVER elsewhere FOREIGN DATA WRAPPER other});

sub as_keeper { return $shop->attempt("SET ROLE keeper; SET search_path = kept; $_[0]"); }
my $declare = q{SELECT hevo.follow('mine', 'origin', 'everything')};
my $sync = q{CALL hevo.sync('mine')};

sub map_keeper
{
	$shop->here("DROP USER MAPPING IF EXISTS FOR keeper SERVER origin;
	             CREATE USER MAPPING FOR keeper SERVER origin OPTIONS ($_[0])");
	return;
}

like(as_keeper($declare), qr/42501.*foreign server origin/, 'a follow needs USAGE on the server');
$shop->here('GRANT USAGE ON FOREIGN SERVER origin TO keeper');
is(as_keeper($declare), '', 'and no other right');
like(as_keeper($sync), qr/42704.*user mapping not found/, 'a sync needs a mapping');

map_keeper(q{user 'trusted'});
like(as_keeper($sync), qr/2F003.*password is required/, 'with a password');
map_keeper(qq{user 'trusted', password '$password'});
like(as_keeper($sync), qr/2F003.*password is required/, 'that the source asks for');
map_keeper(qq{user 'asked', password 'not-$password'});
my $messages = as_keeper($sync);
like($messages, qr/08001.*password authentication failed/s, 'a refused login is reported');

map_keeper(qq{user 'asked', password '$password'});
like(as_keeper($sync), qr/42501.*permission denied for table item.*SELECT on every row/s,
	'so is a missing right there');
$shop->there('GRANT SELECT ON item TO asked, trusted', 'ALTER TABLE item ENABLE ROW LEVEL SECURITY');
like(as_keeper($sync), qr/42501.*row-level security/, 'and a policy that would hide rows');
$shop->there('ALTER TABLE item DISABLE ROW LEVEL SECURITY');
is(as_keeper($sync), '', 'an ordinary role syncs');
is($shop->here(q{SELECT DISTINCT role, relowner::regrole FROM hevo.loads JOIN pg_class ON oid = history}),
	'keeper|keeper', 'as itself');
unlike($messages . $shop->here('TABLE hevo.follows; TABLE hevo.loads') . slurp_file($_->logfile),
	qr/$password/, 'no message, view or log of the ' . $_->name . ' has the password')
  for $source, $follower;

map_keeper(q{user 'trusted', password_required 'false'});
$shop->there('UPDATE item SET stock = 1');
is(as_keeper("DO \$\$ BEGIN $sync; END \$\$") . $shop->past('kept.item', 'stock', 1), '0 1',
	'a superuser can waive the password');

my $visible = 'SET ROLE reader; SELECT follow, history FROM hevo.follows';
is($shop->here($visible), '', 'another role sees no follow');
$shop->here('GRANT USAGE ON SCHEMA kept TO reader; GRANT SELECT ON kept.item TO reader');
is($shop->here($visible), 'mine|kept.item', 'but for the histories that it may read');
like($shop->attempt("SET ROLE reader; CALL hevo.$_('mine')"), qr/42704.*another role/, "and cannot $_ it")
  for qw(sync unfollow);
$shop->here('REVOKE USAGE ON FOREIGN SERVER origin FROM keeper');
like(as_keeper($sync), qr/42501.*foreign server origin/, 'each sync checks USAGE');

for (
	[ $declare, qr/42710.*already exists/ ],
	[ q{SELECT hevo.follow('x', 'none', 'p')}, qr/42704.*server "none" does not exist/ ],
	[ q{SELECT hevo.follow('x', 'elsewhere', 'p')}, qr/42809.*not one of postgres_fdw/ ],
	[ q{SELECT hevo.follow('x', 'origin', 'p', 'none')}, qr/3F000/ ],
	[ q{SELECT hevo.follow('x', 'origin', NULL)}, qr/22004.*publication/ ],
	[ q{CALL hevo.sync(NULL)}, qr/22004.*name/ ],
	[ q{BEGIN; CALL hevo.sync('shop')}, qr/25001.*transaction block/ ],
	[ q{SELECT hevo.follow('x', 'origin', 'it''s'); CALL hevo.sync('x')},
		qr/42704.*publication "it's" does not exist/ ],
	[ q{CREATE TABLE item (); CALL hevo.sync('shop')}, qr/55000.*public\.item is not a history/ ])
{
	like($shop->attempt($_->[0]), $_->[1], "refused: $_->[0]");
}

$shop->here('DROP TABLE item');
$shop->there(q{CREATE PUBLICATION "it's" FOR TABLE item WITH (publish = 'insert')});
$messages = $shop->attempt(q{CALL hevo.sync('x')});
like($messages, qr/55000.*leaves out/, 'a publication of only some changes is refused');
$shop->there($messages =~ /(ALTER PUBLICATION.*)\.$/m);
is($shop->attempt(q{CALL hevo.sync('x')}), '', 'until the hint is followed');
like($shop->failure, qr/55000.*history of table public\.item in follow "x"/, 'two follows never share a history');

done_testing();
