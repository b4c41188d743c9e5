// Which histories track which tables. Only the triggers of hevo.track say so.
#pragma once

#include "pg/memory.h"

namespace hevo {

struct Tracking {
    Oid live;
    Oid history;
};

// These take no lock on either table, and read the catalogs as of the latest commit.
Span<const Tracking> trackings_of_table(Oid live); // for a composite type, those of the tables made OF it
Span<const Tracking> trackings_into(Oid history);  // none if it is no history

// Whether an ordinary session fires all of the table's tracking triggers.
bool are_triggers_enabled(Oid live);

} // namespace hevo
