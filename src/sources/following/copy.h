// Copies a table of the source into its history, as a snapshot.
#pragma once

#include "sources/following/follow.h"

namespace hevo {

// `source` is in the transaction that begin_snapshot() began, for both.

// Keeps DDL away from the table. Returns false if it no longer has the columns of its description, which ends the
// transaction.
bool lock_source_table(Connection &source, const FollowedTable &table);

void copy_table(Connection &source, const Follow &follow, const FollowedTable &table, Time at);

} // namespace hevo
