// Bringing derived histories up to date. plan.h has the outline.
//
// A refresh holds the derived history's lock for writers, and on its inputs only those of a reader. Histories are
// locked with inputs before what is derived from them, and only then is the one snapshot taken under which all are
// refreshed.
#pragma once

#include "catalog/load_log.h"
#include "pg/memory.h"

namespace hevo::derive {

// Stale inputs are refreshed too, first. Returns an entry for each table that was asked for, which has no id if there
// was nothing to do. The caller checks that the role may do this.
Span<LoadEntry> refresh(Span<const Oid> tables, bool rebuild);

bool is_stale(Oid table);

enum class Removal { Erasure, Pruning };

// Refreshes all that is derived from the input. One whose refresh fails is emptied and left stale.
void pass_on(const History &input, Removal removal);

} // namespace hevo::derive
