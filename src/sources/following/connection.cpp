#include "sources/following/connection.h"

#include <sys/ioctl.h>

#include "pg/settings.h"

extern "C" {
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "storage/latch.h"
}

namespace hevo {
namespace {

constexpr int kRetryMilliseconds = 1000;

// A setting that the source's version lacks is skipped. No timeout applies there, as a load here may take any time. So
// it is TCP's keepalive that frees the slot if this machine vanishes. A copy that policies would thin out must fail.
constexpr const char *kSessionSettings = R"(
    SET search_path = pg_catalog;
    SELECT set_config(name, wanted, false)
    FROM (VALUES ('DateStyle', 'ISO, MDY'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'),
                 ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('standard_conforming_strings', 'on'),
                 ('quote_all_identifiers', 'off'), ('client_min_messages', 'error'), ('row_security', 'off'),
                 ('default_transaction_isolation', 'read committed'), ('synchronous_commit', 'local'), ('jit', 'off'),
                 ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
                 ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
                 ('wal_sender_timeout', '0'), ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),
                 ('tcp_keepalives_count', '3')) w (name, wanted)
    WHERE current_setting(name, true) IS NOT NULL)";

const char *hint_for(int code) {
    switch (code) {
    case ERRCODE_INSUFFICIENT_PRIVILEGE:
        return "In the source, the role needs REPLICATION, and SELECT on every row of the published tables.";
    case ERRCODE_UNTRANSLATABLE_CHARACTER:
    case ERRCODE_CHARACTER_NOT_IN_REPERTOIRE:
        return "Follow from a database whose encoding has every character, or correct the value in the source.";
    case ERRCODE_CONNECTION_FAILURE:
        return "Nothing is lost. Call hevo.sync again once the source is back.";
    default:
        return nullptr;
    }
}

// The other options are the wrapper's own, such as fetch_size.
bool is_for_libpq(const char *keyword) {
    static const PQconninfoOption *known = nullptr;
    if (known == nullptr && (known = PQconndefaults()) == nullptr)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not get libpq's default connection options"));
    const PQconninfoOption *option = known;
    while (option->keyword != nullptr && !same_name(option->keyword, keyword))
        option++;
    return option->keyword != nullptr;
}

[[noreturn]] void refuse_login_without_password(const Login &login) {
    ereport(
        ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
        errmsg("a password is required for server \"%s\"", login.server),
        errdetail("Unless the role is a superuser, its user mapping must have one and the source must ask for it."),
        errhint("Have the source use passwords, or have a superuser set password_required 'false' in the mapping."));
}

} // namespace

bool server_exists(const char *name) {
    return OidIsValid(get_foreign_server_oid(name, true));
}

void check_server(const char *name) {
    const ForeignServer *server = GetForeignServerByName(name, true);
    if (server == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("server \"%s\" does not exist", name),
                errhint("Make it with CREATE SERVER %s FOREIGN DATA WRAPPER postgres_fdw.", quote_identifier(name)));
    // Only its validator keeps ordinary roles from setting password_required.
    const Oid validator = GetForeignDataWrapper(server->fdwid)->fdwvalidator;
    if (!OidIsValid(validator) || !same_name(get_func_name(validator), "postgres_fdw_validator"))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("server \"%s\" is not one of postgres_fdw", name),
                errhint("Make one with CREATE SERVER ... FOREIGN DATA WRAPPER postgres_fdw."));
    if (!compat::may_use_server(server->serverid))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("permission denied for foreign server %s", name),
                errhint("Its owner can GRANT USAGE ON FOREIGN SERVER %s.", quote_identifier(name)));
}

Login login_for(const char *server_name) {
    check_server(server_name);
    const ForeignServer *server = GetForeignServerByName(server_name, false);
    const List *options = list_concat_copy(server->options, GetUserMapping(GetUserId(), server->serverid)->options);

    Login login{server_name};
    login.needs_password = !superuser();
    bool has_password = false;
    for (int i = 0; i < list_length(options); i++) {
        auto *option = list_nth_node(DefElem, options, i);
        const char *value = defGetString(option);
        if (same_name(option->defname, "password_required"))
            login.needs_password &= defGetBoolean(option);
        if (same_name(option->defname, "password"))
            has_password = *value != '\0';
        if (same_name(option->defname, "connect_timeout"))
            login.connect_seconds = atoi(value);
        if (is_for_libpq(option->defname)) {
            login.keywords.push(option->defname);
            login.values.push(value);
        }
    }
    // Otherwise libpq would take one from the files or the environment of the server's system user.
    if (login.needs_password && !has_password)
        refuse_login_without_password(login);
    return login;
}

