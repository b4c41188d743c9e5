#include "core/skew.h"

#include <algorithm>
#include <tuple>

namespace hevo {
namespace {

bool are_comparable(std::int64_t log, std::int64_t other) {
    return log == other || log == Log::kAny || other == Log::kAny;
}

// Whatever `next` could move, `last` has moved already, and so would be stored after `last`.
bool shields(const Event &last, const Event &next) {
    return last.is_in_a_log() && last.moved_by == 0 && (last.log.id == next.log.id || last.log.id == Log::kAny) &&
           last.time <= next.time && last.position() <= next.position();
}

// Of the events added so far, in order of their own times, finds the latest that comes before a position.
class LatestBefore {
public:
    explicit LatestBefore(Arena &arena) : candidates_(arena) {}

    void add(const Event &event) {
        // One that is both earlier in time and later in the log can never be the answer again.
        while (!candidates_.empty() && candidates_.back()->position() >= event.position())
            candidates_.shrink(candidates_.size() - 1);
        candidates_.push(&event);
    }

    const Event *find(const Event &event) const {
        const Event *const *end = std::partition_point(candidates_.begin(), candidates_.end(), [&](const Event *other) {
            return other->position() < event.position();
        });
        return end != candidates_.begin() ? end[-1] : nullptr;
    }

private:
    Vector<const Event *> candidates_; // rising both in time and in the log
};

void sort_by_time(Span<Event *> events) {
    std::sort(events.begin(), events.end(), [](const Event *left, const Event *right) {
        return std::pair(left->time, left->position()) < std::pair(right->time, right->position());
    });
}

} // namespace

SkewedArrivals::SkewedArrivals(const Timeline &timeline, Limits limits)
    : timeline_(timeline), store_(timeline.store()), limits_(limits), arrivals_(store_.lasting_arena()),
      neighbours_(store_.lasting_arena()) {}

void SkewedArrivals::place() {
    sort_by_time(arrivals_);
    if (is_in_order())
        return;
    gather();
    prepare();

    Vector<std::int64_t> logs(store_.lasting_arena());
    for (const Neighbour &neighbour : neighbours_)
        if (const std::int64_t log = neighbour.event->log.id; std::find(logs.begin(), logs.end(), log) == logs.end())
            apply_rule(logs.push(log));
    move();
    sort_by_time(arrivals_);
}

// The usual case, in which nothing can move. It reads only what the timeline is going to read anyway.
bool SkewedArrivals::is_in_order() {
    const Event *first = nullptr;
    const Event *last = nullptr;
    for (const Event *event : arrivals_) {
        if (event->origin == Origin::Visit || (event->is_in_a_log() && last != nullptr && !shields(*last, *event)))
            return false;
        if (event->is_in_a_log()) {
            first = first != nullptr ? first : event;
            last = event;
        }
    }
    if (first == nullptr)
        return true;
    if (!markers_between(timeline_.markers().truncates, first->time - limits_.widest_skew, kNever).empty())
        return false;

    const StoredVersion *version = store_.last_version_before(kNever);
    const Memo *memo = store_.last_memo();
    const Time newest =
        std::max(version != nullptr ? version->valid_from : kDawn, memo != nullptr ? memo->millisecond : kDawn);
    if (memo != nullptr && memo->millisecond == newest && !shields(memo->event, *first))
        return false;
    if (version == nullptr || version->valid_from < newest)
        return true;
    Event began = version->began;
    began.log = store_.log_of_version(began);
    return shields(began, *first);
}

// Reads all events within reach of an arrival, and one millisecond's more on each side, to notice larger disagreements.
void SkewedArrivals::gather() {
    const Time distance = reach(limits_.widest_skew);
    Time read_until = kDawn;
    for (int from = 0, to = 1; from < arrivals_.size(); from = to++) {
        while (to < arrivals_.size() && arrivals_[to]->time - arrivals_[to - 1]->time <= 2 * distance + kMillisecond)
            to++;
        const Time first = millisecond_of(arrivals_[from]->time - distance);
        const Time last = millisecond_of(arrivals_[to - 1]->time + distance);
        gather_truncates(first, last);

        const StoredVersion *earlier = store_.last_version_before(first);
        Timeline reader = timeline_;
        if (earlier != nullptr && earlier->valid_from > read_until)
            gather_stored(reader, read_until = earlier->valid_from);
        while (read_until <= last) {
            const Time next = reader.first_stored_from(std::max(first, read_until + kMillisecond));
            if (next == kNever)
                break;
            gather_stored(reader, read_until = next);
        }
    }
    for (Event *event : arrivals_)
        if (event->is_in_a_log())
            neighbours_.push({event});
}

void SkewedArrivals::gather_stored(Timeline &reader, Time millisecond) {
    const Span<Event *> events = reader.recall_at(millisecond);
    for (int index = 0; index < events.size(); index++) {
        if (!events[index]->can_move())
            continue;
        Event stamp = *events[index];
        stamp.cells = nullptr;
        stamp.link = 0;
        neighbours_.push({store_.keep(stamp), index});
    }
}

void SkewedArrivals::gather_truncates(Time first, Time last) {
    for (const Marker &truncate : markers_between(timeline_.markers().truncates, first, last))
        if (const Event event = truncate.event(); event.is_in_a_log())
            neighbours_.push({store_.lasting_arena().copy(event)});
}

// Sorts the neighbours by their own times, and gives each the earliest time that it can have.
void SkewedArrivals::prepare() {
    const auto order = [](const Neighbour &neighbour) {
        return std::tuple(neighbour.event->own_time(), neighbour.event->position(), neighbour.recalled_as < 0);
    };
    std::sort(neighbours_.begin(), neighbours_.end(),
              [&](const Neighbour &left, const Neighbour &right) { return order(left) < order(right); });

    Vector<Time> unloaded(store_.lasting_arena());
    const Neighbour *stored = nullptr;
    for (Neighbour &neighbour : neighbours_) {
        const Event &event = *neighbour.event;
        if (timeline_.unloading().covers(event)) {
            unloaded.push(event.own_time());
            neighbour.moves_others = false;
        } else if (neighbour.recalled_as >= 0) {
            stored = &neighbour;
        } else if (event.can_move() && stored != nullptr && stored->event->own_time() == event.time &&
                   stored->event->position() == event.position()) {
            // It may be a repeat, and must meet the original even if that came with another skew.
            neighbour.original = stored;
            neighbour.moves_others = false;
        }
    }
    // What lies beyond reach may have moved an event too, so one goes back only if its time is an unloaded event's.
    for (Neighbour &neighbour : neighbours_) {
        const Event &event = *neighbour.event;
        const bool is_freed = may_move(neighbour) && std::binary_search(unloaded.begin(), unloaded.end(), event.time);
        neighbour.due = is_freed ? event.own_time() : event.time;
    }
}

bool SkewedArrivals::may_move(const Neighbour &neighbour) const {
    return neighbour.moves_others && neighbour.event->can_move() &&
           neighbour.event->own_time() >= limits_.sealed_before;
}

// To the events of one log.
void SkewedArrivals::apply_rule(std::int64_t log) {
    const auto limit_of = [](const Event &event) { return event.own_time() + (event.can_move() ? event.log.skew : 0); };
    Vector<Neighbour *> members(store_.lasting_arena());
    for (Neighbour &neighbour : neighbours_)
        if (neighbour.event->log.id == log && neighbour.event->log.skew > 0 && neighbour.moves_others)
            members.push(&neighbour);
    std::sort(members.begin(), members.end(), [&](const Neighbour *left, const Neighbour *right) {
        return limit_of(*left->event) < limit_of(*right->event);
    });

    LatestBefore latest(store_.lasting_arena());
    const Neighbour *next = neighbours_.begin();
    const auto add_until = [&](Time limit) {
        for (; next != neighbours_.end() && next->event->own_time() <= limit; next++)
            if (next->moves_others && are_comparable(log, next->event->log.id))
                latest.add(*next->event);
    };
    for (Neighbour *member : members) {
        add_until(limit_of(*member->event));
        if (const Event *before = latest.find(*member->event); before != nullptr && may_move(*member))
            member->due = std::max(member->due, before->own_time());
    }

    add_until(kNever);
    for (const Neighbour *member : members)
        if (const Event *before = latest.find(*member->event))
            is_at_odds_ |= before->own_time() > limit_of(*member->event) && (before->fresh || member->event->fresh);
}

void SkewedArrivals::move() {
    const auto move_to = [](Event &event, Time time) {
        event.moved_by += time - event.time;
        event.time = time;
    };
    Vector<const Neighbour *> stored(store_.lasting_arena());
    for (const Neighbour &neighbour : neighbours_) {
        const Time due = (neighbour.original != nullptr ? *neighbour.original : neighbour).due;
        if (due == neighbour.event->time)
            continue;
        moved_ += static_cast<int>(neighbour.original == nullptr && neighbour.event->origin == Origin::Change);
        if (neighbour.recalled_as >= 0)
            stored.push(&neighbour);
        else
            move_to(*neighbour.event, due);
    }

    // Only now are the values read, and only those of the events that move.
    std::sort(stored.begin(), stored.end(),
              [](const Neighbour *left, const Neighbour *right) { return left->event->time < right->event->time; });
    Timeline reader = timeline_;
    Time millisecond = kDawn;
    Span<Event *> recalled;
    for (const Neighbour *neighbour : stored) {
        Event &departure = *arrivals_.push(neighbour->event);
        if (std::exchange(millisecond, millisecond_of(departure.time)) != millisecond_of(departure.time))
            recalled = reader.recall_at(millisecond);
        move_to(*arrivals_.push(store_.keep(*recalled[neighbour->recalled_as])), neighbour->due);
        departure.origin = Origin::Departure;
    }
}

} // namespace hevo
