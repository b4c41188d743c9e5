// Gives the source's transactions their times here.
//
// A transaction has the time of its commit, unless times would then fall. One that a replication origin replays has
// instead the time that the origin gave: its own source's, which may be late or ahead, or zero for none.
//
// A record shows one state in a millisecond. So transactions that are moved forward must not pile up in one: each takes
// a new millisecond, unless its commit really shared one with the commit before. Under a busy source the lead over the
// true times thus never grows, and each idle millisecond takes one off it.
#pragma once

#include <algorithm>

#include "core/event.h"

namespace hevo {

class CommitClock {
public:
    struct Commit {
        Time time = 0;
        bool is_replayed = false;
    };

    // `previous` is the time of the transaction before, and `now` the source's clock.
    Time time_for(const Commit &commit, Time previous, Time now) {
        const bool shares = shares_millisecond(commit);
        last_ = {shares ? std::max(last_->time, commit.time) : commit.time, commit.is_replayed};
        const Time floor = shares || previous == kDawn ? previous : millisecond_of(previous) + kMillisecond;
        return commit.is_replayed && commit.time > now ? floor : std::max(commit.time, floor);
    }

private:
    bool shares_millisecond(const Commit &commit) const {
        // Commits read the clock before they take their place in the log. A longer step back is the clock's own.
        constexpr Time kLongestOvertaking = 100 * kMillisecond;
        if (!last_ || last_->is_replayed != commit.is_replayed)
            return false;
        if (commit.is_replayed)
            return commit.time != last_->time && millisecond_of(commit.time) == millisecond_of(last_->time);
        return millisecond_of(commit.time) <= millisecond_of(last_->time) &&
               commit.time > last_->time - kLongestOvertaking;
    }

    std::optional<Commit> last_;
};

} // namespace hevo
