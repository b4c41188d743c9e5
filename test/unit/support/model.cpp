#include "support/model.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace hevo::test {
namespace {

auto position_of(const Change &change) {
    return std::pair(change.sequence, std::string(change.subsequence));
}

bool precedes_in_log(const Change &left, const Change &right) {
    const auto is_real = [](const Change &change) { return change.sequence && change.log.id != Log::kNone; };
    const auto is_any = [](const Change &change) {
        return change.log.id == Log::kAny || change.log.id == Log::kSnapshot;
    };
    return is_real(left) && is_real(right) && position_of(left) < position_of(right) &&
           (left.log.id == right.log.id || is_any(left) || is_any(right));
}

bool repeats(const Change &left, const Change &right) {
    return left.origin == right.origin && left.scope == right.scope && left.time == right.time &&
           position_of(left) == position_of(right) && left.tracked() == right.tracked();
}

std::string state_after(const std::string &state, const Change &change) {
    std::string next = change.row;
    for (std::size_t column = 0; column < next.size(); column++)
        if (next[column] == '?')
            next[column] = state.empty() ? '-' : state[column];
    return next;
}

} // namespace

int Model::load(const Batch &batch) {
    last_load_++;
    int count = 0;
    for (auto change = batch.begin(); change != batch.end(); ++change) {
        const auto is_repeat = [&](const Change &other) { return repeats(*change, other); };
        // Of repeats in one batch, the one that comes last in the order of events counts.
        const auto is_later_repeat = [&](const Change &other) {
            return is_repeat(other) && std::pair(other.ingested_at, &other) > std::pair(change->ingested_at, &*change);
        };
        if (std::none_of(events_.begin(), events_.end(), is_repeat) &&
            std::none_of(batch.begin(), batch.end(), is_later_repeat))
            events_.push_back({*change, last_load_});
        else if (change->origin == Origin::Change)
            count++;
    }
    return count;
}

void Model::unload(LoadId load) {
    last_load_++;
    const auto is_unloaded = [&](const Loaded &event) { return event.load == load; };
    events_.erase(std::remove_if(events_.begin(), events_.end(), is_unloaded), events_.end());
}

std::vector<Model::Loaded> Model::in_order() const {
    const auto time_of = [&](const Change &change) {
        Time time = change.time;
        for (const Change &other : events_)
            if (change.origin == Origin::Change && precedes_in_log(other, change) &&
                (other.time <= change.time + change.log.skew || other.log.id == Log::kSnapshot))
                time = std::max(time, other.time);
        return time;
    };
    std::vector<Loaded> events;
    for (const Loaded &event : events_)
        if (event.origin != Origin::Rejected) {
            events.push_back(event);
            events.back().moved_to = time_of(event);
        }
    const auto order = [](const Loaded &event) {
        return std::tuple(millisecond_of(event.moved_to), event.origin == Origin::Snapshot, event.moved_to,
                          position_of(event), event.time, event.origin == Origin::Truncate, event.ingested_at);
    };
    std::stable_sort(events.begin(), events.end(),
                     [&](const Loaded &left, const Loaded &right) { return order(left) < order(right); });
    // Once an instant comes to an event that was moved there with no skew, those with none go by their own times.
    for (auto from = events.begin(); from != events.end();) {
        const auto ends_run = [&](const Loaded &event) {
            return event.moved_to != from->moved_to || event.log.skew != 0 || event.origin == Origin::Snapshot;
        };
        const auto to =
            from->moved_to != from->time && !ends_run(*from) ? std::find_if(from, events.end(), ends_run) : from + 1;
        std::stable_sort(from, to, [](const Loaded &left, const Loaded &right) { return left.time < right.time; });
        from = to;
    }
    return events;
}

// Whether this is a scoped snapshot that lacks the record, and yet does not delete it.
bool Model::spares(const Change &change, const std::string &state) const {
    const auto is_row_of_instant = [&](const Change &other) {
        return other.time == change.time && other.scope != nullptr &&
               (other.origin == Origin::Rejected || !other.row.empty());
    };
    return change.scope != nullptr && change.row.empty() &&
           (!holds(change.scope, state) || std::any_of(events_.begin(), events_.end(), is_row_of_instant));
}

Periods Model::periods() const {
    struct Showing {
        std::string tracked;
        bool deleted = false;
    };
    std::map<Time, Showing> milliseconds;
    std::string state;
    for (const Loaded &change : in_order()) {
        if (spares(change, state))
            continue;
        state = state_after(state, change);
        Showing &showing = milliseconds[millisecond_of(change.moved_to)];
        showing.deleted = state.empty();
        if (!state.empty())
            showing.tracked = state.substr(0, kTrackedColumns);
    }

    Periods result;
    std::string in_force;
    Time since = 0;
    const auto close = [&](const Ending &ending) {
        if (!in_force.empty())
            result.push_back(period(std::exchange(in_force, ""), since, ending));
    };
    for (const auto &[at, showing] : milliseconds) {
        if (!showing.tracked.empty() && showing.tracked != in_force) {
            close({at - ms(1), false, false});
            in_force = showing.tracked;
            since = at;
        }
        if (showing.deleted)
            close({at, false, true});
    }
    close({});
    return result;
}

std::string Model::active_row() const {
    std::string state;
    for (const Change &change : in_order())
        if (!spares(change, state))
            state = state_after(state, change);
    return state;
}

} // namespace hevo::test
