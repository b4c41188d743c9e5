// The stored events that a merge takes out.
#pragma once

#include <algorithm>

#include "core/event.h"
#include "core/span.h"

namespace hevo {

class Unloading {
public:
    // Those of one load, if any. The store retires them.
    explicit Unloading(LoadId load = kNoLoad) : load_(load) {}
    // To see an earlier state: those of the loads that came later, in order of id, and later tracked changes.
    Unloading(Span<const LoadId> later_loads, Time known_at) : later_loads_(later_loads), known_at_(known_at) {}

    // Then the arrivals are the events that have been unloaded since.
    bool is_rewind() const { return known_at_.has_value(); }
    bool is_any() const { return load_ != kNoLoad || is_rewind(); }

    bool covers(const Event &event) const {
        if (event.load == kNoLoad)
            return is_rewind() && event.time > *known_at_;
        return event.load == load_ || std::binary_search(later_loads_.begin(), later_loads_.end(), event.load);
    }

private:
    LoadId load_ = kNoLoad;
    Span<const LoadId> later_loads_;
    std::optional<Time> known_at_;
};

} // namespace hevo
