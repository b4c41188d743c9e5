// Turns what is stored about one key's millisecond into its events, and the events back into memos.
#pragma once

#include "core/order.h"
#include "core/store.h"

namespace hevo {

struct StoredMillisecond {
    Time at;
    const StoredVersion *shown; // the version that it shows, or nullptr
    Span<Memo *> memos;
    Span<const Marker> markers;
    const Marker *scoped; // the snapshot whose scope holds that version, or nullptr

    // The version that begins in it, or nullptr.
    const StoredVersion *beginning() const { return shown != nullptr && shown->valid_from == at ? shown : nullptr; }
    // The version that is in force once the millisecond is over, or nullptr.
    const StoredVersion *outlasting() const { return shown != nullptr && shown->outlasts(at) ? shown : nullptr; }
};

bool has_origin(Span<Event *> events, Origin origin);
// A truncate, or a record's absence from a snapshot.
bool is_mere_marker(const Event &event);

// The events that a memo or a version stands for.
void recall_own(const Schema &schema, Store &store, const StoredMillisecond &stored, Events &events);

// The events of earlier loads, and those of fresh truncates. A fresh snapshot's event comes with its batch.
void recall(const Schema &schema, Store &store, const StoredMillisecond &stored, Events &events);

// Makes the memos those of `events`, which are in order and gave `shown`. `version` is what that millisecond now
// shows, or nullptr.
void remember(const Schema &schema, Store &store, const StoredMillisecond &stored, Span<Event *> events,
              const Shown &shown, const Cell *version, bool began_version);

} // namespace hevo
