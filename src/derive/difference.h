// Turns a query's rows into versions, and writes those that differ from the stored ones.
#pragma once

#include "core/version_writer.h"
#include "derive/definition.h"
#include "derive/evaluate.h"

namespace hevo::derive {

struct Outcome {
    const Stage *wanted; // the pieces that the versions are to be made of
    const Stage *stored; // the versions that those replace
};

// Reads the versions that lie in the region or touch it, and puts the query's rows in place of their parts inside it.
// With `reads_all` it reads the others too.
Outcome compare(const History &history, Span<const Target> targets, const char *rows, const Region &region,
                bool reads_all, const Evaluator &evaluator, Stages &stages);

// Versions that end by `horizon` are left out. Raises an error for a key that is NULL, or in two rows at once.
Tally write_difference(const History &history, Span<const Target> targets, const Outcome &outcome, Time horizon,
                       LoadId load, Progress &progress);

} // namespace hevo::derive
