// Merges one key's events into a history where the log can outrank the clock, and tells the user what that did.
#pragma once

#include "load/merge.h"

namespace hevo {

class SkewReport {
public:
    explicit SkewReport(const History &history) : history_(history) {}

    void add(const Cell *key, int moved, bool is_at_odds);
    void raise() const;

private:
    const History &history_;
    MemoryContext context_ = CurrentMemoryContext;
    int64 moved_ = 0;
    int64 records_at_odds_ = 0;
    const char *first_at_odds_ = nullptr;
};

// May leave the later events of a key that has very many.
void merge_skewed(const Merge &merge, SortedEvents &events, Timeline &timeline, HistoryStore &store,
                  SkewReport &report);

// A truncate also concerns a record that has no version then, if the log puts one of its events on the other side.
void visit_if_at_odds(const Event &event, Span<const Marker> truncates, Time skew, SortedEvents &events);

} // namespace hevo
