// A stored row has NULL for a virtual generated column. A query computes the value, but we read rows without one.
#pragma once

#include "pg/memory.h"

namespace hevo {

// The expression of a virtual generated column, else nullptr. `layout` is a table's own.
Node *virtual_expression(TupleDesc layout, int position);

class VirtualColumns {
public:
    VirtualColumns() = default;
    VirtualColumns(Oid table, TupleDesc layout);

    // The row with all its values, valid until the next call. It is the row itself where there is nothing to compute.
    TupleTableSlot *complete(TupleTableSlot *row) const { return columns_.empty() ? row : compute(row); }
    void close() const;

private:
    struct Computed {
        int position;
        ExprState *value;
    };

    TupleTableSlot *compute(TupleTableSlot *row) const;

    Oid table_ = InvalidOid;
    Span<Computed> columns_;
    EState *executor_ = nullptr;
    TupleTableSlot *completed_ = nullptr;
};

} // namespace hevo
