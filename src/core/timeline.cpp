#include "core/timeline.h"

#include <algorithm>

namespace hevo {
namespace {

// Leaves nullptr in their places. A departure has its event's time and place in the millisecond.
void drop_departed(Span<Event *> recalled, Span<const Event *> departures) {
    const auto by_place = [](const Event *left, const Event *right) {
        return std::pair(left->time, left->arrival) < std::pair(right->time, right->arrival);
    };
    std::sort(departures.begin(), departures.end(), by_place);
    for (Event *&event : recalled)
        if (event->can_move() && std::binary_search(departures.begin(), departures.end(), event, by_place))
            event = nullptr;
}

} // namespace

void Timeline::merge(Arrivals &arrivals) {
    for (Time stored_next = kNever;;) {
        const Time millisecond = std::min(arrivals.next_millisecond(), stored_next);
        if (millisecond == kNever)
            break;
        if (agreed_)
            skip_to(millisecond);
        step(millisecond, arrivals);
        stored_next = agreed_ ? next_fresh_truncate_after(millisecond) : next_stored_after(millisecond);
        renew_arena();
    }
    writer_.drop_spare(open_);
    close(agreed_ && stored_ != nullptr ? stored_->ending : Ending{});
}

bool Timeline::can_backdate(const Event &row, Time row_time) {
    const Time millisecond = millisecond_of(row_time);
    if (millisecond >= row.time)
        return false;
    for (const Marker &marker : markers_between(markers_.all, millisecond, row.time))
        if (marker.status != Marker::Status::Fresh)
            return false;

    Timeline probe = *this;
    probe.skip_to(millisecond);
    const StoredVersion *earlier = probe.stored_;
    if ((probe.next_version_ != nullptr && probe.next_version_->valid_from <= row.time) ||
        (probe.next_memo_ != nullptr && probe.next_memo_->millisecond <= row.time) ||
        markers_.first_scoped_from(millisecond, row.cells) < row.time)
        return false;
    if (earlier == nullptr)
        return true;
    // Another scope of this instant may have deleted it, which the row overrules.
    const Time scoped = markers_.first_scoped_from(millisecond, earlier->cells());
    return (scoped == row.time ? earlier->shows_at(row.time) : scoped > row.time && earlier->outlasts(row.time)) &&
           !schema_.same_tracked(earlier->cells(), row.cells);
}

Time Timeline::first_stored_from(Time millisecond) {
    skip_to(millisecond);
    return next_stored_after(millisecond - kMillisecond);
}

StoredMillisecond Timeline::stored_at(Time millisecond) {
    renew_arena();
    skip_to(millisecond);
    const StoredMillisecond stored = take_stored(millisecond);
    go_on_as_stored(stored.outlasting());
    return stored;
}

Span<Event *> Timeline::recall_at(Time millisecond) {
    const StoredMillisecond stored = stored_at(millisecond);
    Events events(store_.arena());
    recall(schema_, store_, stored, events);
    return events;
}

void Timeline::skip_to(Time millisecond) {
    if (!positioned_ || (next_version_ != nullptr && next_version_->valid_from < millisecond)) {
        go_on_as_stored(nullptr);
        const StoredVersion *last = store_.last_version_before(millisecond);
        go_on_as_stored(last);
        next_version_ = nullptr;
        if (last == nullptr || !last->ending.active) {
            store_.seek_versions(millisecond);
            next_version_ = store_.next_version();
        }
    }
    if (stored_ != nullptr && stored_->ending.last_step() < millisecond)
        go_on_as_stored(nullptr);
    if (!positioned_ || (next_memo_ != nullptr && next_memo_->millisecond < millisecond)) {
        store_.seek_memos(millisecond);
        next_memo_ = store_.next_memo();
    }
    positioned_ = true;
}

Time Timeline::next_stored_after(Time millisecond) const {
    Time next = stored_ != nullptr ? stored_->ending.last_step() : kNever;
    if (next_version_ != nullptr)
        next = std::min(next, next_version_->valid_from);
    if (next_memo_ != nullptr)
        next = std::min(next, next_memo_->millisecond);
    for (const Cell *row : {open_ ? open_->cells() : nullptr, stored_ != nullptr ? stored_->cells() : nullptr})
        if (row != nullptr)
            next = std::min(next, markers_.first_scoped_from(millisecond + kMillisecond, row));
    // A truncate does nothing to a record that is deleted already.
    return std::min(next, first_marker_after(open_ ? markers_.all : markers_.snapshots, millisecond));
}

// A load visits each version at its first fresh truncate only. The version may outlive that one, or come back.
Time Timeline::next_fresh_truncate_after(Time millisecond) const {
    if (stored_ == nullptr)
        return kNever;
    const Time next = first_marker_after(markers_.fresh_truncates, millisecond);
    return stored_->shows_at(next) ? next : kNever;
}

void Timeline::step(Time millisecond, Arrivals &arrivals) {
    const StoredMillisecond stored = take_stored(millisecond);
    Events events(store_.arena());
    recall(schema_, store_, stored, events);
    const bool revised = revise(stored, arrivals, events);
    const StoredVersion *outlasting = stored.outlasting();

    if (revised) {
        tally_.oldest = std::min(tally_.oldest, millisecond);
        tally_.newest = std::max(tally_.newest, millisecond);
    }
    if (revised || !agreed_) {
        stored_ = outlasting;
        refold(stored, events);
        agreed_ = agrees_with_stored();
    } else if (outlasting != stored_) {
        go_on_as_stored(outlasting);
    }
}

StoredMillisecond Timeline::take_stored(Time millisecond) {
    const StoredVersion *shown = stored_ != nullptr && stored_->shows_at(millisecond) ? stored_ : nullptr;
    if (next_version_ != nullptr && next_version_->valid_from == millisecond)
        shown = std::exchange(next_version_, next_version_->ending.active ? nullptr : store_.next_version());

    Vector<Memo *> memos(store_.arena());
    while (next_memo_ != nullptr && next_memo_->millisecond == millisecond)
        memos.push(std::exchange(next_memo_, store_.next_memo()));

    return {millisecond, shown, memos, markers_between(markers_.all, millisecond, millisecond),
            shown != nullptr ? markers_.scoped_at(millisecond, shown->cells()) : nullptr};
}

// Applies this load to the recalled events and leaves them in order. Returns whether that made any difference.
bool Timeline::revise(const StoredMillisecond &stored, Arrivals &arrivals, Events &events) {
    bool is_revised = unloading_.is_any() && take_out(stored, events);
    const int recalled = events.size();
    Vector<const Event *> departures(store_.arena());
    while (arrivals.next_millisecond() == stored.at) {
        Event *event = arrivals.take();
        if (event->origin == Origin::Departure)
            departures.push(event);
        else if ((event->origin == Origin::Snapshot || event->origin == Origin::Rejected) && !unloading_.is_rewind())
            is_revised |= add_from_snapshot(stored, event, events);
        else if (event->origin != Origin::Visit)
            is_revised |= !events.push(event)->fresh;
    }
    if (!departures.empty()) {
        drop_departed(events.part(0, recalled), departures);
        events.remove_if([](const Event *event) { return event == nullptr; });
        is_revised = true;
    }
    tally_.duplicates += order_events(schema_, events, watchers_.repeats);
    for (const Event *event : events)
        if (event->fresh) {
            tally_.oldest = std::min(tally_.oldest, millisecond_of(event->own_time()));
            is_revised = true;
        }
    return is_revised;
}

// Returns whether the millisecond has lost an event, or a marker has come back.
bool Timeline::take_out(const StoredMillisecond &stored, Events &events) {
    Events taken(store_.arena());
    for (Event *event : events)
        if (unloading_.covers(*event) && !is_mere_marker(*event))
            taken.push(event);
    std::sort(taken.begin(), taken.end(),
              [](const Event *left, const Event *right) { return left->arrival < right->arrival; });
    for (const Event *event : taken)
        store_.retire(*event, stored.beginning() != nullptr && event->has_stamp_of(stored.beginning()->began));

    const auto is_changed = [](const Marker &marker) { return marker.status != Marker::Status::Stored; };
    return events.remove_if([&](const Event *event) { return unloading_.covers(*event); }) > 0 ||
           std::any_of(stored.markers.begin(), stored.markers.end(), is_changed) ||
           (stored.scoped != nullptr && is_changed(*stored.scoped));
}

// Returns false if the snapshot was sent before.
bool Timeline::add_from_snapshot(const StoredMillisecond &stored, Event *event, Events &events) {
    const Marker *snapshot = markers_.fresh_snapshot;
    if (snapshot == nullptr) {
        const auto is_whole = [](const Marker &marker) { return marker.is_snapshot; };
        if (event->origin == Origin::Snapshot)
            compare_with_first_sending(*event, std::none_of(stored.markers.begin(), stored.markers.end(), is_whole),
                                       events);
        return false;
    }
    const bool is_row = event->origin == Origin::Snapshot && !event->is_delete();
    if (is_row && has_origin(events, Origin::Snapshot))
        store_.refuse_second_row();
    else if (is_row || event->origin == Origin::Rejected || snapshot->scope == 0)
        events.push(event);
    return true;
}

// For a scoped or a restored snapshot, whose deletes are no events. A row in any scope of the instant outranks its
// absence from another, even a row that was rejected.
bool Timeline::is_missing_from_snapshot(const StoredMillisecond &stored, const Cell *state,
                                        Span<Event *> events) const {
    const auto is_restored = [](const Marker &one) {
        return one.is_snapshot && one.status == Marker::Status::Restored;
    };
    const Marker *scoped = state != nullptr ? markers_.scoped_at(stored.at, state) : nullptr;
    const bool is_expected = (scoped != nullptr && scoped->status != Marker::Status::Unloaded) ||
                             std::any_of(stored.markers.begin(), stored.markers.end(), is_restored);
    return is_expected && !has_origin(events, Origin::Snapshot) && !has_origin(events, Origin::Rejected);
}

void Timeline::compare_with_first_sending(const Event &resent, bool is_scoped, Span<Event *> events) {
    if (is_scoped && resent.is_delete() && !has_origin(events, Origin::Snapshot))
        return;
    for (const Event *first : events)
        if (first->origin == Origin::Snapshot && compare_content(schema_, *first, resent) == 0) {
            tally_.duplicates += static_cast<int>(!resent.is_delete());
            return;
        }
    store_.refuse_snapshot();
}

Shown Timeline::fold_and_watch(Time millisecond, Span<Event *> events) {
    Arena &arena = store_.arena();
    const Cell *before = open_ ? open_->cells() : nullptr;
    if (watchers_.values == nullptr)
        return fold(schema_, arena, before, events, store_);

    const Span<const Cell *> states(arena.array<const Cell *>(events.size()), events.size());
    std::fill(states.begin(), states.end(), nullptr);
    const Shown shown = fold(schema_, arena, before, events, store_, states);
    const bool is_late = next_stored_after(millisecond) != kNever;
    for (int i = 0; i < events.size(); i++)
        if (events[i]->fresh && states[i] != nullptr)
            watchers_.values->follows(*events[i], states[i], is_late);
    return shown;
}

void Timeline::refold(const StoredMillisecond &stored, Span<Event *> events) {
    Arena &arena = store_.arena();
    const Shown shown = fold_and_watch(stored.at, events);
    const bool begins = shown.cells != nullptr && !(open_ && schema_.same_tracked(open_->cells(), shown.cells));
    const StoredVersion *row = stored.beginning();

    if (begins) {
        close(Ending::replaced_at(stored.at));
        open_ = Version{stored.at, Ending{}, *shown.since};
        if (shown.cells != shown.since->cells)
            open_->began.cells = schema_.overlay(arena, shown.cells, Role::Carried, shown.since->cells);
        writer_.begin(*open_, row);
    } else {
        if (row != nullptr)
            writer_.give_up(*row, open_);
        if (shown.cells != nullptr && schema_.has_untracked())
            open_->began.cells = schema_.overlay(arena, open_->cells(), Role::Untracked, shown.cells);
    }
    const Cell *version = open_ ? open_->cells() : nullptr;
    if (shown.deleted || is_missing_from_snapshot(stored, version, events))
        close(Ending::deleted_at(stored.at));
    remember(schema_, store_, stored, events, shown, version, begins);
}

bool Timeline::agrees_with_stored() const {
    if (!open_ || stored_ == nullptr)
        return !open_ && stored_ == nullptr;
    return schema_.same_row(open_->cells(), stored_->cells());
}

// While the two agree, the open version ends as the stored one does, and the next is just as it is stored.
void Timeline::go_on_as_stored(const StoredVersion *stored) {
    if (stored_ != nullptr)
        close(stored_->ending);
    stored_ = stored;
    writer_.resume(stored);
    if (stored != nullptr)
        open_ = *stored;
}

void Timeline::close(const Ending &ending) {
    if (!open_)
        return;
    open_->ending = ending;
    writer_.write(*open_);
    open_.reset();
}

void Timeline::renew_arena() {
    if (!store_.renew_arena())
        return;
    writer_.preserve();
    preserve_version(store_, stored_);
    preserve_version(store_, next_version_);
    if (next_memo_ != nullptr) {
        next_memo_ = store_.arena().copy(*next_memo_);
        store_.preserve(next_memo_->event);
    }
    if (open_)
        store_.preserve(open_->began);
}

} // namespace hevo
