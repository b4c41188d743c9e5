// Copies a table of the source into its history, as a snapshot.
#pragma once

#include "sources/following/follow.h"

namespace hevo {

// A `source` is in the transaction that begin_snapshot() began.

// Keeps DDL away from the table. Returns false if it no longer has the columns of its description, which ends the
// transaction.
bool lock_source_table(Connection &source, const FollowedTable &table);

// The first time from `clock` on at which a copy would replace all that the table's history holds.
Time time_for_copy(const FollowedTable &table, Time clock);

// Also fills in the values that its changes left out, and stores that the table has been copied.
void copy_table(Connection &source, const Follow &follow, FollowedTable &table, Time at);

// Loads the copy of a table that is gone.
void close_records(const Follow &follow, Oid history, const char *table_name, Time at);

} // namespace hevo
