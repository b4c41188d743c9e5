// What a history's log says has happened since a moment.
#pragma once

#include "catalog/load_log.h"

namespace hevo {

// Each is in order of id. Those that brought no event are left out.
struct LaterLoads {
    Vector<LoadId> loaded = make_vector<LoadId>();   // ended after the moment
    Vector<LoadId> unloaded = make_vector<LoadId>(); // counted then, and have been taken back since
    Time oldest_loaded = kNever;                     // the time of their oldest event
    bool has_adoption = false;
    bool has_passing_load = false; // one that both came and was taken back since

    // Raises an error if the log, or the events of those that were taken back, are gone.
    LaterLoads(const History &history, Time moment);

    bool was_unloaded(LoadId load) const { return std::binary_search(unloaded.begin(), unloaded.end(), load); }
};

[[noreturn]] void refuse_moment(const History &history, Time moment, const char *reason);

} // namespace hevo
