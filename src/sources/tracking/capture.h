// Sets aside what happens to the rows of a tracked table, or of one of its partitions.
#pragma once

#include "sources/tracking/pending.h"

namespace hevo {

class Capture {
public:
    // Raises an error if the present role may not feed the history.
    Capture(const Tracking &tracking, Relation leaf);

    // Takes a row trigger that fires after the change.
    void add_change(const TriggerData &trigger);
    // For a partition that comes with rows.
    void add_all_rows();
    // For a table that is about to lose its rows, or a partition that leaves with them.
    void add_all_departures();

private:
    Span<const int> key();
    void add_departure(TupleTableSlot *former, TupleTableSlot *present);

    PendingChanges &changes_;
    Relation leaf_;
    Oid writer_ = InvalidOid;
    MemoryContext context_ = CurrentMemoryContext;
    Span<const int> key_;
    bool lacks_key_ = false; // in the midst of a migration, which the flush will follow or refuse
    bool has_virtual_key_ = false;
};

} // namespace hevo
