// Takes back the events that one load first brought.
#pragma once

#include "catalog/load_log.h"

namespace hevo {

// With `force`, also those that later loads sent again.
LoadEntry unload(Oid history_table, LoadId load, bool force);

} // namespace hevo
