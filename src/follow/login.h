// How to log in to a source: the options of a postgres_fdw server and of the role's user mapping, and its rules.
#pragma once

#include "pg/text.h"

namespace hevo {

struct Login {
    const char *server = nullptr;
    Vector<const char *> keywords = make_vector<const char *>(); // of libpq
    Vector<const char *> values = make_vector<const char *>();
    // The source must ask for it, or a role could borrow the rights of the server's own system user.
    bool needs_password = false;
    int connect_seconds = 0; // the server's connect_timeout, if it has one
};

// Raises an error unless the role may use the server, and it is one of postgres_fdw.
void check_server(const char *name);
bool server_exists(const char *name);

Login login_for(const char *server);

[[noreturn]] void refuse_login_without_password(const Login &login);

} // namespace hevo
