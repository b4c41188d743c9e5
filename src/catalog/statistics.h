// Takes a history's values out of what ANALYZE has gathered, where an erased record could live on.
#pragma once

#include "catalog/history.h"

namespace hevo {

// Counts and all about the metadata columns stay, so plans remain good until the next ANALYZE brings the rest back.
void forget_sampled_values(const History &history);

} // namespace hevo
