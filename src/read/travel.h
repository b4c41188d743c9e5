// hevo.travel_to: the rest of a transaction reads the database as it was.
//
// The one invariant is that no statement mixes past and present.
//
// 1. The destination is kept in a hidden setting, so that savepoints undo it and parallel workers have it.
// 2. Each query is sent to the past before it is planned (travel_query.h). SQL functions that return sets or may
//    write are not inlined, since the planner would do that afterwards. As a backstop, the planner refuses to scan a
//    user's table without a condition on its versions.
// 3. A plan that reads the past is stamped with its instant. Whenever the executor runs a plan that reads users'
//    tables, the stamp must be that of the destination, which catches cursors. Cached plans are dropped when that
//    changes.
// 4. Of the statements that are not planned, only those run that read no table and change none but temporary ones.
// 5. The extension's own functions, the checks of foreign keys and all that a commit does are in the present.
//
// The hooks are installed by a connection's first travel, so that no other connection pays for them.
#pragma once

#include "pg/server.h"

namespace hevo {

void define_travel_setting();

// Empty for the present.
void travel_to(std::optional<TimestampTz> at);

// Whether a query that is planned now reads the past.
bool is_travelling();

} // namespace hevo
