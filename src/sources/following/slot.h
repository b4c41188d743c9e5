// The replication slot of a follow.
#pragma once

#include "sources/following/connection.h"

namespace hevo {

// Differs in a copy of this database: one from a dump or a template, a promoted standby, or a copy of the directory.
const char *slot_name_for(const char *follow_id);

// Waits until no process uses the slot. Returns why it cannot bring the changes from this position on, or nullptr.
const char *find_slot_fault(Connection &source, const char *slot, XLogRecPtr position);

// The source's present timeline, which a failover changes.
int64 read_timeline(Connection &replication);
// Whether the log of the `present` timeline has all that an `earlier` one had before the position.
bool descends_from(Connection &replication, int64 present, int64 earlier, XLogRecPtr position);

// Lets the source drop the log that has been confirmed. No stream may be running.
void release_log(Connection &source, const char *slot);

void drop_slot(Connection &source, const char *slot); // if there is one

// Begins a transaction that sees exactly the commits before the position that it returns. With a `slot`, makes that
// one, to begin there.
XLogRecPtr begin_snapshot(Connection &replication, const char *slot);

} // namespace hevo
