// Loads a full copy of the source.
#pragma once

#include "sources/loading/intake.h"

namespace hevo {

// The request has a time.
LoadEntry load_snapshot(const Request &request, bool allow_empty);

} // namespace hevo
