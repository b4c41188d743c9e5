// Rules 5 and 6: merges fresh events into one key's stored history, and writes the difference.
//
// Between merges, two things hold for every key:
//
// 1. Each event that was loaded, and neither taken back nor sealed, can be recalled from exactly one version, memo or
//    marker (store.h).
// 2. The versions are those that the rules give for these events.
//
// The rules make a millisecond's outcome depend only on its own events and on the state before it. So a merge restores
// both by folding again each millisecond that has gained or lost an event, and each later one whose state before is no
// longer what it was. That is also why the order of loads cannot matter.
//
// It walks from the first fresh event, a millisecond at a time, with two versions in hand: the one that is stored as
// being in force, and the one that is in force now that the fresh events count. Once the two hold the same values,
// nothing can differ until the next fresh event, so it skips there. Work and memory thus follow what changes, and not
// the length of the history. All that lies before the walk is final, and all that lies ahead is still as it was stored.
//
// A version holds only the newest of its untracked values, so the walk may assume them too early. That is harmless:
// the event that set them comes later, and sets them again.
#pragma once

#include "core/memos.h"
#include "core/unloading.h"
#include "core/version_writer.h"

namespace hevo {

// One key's fresh events by time, and any stored ones that move.
class Arrivals {
public:
    virtual Time next_millisecond() = 0; // kNever after the last
    virtual Event *take() = 0;           // into the store's arena

protected:
    ~Arrivals() = default;
};

class Timeline {
public:
    // `markers` are those from the oldest fresh event on.
    Timeline(const Schema &schema, Store &store, const Markers &markers, Unloading unloading, Tally &tally,
             Watchers watchers = {})
        : schema_(schema), store_(store), markers_(markers), unloading_(unloading), tally_(tally), watchers_(watchers),
          writer_(schema, store, tally) {}

    // Whether the version that a fresh snapshot's row begins may begin at `row_time` instead.
    bool can_backdate(const Event &row, Time row_time);

    void merge(Arrivals &arrivals);

    // For a copy that only reads, oldest first. What the last two return lasts until the next call of either.
    Time first_stored_from(Time millisecond);
    Span<Event *> recall_at(Time millisecond);
    StoredMillisecond stored_at(Time millisecond);

    Store &store() const { return store_; }
    const Markers &markers() const { return markers_; }
    const Unloading &unloading() const { return unloading_; }

private:
    void skip_to(Time millisecond);
    Time next_stored_after(Time millisecond) const;
    Time next_fresh_truncate_after(Time millisecond) const;

    void step(Time millisecond, Arrivals &arrivals);
    StoredMillisecond take_stored(Time millisecond);
    bool revise(const StoredMillisecond &stored, Arrivals &arrivals, Events &events);
    bool take_out(const StoredMillisecond &stored, Events &events);
    bool add_from_snapshot(const StoredMillisecond &stored, Event *event, Events &events);
    void compare_with_first_sending(const Event &resent, bool is_scoped, Span<Event *> events);
    bool is_missing_from_snapshot(const StoredMillisecond &stored, const Cell *state, Span<Event *> events) const;
    Shown fold_and_watch(Time millisecond, Span<Event *> events);
    void refold(const StoredMillisecond &stored, Span<Event *> events);
    bool agrees_with_stored() const;

    void go_on_as_stored(const StoredVersion *stored);
    void close(const Ending &ending);
    void renew_arena();

    const Schema &schema_;
    Store &store_;
    Markers markers_;
    Unloading unloading_;
    Tally &tally_;
    Watchers watchers_;
    VersionWriter writer_;

    std::optional<Version> open_;           // in force, and not yet written
    const StoredVersion *stored_ = nullptr; // in force according to the store
    const StoredVersion *next_version_ = nullptr;
    Memo *next_memo_ = nullptr;
    bool positioned_ = false; // next_version_ and next_memo_ have been read
    bool agreed_ = true;      // open_ and stored_ hold the same values
};

} // namespace hevo
