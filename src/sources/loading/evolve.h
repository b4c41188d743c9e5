// Widens a history to take the columns of a batch.
#pragma once

#include "sources/rows/decoder.h"

namespace hevo {

struct Evolved {
    const History &history;
    Names added;
};

// Checks the role's rights, and opens the history for writing.
Evolved open_and_evolve(Oid table, const Source &source, Decoder &decoder);

// For reading only: the history as if it had been widened.
Evolved open_for_preview(Oid table, const Source &source, Decoder &decoder);

// Comes before the load is logged.
void report_columns(const History &history, const Source &source, Names added, Names missing);

} // namespace hevo
