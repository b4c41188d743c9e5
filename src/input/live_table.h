// Asking a tracked table itself, where a statement's transition tables do not tell all.
#pragma once

#include "catalog/history.h"
#include "input/source.h"

namespace hevo {

enum class Uniqueness { AtCommit, Always };

// Whether an index keeps two rows from sharing the history's key.
bool is_key_unique(const History &history, Relation live, Uniqueness when);

// The rows that now have the keys of the trigger's transition tables.
StoredSource &live_rows_touched(const History &history, TriggerData &trigger);

} // namespace hevo
