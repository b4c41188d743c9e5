// Notices when a foreign key's action changes a row.
//
// A query beforehand could not tell: the caller may not be allowed to see such rows, and more may come meanwhile.
#pragma once

#include "pg/guard.h"

namespace hevo {

// Raises an error, whose message begins with `refusal`, if a statement of the work cascades to any row. What the
// user's triggers set off is their own business.
void without_cascades(const char *refusal, Work work);

} // namespace hevo
