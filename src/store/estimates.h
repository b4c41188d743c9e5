// What ANALYZE has found out about a table of versions: a history, or one of its partitions.
#pragma once

#include "core/event.h"
#include "pg/server.h"

namespace hevo {

// `index` is its primary key. None if the table was never analyzed.
std::optional<double> versions_per_record(Relation index);

// The share of its rows whose time, in that column, is after `since` and up to `until`. 1 if there is no telling.
double share_between(Oid table, AttrNumber column, Time since, Time until);

} // namespace hevo
