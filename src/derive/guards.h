// Subqueries that an expression reaches only for some rows.
//
// A subquery becomes a join, which is made for every row. In `CASE WHEN kind = 'user' THEN (SELECT ... WHERE id =
// ref::integer) END` the cast would then fail on the rows of other kinds.
#pragma once

#include "pg/nodes.h"

namespace hevo::derive {

// Takes a resolved expression. Whatever its subqueries compute from the outer row, if that can fail, is put under the
// conditions with which CASE, COALESCE, AND or OR reaches them. A condition that has a subquery itself is passed over.
Node *with_guarded_subqueries(Node *expression);

} // namespace hevo::derive
