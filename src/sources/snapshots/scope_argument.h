// Reads the scope that a user gives to hevo.load_snapshot.
#pragma once

#include "catalog/scope.h"

namespace hevo {

// nullptr for a scope that holds everything.
const Scope *read_scope(const History &history, Datum given, Time at);

} // namespace hevo
