// Loads a batch of changes.
#pragma once

#include "sources/loading/intake.h"

namespace hevo {

LoadEntry load_changes(const Request &request);

} // namespace hevo
