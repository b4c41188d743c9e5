// Reads the versions in a snapshot's scope. It is a query, so that the planner can use any index on the scope's
// columns.
#pragma once

#include "catalog/scope.h"

namespace hevo {

// Those in force once all of this millisecond has happened, as of the latest commit. They lack the events that began
// them. What the visitor gets, or allocates, lasts until it returns.
void scan_scope(const History &history, const Scope &scope, Time at, Callback<const Version &> visit);

} // namespace hevo
