// Where the past of a user's table is kept. Travel and derived histories both read a history in place of the table.
#pragma once

#include "catalog/history.h"
#include "pg/guard.h"

namespace hevo {

struct PastColumn {
    enum class Kind {
        Dropped,
        Stored,    // the history has its past, perhaps in another type
        Absent,    // it has been NULL at all times, and the history lacks it
        Id,        // a history's own __hevo_id
        Metadata,  // a history's own account of its versions
        Untracked, // the history has only its latest values
        Excluded,
    };

    Kind kind = Kind::Dropped;
    AttrNumber attribute = InvalidAttrNumber; // in PastTable::versions, unless it is Dropped, Absent or Excluded
    const Column *column = nullptr;           // nullptr for what is not one of the history's data columns

    bool is_without_past() const { return kind == Kind::Untracked || kind == Kind::Excluded; }
};

struct PastTable {
    Oid relation;
    const History *history;
    // What to scan: the history of a tracked table, else the relation itself, which may be a partition of a history.
    Oid versions;
    // InvalidOid for a history. Otherwise the relation, or the ancestor within whose rows it has its bounds.
    Oid tracked;
    Span<PastColumn> columns; // by attribute number, from 1 at place 0

    bool is_history() const { return !OidIsValid(tracked); }
};

// Empty unless the relation is a history, a tracked table or a partition of either. It locks the history, and checks
// no rights. Of several histories that track the table, it takes the first that `judge` finds suitable, else the first.
std::optional<PastTable> past_of(Oid relation, Callback<Oid, bool &> judge);
std::optional<PastTable> past_of(Oid relation);

// Raises an error for a column that a query about the past cannot compute with: Metadata, Untracked or Excluded.
void check_has_past(const PastTable &table, AttrNumber attribute);

// The topmost table of which this is a partition, or else itself.
Oid partition_root(Oid table);

} // namespace hevo
