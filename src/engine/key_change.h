// A record whose key changes is deleted and inserted. The insert may leave values unchanged, which only the old key
// has. So the delete marks those columns too, and is annotated with the new key: {"key": [its texts], "digest": its
// record_digest}.
#pragma once

#include "catalog/history.h"

namespace hevo {

// Leaves the delete as it is if the new key's row is complete.
void annotate_with_new_key(const History &history, Event &deletion, const Cell *new_row);

// The event that hands the marked values of `state`, which may be nullptr, to the new key.
Event transfer_event(const History &history, const Event &deletion, const Cell *state);

} // namespace hevo
