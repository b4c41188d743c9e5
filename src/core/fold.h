// Rules 3 and 4: what one key shows in a millisecond, given its state before and its events in order.
#pragma once

#include "core/schema.h"

namespace hevo {

struct Shown {
    const Cell *cells = nullptr;  // the state after the last event that is not a delete, if there is one
    const Event *since = nullptr; // the event from which on the tracked values have been these
    bool deleted = false;         // the very last event is a delete
};

// Passes values from a record's old key to its new one, where the feed did not send them again.
class KeyChanges {
public:
    // `state` is what the record held before the delete, or nullptr.
    virtual void transfer(const Event &deletion, const Cell *state) = 0;

protected:
    ~KeyChanges() = default;
};

// `before` is nullptr where the record does not exist. Tied updates with annotations are put in their true order on the
// way. Unless it is empty, `states` gets the state before each event that has values.
Shown fold(const Schema &schema, Arena &arena, const Cell *before, Span<Event *> events, KeyChanges &key_changes,
           Span<const Cell *> states = {});

} // namespace hevo
