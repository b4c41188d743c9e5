// Records what a statement did to a tracked table.
#pragma once

#include "catalog/cache.h"

namespace hevo {

// Takes a statement trigger: after INSERT, UPDATE or DELETE, with transition tables, or before TRUNCATE.
void record_statement(const Feeder &feeder, TriggerData &trigger);

} // namespace hevo
