#include "sources/tracking/revival.h"

#include "catalog/coverage.h"
#include "catalog/tables.h"
#include "pg/scan.h"
#include "pg/sql.h"
#include "sources/tracking/pending.h"

namespace hevo {

void copy_settings(Oid history) {
    run_sql("SELECT hevo_internal.copy_settings($1)", history);
}

void revive_histories() {
    // Calling the function changes a setting, which costs the session its cached plans.
    const char *query = "SELECT hevo_internal.revive_histories() WHERE EXISTS (SELECT hevo_internal.settings_copies())";
    for (const Datum history : first_column_of(query))
        for (const Tracking &tracking : trackings_into(DatumGetObjectId(history))) {
            CacheInvalidateRelcacheByRelid(tracking.history); // so that a rollback takes it out of our caches again
            LockRelationOid(tracking.live, AccessShareLock);
            // A test suite may do this for every test, and then roll back. Most of its tables are empty.
            if (stored_size(tracking.live) == 0) {
                begin_coverage(tracking.history, GetCurrentTimestamp());
            } else {
                PendingChanges::of(tracking).catch_up();
                PendingChanges::of(tracking).note_trigger_change();
            }
        }
    CommandCounterIncrement();
}

void revive_histories_if_none() {
    // Also for the DDL that our event triggers run during a restore, under a search_path of their own.
    if (!check_function_bodies && !row_security)
        return;
    PrivateScan settings("settings", {});
    const bool has_history = settings.next() != nullptr;
    settings.close();
    if (!has_history)
        revive_histories();
}

} // namespace hevo
