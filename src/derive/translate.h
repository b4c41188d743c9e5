// From a query, as PostgreSQL has analysed it, to a plan.
#pragma once

#include "derive/plan.h"

namespace hevo::derive {

// `periods` are queries of the form SELECT range FROM input. Raises an error for what cannot be derived, and for an
// input that the present role may not read. Locks what it reads.
Plan &translate(const Query *query, const List *periods);

Oid input_of(const Query &period);

} // namespace hevo::derive
