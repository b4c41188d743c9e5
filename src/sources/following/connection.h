// A connection to the source. No call waits longer than hevo.source_timeout for a sign of life, or misses a cancel.
#pragma once

#include "pg/text.h"

extern "C" {
#include "access/xlogdefs.h"
#include "libpq-fe.h"
}

namespace hevo {

// How to log in to a source: the options of a postgres_fdw server and of the role's user mapping, and its rules.
struct Login {
    const char *server = nullptr;
    Vector<const char *> keywords = make_vector<const char *>(); // of libpq
    Vector<const char *> values = make_vector<const char *>();
    // The source must ask for it, or a role could borrow the rights of the server's own system user.
    bool needs_password = false;
    int connect_seconds = 0; // the server's connect_timeout, if it has one

    // Takes a host that does not answer off the list. Returns false if it is the last.
    bool give_up_host(const char *host, const char *port);
};

// Raises an error unless the role may use the server, and it is one of postgres_fdw.
void check_server(const char *name);
bool server_exists(const char *name);

Login login_for(const char *server);

class Connection {
public:
    enum class Kind { Plain, Replication };

    // A wait for a lock in the source may take any time, and must not pass for a source that has stalled. A `monitor`
    // tells the two apart. Without one, the source ends such a wait in time, and the command is sent again.
    explicit Connection(Kind kind, Connection *monitor = nullptr) : kind_(kind), monitor_(monitor) {}

    // The session prints values as the default formats read them, and in this database's encoding.
    void open(Login &login);
    // Must be called after an error too. Raises none.
    void close();
    bool is_open() const { return connection_ != nullptr; }
    int version() const { return PQserverVersion(connection_); }
    const char *server() const { return server_; }

    // The result is that of the last statement, and lasts until the next command.
    void run(const char *command);
    // Returns false, rather than raise it, for an error with one of these SQLSTATEs.
    bool try_to_run(const char *command, std::initializer_list<int> tolerated);
    int rows() const { return PQntuples(result_); }
    const char *value(int row, int column) const; // a copy; empty for NULL
    bool flag(int row, int column) const { return *value(row, column) == 't'; }
    XLogRecPtr position(int row, int column) const; // invalid for NULL

    // After a command that has begun a COPY: its next row or message, which lasts until the next call. Empty at the
    // end.
    std::string_view receive();
    // The same, but there is none if nothing has come by `until`.
    std::optional<std::string_view> receive(TimestampTz until);
    // Takes what has come off the socket, up to a limit, so that the source can go on sending while we are busy.
    void read_ahead();
    bool has_read_ahead() const { return bytes_ahead_ > 0; }
    void send(std::string_view message);
    // Ends a COPY in both directions, and returns once the source has read all that was sent.
    void finish_sending();

    // Starts the wait for a sign of life anew, as after a pause of our own.
    void expect_answer() { heard_at_ = GetCurrentTimestamp(); }

private:
    bool try_to_connect(const Login &login);
    void set_up_session();
    bool wait_for_socket(int event, TimestampTz until);
    bool read_input(TimestampTz until);
    void check_is_alive();
    void flush();
    int take_copy_data();
    void read_results();
    void tell_of_lock(const char *holder);
    int error_code() const;
    [[noreturn]] void raise_error() const;

    Kind kind_;
    Connection *monitor_;
    const char *server_ = nullptr;
    PGconn *connection_ = nullptr;
    PGresult *result_ = nullptr;
    char *copy_data_ = nullptr;
    int bytes_ahead_ = 0; // about as many as read_ahead() has taken and receive() has not returned
    TimestampTz heard_at_ = 0;
    bool has_told_of_lock_ = false;
};

// When a wait for the source that begins at that time must end.
TimestampTz source_deadline(TimestampTz from = GetCurrentTimestamp());

// Answers a cancel meanwhile.
void pause_for(int milliseconds);

const char *spelled_position(XLogRecPtr position);
// Doubles the quotes inside and escapes nothing else, as the replication protocol knows no backslash.
const char *quoted(std::string_view text, char quote);

} // namespace hevo
