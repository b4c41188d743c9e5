# A database that follows another, as follow "shop" of publication "everything" through server "origin".
package FollowTest;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use Test::More;

our @EXPORT = qw(start_source start_follower);

sub start
{
	my ($node, $settings) = @_;
	$node->init(allows_streaming => 'logical', extra => [ '--encoding=UTF8', '--locale=C' ]);
	$node->append_conf('postgresql.conf',
		"timezone = 'UTC'\nmax_replication_slots = 40\nshared_buffers = 16MB\nlog_statement = none\n"
		  . "wal_writer_delay = 1ms\n"
		  . ($settings // ''));
	$node->start;
	return $node;
}

# HEVO_SOURCE_PREFIX may name the installation of another major version.
sub start_source
{
	my ($settings) = @_;
	my @other = $ENV{HEVO_SOURCE_PREFIX} ? (install_path => $ENV{HEVO_SOURCE_PREFIX}) : ();
	return start(PostgreSQL::Test::Cluster->new('source', @other), $settings);
}

sub start_follower
{
	my $node = start(PostgreSQL::Test::Cluster->new('follower'), @_);
	$node->safe_psql('template1', 'CREATE EXTENSION hevo_history; CREATE EXTENSION postgres_fdw');
	return $node;
}

my $databases = 0;

# Makes a database in each server. Options: tables (SQL for the source), publish (what follows FOR), and source_database
# (what follows the name in its CREATE DATABASE).
sub new
{
	my ($class, $source, $follower, %options) = @_;
	$databases++;
	my $self = bless { source => $source, follower => $follower, from => "from$databases", to => "to$databases" },
		$class;
	$follower->safe_psql('postgres', "CREATE DATABASE $self->{to}");
	if ($options{same_database}) { $self->{from} = $self->{to}; }
	else
	{
		my $clauses = $options{source_database} // '';
		$source->safe_psql('postgres', "CREATE DATABASE $self->{from} TEMPLATE template0 $clauses");
	}
	$self->there("$options{tables}; CREATE PUBLICATION everything FOR " . ($options{publish} // 'ALL TABLES'));
	my ($host, $port) = ($source->host, $source->port);
	$self->here(
		qq{
		CREATE SERVER origin FOREIGN DATA WRAPPER postgres_fdw
		    OPTIONS (host '$host', port '$port', dbname '$self->{from}', fetch_size '10');
		CREATE USER MAPPING FOR CURRENT_USER SERVER origin;
		SELECT hevo.follow('shop', 'origin', 'everything');});
	return $self;
}

# Each statement is a transaction of its own, and of its own millisecond.
sub there
{
	my ($self, @statements) = @_;
	return $self->{source}->safe_psql($self->{from},
		"SET client_encoding = UTF8; SET client_min_messages = error;"
		  . join(";\nDO 'BEGIN PERFORM pg_sleep(0.002); END';\n", @statements));
}

sub here
{
	my ($self, $statement) = @_;
	return $self->{follower}->safe_psql($self->{to},
		"SET client_encoding = UTF8; SET client_min_messages = error; $statement");
}

# Returns the notices and the error, if any, with their SQLSTATEs.
sub attempt
{
	my ($self, $statement) = @_;
	my (undef, undef, $messages) = $self->{follower}->psql($self->{to}, $statement,
		extra_params => [ '-v', 'VERBOSITY=verbose' ]);
	return $messages;
}

# Runs the statements in the source and then a sync, which must succeed. Returns its notices.
sub sync
{
	my ($self, @statements) = @_;
	$self->there(@statements) if @statements;
	my $messages = $self->attempt("CALL hevo.sync('shop')");
	die $messages if $messages =~ /ERROR|FATAL/;
	return $messages;
}

# The same for a sync that should fail.
sub failure
{
	my ($self, @statements) = @_;
	$self->there(@statements) if @statements;
	return $self->attempt("CALL hevo.sync('shop')") =~ /(ERROR.*)/s ? $1 : 'no error';
}

# A session in a long sync, once that has begun to stream.
sub keep_syncing
{
	my ($self) = @_;
	my $session = $self->{follower}->background_psql($self->{to}, on_error_stop => 0);
	$session->query_until(qr/started/, "\\echo started\nCALL hevo.sync('shop', duration => '2 minutes');\n");
	$self->{source}->poll_query_until($self->{from},
		q{SELECT count(*) = 1 FROM pg_replication_slots s JOIN pg_stat_replication r ON r.pid = s.active_pid
		  WHERE database = current_database() AND state = 'streaming'}) or die 'the sync did not begin';
	return $session;
}

sub wait_for
{
	my ($self, $condition) = @_;
	return $self->{follower}->poll_query_until($self->{to}, "SELECT $condition");
}

# Tests that the history is sound, and that its active versions are the rows of `from`, by default its own table.
sub is_level
{
	my ($self, $history, $columns, $name, $from) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $query = "SET timezone = 'UTC'; SET datestyle = ISO; SET intervalstyle = postgres; SET extra_float_digits = 1;
	             SET bytea_output = hex; SELECT count(*), md5(string_agg(line, ' ' ORDER BY line))
	             FROM (SELECT encode(convert_to(ROW($columns)::text, 'UTF8'), 'hex') FROM";
	my $literal = $history =~ s/'/''/gr;
	return is($self->here("$query $history WHERE __hevo__is_active) t (line); SELECT * FROM hevo.verify('$literal')"),
		$self->there("$query " . ($from // $history) . ') t (line)'), $name);
}

# The values that a record has had, oldest first.
sub past
{
	my ($self, $history, $value, $id) = @_;
	return $self->here(
		"SELECT string_agg(coalesce(($value)::text, '-'), ' ' ORDER BY __hevo__valid_from)
		 FROM $history WHERE id = $id");
}

sub copies
{
	my ($self, $history) = @_;
	return $self->here("SELECT count(*) FROM hevo.loads WHERE history = '$history'::regclass AND kind = 'snapshot'");
}

sub covers
{
	my ($self, $history, $instant) = @_;
	return $self->here("SELECT covers @> '$instant'::timestamptz FROM hevo.status WHERE history = '$history'::regclass")
	  eq 't';
}

sub slots
{
	my ($self) = @_;
	return $self->there('SELECT count(*) FROM pg_replication_slots WHERE database = current_database()');
}

1;
