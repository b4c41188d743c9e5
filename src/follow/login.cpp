#include "follow/login.h"

extern "C" {
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "libpq-fe.h"
}

namespace hevo {
namespace {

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

void refuse_login_without_password(const Login &login) {
    ereport(
        ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
        errmsg("a password is required for server \"%s\"", login.server),
        errdetail("Unless the role is a superuser, its user mapping must have one and the source must ask for it."),
        errhint("Have the source use passwords, or have a superuser set password_required 'false' in the mapping."));
}

} // namespace hevo
