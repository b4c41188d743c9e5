// Makes the history of a tracked table follow the table's migrations.
//
// DDL only notes which tables it touched. When the transaction commits, flushes or is about to drop a type, each of
// them is compared with what it was when that last happened (schema/definition.h), and core/column_plan.h decides what
// the difference does to its history. So a migration may alter both tables in either order, and what a savepoint took
// back leaves no trace. What the history cannot follow raises an error then, which takes the migration back too.
#pragma once

#include "catalog/trackings.h"
#include "core/event.h"

namespace hevo {

// Comes after each statement, for each table that it made or altered.
void note_alteration(Oid table);
// Only has the table compared later. For drops, which PostgreSQL reports before the statement is complete.
void note_table(Oid table);

// Comes before the transaction's changes are recorded, with a snapshot active.
void mirror_migrations();
// Comes after they are, with their time.
void finish_migrations(Time moment);

// For DDL of our own, which is no migration. Comes right after mirror_migrations().
void without_mirroring(Work work);

// For a history that has just begun to track another table: matches their columns by name.
void align_columns(const Tracking &tracking);

} // namespace hevo