bool Login::give_up_host(const char *host, const char *port) {
    // An option that is not a list holds for every host.
    const auto list_of = [&](const char *keyword) {
        const int option = find_name(keywords, keyword);
        Vector<const char *> items = make_vector<const char *>();
        for (char *rest = option >= 0 ? pstrdup(values[option]) : nullptr; rest != nullptr;)
            items.push(strsep(&rest, ","));
        return items;
    };
    const Names hosts = list_of("host").empty() ? list_of("hostaddr") : list_of("host");
    const Names ports = list_of("port");
    int silent = 0;
    while (silent < hosts.size() &&
           !(same_name(hosts[silent], host) && (ports.size() != hosts.size() || same_name(ports[silent], port))))
        silent++;
    if (hosts.size() < 2 || silent == hosts.size())
        return false;

    for (const char *keyword : {"host", "hostaddr", "port"})
        if (const Names items = list_of(keyword); items.size() == hosts.size()) {
            StringInfoData others;
            initStringInfo(&others);
            for (int i = 0; i < items.size(); i++)
                if (i != silent)
                    appendStringInfo(&others, ",%s", items[i]);
            values[find_name(keywords, keyword)] =
                MemoryContextStrdup(GetMemoryChunkContext(values.begin()), others.data + 1);
        }
    return true;
}

TimestampTz source_deadline(TimestampTz from) {
    return TimestampTzPlusMilliseconds(from, static_cast<int64>(settings::source_timeout));
}

void pause_for(int milliseconds) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
}

const char *spelled_position(XLogRecPtr position) {
    return DatumGetCString(DirectFunctionCall1(pg_lsn_out, LSNGetDatum(position)));
}

const char *quoted(std::string_view text, char quote) {
    StringInfoData result;
    initStringInfo(&result);
    for (const char byte : text) {
        if (byte == quote)
            appendStringInfoChar(&result, quote);
        appendStringInfoChar(&result, byte);
    }
    return psprintf("%c%s%c", quote, result.data, quote);
}

void Connection::open(Login &login) {
    server_ = login.server;
    has_told_of_lock_ = false;
    // libpq goes on to the next host when one refuses, but leaves the timeout to a caller that does not block.
    while (!try_to_connect(login)) {
        const bool has_failed = PQstatus(connection_) == CONNECTION_BAD;
        if (has_failed || !login.give_up_host(PQhost(connection_), PQport(connection_)))
            ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
                    errmsg("could not connect to server \"%s\"", server_),
                    errdetail_internal(
                        "%s", has_failed ? pchomp(PQerrorMessage(connection_))
                                         : "It did not answer within its connect_timeout, or hevo.source_timeout."),
                    errhint("Check that the source is up, and the options of the server and of the user mapping."));
        close();
    }
    if (login.needs_password && PQconnectionUsedPassword(connection_) == 0)
        refuse_login_without_password(login);
    PQsetnonblocking(connection_, 1);
    set_up_session();
}

bool Connection::try_to_connect(const Login &login) {
    Vector<const char *> keywords = make_vector<const char *>();
    Vector<const char *> values = make_vector<const char *>();
    const auto add = [&](const char *keyword, const char *value) {
        keywords.push(keyword);
        values.push(value);
    };
    for (int i = 0; i < login.keywords.size(); i++)
        add(login.keywords[i], login.values[i]);
    add("fallback_application_name", "hevo.sync");
    add("client_encoding", GetDatabaseEncodingName());
    add("replication", kind_ == Kind::Replication ? "database" : "false");
    add(nullptr, nullptr);

    connection_ = PQconnectStartParams(keywords.begin(), values.begin(), 0);
    if (connection_ == nullptr)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
    ReserveExternalFD();

    const char *host = "";
    TimestampTz deadline = 0;
    for (PostgresPollingStatusType status = PGRES_POLLING_WRITING; status != PGRES_POLLING_OK;
         status = PQconnectPoll(connection_)) {
        if (PQstatus(connection_) == CONNECTION_BAD)
            return false;
        if (const char *present = psprintf("%s %s", PQhost(connection_), PQport(connection_));
            !same_name(std::exchange(host, present), present))
            deadline = login.connect_seconds > 0 ? GetCurrentTimestamp() + login.connect_seconds * USECS_PER_SEC
                                                 : source_deadline();
        if (!wait_for_socket(status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE, deadline))
            return false;
    }
    return true;
}

