// Calling the extension's own SQL functions from the module.
#pragma once

#include "pg/server.h"

namespace hevo {

// Calls the function of that name in hevo_internal, which must not return NULL. A snapshot must be active.
Datum call_private(const char *name, std::initializer_list<Datum> arguments);

// The same as a superuser, for a function that writes private tables. The caller checks the user's rights, and the
// function must evaluate no expression of a user's.
Datum call_privileged(const char *name, std::initializer_list<Datum> arguments);

} // namespace hevo
