// Merges sorted events into a history, key by key. Every kind of load ends here.
#pragma once

#include "load/sorted_events.h"
#include "store/history_store.h"

namespace hevo {

// For a load that makes a key's events itself.
class FewEvents final : public Arrivals {
public:
    explicit FewEvents(Store &store) : store_(store) {}

    // Takes a copy. They come in order of time.
    void add(const Event &event) { events_[count_++] = event; }
    Time next_millisecond() override { return taken_ < count_ ? millisecond_of(events_[taken_].time) : kNever; }
    Event *take() override {
        // The store may have turned to another arena since the first.
        if (taken_ > 0)
            store_.preserve(events_[taken_]);
        return &events_[taken_++];
    }

private:
    Store &store_;
    std::array<Event, 2> events_{};
    int count_ = 0;
    int taken_ = 0;
};

struct Merge {
    const History &history;
    Progress &progress;
    Time loaded_at;
    const Preview *preview = nullptr; // takes the rows in the history's place
    Span<const Marker> markers{};     // from first_marker_needed() on
    Unloading unloading{};
    Time widest_skew = 0; // of any event of the history or the batch
    LoadId load = kNoLoad;
    Log log{}; // that of most of the load's events

    // Takes the present key's events, and merges what it makes of them. It is called again for any that it leaves.
    using MergeKey = Callback<SortedEvents &, Timeline &, HistoryStore &>;

    // The caller holds the locks on the events' keys, and keeps the history in use. Closes the events.
    Tally run(SortedEvents &events) const;
    Tally run(SortedEvents &events, MergeKey merge_key) const;
};

// For a merge of events from `oldest` on.
Time first_marker_needed(Time oldest, Time widest_skew);

// An event that makes the timeline fold the record's millisecond again.
Event visit_to(const Cell *record, Time millisecond);

} // namespace hevo
