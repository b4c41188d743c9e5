// Reads the control columns other than times. Each takes a value that is not blank.
#pragma once

#include "sources/rows/converter.h"

namespace hevo {

Op read_op(const Given &given);
bool read_flag(const Given &given);
int64 read_sequence(const Given &given); // an integer or a pg_lsn
Names read_names(const Given &given);

// Refuses the name of a version's start or end. `holder` has a column or field of that name.
void check_not_of_a_version(const char *holder, const char *name);

} // namespace hevo
