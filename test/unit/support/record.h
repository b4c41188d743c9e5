// One record's history, loaded through a timeline in the way that src/load does it.
#pragma once

#include "core/timeline.h"
#include "support/fake_store.h"

namespace hevo::test {

class Record : ScopedSnapshots {
public:
    // Loads are numbered from 1. A snapshot is a batch of its own.
    Tally load(const Batch &batch);
    Tally load_backdated(const Change &snapshot, Time row_time);
    Tally unload(LoadId load);

    Periods periods() const;
    std::string active_row() const; // empty if there is none

    bool renews_arena = false; // after every millisecond
    Tables tables;
    Time sealed_before = kDawn;
    // Of the last load.
    Traffic traffic;
    int moved = 0;
    bool is_at_odds = false;

private:
    Markers markers() { return Markers::of({markers_.data(), static_cast<int>(markers_.size())}, this, arena_); }
    const Marker *first_holding(const Cell *row, Time millisecond) override;
    bool is_in_force(const char *scope, Time millisecond) const;
    void mark(const Change &change);
    Tally merge(Batch batch, LoadId unloading);

    LetterSchema schema_;
    HeapArena arena_;
    std::vector<Marker> markers_;
    Time widest_skew_ = 0;
    LoadId last_load_ = kNoLoad;
};

} // namespace hevo::test
