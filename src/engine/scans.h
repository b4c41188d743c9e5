// Reading what a history stores about a time, for the loads that concern every key.
#pragma once

#include "catalog/history.h"
#include "catalog/scope.h"
#include "core/store.h"
#include "pg/guard.h"

namespace hevo {

// The milliseconds from `first` to `last`. A scan gives at least the versions that show in one of them, and their
// memos. It gives all others too, unless the history is old enough for a skip scan to be faster.
struct Window {
    Time first = kDawn;
    Time last = kNever;
};

bool skips_other_versions(const History &history, Window window);

// As of the latest commit. What the visitor gets, or allocates, lasts until it returns.
void scan_versions(const History &history, Window window, Callback<const Version &> visit);
// Faster, as it leaves out the events that began the versions. With `shared`, reads a share of that scan.
void scan_periods_and_values(const History &history, Window window, ParallelTableScanDesc shared,
                             Callback<const Version &> visit);
void scan_memos(const History &history, Window window, Callback<const Memo &> visit);

// All of them, retired memos too, as the running statement sees them.
void read_versions(const History &history, Callback<const Version &, TupleTableSlot &> visit);
void read_memos(const History &history, Callback<const Memo &> visit);

// Reads the versions in a snapshot's scope. It is a query, so that the planner can use any index on the scope's
// columns.
// Those in force once all of this millisecond has happened, as of the latest commit. They lack the events that began
// them. What the visitor gets, or allocates, lasts until it returns.
void scan_scope(const History &history, const Scope &scope, Time at, Callback<const Version &> visit);

} // namespace hevo
