// Acting as another role, such as the owner of a table.
#pragma once

#include "pg/guard.h"

namespace hevo {

Oid owner_of(Oid table);

// Runs work on a table as the role, out of reach of the caller's search_path. For that role itself it changes nothing.
void run_as(Oid role, Oid table, Work work);

inline void run_as_owner(Oid table, Work work) {
    run_as(owner_of(table), table, work);
}

} // namespace hevo
