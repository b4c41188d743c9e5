// The time for a change that has none of its own: the clock's, unless the history has something later.
#pragma once

#include "catalog/history.h"

namespace hevo {

// The first time from `clock` on that is not sealed, and follows every snapshot and an event at `last_event`.
// The caller has a lock that keeps snapshots out.
Time next_safe_time(const History &history, Time clock, Time last_event = kDawn);

// The clock's time, once it is safe for each history whose last snapshot was taken in the present millisecond. Waiting
// that long, and not running ahead of the clock, means that whoever comes after us gets a later time.
Time wait_for_safe_time(Span<const History *const> histories);

} // namespace hevo
