// Loads a full copy of the source.
#pragma once

#include "sources/loading/intake.h"

namespace hevo {

// The request has a time.
LoadEntry load_snapshot(const Request &request, bool allow_empty);

// A snapshot deletes whatever it lacks, so a file that was cut short or misread must not pass for a good one.
// Comes once the rows are read, and again once rows that share a key have been rejected too.
void check_has_good_rows(Intake &intake);

// `in_force` counts the records within the scope.
void check_deletions(Intake &intake, int64 deleted, int64 in_force, std::optional<double> max_deleted);

} // namespace hevo
