// The log outranks the clock: an event takes the latest time among itself and those events of its key that come before
// it in the log, and whose times are at most its skew after its own.
//
// This runs ahead of the timeline. It gives one key's fresh events their times, and adds the stored events that they
// move. Only events' own times count, so the result is the same in any order.
#pragma once

#include "core/timeline.h"

namespace hevo {

class SkewedArrivals final : public Arrivals {
public:
    struct Limits {
        Time widest_skew;   // of any event, stored or fresh
        Time sealed_before; // older events stay where they are
    };

    // An event can be moved by one that has been moved itself, so this is how far from a fresh event it looks.
    static Time reach(Time widest_skew) { return 2 * widest_skew + kMillisecond; }

    // The timeline has not merged anything yet. Its markers go back to reach() before the first event.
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
    // Whether log and clock disagree by more than a skew, or over a truncate, which cannot move.
    bool is_at_odds() const { return is_at_odds_; }

private:
    // An event near the fresh ones. A stored one has no values here.
    struct Neighbour {
        Event *event;
        int recalled_as = -1; // of a stored event, its index among those of its millisecond
        Time due = 0;         // the time that it is to have
        bool moves_others = true;
        const Neighbour *original = nullptr; // of a fresh event, the stored one with its time and position
    };

    bool is_in_order();
    void gather();
    void gather_stored(Timeline &reader, Time millisecond);
    void gather_truncates(Time first, Time last);
    void prepare();
    void apply_rule(std::int64_t log);
    bool may_move(const Neighbour &neighbour) const;
    void move();

    const Timeline &timeline_;
    Store &store_;
    Limits limits_;
    Events arrivals_;
    int taken_ = 0;
    Vector<Neighbour> neighbours_;
    int moved_ = 0;
    bool is_at_odds_ = false;
};

} // namespace hevo
