// From the rows that changed in the inputs to the region of the result that may have changed.
//
// For each operator this finds rows with periods, on as many of the wanted columns as can be traced. The invariant:
// whenever the operator gave a row that it no longer gives, or the reverse, one of these has its values at that time.
// There may be more than need be, so filters are passed over. With no column left, the time alone still narrows it.
#pragma once

#include "derive/evaluate.h"
#include "derive/notes.h"

namespace hevo::derive {

// Sets Input::traced.
void choose_traced_columns(Plan &plan, ColumnSet key);

// Expressions are evaluated on former rows here, and on rows that a filter would hide, so this can fail where the query
// would not.
Region changed_region(const Plan &plan, ColumnSet key, Span<const InputChanges> changes, Evaluator &evaluator,
                      Stages &stages);

} // namespace hevo::derive
