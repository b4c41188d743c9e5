// A snapshot deletes whatever it lacks, so a file that was cut short, misread or misdated must not pass for a good one.
#pragma once

#include "sources/loading/intake.h"

namespace hevo {

// Until its time, a snapshot undoes every change that is loaded.
void check_not_far_ahead(Time at);

// Comes once the rows are read, and again once rows that share a key have been rejected too.
void check_has_good_rows(Intake &intake);

// Of the records within the scope.
struct Deletions {
    int64 deleted;
    int64 in_force;
};

void check_deletions(Intake &intake, Deletions deletions, std::optional<double> max_deleted, bool allow_empty);

} // namespace hevo
