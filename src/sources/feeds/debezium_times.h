// Debezium's dates, times and durations, in each time.precision.mode. Digits below a microsecond are cut.
#pragma once

#include "sources/feeds/format.h"

namespace hevo::debezium {

// In each, `type` is what the value is: a date, time, timetz, timestamp, timestamptz or interval.

Given counted_time(const Json &count, Oid type, int64 nanoseconds_per_unit, const Column &column);
// ISO 8601, as Java writes it.
Given spelled_time(std::string_view text, Oid type);
// An object of year, month, day and so on.
Given structured_time(const Json &parts, Oid type);

} // namespace hevo::debezium
