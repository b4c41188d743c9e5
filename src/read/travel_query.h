// Turns a query into one that reads an earlier instant.
//
// As the rewriter does with a view, each of the user's tables gives way to a subquery: the versions of its history that
// were in force, in the table's own columns. The table's entry stays in that subquery, unscanned, so that its grants
// are checked as ever, and its policies become conditions on the versions.
#pragma once

#include "pg/nodes.h"

namespace hevo {

struct Destination {
    TimestampTz at;
    Oid role; // that asked to go there, and must be allowed to read the histories
};

// Changes the query in place, and returns the OIDs of the histories that it now reads. Raises an error for a write, and
// for whatever has no past at that instant.
List *send_to_past(Query *query, const Destination &destination);

// Whether a relation holds the rows of users: it is no view, catalog or temporary table, nor part of an extension.
bool is_users_table(Oid relation);

Node *instant_constant(TimestampTz at);

[[noreturn]] void refuse_write(const char *what);

} // namespace hevo
