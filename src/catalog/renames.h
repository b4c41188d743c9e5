// The columns of a tracked table that its history knows by other names, since one of the two was renamed.
//
// All lists of names here go by attribute number, with nullptr for a dropped column. The caller has the history locked.
#pragma once

#include "catalog/history.h"

namespace hevo {

// The names that a load goes by. A column that must not be loaded under its own may get nullptr too.
Names names_in_history(const History &history, Oid live, TupleDesc layout);
Names names_in_history(const History &history, Oid live, Names live_names);

// As stored, even if the history has no such columns. With no snapshot, as of the latest commit.
Names recorded_names(const History &history, Oid live, Names live_names, Snapshot snapshot);

// Replaces what is stored. A column whose entry in `names` is nullptr goes by its own.
void store_renames(const History &history, Oid live, Names live_names, Names names);

// The one among `columns` that a load feeds from `names[position]`, or -1.
int position_fed_by(Names columns, Names names, int position);

} // namespace hevo
