// Opening a history, and what a backend keeps between loads so that a load of one row need not look it all up.
#pragma once

#include "catalog/history.h"
#include "pg/guard.h"

namespace hevo {

// Counts the invalidations of relations and schemas that this backend has received, from 1.
uint64 catalog_changes();

// An answer from the catalogs, kept until they change or another `subject` is asked about.
template <typename T> class Cached {
public:
    template <typename LookUp> const T &get(LookUp look_up, Oid subject = InvalidOid) {
        if (const uint64 now = catalog_changes(); as_of_ != now || subject_ != subject) {
            answer_ = look_up();
            subject_ = subject;
            as_of_ = now;
        }
        return answer_;
    }

private:
    uint64 as_of_ = 0;
    Oid subject_ = InvalidOid;
    T answer_{};
};

// Locks the history and its memo table until the transaction ends. The result lives at least as long.
const History &open_history(Oid table, LOCKMODE mode);

// Whether nothing has invalidated the description since it was opened, as a load that we waited for may have done.
bool is_up_to_date(const History &history);
// Gives up the locks of one open_history().
void unlock_history(const History &history, LOCKMODE mode);

struct Feeder {
    Oid history;        // the one that the trigger's argument names, or InvalidOid if its settings are gone
    const char *source; // the trigger's table, qualified and quoted
};

Feeder feeder_of(const TriggerData &trigger);

// Guards a load against the user's code that it runs: queries, casts, constraints and triggers.
// Locks keep out only other backends. While the work runs, this one can neither alter the history nor load into it.
void keep_in_use(const History &history, Work work);

} // namespace hevo
