#include "core/memos.h"

#include <algorithm>

namespace hevo {
namespace {

void recall_memos(const Schema &schema, Store &store, const StoredMillisecond &stored, Events &events) {
    for (Memo *memo : stored.memos) {
        if (memo->omits_values && stored.shown == nullptr)
            continue; // its version was deleted by hand, and its values with it
        Event &event = memo->event;
        if (memo->omits_values)
            event.cells = schema.overlay(store.arena(), stored.shown->cells(), Role::Carried, event.cells);
        event.arrival = memo->place;
        store.complete_from_load(event);
        events.push(&event);
    }
}

void recall_version(Store &store, const StoredMillisecond &stored, Events &events) {
    int gap = 0;
    for (const Memo *memo : stored.memos) {
        if (memo->began)
            return;
        gap += static_cast<int>(memo->place == gap);
    }
    Event &event = *events.push(store.arena().copy(stored.shown->began));
    event.arrival = gap;
    event.log = store.log_of_version(event);
    store.complete_from_load(event);
    for (const Marker &marker : stored.markers)
        if (marker.is_snapshot && marker.load == event.load)
            event.origin = Origin::Snapshot;
    if (stored.scoped != nullptr && stored.scoped->load == event.load)
        event.origin = Origin::Snapshot;
}

void recall_marker(Arena &arena, const StoredMillisecond &stored, const Marker &marker, Events &events) {
    const bool brings_its_rows = marker.status == Marker::Status::Fresh || marker.status == Marker::Status::Restored;
    if (marker.is_snapshot &&
        (brings_its_rows || has_origin(events, Origin::Snapshot) || has_origin(events, Origin::Rejected)))
        return;
    Event &event = *events.push(arena.copy(marker.event()));
    if (marker.is_snapshot && stored.outlasting() != nullptr) {
        event.op = Op::Read;
        event.cells = stored.shown->cells();
    }
}

// An adopted table comes with deleted versions, and no memos of their deletes.
void recall_adopted_delete(Arena &arena, const StoredMillisecond &stored, Events &events) {
    if (std::any_of(events.begin(), events.end(),
                    [](const Event *event) { return event->is_delete() && !event->fresh; }))
        return;
    Event &event = *events.push(arena.copy(stored.shown->began));
    event.op = Op::Delete;
    event.time = std::max(event.time, stored.at);
    event.arrival = events.size();
}

// A snapshot's row is recalled as the version in force. That fails if the version spells the key in another way, or
// would be in force without the row too, because another scope of that instant has rejected one.
bool follows_from_marker(const Schema &schema, const Event &event, const Cell *version, Span<Event *> events) {
    return is_mere_marker(event) || (event.origin == Origin::Snapshot && schema.same_spelling(event.cells, version) &&
                                     !has_origin(events, Origin::Rejected));
}

bool can_be_version_alone(const Schema &schema, Store &store, const Event &event) {
    return event.annotation == 0 && event.origin != Origin::Transfer && schema.is_complete(event.cells) &&
           event.moved_by == 0 && event.subsequence.empty() && event.log == store.log_of_version(event);
}

} // namespace

bool has_origin(Span<Event *> events, Origin origin) {
    return std::any_of(events.begin(), events.end(), [&](const Event *event) { return event->origin == origin; });
}

bool is_mere_marker(const Event &event) {
    return event.origin == Origin::Truncate || (event.origin == Origin::Snapshot && event.is_delete());
}

void recall_own(const Schema &schema, Store &store, const StoredMillisecond &stored, Events &events) {
    recall_memos(schema, store, stored, events);
    if (stored.beginning() != nullptr)
        recall_version(store, stored, events);
}

void recall(const Schema &schema, Store &store, const StoredMillisecond &stored, Events &events) {
    recall_own(schema, store, stored, events);
    for (const Marker &marker : stored.markers)
        recall_marker(store.arena(), stored, marker, events);
    // A version that outlasts a scoped snapshot was among its rows. Whether it deletes any other is decided anew.
    const bool met_scope = stored.scoped != nullptr && stored.scoped->status != Marker::Status::Fresh;
    if (met_scope && stored.outlasting() != nullptr)
        recall_marker(store.arena(), stored, *stored.scoped, events);
    if (!met_scope && stored.shown != nullptr && stored.outlasting() == nullptr)
        recall_adopted_delete(store.arena(), stored, events);
}

void remember(const Schema &schema, Store &store, const StoredMillisecond &stored, Span<Event *> events,
              const Shown &shown, const Cell *version, bool began_version) {
    Vector<Memo> wanted(store.arena());
    Vector<const Event *> sources(store.arena());
    int place = 0;
    for (const Event *event : events) {
        if (follows_from_marker(schema, *event, version, events))
            continue;
        const bool began = began_version && event == shown.since;
        if (!began || !can_be_version_alone(schema, store, *event)) {
            const bool omits_values = !event->is_delete() && schema.is_complete(event->cells) &&
                                      schema.same_tracked(event->cells, shown.cells);
            wanted.push({*event, stored.at, place, omits_values, began});
            sources.push(event);
        }
        place++;
    }

    // Both lists are in order of place. All removals come first, as they free places for the additions.
    int next = 0;
    for (const Memo *memo : stored.memos) {
        while (next < wanted.size() && wanted[next].place < memo->place)
            next++;
        if (next < wanted.size() && sources[next] == &memo->event && wanted[next].place == memo->place &&
            wanted[next].omits_values == memo->omits_values && wanted[next].began == memo->began)
            sources[next] = nullptr;
        else
            store.remove_memo(*memo);
    }
    for (int i = 0; i < wanted.size(); i++)
        if (sources[i] != nullptr)
            store.add_memo(wanted[i]);
}

} // namespace hevo
