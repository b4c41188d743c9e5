// Aggregating over time in one pass, for count, sum, avg, min, max and their like.
//
// A group's rows arrive in order of their starts. Those in force are the leaves of a tree in which each node combines
// its two children, so a row's start and its end each cost a logarithm. Nothing is ever subtracted, so a sum does not
// drift, and recovers from a NaN.
//
// If the rows in force outgrow work_mem, their result is written out and the tree starts empty. The output then has
// several rows for one instant, and is swept again.
#pragma once

#include "derive/stages.h"

namespace hevo::derive {

struct Combination {
    const char *column;
    Oid function;
};

// The query gives the groups, the measures, since and until. The stage has the same columns, and a row for each stretch
// of time in which a group has any rows.
const Stage &sweep(Stages &stages, const char *sql, ColumnSet groups, Span<const Combination> measures);

} // namespace hevo::derive
