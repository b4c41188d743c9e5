// Reads the control columns other than times. Each takes a value that is not blank.
#pragma once

#include "sources/rows/converter.h"

namespace hevo {

Op read_op(const Given &given);
bool read_flag(const Given &given);
int64 read_sequence(const Given &given); // an integer or a pg_lsn
Names read_names(const Given &given);

} // namespace hevo
