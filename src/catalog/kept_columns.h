// The columns of the tool that a history was adopted from, where loads keep them true: adopt's keep_columns.
#pragma once

#include "pg/server.h"

namespace hevo {

struct KeptColumns {
    // In the order of settings.kept_columns.
    enum Meaning { kStart, kEnd, kActive, kUpdatedAt, kVersionId, kSynced, kTombstone, kCount };

    bool any = false;
    std::array<AttrNumber, kCount> attributes{}; // InvalidAttrNumber for one that the table lacks
    bool end_is_exclusive = false;
    std::optional<TimestampTz> open_end; // the end of an active version; empty for NULL
    // The last adopted start that has digits below the millisecond.
    TimestampTz last_fine_start = DT_NOBEGIN;
};

} // namespace hevo
