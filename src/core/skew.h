// The log outranks the clock: an event takes the latest time among itself and those events of its key that come before
// it in the log, and whose times are at most its skew after its own. A row of a connector's snapshot is stamped when it
// is read, which can be any time after its position, so it moves the later events of the log whatever their skew.
//
// This runs ahead of the timeline. It gives one key's fresh events their times, and adds the stored events that they
// move. Only events' own times count, so the result is the same in any order. Events from before the seal take no part.
#pragma once

#include "core/timeline.h"

namespace hevo {

// Those of these milliseconds, and the last before them, which an event may yet precede in the log.
Span<const Marker> truncates_near(Span<const Marker> truncates, Time first, Time last);

class SkewedArrivals final : public Arrivals {
public:
    struct Limits {
        Time widest_skew; // of any event, stored or fresh; and no stored event has moved farther than this
        Time sealed_before;
    };

    // Two events, without their values, that cannot be put in the order of the log.
    struct Odds {
        Event first; // in the log, though its time is the later
        Event second;
    };

    // The widest skew of a history that has snapshot rows is at least this, as they move events that have none.
    static constexpr Time kLeastSkew = 1;
    // A snapshot row that is so much later than a change that follows it is in a log that has begun again.
    static constexpr Time kLongestSnapshot = Time{30} * 24 * 60 * 60 * 1000 * kMillisecond;

    // An event can be moved by one that has been moved itself, so this is how far from a fresh event it looks.
    static Time reach(Time widest_skew) { return 2 * widest_skew + kMillisecond; }

    // The timeline has not merged anything yet. Its markers go back to the dawn or, if no event is fresh, to reach()
    // before the first.
    SkewedArrivals(const Timeline &timeline, Limits limits);

    // The event is in the store's lasting arena. A visit stands for a truncate, or an event that is being unloaded.
    void add(Event *event) { arrivals_.push(event); }
    // Comes after the last add().
    void place();

    Time next_millisecond() override {
        return taken_ < arrivals_.size() ? millisecond_of(arrivals_[taken_]->time) : kNever;
    }
    Event *take() override { return arrivals_[taken_++]; }

    int moved() const { return moved_; }
    Time farthest_move() const { return farthest_move_; }
    // Where a fresh event sets log and clock at odds by more than a skew, or over a truncate, which cannot move.
    const std::optional<Odds> &odds() const { return odds_; }

private:
    // An event near the fresh ones. A stored one has no values here.
    struct Neighbour {
        Event *event;
        int recalled_as = -1; // of a stored event, its index among those of its millisecond
        Time due = 0;         // the time that it is to have
        bool takes_part = true;
        bool is_unsettled = false;           // it is fresh, or what had moved it is being unloaded
        const Neighbour *original = nullptr; // of a fresh event, the stored one with its time and position
    };

    bool is_in_order();
    bool takes_part(const Event &event) const;
    Time first_overtaken() const;
    void gather();
    void gather_window(Time first, Time last, const Event *highest);
    void gather_stored(Timeline &reader, Time millisecond);
    void gather_truncates(Time first, Time last);
    void prepare();
    void apply_rule(std::int64_t log);
    void apply_snapshot_rows();
    void note_odds(const Event &first, const Event &second);
    void move();

    const Timeline &timeline_;
    Store &store_;
    Limits limits_;
    Events arrivals_;
    int taken_ = 0;
    Vector<Neighbour> neighbours_;
    Time read_until_ = kDawn;
    const Event *highest_stored_ = nullptr; // in the log, of the neighbours
    int moved_ = 0;
    Time farthest_move_ = 0;
    std::optional<Odds> odds_;
};

} // namespace hevo
