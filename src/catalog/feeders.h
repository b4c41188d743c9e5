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

} // namespace hevo
