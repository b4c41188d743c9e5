#include "core/order.h"

#include <algorithm>
#include <tuple>

namespace hevo {
namespace {

bool ends_millisecond(const Event &event) {
    return event.origin == Origin::Snapshot || event.origin == Origin::Rejected;
}

int rank_in_instant(const Event &event) {
    switch (event.origin) {
    case Origin::Transfer:
        return 0;
    case Origin::Backdated:
        return 1;
    case Origin::Truncate:
    case Origin::Snapshot: // after a row that another scope has rejected
        return 3;
    default:
        return 2;
    }
}

bool happens_before(const Event *left, const Event *right) {
    const auto position = [](const Event &event) {
        return std::tuple(ends_millisecond(event), event.time, event.sequence, event.subsequence, event.own_time(),
                          rank_in_instant(event), event.ingested_at, event.fresh, event.arrival);
    };
    return position(*left) < position(*right);
}

void drop(Event &event) {
    event.origin = Origin::Visit;
}

void drop_repeat(Event &repeat, const Event &original, RepeatWatcher *watcher) {
    drop(repeat);
    if (watcher != nullptr && !original.fresh)
        watcher->repeats(original.load);
}

bool is_dropped(const Event *event) {
    return event->origin == Origin::Visit;
}

// Of equal events, stored ones stay; failing those, the last.
int drop_repeats(const Schema &schema, Span<Event *> tie, RepeatWatcher *watcher) {
    std::sort(tie.begin(), tie.end(), [&](const Event *left, const Event *right) {
        if (const int order = compare_content(schema, *left, *right))
            return order < 0;
        return left->fresh != right->fresh ? left->fresh : happens_before(left, right);
    });
    int repeats = 0;
    for (int i = 0; i + 1 < tie.size(); i++)
        if (tie[i]->fresh && compare_content(schema, *tie[i], *tie[i + 1]) == 0) {
            drop_repeat(*tie[i], *tie[i + 1], watcher);
            repeats++;
        }
    std::sort(tie.begin(), tie.end(), happens_before);
    return repeats;
}

// A transfer follows the state of another key, so a fresh one corrects the stored one.
void drop_outdated_transfer(const Schema &schema, Span<Event *> tie) {
    for (Event *fresh : tie)
        for (Event *stored : tie)
            if (fresh->fresh && !stored->fresh && are_tied(*fresh, *stored) && fresh->load == stored->load) {
                const bool same = schema.same_tracked(fresh->cells, stored->cells) &&
                                  schema.same_untracked(fresh->cells, stored->cells);
                drop(same ? *fresh : *stored);
                break;
            }
}

// Stripe's events are ranked within their second by a subsequence, which those stored by release 0.1.0 lack.
int drop_repeats_of_unranked(const Schema &schema, Span<Event *> events, RepeatWatcher *watcher) {
    int repeats = 0;
    for (const Event *stored : events) {
        if (stored->fresh || stored->origin != Origin::Change || !stored->is_in_a_log())
            continue;
        for (Event *fresh : events)
            if (fresh->fresh && fresh->origin == Origin::Change && fresh->log.id == Log::kNone &&
                !fresh->subsequence.empty() && fresh->time == stored->time && fresh->sequence == stored->sequence &&
                compare_content(schema, *fresh, *stored) == 0) {
                drop_repeat(*fresh, *stored, watcher);
                repeats++;
            }
    }
    return repeats;
}

// Among events with no skew the clock is right, also once a snapshot row has moved them to its own time.
void restore_clock_order(Span<Event *> events) {
    for (int from = 0, to = 1; from < events.size(); from = to++) {
        if (events[from]->moved_by == 0 || events[from]->log.skew != 0)
            continue;
        while (to < events.size() && events[to]->time == events[from]->time && events[to]->log.skew == 0 &&
               !ends_millisecond(*events[to]))
            to++;
        std::sort(events.begin() + from, events.begin() + to, [](const Event *left, const Event *right) {
            return left->moved_by != right->moved_by ? left->moved_by > right->moved_by : happens_before(left, right);
        });
    }
}

} // namespace

int compare_content(const Schema &schema, const Event &left, const Event &right) {
    if (left.is_delete() != right.is_delete())
        return left.is_delete() ? 1 : -1;
    if (!left.is_delete())
        if (const int order = schema.compare(Role::Tracked, left.cells, right.cells))
            return order;
    if (left.annotation == 0 || right.annotation == 0)
        return static_cast<int>(left.annotation != 0) - static_cast<int>(right.annotation != 0);
    return schema.compare_annotations(left.annotation, right.annotation);
}

int order_events(const Schema &schema, Events &events, RepeatWatcher *watcher) {
    if (events.size() < 2)
        return 0;
    std::sort(events.begin(), events.end(), happens_before);

    const bool has_ranked = std::any_of(events.begin(), events.end(), [](const Event *event) {
        return event->log.id == Log::kNone && !event->subsequence.empty();
    });
    int repeats = has_ranked ? drop_repeats_of_unranked(schema, events, watcher) : 0;
    events.remove_if(is_dropped);
    for (int from = 0, to = 1; from < events.size(); from = to++) {
        while (to < events.size() && are_tied(*events[from], *events[to]))
            to++;
        if (to - from > 1 && events[from]->origin == Origin::Change)
            repeats += drop_repeats(schema, events.part(from, to), watcher);
        else if (to - from > 1 && events[from]->origin == Origin::Transfer)
            drop_outdated_transfer(schema, events.part(from, to));
    }
    events.remove_if(is_dropped);
    restore_clock_order(events);
    return repeats;
}

} // namespace hevo
