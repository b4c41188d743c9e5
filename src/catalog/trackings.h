// Which histories track which tables. Only the triggers of hevo.track say so.
//
// A tracked table has a row trigger each for INSERT, UPDATE and DELETE, and a statement trigger for TRUNCATE. So has
// each of its partitions, which are not tracked tables themselves. The triggers' argument is the history's id.
//
// Nothing here takes a lock on a table or its history, and the catalogs are read as of the latest commit.
#pragma once

#include "pg/guard.h"
#include "pg/memory.h"

extern "C" {
#include "catalog/pg_trigger.h"
}

namespace hevo {

struct Tracking {
    Oid live;
    Oid history;

    bool operator==(const Tracking &other) const { return live == other.live && history == other.history; }
};

Span<const Tracking> trackings_of_table(Oid live); // for a composite type, those of the tables made OF it
Span<const Tracking> trackings_into(Oid history);  // none if it is no history
// Those that record the table's changes: its own, and those of the tables that it is a partition of.
Span<const Tracking> trackings_over(Oid table);
// Those that DDL on this table can concern, as it recurses to the partitions.
Span<const Tracking> trackings_around(Oid table);

// Whether the table and its partitions have all their triggers, and an ordinary session fires them.
bool are_triggers_on(const Tracking &tracking);

// A row of pg_trigger that calls the function of hevo.track.
struct TrackingTrigger {
    HeapTuple row;
    const FormData_pg_trigger &form;
    pg_uuid_t history_id;
};

Oid tracking_function();
// With InvalidOid, those of all tables.
void each_tracking_trigger(Oid table, Callback<const TrackingTrigger &> visit);
void each_tracking_trigger(Oid table, const pg_uuid_t &history_id, Callback<const TrackingTrigger &> visit);
// nullptr unless the trigger is one of these.
const TrackingTrigger *find_tracking_trigger(Oid trigger);
// The same for one that this transaction has dropped, whose row stays in the catalog until the transaction ends.
const TrackingTrigger *find_dropped_tracking_trigger(Oid trigger);

// The table whose tracking a trigger on this one is part of: the table itself, or one that it is a partition of.
Oid tracked_root(Oid table, const pg_uuid_t &history_id);

// The table and its partitions of all levels.
Span<const Oid> table_tree(Oid table, LOCKMODE mode);

} // namespace hevo
