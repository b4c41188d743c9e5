#include "core/skew.h"

#include <algorithm>
#include <tuple>

namespace hevo {
namespace {

bool is_any(std::int64_t log) {
    return log == Log::kAny || log == Log::kSnapshot;
}

bool are_comparable(std::int64_t log, std::int64_t other) {
    return log == other || is_any(log) || is_any(other);
}

// Whatever `next` could move, `last` has moved already, and so would be stored after `last`.
bool shields(const Event &last, const Event &next) {
    return last.is_in_a_log() && last.moved_by == 0 && (last.log.id == next.log.id || is_any(last.log.id)) &&
           last.time <= next.time && last.position() <= next.position();
}

const Event *later_in_log(const Event *known, const Event &event) {
    return event.is_in_a_log() && (known == nullptr || event.position() > known->position()) ? &event : known;
}

// The latest time that an event's skew lets it take.
Time limit_of(const Event &event) {
    return event.own_time() + (event.can_move() ? event.log.skew : 0);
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

Span<const Marker> truncates_near(Span<const Marker> truncates, Time first, Time last) {
    const Span<const Marker> within = markers_between(truncates, first, last);
    return within.begin() == truncates.begin() ? within : Span(within.begin() - 1, within.size() + 1);
}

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
    apply_snapshot_rows();
    move();
    sort_by_time(arrivals_);
}

// The usual case, in which nothing can move. It reads only what the timeline is going to read anyway.
bool SkewedArrivals::is_in_order() {
    const Event *first = nullptr;
    const Event *last = nullptr;
    bool has_snapshot_row = false;
    for (const Event *event : arrivals_) {
        has_snapshot_row |= event->is_snapshot_row();
        if (event->origin == Origin::Visit || (event->is_in_a_log() && last != nullptr && !shields(*last, *event)))
            return false;
        if (event->is_in_a_log()) {
            first = first != nullptr ? first : event;
            last = event;
        }
    }
    if (first == nullptr)
        return true;
    const Time since = first->time - limits_.widest_skew;
    for (const Marker &truncate : truncates_near(timeline_.markers().truncates, since, kNever))
        if (truncate.time >= since || truncate.event().position() > first->position())
            return false;

    const StoredVersion *version = store_.last_version_before(kNever);
    const Memo *memo = store_.last_memo_before(kNever);
    const Time newest =
        std::max(version != nullptr ? version->valid_from : kDawn, memo != nullptr ? memo->millisecond : kDawn);
    if (has_snapshot_row)
        return newest == kDawn;
    if (memo != nullptr && memo->millisecond == newest && !shields(memo->event, *first))
        return false;
    if (version == nullptr || version->valid_from < newest)
        return true;
    Event began = version->began;
    began.log = store_.log_of_version(began);
    return shields(began, *first);
}

bool SkewedArrivals::takes_part(const Event &event) const {
    return event.can_move() && event.own_time() >= limits_.sealed_before;
}

// The first stored millisecond with an event that a fresh snapshot row may move, or kNever. Where the clock has
// decided, positions need not rise with time, so this reads the key from its beginning.
Time SkewedArrivals::first_overtaken() const {
    const Event *lowest = nullptr;
    Time until = kDawn;
    for (const Event *event : arrivals_)
        if (event->is_snapshot_row()) {
            lowest = lowest == nullptr || event->position() < lowest->position() ? event : lowest;
            until = event->time;
        }
    if (lowest == nullptr)
        return kNever;
    Timeline reader = timeline_;
    for (Time at = reader.first_stored_from(std::max(limits_.sealed_before, kDawn / 2)); at <= until;
         at = reader.first_stored_from(at + kMillisecond))
        for (const Event *event : reader.recall_at(at))
            if (takes_part(*event) && event->position() > lowest->position())
                return at;
    return kNever;
}

// Reads the stored events that can move an arrival, or be moved by one.
void SkewedArrivals::gather() {
    const Time distance = reach(limits_.widest_skew);
    const Time overtaken = first_overtaken();
    for (int from = 0, to = 1; from < arrivals_.size(); from = to++) {
        const Event *highest = later_in_log(nullptr, *arrivals_[from]);
        while (to < arrivals_.size() &&
               (overtaken != kNever || arrivals_[to]->time - arrivals_[to - 1]->time <= 2 * distance + kMillisecond))
            highest = later_in_log(highest, *arrivals_[to++]);
        const Time first = millisecond_of(std::min(arrivals_[from]->time, overtaken) - distance);
        const Time last = millisecond_of(arrivals_[to - 1]->time + distance);
        gather_truncates(first, last);
        gather_window(first, last, highest);
    }
    for (Event *event : arrivals_)
        if (event->is_in_a_log())
            neighbours_.push({event});
}

// Reads a stored millisecond more on each side, to notice larger disagreements. A snapshot row that moves `highest` may
// be later still, but not later than an event that is as far on in the log, since it has moved that one too.
void SkewedArrivals::gather_window(Time first, Time last, const Event *highest) {
    const StoredVersion *version = store_.last_version_before(first);
    const Memo *memo = store_.last_memo_before(first);
    const Time earlier =
        std::max(version != nullptr ? version->valid_from : kDawn, memo != nullptr ? memo->millisecond : kDawn);
    Timeline reader = timeline_;
    if (earlier > read_until_)
        gather_stored(reader, earlier);
    for (;;) {
        if (highest != nullptr && highest_stored_ != nullptr && highest_stored_->position() >= highest->position()) {
            last = std::max(last, highest_stored_->time + limits_.widest_skew);
            highest = nullptr;
        }
        if (highest == nullptr && read_until_ > last)
            return;
        const Time next = reader.first_stored_from(std::max(first, read_until_ + kMillisecond));
        if (next == kNever)
            return;
        gather_stored(reader, next);
    }
}

void SkewedArrivals::gather_stored(Timeline &reader, Time millisecond) {
    read_until_ = millisecond;
    const Span<Event *> events = reader.recall_at(millisecond);
    for (int index = 0; index < events.size(); index++) {
        if (!takes_part(*events[index]))
            continue;
        Event stamp = *events[index];
        stamp.cells = nullptr;
        stamp.annotation = 0;
        highest_stored_ = later_in_log(highest_stored_, *neighbours_.push({store_.keep(stamp), index}).event);
    }
}

void SkewedArrivals::gather_truncates(Time first, Time last) {
    for (const Marker &truncate : truncates_near(timeline_.markers().truncates, first, last))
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
            neighbour.takes_part = false;
        } else if (neighbour.recalled_as >= 0) {
            stored = &neighbour;
        } else if (event.can_move() && stored != nullptr && stored->event->own_time() == event.time &&
                   stored->event->position() == event.position()) {
            // It may be a repeat, and must meet the original even if that came with another skew.
            neighbour.original = stored;
            neighbour.takes_part = false;
        }
    }
    // What lies beyond reach may have moved an event too, so one goes back only if its time is an unloaded event's.
    for (Neighbour &neighbour : neighbours_) {
        const Event &event = *neighbour.event;
        const bool is_freed = neighbour.takes_part && event.can_move() &&
                              std::binary_search(unloaded.begin(), unloaded.end(), event.time);
        neighbour.due = is_freed ? event.own_time() : event.time;
        neighbour.is_unsettled = is_freed || event.fresh;
    }
}

