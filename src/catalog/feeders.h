// The rights with which a table's triggers feed a history.
#pragma once

#include "pg/guard.h"

namespace hevo {

// An owner who feeds a history from its own table has let that table's writers add to it, but not read it.
// Any other history is fed as the current role.
void run_as_feeder(Oid history, Relation source, Work work);

} // namespace hevo
