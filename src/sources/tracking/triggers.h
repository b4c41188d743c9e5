// Makes and drops the triggers of a tracked table (catalog/trackings.h), and keeps the recording whole through DDL on
// them, on its partitions and on the table itself. What DDL on its columns means is in migration.h.
#pragma once

#include "catalog/trackings.h"

extern "C" {
#include "tcop/deparse_utility.h"
}

namespace hevo {

// Raises an error if the table cannot be tracked, and else gives it its triggers. The caller has checked the role's
// rights on the history, and sees to the rows that are there.
void create_triggers(const Tracking &tracking);
void drop_triggers(const Tracking &tracking);

// These two leave the rows to the next flush, and do not flush themselves. So where one table stops and another
// starts, the records that both have go on unbroken. All other records of a table that stops are closed.
void start_tracking(const Tracking &tracking);
void stop_tracking(const Tracking &tracking, Oid requester);

// Raises an error unless the table's owner could record a change.
void check_owner_can_write(const Tracking &tracking);

// The triggers of releases before 0.3.0 fired for statements. Makes such a one anew, and leaves any other.
void update_trigger(Oid trigger);

// What the event triggers call.
void before_drop(const DropStmt &statement);
void after_trigger_dropped(Oid trigger);
void after_command(const CollectedCommand &command);

} // namespace hevo
