// Merges sorted events into a history, key by key. Every kind of load ends here.
#pragma once

#include "catalog/scope.h"
#include "engine/history_store.h"
#include "engine/sorted_events.h"

namespace hevo {

// Has the disk read the versions of the next few keys while the merge works on the present one.
//
// That takes a second search of the index for each, so it is done only while pages really come from the disk, and not
// from shared buffers or the kernel's cache.
class Prefetcher {
public:
    // Call it between keys.
    void run(SortedEvents &events, HistoryStore &store);

private:
    bool has_read_from_disk(); // since the last call; the first call may err towards yes

    int64 buffer_misses_ = pgBufferUsage.shared_blks_read;
    int64 disk_blocks_ = 0;
    bool has_started_ = false;
};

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
    Log log{};                           // that of most of the load's events
    ScopeIndex *stored_scopes = nullptr; // scoped snapshots that are not among the markers
    Watchers watchers{};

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

// A truncate also concerns a record that has no version then, if the log puts one of its events on the other side.
void visit_if_at_odds(const Event &event, Span<const Marker> truncates, Time skew, SortedEvents &events);

} // namespace hevo