// To the events of one log.
void SkewedArrivals::apply_rule(std::int64_t log) {
    Vector<Neighbour *> members(store_.lasting_arena());
    for (Neighbour &neighbour : neighbours_)
        if (neighbour.event->log.id == log && neighbour.event->log.skew > 0 && neighbour.takes_part)
            members.push(&neighbour);
    std::sort(members.begin(), members.end(), [&](const Neighbour *left, const Neighbour *right) {
        return limit_of(*left->event) < limit_of(*right->event);
    });

    LatestBefore latest(store_.lasting_arena());
    const Neighbour *next = neighbours_.begin();
    const auto add_until = [&](Time limit) {
        for (; next != neighbours_.end() && next->event->own_time() <= limit; next++)
            if (next->takes_part && !next->event->is_snapshot_row() && are_comparable(log, next->event->log.id))
                latest.add(*next->event);
    };
    for (Neighbour *member : members) {
        add_until(limit_of(*member->event));
        if (const Event *before = latest.find(*member->event); before != nullptr && member->event->can_move())
            member->due = std::max(member->due, before->own_time());
    }

    add_until(kNever);
    for (const Neighbour *member : members)
        if (const Event *before = latest.find(*member->event))
            note_odds(*before, *member->event);
}

// Two stored events are left as they are: those of release 0.2.0 may be from logs that do not compare.
void SkewedArrivals::apply_snapshot_rows() {
    LatestBefore all(store_.lasting_arena());
    LatestBefore fresh(store_.lasting_arena());
    for (const Neighbour &neighbour : neighbours_)
        if (neighbour.takes_part && neighbour.event->is_snapshot_row()) {
            all.add(*neighbour.event);
            if (neighbour.event->fresh)
                fresh.add(*neighbour.event);
        }
    for (Neighbour &neighbour : neighbours_) {
        const Event &event = *neighbour.event;
        const Event *row = neighbour.takes_part ? (neighbour.is_unsettled ? all : fresh).find(event) : nullptr;
        if (row == nullptr)
            continue;
        if (event.can_move())
            neighbour.due = std::max(neighbour.due, row->own_time());
        // In one log, a later snapshot is also read later.
        if (!event.can_move() || event.is_snapshot_row() || row->own_time() - event.own_time() > kLongestSnapshot)
            note_odds(*row, event);
    }
}

// `first` is the earlier in the log.
void SkewedArrivals::note_odds(const Event &first, const Event &second) {
    if (!odds_ && first.own_time() > limit_of(second) && (first.fresh || second.fresh))
        odds_ = {first, second};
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
        farthest_move_ = std::max(farthest_move_, due - neighbour.event->own_time());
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
