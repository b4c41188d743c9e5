// The rights with which a table's triggers feed a history.
#pragma once

#include "pg/guard.h"

namespace hevo {

// An owner who feeds a history from its own table has let that table's writers add to it, but not read it.
// Any other history is fed as the current role.
Oid feeding_role(Oid history, Oid source_owner);

void run_as_feeder(Oid history, Oid role, Work work);

inline void run_as_feeder(Oid history, Relation source, Work work) {
    run_as_feeder(history, feeding_role(history, source->rd_rel->relowner), work);
}

// A history's settings have been restored after the triggers that feed it. A parallel restore can do that, and then
// fires no trigger. A restore of the data alone goes on to fire them for rows that the history has already.
void note_late_settings();
// Comes before a trigger feeds a history, and refuses the latter.
void check_not_restoring_data(Relation source);
// A parallel restore can make a table's row triggers before it fills the partitions, whose history it brings as well.
bool is_partition_being_restored(Relation leaf);

} // namespace hevo