void Connection::set_up_session() {
    run(kSessionSettings);
    if (monitor_ == nullptr)
        run(psprintf("SET lock_timeout = %d", settings::source_timeout / 4 + 1));
    else // Ends a wait for a lock there once we have gone. Not every version and system can.
        try_to_run("SET client_connection_check_interval = '1s'",
                   {ERRCODE_UNDEFINED_OBJECT, ERRCODE_INVALID_PARAMETER_VALUE});
}

void Connection::close() {
    if (connection_ == nullptr)
        return;
    PQfreemem(std::exchange(copy_data_, nullptr));
    PQclear(std::exchange(result_, nullptr));
    PQfinish(std::exchange(connection_, nullptr));
    ReleaseExternalFD();
}

bool Connection::wait_for_socket(int event, TimestampTz until) {
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        const TimestampTz now = GetCurrentTimestamp();
        const TimestampTz wake_at = std::min(until, TimestampTzPlusMilliseconds(now, kRetryMilliseconds));
        const int events =
            WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | event, PQsocket(connection_),
                              TimestampDifferenceMilliseconds(now, wake_at), PG_WAIT_EXTENSION);
        if ((events & WL_LATCH_SET) != 0)
            ResetLatch(MyLatch);
        if ((events & event) != 0)
            return true;
        if (GetCurrentTimestamp() >= until)
            return false;
    }
}

// Returns false if nothing has come by then.
bool Connection::read_input(TimestampTz until) {
    if (PQstatus(connection_) == CONNECTION_BAD)
        raise_error();
    while (!wait_for_socket(WL_SOCKET_READABLE, std::min(until, source_deadline(heard_at_)))) {
        check_is_alive();
        if (GetCurrentTimestamp() >= until)
            return false;
    }
    if (PQconsumeInput(connection_) == 0)
        raise_error();
    expect_answer();
    return true;
}

void Connection::check_is_alive() {
    if (GetCurrentTimestamp() < source_deadline(heard_at_))
        return;
    if (monitor_ != nullptr)
        monitor_->run(psprintf("SELECT array_to_string(pg_blocking_pids(%d), ', ')", PQbackendPID(connection_)));
    if (monitor_ == nullptr || *monitor_->value(0, 0) == '\0')
        ereport(
            ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
            errmsg("server \"%s\" has not answered for %d ms", server_, settings::source_timeout),
            errhint("Nothing is lost. Call hevo.sync again, with a longer hevo.source_timeout if the source is only "
                    "slow."));
    tell_of_lock(psprintf("a transaction of process %s", monitor_->value(0, 0)));
    expect_answer();
}

void Connection::tell_of_lock(const char *holder) {
    if (!std::exchange(has_told_of_lock_, true))
        ereport(NOTICE, errmsg("waiting for %s in server \"%s\" to end", holder, server_));
}

void Connection::flush() {
    for (int status = PQflush(connection_); status != 0; status = PQflush(connection_)) {
        if (status < 0)
            raise_error();
        if (!wait_for_socket(WL_SOCKET_WRITEABLE, source_deadline(heard_at_)))
            check_is_alive();
    }
}

// Keeps the last, unless one is an error or begins a COPY.
void Connection::read_results() {
    for (;;) {
        while (PQisBusy(connection_) != 0)
            read_input(DT_NOEND);
        PGresult *next = PQgetResult(connection_);
        if (next == nullptr)
            return;
        const ExecStatusType status = PQresultStatus(next);
        PQclear(error_code() == 0 ? std::exchange(result_, next) : next);
        if (status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH || status == PGRES_COPY_IN ||
            PQstatus(connection_) == CONNECTION_BAD)
            return;
    }
}

