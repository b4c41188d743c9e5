#include "engine/safe_time.h"

#include "catalog/markers.h"

namespace hevo {

Time next_safe_time(const History &history, Time clock, Time last_event) {
    const Time time = std::max({clock, history.sealed_before, last_event + 1});
    // A snapshot comes after all other events of its millisecond.
    const Vector<Marker> ahead = read_markers(history, millisecond_of(time));
    return ahead.empty() ? time : millisecond_of(ahead.back().time) + kMillisecond;
}

Time wait_for_safe_time(Span<const History *const> histories) {
    const Time clock = GetCurrentTimestamp();
    Time safe = clock;
    for (const History *history : histories)
        if (const Time next = next_safe_time(*history, clock); next <= clock + kMillisecond)
            safe = std::max(safe, next);
    if (safe == clock)
        return clock;
    pg_usleep(safe - clock);
    return std::max(safe, GetCurrentTimestamp());
}

} // namespace hevo
