// Merging into a history where the log can outrank the clock: see core/skew.h.
#pragma once

#include "engine/merge.h"

namespace hevo {

class SkewedMerge {
public:
    explicit SkewedMerge(const Merge &merge) : merge_(merge) {}

    // Raises an error if a fresh event sets log and clock at odds. May leave the later events of a key with very many.
    void merge_key(SortedEvents &events, Timeline &timeline, HistoryStore &store);
    // Tells the user, and later loads, how events have moved.
    void finish() const;

private:
    const Merge &merge_;
    int64 moved_ = 0;
    Time farthest_move_ = 0;
};

} // namespace hevo