// 0 for none.
int Connection::error_code() const {
    if (result_ == nullptr || PQresultStatus(result_) != PGRES_FATAL_ERROR)
        return 0;
    const char *state = PQresultErrorField(result_, PG_DIAG_SQLSTATE);
    if (state == nullptr || strlen(state) != 5)
        return ERRCODE_CONNECTION_FAILURE;
    return MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
}

void Connection::raise_error() const {
    // The source's own shutdown, or a fault of its own, must not pass for ours.
    int code = error_code();
    if (code == 0 || ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION)
        code = ERRCODE_CONNECTION_FAILURE;
    else if (ERRCODE_TO_CATEGORY(code) == ERRCODE_INTERNAL_ERROR)
        code = ERRCODE_FDW_ERROR;
    const auto field = [&](int name) { return error_code() != 0 ? PQresultErrorField(result_, name) : nullptr; };
    const char *message = field(PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = field(PG_DIAG_MESSAGE_DETAIL);
    const char *hint = hint_for(code) != nullptr ? hint_for(code) : field(PG_DIAG_MESSAGE_HINT);
    ereport(ERROR, errcode(code),
            errmsg("server \"%s\": %s", server_, message != nullptr ? message : pchomp(PQerrorMessage(connection_))),
            detail != nullptr ? errdetail_internal("%s", detail) : 0, hint != nullptr ? errhint("%s", hint) : 0);
}

bool Connection::try_to_run(const char *command, std::initializer_list<int> tolerated) {
    PQclear(std::exchange(result_, nullptr));
    expect_answer();
    if (PQsendQuery(connection_, command) == 0)
        raise_error();
    flush();
    read_results();
    if (error_code() != 0 && std::find(tolerated.begin(), tolerated.end(), error_code()) == tolerated.end())
        raise_error();
    return error_code() == 0;
}

void Connection::run(const char *command) {
    while (!try_to_run(command, {ERRCODE_LOCK_NOT_AVAILABLE}))
        tell_of_lock("a transaction that holds a lock");
}

const char *Connection::value(int row, int column) const {
    const char *text = PQgetvalue(result_, row, column);
    if (text == nullptr)
        ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("server \"%s\" gave too short an answer", server_));
    pg_verifymbstr(text, PQgetlength(result_, row, column), false);
    return pstrdup(text);
}

XLogRecPtr Connection::position(int row, int column) const {
    const char *text = value(row, column);
    return *text != '\0' ? DatumGetLSN(parsed(text, PG_LSNOID)) : InvalidXLogRecPtr;
}

// As PQgetCopyData: the length, 0 for none yet, or -1 at the end.
int Connection::take_copy_data() {
    CHECK_FOR_INTERRUPTS();
    PQfreemem(std::exchange(copy_data_, nullptr));
    const int length = PQgetCopyData(connection_, &copy_data_, 1);
    if (length < -1)
        raise_error();
    constexpr int kHeaderBytes = 5;
    bytes_ahead_ = length > 0 ? std::max(0, bytes_ahead_ - length - kHeaderBytes) : 0;
    return length;
}

std::optional<std::string_view> Connection::receive(TimestampTz until) {
    int length = 0;
    while ((length = take_copy_data()) == 0)
        if (!read_input(until))
            return {};
    if (length > 0)
        return std::string_view(copy_data_, length);
    read_results();
    if (error_code() != 0)
        raise_error();
    return std::string_view();
}

std::string_view Connection::receive() {
    return receive(DT_NOEND).value_or(std::string_view());
}

// libpq does not tell how much it has buffered, so this asks the socket. An error is left for the next read to raise.
void Connection::read_ahead() {
    constexpr int kMostBytes = 32 << 20;
    int waiting = 0;
    if (settings::enable_read_ahead && bytes_ahead_ < kMostBytes &&
        ioctl(PQsocket(connection_), FIONREAD, &waiting) == 0 && waiting > 0 && PQconsumeInput(connection_) != 0)
        bytes_ahead_ += waiting;
}

void Connection::send(std::string_view message) {
    if (PQputCopyData(connection_, message.data(), static_cast<int>(message.size())) != 1)
        raise_error();
    flush();
}

void Connection::finish_sending() {
    expect_answer();
    if (PQputCopyEnd(connection_, nullptr) != 1)
        raise_error();
    flush();
    for (int length = take_copy_data(); length >= 0; length = take_copy_data())
        if (length == 0)
            read_input(DT_NOEND);
}

} // namespace hevo
