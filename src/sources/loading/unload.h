// Takes back the events that one load first brought.
#pragma once

#include "catalog/load_log.h"

namespace hevo {

LoadEntry unload(Oid history_table, LoadId load);

} // namespace hevo
