// Finds the columns of tables that a query's result depends on.
#pragma once

#include "pg/guard.h"

namespace hevo {

struct ColumnUse {
    const RangeTblEntry *table;
    AttrNumber attribute;   // 0 for the whole row
    bool is_only_passed_on; // to the query's result, as by *
};

// Takes a query whose views and policies are expanded. A column of a view, a subquery or a CTE that nothing reads is
// not a use of what it is computed from. A use may be reported more than once.
void each_column_use(Query *query, Callback<const ColumnUse &> visit);

} // namespace hevo
