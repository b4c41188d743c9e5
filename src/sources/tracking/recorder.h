// Records a transaction's changes to tracked tables, all with one time.
//
// While the transaction runs, triggers only set changes aside (pending.h): the place of each row that is written, and
// the key of each row that is deleted or takes another key. They are recorded at a flush: just before the transaction
// commits or is prepared, or when hevo.flush asks. These things hold:
//
// - The order of the triggers does not matter. An outer statement's can fire after that of a statement nested in it.
//   So a record's state is not that of its last change, but the one of its rows that is still alive, and a record with
//   none is deleted. A place stays valid, as nothing prunes a row whose writer is still running. Where DDL has moved
//   the rows, the whole table is compared with the history instead.
// - Rows are read at the flush, in the columns that the table has then. Nothing that is set aside outdates with DDL,
//   but for the types of a key.
// - The time is taken once the keys of all histories are locked, and while the row locks are still held. A transaction
//   that reads or overwrites these rows can only commit afterwards, and so takes a later time from the same clock.
// - Histories are locked in the order of their OIDs, so that two commits cannot wait for each other.
#pragma once

#include "pg/server.h"

namespace hevo {

// Records the changes so far. It does nothing when a trigger on a history calls it in the midst of a flush.
void flush();
// The same for one history, which leaves the others their one time.
void flush_history(Oid history);

// Has the commit flush even if no change is pending, for the sake of mirror_migrations().
void expect_flush();

// Raises an error if the transaction's last flush is over.
void check_flush_is_ahead();

} // namespace hevo
