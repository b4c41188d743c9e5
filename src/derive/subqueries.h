// Joining a subquery that refers to the rows that it is joined to.
//
// Such a subquery can always be run for each of those rows, but that takes time in proportion to both. So its
// conditions on the outer row are taken out where they can be, and become those of the join.
#pragma once

#include "derive/plan.h"

namespace hevo::derive {

// As joined() in plan.h, where `right` may refer to the columns of `left`.
Operator *joined_subquery(Columns &columns, Join::Type type, Operator *left, Operator *right,
                          Span<const Condition> conditions, ColumnId mark = kNoColumn);

} // namespace hevo::derive
