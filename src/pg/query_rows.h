// The rows of a statement of our own, which may be more than fit in memory.
#pragma once

#include "pg/guard.h"
#include "pg/memory.h"

namespace hevo {

class QueryRows {
public:
    // Runs the statement to its end, and raises an error unless its rows have the layout's types. The caller is
    // connected to SPI.
    QueryRows(const char *statement, ParamListInfo parameters, TupleDesc layout, bool is_read_only = false);

    // Can be called once. What the visitor gets, or allocates, lasts until it returns.
    void visit(Callback<const TupleTableSlot &> visitor) const;

private:
    TupleDesc layout_;
    Tuplestorestate *rows_;
};

TupleDesc layout_of(Span<const Oid> types);
TupleDesc layout_of(std::initializer_list<Oid> types);

} // namespace hevo
