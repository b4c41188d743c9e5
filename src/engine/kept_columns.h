// Writes another tool's columns as that tool would.
#pragma once

#include "engine/table.h"

namespace hevo {

void write_kept_beginning(const History &history, const Version &version, Time loaded_at, TupleTableSlot &row);
void write_kept_ending(const History &history, const Ending &ending, TupleTableSlot &row);

// dbt ends a row exactly where the next starts, and an adopted one may start within its millisecond.
inline bool may_precede_fine_start(const History &history, const Ending &ending) {
    return ending.valid_to < history.kept.last_fine_start && history.kept.end_is_exclusive && !ending.deleted;
}

// For such a version: takes its end from the next row in `leaf`.
void align_kept_end(const History &history, const Version &version, Relation leaf, const ReadView &view,
                    TupleTableSlot &row);

} // namespace hevo
