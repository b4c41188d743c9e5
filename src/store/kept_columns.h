// Writes another tool's columns as that tool would.
#pragma once

#include "catalog/history.h"
#include "core/store.h"

namespace hevo {

void write_kept_beginning(const History &history, const Version &version, Time loaded_at, TupleTableSlot &row);
void write_kept_ending(const History &history, const Ending &ending, TupleTableSlot &row);

} // namespace hevo
