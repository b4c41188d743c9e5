// The replication slot of a follow.
#pragma once

#include "sources/following/connection.h"

namespace hevo {

// Differs in a copy of this database: one from a dump or a template, a promoted standby, or a copy of the directory.
const char *slot_name_for(const char *follow_id);

// Waits until no process uses the slot. Returns why it cannot bring the changes from this position on, or nullptr.
const char *find_slot_fault(Connection &source, const char *slot, XLogRecPtr position);

void drop_slot(Connection &source, const char *slot); // if there is one

// Begins a transaction that sees exactly the commits before the position that it returns. With a `slot`, makes that
// one, to begin there.
XLogRecPtr begin_snapshot(Connection &replication, const char *slot);

} // namespace hevo
