// hevo.revert and hevo.restore: which records to put back, and to what. Both return how many they have changed.
#pragma once

#include "core/event.h"
#include "pg/server.h"

namespace hevo {

// `at` picks one of several transactions that have this id, a text.
int64 revert(Datum transaction, std::optional<Time> at);

// `record` is a key as jsonb, or 0 for the whole table.
int64 restore(Oid live, Time at, Datum record);

} // namespace hevo
