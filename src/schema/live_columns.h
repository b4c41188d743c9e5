// Where a history keeps the columns of a table that it tracks.
#pragma once

#include "catalog/history.h"

namespace hevo {

struct LiveColumn {
    enum class State {
        Dropped,
        Recorded,
        Untracked,
        Excluded,       // or kept out otherwise: its name is reserved, or is that of one of the history's own columns
        NotYetRecorded, // the history gains it with the next write, so it has been NULL at all times
    };

    State state = State::Dropped;
    // For Recorded and Untracked. Its type may be another than the table's: wider, without a domain, or text.
    const Column *column = nullptr;
};

// By attribute number, from 1 at place 0. Takes no lock on the table. For the instants before which a column's values
// are under another name, see catalog/coverage.h.
Span<const LiveColumn> live_columns(const History &history, Oid live);

} // namespace hevo
