// Rules 1 and 2: the order of one key's events within a millisecond, and which of them are repeats.
#pragma once

#include "core/schema.h"
#include "core/watchers.h"

namespace hevo {

using Events = Vector<Event *>;

// Sorts the events and drops fresh ones that add nothing. Returns how many of those were repeats.
int order_events(const Schema &schema, Events &events, RepeatWatcher *watcher = nullptr);

// Events of one time and sequence, which only ingestion and arrival, or their annotations, can put in order.
inline bool are_tied(const Event &left, const Event &right) {
    return left.time == right.time && left.moved_by == right.moved_by && left.position() == right.position() &&
           left.origin == right.origin;
}

// A total order by values and annotation, in which tied events are repeats if they compare as 0.
int compare_content(const Schema &schema, const Event &left, const Event &right);

} // namespace hevo
