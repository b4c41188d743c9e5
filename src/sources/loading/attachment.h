// The triggers of an attached table.
//
// A statement fires the statement triggers of the table that it names, and of no other in its tree. And a trigger with
// a transition table serves one event. So the table and each of its partitions have two for each history, for INSERT
// and for UPDATE, with the same arguments. hevo.attach makes the first, and all others are copies of it.
#pragma once

#include "pg/guard.h"

namespace hevo {

// The arguments of such a trigger.
enum AttachmentArgument { kHistoryId, kAttachedOnError, kAttachedFormat, kAttachedObject, kAttachmentArguments };

// Makes the copies of a table's trigger for INSERT, and returns that. nullptr if it has no such trigger of that name.
const Trigger *complete_attachment(Oid table, const char *trigger_name);

// Whether CREATE TRIGGER comes from a dump of a release before 0.3.0, which has no copies to bring.
bool is_incomplete_attachment(const CreateTrigStmt &statement);

// Gives a new partition the triggers of its parent. `joined` gets each that it did not have.
void attach_partition(Oid partition, Callback<const Trigger &> joined);
void detach_partition(Oid partition, Oid former_parent);

// Whether a user has disabled the trigger for INSERT that this one belongs to.
bool is_attachment_disabled(Relation table, const Trigger &trigger);

} // namespace hevo
