// What the "source" block of a Debezium message tells: when the change happened, and where it is in the log.
#pragma once

#include "sources/feeds/format.h"

namespace hevo::debezium {

// Fills in the change's time, sequence, subsequence and log.
void read_source(const Json &event, Change &change);

} // namespace hevo::debezium
